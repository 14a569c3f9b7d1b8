"""The benchmark's rule for a crash, applied to the physics' contacts."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.errors import DeviceFault
from grasp_suck.robot.shapes import Part, tool_solids
from grasp_suck_sim.tools import ToolBody
from grasp_suck_sim.world import TIME_STEP, World

MAX_FORCE = 85.0
FORCE_STEPS = 4  # A single step's force is mostly the solver's.
LEAST_FORCE = 0.5  # Bullet also lists points that only nearly touch.
SPEED_MARGIN = 1.05
BODY, LINK, POSITION, NORMAL, FORCE = 2, 3, 5, 7, 9  # In one of Bullet's contact points.


class Crash(DeviceFault):
    """The arm stops, as a real one's collision detection would stop it."""


class CrashWatch:
    def __init__(self, world: World) -> None:
        self._world = world
        self._forces: deque[Array] = deque(maxlen=FORCE_STEPS)
        self.met: set[int] = set()  # The objects that the tip has come to gently.

    def forget(self) -> None:
        """The tool is up, and holds nothing."""
        self.met.clear()
        self._forces.clear()

    def after_step(self, tool: ToolBody, tip: Array, axis: Array, step: Array) -> None:
        """`tip` is where the tool was sent, `axis` points out of it, and `step` is how far."""
        world = self._world
        contacts = [c for c in world.bullet.getContactPoints(tool.body) if c[FORCE] > LEAST_FORCE]
        self._forces.append(sum((c[FORCE] * np.array(c[NORMAL]) for c in contacts), np.zeros(3)))
        if contacts and (force := np.linalg.norm(sum(self._forces)) / FORCE_STEPS) > MAX_FORCE:
            self._crash(f"the {tool.name} met {force:.0f} N")
        first, *solids = tool_solids(tool.tool)
        housing = min(each.start for each in solids if each.part in (Part.PALM, Part.HOUSING))
        for contact in contacts:
            if (other := contact[BODY]) in self.met:
                continue
            speed = -float(step @ contact[NORMAL]) / TIME_STEP
            if speed > SPEED_MARGIN * world.config.motion.approach_speed:
                self._crash(f"the {tool.name} met {world.name_of(other)} at {speed:.2f} m/s")
            # A cup's shaft is as slim and as sprung as its lip, but must not rub on a wall.
            rigid = first.end if other in world.fixtures else housing
            if float((tool.position - contact[POSITION]) @ axis) > rigid - (
                0.002 if first.width else -0.002
            ):
                self._crash(f"the {tool.name}'s housing touched {world.name_of(other)}")
            if other not in world.fixtures:
                self.met.add(other)
        over_the_rim = tip[2] > world.config.workspace.z[0] + world.config.workspace.wall_height
        lifting = step[2] > 2 * math.hypot(*step[:2]) or not step.any()
        for load in tool.load():
            self.met.add(load)
            for contact in world.bullet.getContactPoints(load):
                if contact[BODY] not in world.fixtures:
                    self.met.add(
                        contact[BODY]
                    )  # It is dragged along, and may fall against the tool.
                elif over_the_rim and not lifting and contact[FORCE] > LEAST_FORCE:
                    self._crash("the load hit a bin")
            self.require_apart(load, world.keep_out, "the load")

    def require_apart(self, body: int, others: Iterable[int], what: str) -> None:
        for other in others:
            for contact in self._world.bullet.getClosestPoints(body, other, 0):
                if contact[LINK] > 0 or what != "the arm":  # Its foot stands on the table.
                    self._crash(f"{what} touched {self._world.name_of(other)}")

    def _crash(self, cause: str) -> None:
        self._world.crashes.append(cause)
        self.forget()
        raise Crash(f"arm: crash: {cause}")
