"""The arguments of `grasp-suck`. Nothing heavy is imported until a command runs."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from grasp_suck.errors import DeviceFault, InputError, Refused


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def at_least(lowest: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of {lowest} or more")
        return int(text)

    return number


SHARED: dict[str, dict] = {
    "--config": {
        "type": Path,
        "metavar": "F",
        "help": "YAML configuration; the flags take precedence",
    },
    "--model": {
        "metavar": "M",
        "help": "a model file, a run folder or 'scratch' (default: the shipped model)",
    },
    "--objects": {"metavar": "SET", "help": "train, novel, or a folder of URDFs or meshes"},
    "--tools": {"nargs": "+", "metavar": "T", "help": "use only these tools"},
    "--seed": {
        "type": at_least(0),
        "default": 0,
        "metavar": "S",
        "help": "of the bins and the learner (default: 0)",
    },
    "--json": {"action": "store_true", "help": "print one JSON object"},
    "--workers": {"type": at_least(1), "metavar": "W", "help": "run W simulators in Ray actors"},
    "--address": {"metavar": "A", "help": "join this Ray cluster in place of starting one"},
    "--run": {"type": Path, "required": True, "metavar": "DIR", "help": "the run folder"},
    "--attempts": {
        "type": at_least(1),
        "required": True,
        "metavar": "N",
        "help": "stop when the run holds N",
    },
    "--camera-pose": {
        "type": Path,
        "metavar": "F",
        "help": "4x4 camera-to-world matrix, OpenCV axes, metres",
    },
    "--workspace": {
        "type": float,
        "nargs": 6,
        "metavar": ("X0", "X1", "Y0", "Y1", "Z0", "Z1"),
        "help": "the inside of the bin, in metres; Z0 is its floor",
    },
    "--depth-scale": {
        "type": float,
        "metavar": "S",
        "help": "metres per count of a 16-bit image (default: 0.001)",
    },
    "--background": {"type": Path, "metavar": "F", "help": "depth or cloud of the empty bin"},
}
CAMERA = "--camera-pose --workspace --depth-scale --background"


def build_parser() -> Parser:
    parser = Parser(
        prog="grasp-suck", description="Bin picking, learned from the robot's own attempts."
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str, flags: str = "") -> Callable[..., object]:
        own = commands.add_parser(
            name, help=summary, description=summary[0].upper() + summary[1:] + "."
        )
        own.set_defaults(module=module, command=name)
        for flag in flags.split():
            own.add_argument(flag, **SHARED[flag])
        return own.add_argument

    command(
        "train",
        "simulate",
        "pick and learn in simulation; an existing run is resumed",
        "--run --attempts --model --objects --tools --seed --workers --address --config --json",
    )

    add = command(
        "evaluate",
        "simulate",
        "score a policy on unseen bins, by default of novel objects",
        "--model --objects --tools --seed --workers --address --config --json",
    )
    add(
        "--policy",
        choices=("learned", "heuristic", "random"),
        default="learned",
        help="(default: learned)",
    )
    add("--bins", type=at_least(1), default=50, metavar="N", help="(default: 50)")

    add = command(
        "predict",
        "predict",
        "find the best action for a saved frame",
        f"{CAMERA} --model --tools --config --json",
    )
    add("--color", type=Path, metavar="F", help="colour image")
    add(
        "--depth",
        type=Path,
        metavar="F",
        help="16-bit image, or .npy of floats in metres, aligned to the colour",
    )
    add(
        "--intrinsics",
        type=Path,
        metavar="F",
        help="3x3 matrix as text, or a camera_info YAML file",
    )
    add(
        "--cloud",
        type=Path,
        metavar="F",
        help="PCD or PLY in the camera's frame, in place of the three above",
    )
    add(
        "--mounted",
        metavar="T",
        help="the tool on the arm, so that the cost of a change is counted",
    )
    add("--image", type=Path, metavar="OUT", help="write the action over its Q maps as a PNG")

    add = command(
        "report", "data", "show the statistics of a run, also while it is running", "--json"
    )
    add("runs", type=Path, nargs="+", metavar="DIR", help="run folders; several are compared")
    add("--html", type=Path, metavar="OUT", help="write a self-contained page")
    add("--image", type=Path, metavar="OUT", help="write a pick over its Q maps as a PNG")

    add = command(
        "fit", "data", "learn offline from stored runs", "--run --model --seed --config --json"
    )
    add("runs", type=Path, nargs="+", metavar="DIR", help="the runs to learn from")
    add("--updates", type=at_least(1), required=True, metavar="N", help="batches to learn from")

    add = command(
        "export", "data", "write a run's transitions as HDF5, or its weights as a model file"
    )
    add("source", type=Path, metavar="DIR", help="the run folder")
    add("output", type=Path, metavar="OUT", help="a name ending in .h5 or .safetensors")

    add = command("trials", "data", "list the trials of a run", "--json")
    add("source", type=Path, metavar="DIR", help="the run folder")
    add("--csv", type=Path, metavar="OUT", help="write the table for a spreadsheet")

    add = command("correct", "data", "correct a wrongly sensed outcome; the original is kept")
    add(
        "source",
        type=Path,
        metavar="DIR",
        help="a run that is not running; on a live one use the console node",
    )
    add("attempt", type=at_least(1), help="its number, from 1")
    add("outcome", choices=("success", "failure", "unknown"))

    command(
        "collect",
        "simulate",
        "label several actions per state in widely varied cells, for `fit`",
        "--run --attempts --model --objects --seed --config",
    )

    add = command(
        "bag",
        "cell",
        "turn the bags of a run into statistics and a video (needs ROS)",
        "--config --json",
    )
    add("bags", type=Path, nargs="+", metavar="BAG")
    add("--video", type=Path, metavar="OUT", help="write an MP4")

    add = command(
        "replay",
        "cell",
        "run the camera frames of a bag through the predictor (needs ROS)",
        f"{CAMERA} --model --tools --config --json",
    )
    add("bag", type=Path, metavar="BAG")
    add(
        "--period",
        type=float,
        default=0.0,
        metavar="S",
        help="use one frame every S seconds (default: all)",
    )

    add = command(
        "calibrate", "cell", "find the camera's pose and capture the empty bin; it moves the arm"
    )
    add(
        "--folder",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="for the board, and for files that the configuration does not name",
    )
    add("--background-only", action="store_true", help="only capture the empty bin; nothing moves")

    command("doctor", "cell", "check every device of a running cell, without moving the arm")
    return parser


def main() -> None:
    arguments = build_parser().parse_args()
    logging.basicConfig(format="grasp-suck: %(message)s")
    os.environ.setdefault(
        "OPENBLAS_NUM_THREADS", "1"
    )  # Its arrays are small, and idle threads spin.
    try:
        getattr(importlib.import_module(f"grasp_suck.cli.{arguments.module}"), arguments.command)(
            arguments
        )
    except (InputError, DeviceFault, Refused, OSError) as error:
        sys.exit(f"grasp-suck: {error}")
    except ModuleNotFoundError as error:
        if error.name == "ray":
            sys.exit('grasp-suck: --workers needs Ray: pip install ".[ray]" in the clone')
        if arguments.module == "cell":
            sys.exit(
                f"grasp-suck: '{arguments.command}' needs ROS and the catkin build ({error}); "
                "use scripts/run"
            )
        raise
    except KeyboardInterrupt:
        print("grasp-suck: interrupted", file=sys.stderr)
        sys.exit(130)
