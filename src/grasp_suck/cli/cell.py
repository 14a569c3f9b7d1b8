"""The commands that need ROS."""

import sys
from argparse import Namespace
from typing import Any

from grasp_suck.cli.common import check_output, configuration, percent, show, table
from grasp_suck.cli.predict import describe
from grasp_suck.errors import InputError


def bag(arguments: Namespace) -> None:
    from grasp_suck.ros import bags

    check_output(arguments.video, ".mp4")
    result = bags.statistics(arguments.bags)
    if arguments.video:
        bags.write_video(arguments.bags, arguments.video, configuration(arguments))
    text = _bag_table(result)
    if "corrected" in result:
        text = (
            f"As sensed:\n{text}\n\nWith the run's corrections:\n{_bag_table(result['corrected'])}"
        )
    show(result, text, arguments)


def _bag_table(result: dict[str, Any]) -> str:
    rows = [
        [tool, ", ".join(f"{count} {outcome}" for outcome, count in own.items())]
        for tool, own in result["per_tool"].items()
    ]
    totals = [["attempts", result["attempts"]], ["success", percent(result["success_rate"])]]
    return table(totals + rows)


def replay(arguments: Namespace) -> None:
    from grasp_suck.ros.replay import read_captures

    config = configuration(arguments)
    from grasp_suck.api import Picker

    picker, results, lines = Picker(config, arguments.model), [], []
    for time, capture in read_captures(arguments.bag, config, arguments.period):
        action = picker.pick(capture)
        assert picker.situation is not None
        result, line = describe(action, picker.situation.heightmap)
        results.append({"time": time, **result})
        lines.append(f"{time - results[0]['time']:8.2f} s  {line}")
    if not results:
        raise InputError(f"{arguments.bag} holds no colour and depth images with matching stamps")
    show({"frames": results}, "\n".join(lines), arguments)


def calibrate(arguments: Namespace) -> None:
    from grasp_suck.ros.calibration import calibrate
    from grasp_suck.ros.settings import join_cell

    try:
        calibrate(join_cell(), arguments.folder, arguments.background_only, input)
    except EOFError as error:
        raise InputError("calibration was not confirmed: it needs Enter from a terminal") from error


def doctor(_: Namespace) -> None:
    from grasp_suck.ros.doctor import examine
    from grasp_suck.ros.settings import join_cell

    sys.exit(0 if examine(join_cell()) else 1)
