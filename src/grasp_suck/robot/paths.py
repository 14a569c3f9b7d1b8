"""The ways into the heap, out of it, and over everything that may be in the way."""

import math

import numpy as np

from grasp_suck.actions import Action, Primitive
from grasp_suck.arrays import Array, Pose
from grasp_suck.cell import kinematics
from grasp_suck.config import Config, Cup, Tool
from grasp_suck.errors import Refused
from grasp_suck.perception.free_space import Mark
from grasp_suck.robot.safety import STANDOFF, TOLERANCE, Move
from grasp_suck.robot.sweep import CLEARANCE, NO_LOAD, Load, Obstacles

NEAR = 0.006  # Nearer than this to anything, the tool moves at the approach speed.
NEAR_A_HOLE = 0.05  # Glass goes on past its holes, and shows the depth of what lies behind it.
OVER_THE_ITEM = 0.01
OVER_HOME = 0.05
LEVEL = 0.002


class Paths:
    """Plans straight moves of the flange for one tool. Points are the tip's."""

    def __init__(self, config: Config, tool: Tool | None, obstacles: Obstacles) -> None:
        self._tool, self._obstacles, self._motion = tool, obstacles, config.motion
        self._length = tool.length if tool else 0.0
        self._floor = obstacles.workspace.z[0]

    def tip(self, flange: Pose) -> Array:
        return flange[:3, 3] + self._length * flange[:3, 2]

    def action(self, action: Action, flange: Pose, load: Load) -> tuple[list[Move], list[Move]]:
        """The way in, and the way out: straight up, until the load could leave for the place."""
        assert self._tool is not None
        orientation = kinematics.tool_orientation(action.yaw, action.axis)
        target, axis = np.array(action.target), np.array(action.axis)
        fast, slow = self._motion.speed, self._motion.approach_speed

        def to(tip: Array, speed: float, carried: Load = NO_LOAD) -> Move:
            return Move(self._flange(orientation, tip), speed, carried, in_heap=True)

        standoff = target + STANDOFF * axis
        clear = self._out_of_the_heap(action, orientation, standoff)
        pressed, end = target, target + (*action.stroke, 0)
        if isinstance(self._tool, Cup) and action.primitive is Primitive.SUCK:
            pressed = target - self._tool.press * axis
        approach = self.over(flange, orientation, clear, NO_LOAD)
        approach += [to(clear, fast)]
        approach += [to(standoff, slow)] * bool(axis[2] < 1 and clear[2] > standoff[2] + LEVEL)
        approach += [to(pressed, slow)]

        # While its spring is compressed, a leaning cup would drag the load sideways.
        leave = [to(end, slow, load)] * bool(axis[2] < 1 or action.primitive is Primitive.PUSH)
        clear = self._out_of_the_heap(action, orientation, end + (0, 0, OVER_THE_ITEM))
        lifted = _at(end, max(self._travel_height(end, end, load), clear[2] + LEVEL))
        return approach, [*leave, to(clear, slow, load), to(lifted, fast, load)]

    def over(self, flange: Pose, orientation: Array, goal: Array, load: Load) -> list[Move]:
        """Up as far as the way needs, and across to above `goal`."""
        start = self.tip(flange)
        lean = math.acos(min(-flange[2, 2], -orientation[2, 2], 1))
        z = max(self._travel_height(start, goal, load, lean), goal[2])
        across = Move(self._flange(orientation, _at(goal, z)), self._motion.speed, load)
        return [*self.rise(flange, z, load), across]

    def rise(self, flange: Pose, z: float, load: Load) -> list[Move]:
        """What is still in the heap leaves it slowly."""
        tip = self.tip(flange)
        if z - tip[2] <= LEVEL:
            return []
        clear = self._obstacles.travel_height(tip, tip, self._tool, NO_LOAD)
        stages = [(min(clear, z), self._motion.approach_speed)] * bool(clear > tip[2] + LEVEL)
        return [
            Move(self._flange(flange[:3, :3], _at(tip, height)), speed, load, in_heap=True)
            for height, speed in (*stages, (z, self._motion.speed))
        ]

    def to(self, flange: Pose, tip: Pose, load: Load) -> list[Move]:
        """To a pose in the open: directly if that is free.

        Where only a bare tool fits, as to see that it is bare, it comes down slowly.
        """
        start, goal = self.tip(flange), tip[:3, 3]
        bare, loaded = (
            goal[2] >= self._obstacles.travel_height(goal, goal, self._tool, each) - TOLERANCE
            for each in (NO_LOAD, load)
        )
        if not bare:
            raise Refused("the tool would not be in free space there")
        speed = self._motion.speed if loaded else self._motion.approach_speed
        last = Move(self._flange(tip[:3, :3], goal), speed, load)
        needed = self._obstacles.travel_height(start, goal, self._tool, load)
        if min(start[2], goal[2]) >= needed - TOLERANCE:
            return [last]
        return [*self.over(flange, tip[:3, :3], goal, load), last]

    def to_place(self, flange: Pose, load: Load) -> list[Move]:
        """A long load is let go higher, so that it touches neither the floor nor what is seen."""
        upright = _upright(flange)
        place = np.array(self._motion.place)
        free = self._obstacles.travel_height(place, place, self._tool, load)
        place[2] = max(place[2], free, min(self._floor, place[2]) + load.hang + TOLERANCE)
        down = Move(self._flange(upright, place), self._motion.speed, load)
        return [*self.over(flange, upright, place, load), down]

    def to_above_home(self, flange: Pose, home: Pose, load: Load) -> list[Move]:
        """From there a move of the joints is short. From elsewhere it may swing anywhere."""
        moves = self.over(flange, _upright(flange), self.tip(home), load)
        return moves[
            : -1 if math.dist(self.tip(home)[:2], self.tip(flange)[:2]) < OVER_HOME else None
        ]

    def _travel_height(self, start: Array, end: Array, load: Load, lean: float = 0.0) -> float:
        """The place bin is taken to be as high as the pick bin."""
        obstacles = self._obstacles
        needed = obstacles.travel_height(start, end, self._tool, load, lean)
        rim = self._floor + obstacles.workspace.wall_height + load.hang + CLEARANCE
        return max(self._floor + self._motion.travel_height, rim, needed)

    def _out_of_the_heap(self, action: Action, orientation: Array, tip: Array) -> Array:
        """The lowest point over `tip` at which the tool is near nothing."""
        assert self._tool is not None
        obstacles, closed = self._obstacles, action.primitive is Primitive.PUSH
        near = obstacles.skin(self._tool, orientation, tip, grow=NEAR, closed=closed)
        z = max(tip[2] + obstacles.depth(near).max(initial=-1), action.position[2]) + OVER_THE_ITEM
        wide = obstacles.skin(self._tool, orientation, tip, grow=NEAR_A_HOLE, closed=closed)
        if (by_hole := obstacles.marked(wide, Mark.HOLE)).any():
            heap = self._floor + obstacles.workspace.wall_height + STANDOFF
            z = max(z, min(tip[2] + obstacles.depth(wide[by_hole]).max(), heap))
        return _at(tip, max(z, tip[2]))

    def _flange(self, orientation: Array, tip: Array) -> Pose:
        return kinematics.make_pose(orientation, tip - self._length * orientation[:, 2])


def _upright(flange: Pose) -> Array:
    """Keeping the yaw spares the load a twist."""
    return kinematics.tool_orientation(math.atan2(-flange[0, 1], flange[1, 1]))


def _at(point: Array, z: float) -> Array:
    return np.array([point[0], point[1], z])
