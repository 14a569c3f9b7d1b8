"""Taking attempts back: out of the run's figures and memory, and out of its weights."""

from collections.abc import Iterator

from grasp_suck.config import Config
from grasp_suck.errors import InputError
from grasp_suck.learning import models
from grasp_suck.learning.online import OnlineAgent, save_start
from grasp_suck.runs.folder import attempts_behind
from grasp_suck.runs.writer import RunWriter


def retract(run: RunWriter, config: Config, first: int, last: int) -> None:
    """Marks the attempts unknown, and goes back to the newest checkpoint from before them.

    Every checkpoint holds the weights that the run started with, as the optimizer's anchor, so
    there is a way back however old the range is. A kill leaves all of this done, or none.
    """
    if not 1 <= first <= last <= run.count():
        raise InputError(f"{run.path} has attempts 1 to {run.count()}; give a range within them")
    if run.is_retracted(first, last):
        return
    if any(attempts_behind(path) >= first for path in run.checkpoints()):
        header, tensors = models.read_latest(run.path)
        weights = models.unprefixed(models.ACTING, tensors) | models.unprefixed("start.", tensors)
        network = models.build_network(header, weights, config, str(run.path))
        network.experience = header["inherited"]
        save_start(run, network, config, run.update_count())
    run.retract(first, last)


def relearn(run: RunWriter, config: Config, seed: int) -> Iterator[int]:
    """Catches up with the sound attempts. After each update, yields the attempt that it is at."""
    if run.relearn_to() and run.checkpoints():
        agent = OnlineAgent(run, config, None, seed)
        while agent.learn() is not None:
            yield agent.learned_to
        agent.finish()
