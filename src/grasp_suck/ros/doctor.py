"""`grasp-suck doctor`: checks each device of a running, paused cell."""

import itertools
from collections.abc import Callable
from functools import cache

import numpy as np
from std_srvs.srv import Trigger

from grasp_suck.cell import kinematics
from grasp_suck.cell.safety import Move, check_moves
from grasp_suck.config import Config
from grasp_suck.errors import DeviceFault, InputError, Refused
from grasp_suck.perception import checks
from grasp_suck.perception.frame import Capture
from grasp_suck.perception.loading import load_empty_bin
from grasp_suck.perception.projection import project
from grasp_suck.ros import services
from grasp_suck.ros.agent_server import RosMotions
from grasp_suck.ros.camera import RosCamera
from grasp_suck.ros.devices import RosArm, RosValve
from grasp_suck.ros.hardware import LAMP_CHECK


def examine(config: Config) -> bool:
    """Prints a line for each check, and returns whether all passed. It sends no motion."""
    camera, space = RosCamera(config.camera), config.workspace
    look: Callable[[], Capture] = cache(camera.capture)

    def arm() -> str:
        joints, flange = RosArm(config).state()
        gap = np.linalg.norm((kinematics.forward(joints) - flange)[:3, 3])
        if config.motion.kinematics != "none" and gap > 0.01:
            raise InputError(
                f"its pose is {1000 * gap:.0f} mm from an IRB 1660ID's; for another arm set "
                "motion.kinematics: none"
            )
        return f"joints {np.degrees(joints).round(1).tolist()}"

    def reach() -> str:
        home = np.radians(config.motion.home)
        corners = [*itertools.product(space.x, space.y, space.z), config.motion.place]
        for (x, y, z), tool in itertools.product(corners, config.tools.values()):
            goal = kinematics.make_pose(kinematics.DOWN, (x, y, z + tool.length))
            check_moves([Move(goal, 1)], home, goal, [tool], config)
        return "every corner of the workspace and the place point, with every tool"

    def vacuum() -> str:
        reading = RosValve().read()
        if any(reading >= getattr(tool, "hold_threshold", 1024) for tool in config.tools.values()):
            raise InputError(
                f"it reads {reading}, which counts as a hold; empty the cup, or raise "
                "hold_threshold"
            )
        return f"reads {reading}"

    def frames() -> str:
        position = look().T_base_camera[:3, 3].round(3).tolist()
        return f"the camera is at {position} in {config.camera.base_frame}"

    def view() -> str:
        seen = np.mean(~np.isnan(project(look(), space)[1]))
        return f"{seen:.0%} of the workspace is seen, at the right range"

    def background() -> str:
        if empty := load_empty_bin(config, look()):
            return checks.check_unmoved(look(), empty, space)
        return "none is set; the floor plane is used"

    steps: dict[str, Callable[[], str]] = {
        "arm": arm,
        "tool": lambda: f"{RosMotions(config).mounted() or 'none'} is mounted",
        "reach": reach,
        "vacuum": vacuum,
        "lamp": lambda: services.Client("lamp", LAMP_CHECK, Trigger, 15)().message,
        "camera": frames,
        "depth unit": view,
        "floor": lambda: checks.check_floor(project(look(), space)[1], space),
        "background": background,
    }
    failed: set[str] = set()
    for name, step in steps.items():
        if failed & {"camera", "depth unit"}:
            print(f"skip  {name}")
            continue
        try:
            print(f"ok    {name}: {step()}", flush=True)
        except (DeviceFault, InputError, Refused) as error:
            verdict, cause = "warn" if name == "lamp" else "FIX ", str(error)
            print(f"{verdict}  {name}: {cause.removeprefix(f'{name}: ')}", flush=True)
            failed.add(name)
    return failed <= {"lamp"}
