"""The commands and flags of `grasp-suck`."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def at_least(lowest: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of {lowest} or more")
        if int(text) >= 2**63:
            raise argparse.ArgumentTypeError(f"{text} is too large")
        return int(text)

    return number


def value(metavar: Any, meaning: str, kind: Callable = Path, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": meaning, "type": kind, **more}


COUNT = at_least(1)
CORNERS = ("X0", "X1", "Y0", "Y1", "Z0", "Z1")
OUT = "OUT"  # Marks a file that is written, and so is checked against the inputs.
# A name with "?" is the optional form of a flag that other commands require.
ARGUMENTS: dict[str, dict[str, Any]] = {
    "--config": value("F", "YAML configuration; the flags take precedence"),
    "--cell": value("NAME", "a cell of the benchmark, which --config changes further", str),
    "--json": {"action": "store_true", "help": "print one JSON object"},
    "--model": value("M", "a model file, a run folder or 'scratch' (default: shipped)", str),
    "--tools": value("T", "use only these tools", str, nargs="+"),
    "--seed": value("S", "of the bins and the learner (default: 0)", at_least(0), default=0),
    "--run": value("DIR", "the run folder", required=True),
    "--run?": value("DIR", "keep the attempts in this new run folder"),
    "--attempts": value("N", "stop when the run holds N", COUNT, required=True),
    "--objects": value("SET", "train, novel, or a folder of URDFs or meshes", str),
    "--workers": value("W", "run W simulators in Ray actors", COUNT),
    "--address": value("A", "join this Ray cluster in place of starting one", str),
    "--policy": {"choices": ("learned", "heuristic", "random"), "default": "learned"},
    "--bins": value("N", "how many to score (default: 50)", COUNT, default=50),
    "--color": value("F", "colour image"),
    "--depth": value("F", "16-bit image, or .npy of floats in metres, aligned to the colour"),
    "--intrinsics": value(
        "F", "the colour camera's: a 3x3 matrix, or a file of OpenCV, ROS or RealSense"
    ),
    "--cloud": value("F", "PCD or PLY in the camera's frame, in place of the three above"),
    "--camera-pose": value(
        "F", "camera to world, optical axes, metres: a 4x4 matrix, or a file of TF or easy_handeye"
    ),
    "--workspace": value(CORNERS, "the bin's inside, in metres; Z0 is its floor", float, nargs=6),
    "--depth-scale": value(
        "S", "metres per count of a 16-bit image (default: 0.001), or per unit of --cloud", float
    ),
    "--background": value("F", "depth or cloud of the empty bin"),
    "--mounted": value("T", "the tool on the arm, so that the cost of a change is counted", str),
    "--image": value(OUT, "write an action over its Q maps as a PNG"),
    "--html": value(OUT, "write a self-contained page"),
    "--updates": value("N", "batches to learn from", COUNT, required=True),
    "--csv": value(OUT, "write the table for a spreadsheet"),
    "--video": value(OUT, "write an MP4"),
    "--period": value("S", "use one frame every S seconds (default: all)", float, default=0.0),
    "--folder": value("DIR", "for the board, and files that no setting names", default=Path()),
    "--background-only": {"action": "store_true", "help": "capture the empty bin; nothing moves"},
    "runs": value("DIR", "run folders", nargs="+"),
    "source": value("DIR", "the run folder"),
    "output": value(OUT, "a name ending in .h5 or .safetensors"),
    "attempt": value("N", "the attempt's number, from 1", COUNT),
    "first": value("FIRST", "the number of the first attempt to take back", COUNT),
    "last": value("LAST", "that of the last (default: the run's latest)", COUNT, nargs="?"),
    "outcome": {"choices": ("success", "failure", "unknown")},
    "bags": value("BAG", "bags of a run", nargs="+"),
    "bag": value("BAG", "any bag of camera frames"),
}
CAMERA = "--camera-pose --workspace --depth-scale --background"
SIMULATION = "--cell --model --objects --tools --seed --workers --address --config --json"
# By "module.function" of this package: what the command does, and its arguments.
COMMANDS = {
    "simulate.train": (
        "pick and learn in simulation; an existing run is resumed",
        f"--run --attempts {SIMULATION}",
    ),
    "evaluate.evaluate": (
        "score a policy: by default the learned one, on novel objects, in its run's cell",
        f"--policy --bins --run? {SIMULATION}",
    ),
    "predict.predict": (
        "find the best action for a saved frame",
        f"--color --depth --intrinsics --cloud {CAMERA} "
        "--mounted --image --model --tools --config --json",
    ),
    "data.report": (
        "show the statistics of a run, also while it is running, or compare several",
        "runs --html --image --json",
    ),
    "data.fit": (
        "learn offline from stored runs, into a new one",
        "runs --run --updates --model --seed --config --json",
    ),
    "data.export": (
        "write a run's transitions as HDF5, or its weights as a model file",
        "source output",
    ),
    "data.trials": ("list the trials of a run", "source --csv --json"),
    "data.correct": (
        "correct a wrongly sensed outcome in a run that is not running; the original is kept",
        "source attempt outcome",
    ),
    "data.retract": (
        "mark a range of attempts unknown, take the weights back to before them, and learn again "
        "from those that follow",
        "source first last --seed --json",
    ),
    "simulate.collect": (
        "label several actions per state in widely varied cells, for `fit`",
        "--run --attempts --model --objects --seed --config",
    ),
    "cell.bag": (
        "turn the bags of a run into statistics and a video (needs ROS)",
        "bags --video --config --json",
    ),
    "cell.replay": (
        "run the camera frames of a bag through the predictor (needs ROS)",
        f"bag --period {CAMERA} --model --tools --config --json",
    ),
    "cell.calibrate": (
        "find the camera's pose and capture the empty bin; it moves the arm",
        "--folder --background-only",
    ),
    "cell.doctor": ("check every device of a running cell, without moving the arm", ""),
}


def build_parser() -> Parser:
    parser = Parser(
        prog="grasp-suck", description="Bin picking, learned from the robot's own attempts."
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for entry, (summary, arguments) in COMMANDS.items():
        module, name = entry.split(".")
        sentence = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=sentence)
        outputs = []
        for argument in arguments.split():
            added = command.add_argument(argument.rstrip("?"), **ARGUMENTS[argument])
            outputs += [added.dest] if added.metavar == OUT else []
        command.set_defaults(module=module, command=name, outputs=outputs)
    return parser
