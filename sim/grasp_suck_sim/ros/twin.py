"""The twin: the simulated cell behind a TCP controller, two serial ports and camera topics."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rospy
from std_srvs.srv import Trigger

from grasp_suck import srv
from grasp_suck.arrays import Pose
from grasp_suck.cell.kinematics import make_pose, rotation
from grasp_suck.config import Config
from grasp_suck.errors import InputError
from grasp_suck.perception import calibration
from grasp_suck.ros.services import serve
from grasp_suck.ros.settings import node_config, setting
from grasp_suck_sim.camera import SimCamera
from grasp_suck_sim.emulators.boards import Board, VacuumPump
from grasp_suck_sim.emulators.controller import FAULTS, Controller
from grasp_suck_sim.objects.item import Surface
from grasp_suck_sim.ros.stage import Stage
from grasp_suck_sim.simulation import Simulation

BIN_SHIFT = (0.04, -0.02)
CAMERA_BUMP = 2.0  # Degrees.


def main() -> None:
    config = node_config()
    twin = Twin(config)
    twin.stage.attend(start=not rospy.get_param("~paused", False))
    try:
        twin.stage.film()
    finally:
        twin.pump.unplug()
        twin.lamp.unplug()


class Twin:
    def __init__(self, config: Config) -> None:
        self._camera = SimCamera(config, setting("seed", 0))  # Bolted down, unlike the benchmark's.
        self.stage = stage = Stage(Simulation(config, fixed_camera=self._camera))
        self._refuse_when_holding = False
        self._stuck_reading: int | None = None
        self._undo: list[Callable[[], object]] = []  # What `repair` does to the world.
        ports = [Path(config.robot.vacuum_port), Path(config.robot.lamp_port)]
        if rospy.get_param("~swap_ports", False):
            ports.reverse()
        self.pump, self.lamp = VacuumPump(ports[0], self._switch, self._read), Board(ports[1])
        self._controller = Controller(
            stage, config.robot.port, rospy.get_param("~dialect", "with_id") == "with_id"
        )
        self._events: dict[str, Callable[[], Any]] = {
            **{
                f"arm_{fault}": partial(setattr, self._controller, "fault", fault)
                for fault in FAULTS
            },
            "camera_silent": partial(setattr, stage, "frozen", "silent"),
            "camera_cached": partial(setattr, stage, "frozen", "cached"),
            "vacuum_mute": partial(setattr, self.pump, "mute", True),
            "vacuum_unplugged": self.pump.unplug,
            "lamp_unplugged": self.lamp.unplug,
            "arm_refuse_when_holding": partial(setattr, self, "_refuse_when_holding", True),
            "vacuum_stuck_high": partial(setattr, self, "_stuck_reading", 1023),
            "vacuum_stuck_low": partial(setattr, self, "_stuck_reading", 0),
            "load_sticks": partial(setattr, stage.simulation.arm, "sticky", True),
            "bin_moved": partial(stage.change, self._move_bin),
            "camera_moved": partial(stage.change, self._bump_camera),
            "hand_in_bin": partial(stage.change, self._reach_in),
            "swap_ports": self._swap_ports,
            "repair": self._repair,
            "empty_bin": partial(stage.refill, 0, count=0),
            "mount_board": partial(setattr, stage, "props", self._board),
            "remove_board": partial(setattr, stage, "props", list),
        }
        self._board_surface = _board_surface()
        serve("~inject", srv.SetText, self._inject)
        serve("~truth", Trigger, lambda _: {"message": json.dumps(self._truth())})

    def _inject(self, request: Any) -> None:
        if request.text not in self._events:
            raise InputError(f"no event '{request.text}'; use one of {', '.join(self._events)}")
        self._events[request.text]()

    def _switch(self, on: bool) -> None:
        self.stage.switch(on)
        tool = self.stage.simulation.arm.tool
        if on and self._refuse_when_holding and tool and tool.load():
            self._controller.fault, self._refuse_when_holding = "refuse", False

    def _read(self) -> int:
        return self.stage.read() if self._stuck_reading is None else self._stuck_reading

    def _move_bin(self) -> None:
        world = self.stage.simulation.world
        world.slide_bin(BIN_SHIFT)
        self._undo.append(partial(world.slide_bin, (0, 0)))

    def _bump_camera(self) -> None:
        self._camera.bump(CAMERA_BUMP)
        self._undo.append(partial(self._camera.bump, -CAMERA_BUMP))

    def _reach_in(self) -> None:
        """A forearm over the rim, from the far side to the middle of the bin, with its hand."""
        world = self.stage.simulation.world
        space = world.config.workspace
        (x, y), rim = space.centre, space.z[0] + space.wall_height
        self._undo.append(world.add_obstacle((0.4, 0.07, 0.05), (x + 0.22, y, rim + 0.035)))
        self._undo.append(world.add_obstacle((0.1, 0.09, 0.04), (x - 0.02, y, rim + 0.03)))

    def _swap_ports(self) -> None:
        self.pump.unplug()
        self.lamp.unplug()
        self.pump.link, self.lamp.link = self.lamp.link, self.pump.link
        self._repair()

    def _repair(self) -> None:
        self._controller.restart()
        self.stage.frozen, self.pump.mute = "", False
        self._stuck_reading, arm = None, self.stage.simulation.arm
        if arm.sticky:  # The operator takes the load off.
            arm.sticky = False
            self.stage.switch(self.pump.is_on)
        while self._undo:
            self.stage.change(self._undo.pop())
        self.pump.plug()
        self.lamp.plug()

    def _truth(self) -> dict[str, Any]:
        tool = self.stage.simulation.arm.tool
        return {
            "tool": tool.name if tool else "none",
            "placed": self.stage.placed,
            "crashes": self.stage.simulation.world.crashes,
            "moves": len(self._controller.moves),
            "move_times": self._controller.moves[-40:],
            "valve": self.pump.is_on,
            "vacuum_received": self.pump.received.decode("latin-1"),
            "lamp_received": self.lamp.received.decode("latin-1"),
            "camera_pose": self._camera.true_pose.tolist(),
        }

    def _board(self) -> list[tuple[Surface, Pose]]:
        """Clamped beside the tool's tip, a little askew, facing up."""
        arm = self.stage.simulation.arm
        clamp = make_pose(
            rotation(2, 0.1) @ rotation(0, 0.05),
            (0.02, -0.08, arm.tool.tool.length if arm.tool else 0.1),
        )
        return [(self._board_surface, arm.state()[1] @ clamp)]


def _board_surface() -> Surface:
    """As OpenCV has it: x right, y down, z into the paper."""
    page, size = calibration.board_image(2), 1024
    height, width = np.divide(page.shape, 2000)
    texture = cv2.cvtColor(
        cv2.resize(page, (size, size), interpolation=cv2.INTER_LINEAR), cv2.COLOR_GRAY2RGB
    )
    uv = np.array([[(0, 0), (1, 0), (1, 1)], [(0, 0), (1, 1), (0, 1)]], np.float32)
    corners = np.dstack([uv * (width, height), np.zeros((2, 3))])
    return Surface(corners.astype(np.float32), uv, texture)
