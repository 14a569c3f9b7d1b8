"""Where a run's attempts come from. A run takes only more of the kind that it holds."""

import json
import statistics
from pathlib import Path

from grasp_suck.config import Camera, Config, simulation_defaults
from grasp_suck.errors import InputError
from grasp_suck.runs.folder import DATABASE, Purpose, Run
from grasp_suck.runs.settings import run_config

ROBOT, TWIN = "robot", "twin"
FIRST_SIMULATOR = "pybullet"  # The only one that wrote format 1.
QUICKEST_REAL_PICK = 2.0  # Seconds of motion.


def run_source(run: Run) -> str:
    """Empty for a run that would take any. Format 1 did not say, so there it is inferred."""
    if source := run.latest_source():
        return source
    return _inferred(run) if run.has_format_1_attempts() else ""


def require_fit(path: Path, source: str, purpose: Purpose = Purpose.PICKING) -> None:
    """Refuses to add attempts from `source` to a run of another kind. It writes nothing."""
    if not (path / DATABASE).exists():
        return
    advice = "give a new run folder, with this one as the model to start from its weights"
    with Run(path) as run:
        if not run.count():
            return
        if source and (own := run_source(run)) not in ("", source):
            holds = "holds" if run.latest_source() else "seems, by its settings, to hold"
            raise InputError(f"{path} {holds} {own} attempts, not {source} ones; {advice}")
        if (starts := run.starts()) and starts[-1].purpose is not purpose:
            raise InputError(f"{path} is a run of {starts[-1].purpose}, not of {purpose}; {advice}")


def _inferred(run: Run) -> str:
    config = run_config(run)
    if Path(config.robot.vacuum_port).parent.name == TWIN:
        return TWIN
    moves = [json.loads(row.seconds).get("move", 0) for row in run.rows()]
    is_slow = statistics.median([move for move in moves if move] or [0]) > QUICKEST_REAL_PICK
    if config.robot.address or (is_slow and _describes_hardware(config)):
        return ROBOT
    return TWIN if (run.path / TWIN).is_dir() else FIRST_SIMULATOR


def _describes_hardware(config: Config) -> bool:
    """A real cell must state its motions. A simulated one may, so this proves nothing alone."""
    simulated = simulation_defaults()
    return (config.motion, config.robot, config.camera) != (
        simulated.motion,
        simulated.robot,
        Camera(),
    )
