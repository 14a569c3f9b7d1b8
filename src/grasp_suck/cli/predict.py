"""`predict`."""

from argparse import Namespace
from typing import Any

from grasp_suck.actions import PUSH, Action
from grasp_suck.cli.common import check_output, configuration, show
from grasp_suck.core.atomic import write_atomic
from grasp_suck.errors import InputError
from grasp_suck.perception.camera_files.poses import load_pose
from grasp_suck.perception.clouds import load_cloud
from grasp_suck.perception.diagnosis import check_consistent
from grasp_suck.perception.frame import Capture
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.perception.loading import load_frame
from grasp_suck.perception.projection import project

KEYS = ("tool", "primitive", "position", "yaw", "probability", "target", "axis", "stroke", "value")


def predict(arguments: Namespace) -> None:
    if not (arguments.workspace or arguments.config):
        raise InputError("say where the bin is, with --workspace or --config")
    check_output(arguments.image, ".png")
    config = configuration(arguments)
    capture: Capture
    if arguments.cloud and not (arguments.color or arguments.depth):
        if not config.camera.pose:
            raise InputError("a cloud needs --camera-pose, or camera.pose in --config")
        pose = load_pose(config.camera.pose, config.camera.base_frame)
        if arguments.depth_scale:  # It is also the unit of a background that is a depth image.
            config = config.changed({"camera": {"depth_scale": arguments.depth_scale}})
        capture = load_cloud(arguments.cloud, pose, config.camera.cloud_scale)
    elif arguments.color and arguments.depth and not arguments.cloud:
        capture = load_frame(arguments.color, arguments.depth, config)
    else:
        raise InputError("give either --color and --depth, or --cloud")
    project(capture, config.workspace)  # A wrong frame is refused before PyTorch's slow import.
    check_consistent(capture, config.workspace)

    from grasp_suck.api import Picker
    from grasp_suck.pictures import encode

    picker = Picker(config, arguments.model)
    action = picker.pick(capture, arguments.mounted)
    if arguments.image:
        write_atomic(arguments.image, encode(picker.picture(), "PNG"))
    assert picker.situation is not None
    show(*describe(action, picker.situation.heightmap), arguments)


def describe(action: Action | None, heightmap: Heightmap) -> tuple[dict[str, Any], str]:
    result = {key: getattr(action, key, None) for key in KEYS} | {"empty": heightmap.is_empty}
    if action is None:
        reason = heightmap.why_no_action
        return result | {"reason": reason}, reason
    where = ", ".join(f"{value:.3f}" for value in action.position)
    detail = f"yaw {action.yaw:.2f} rad, probability {action.probability:.2f}"
    if action.head == PUSH:
        detail = "by ({:.3f}, {:.3f}) m".format(*action.stroke)
    return result, f"{action.tool}: {action.primitive} at ({where}) m, {detail}"
