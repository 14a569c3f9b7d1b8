"""What RViz shows: the arm, the bin's cloud, the workspace and the chosen action."""

import itertools
from typing import Any

import numpy as np
import rospy
from geometry_msgs.msg import Point, Vector3
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from grasp_suck import msg
from grasp_suck.actions import Primitive
from grasp_suck.assets import URDF
from grasp_suck.config import Box, Gripper
from grasp_suck.errors import DeviceFault, InputError
from grasp_suck.perception.projection import project
from grasp_suck.ros import images, messages
from grasp_suck.ros.camera import RosCamera
from grasp_suck.ros.node import repeat
from grasp_suck.ros.settings import node_config

GREEN = (0.2, 0.9, 0.4, 1)
RED = (1, 0.2, 0.2, 1)
YELLOW = (1, 0.85, 0.1, 1)
GREY = (0.3, 0.3, 0.35, 1)


def main() -> None:
    Viewer()
    rospy.spin()


class Viewer:
    def __init__(self) -> None:
        self._config = config = node_config()
        self._header = Header(frame_id=config.camera.base_frame)
        if config.motion.kinematics != "none":
            rospy.set_param("robot_description", URDF.read_text())
        self._cloud = rospy.Publisher("~cloud", PointCloud2, queue_size=1, latch=True)
        self._markers = rospy.Publisher("~markers", MarkerArray, queue_size=1, latch=True)
        keep_out = [edge for box in config.motion.keep_out for edge in _edges(box)]
        self._fixed = [self._lines("workspace", _edges(config.workspace), GREEN, 0.003)]
        self._fixed += [self._lines("keep_out", keep_out, RED, 0.003)] if keep_out else []
        self._markers.publish(self._fixed)
        rospy.Subscriber("executor/action", msg.Action, self._show_action, queue_size=1)
        self._camera = RosCamera(config.camera)
        repeat(0.2, self._show_cloud)

    def _show_cloud(self) -> None:
        """The heightmap, live, so that there is something to click on while the cell is paused."""
        space = self._config.workspace
        try:
            color, height = project(self._camera.capture(), space)
        except (DeviceFault, InputError):
            return  # The executor reports these.
        known = ~np.isnan(height)
        xy = (np.argwhere(known)[:, ::-1] + 0.5) * space.resolution + (space.x[0], space.y[0])
        points = np.c_[xy, height[known] + space.z[0]]
        self._cloud.publish(images.from_points(points, color[known], self._header))

    def _show_action(self, message: Any) -> None:
        action = messages.to_action(message)
        tool, tip = self._config.tools[action.tool], np.array(action.target)
        points = [tip, tip + 0.15 * np.array(action.axis)]
        if action.primitive is Primitive.PUSH:
            points += [tip, tip + (*action.stroke, 0)]
        elif isinstance(tool, Gripper):
            half = np.array([np.cos(action.yaw), np.sin(action.yaw), 0]) * tool.span / 2
            up = (0, 0, tool.finger_length)
            left, right = tip - half, tip + half
            points[0] = tip + up
            points += [left + up, right + up, left, left + up, right, right + up]
        shaft = self._lines(
            "tool", [np.zeros(3), np.array([0, 0, tool.length])], GREY, 2 * tool.shaft_radius
        )
        shaft.header, shaft.frame_locked = Header(frame_id="flange"), True
        self._markers.publish([*self._fixed, self._lines("action", points, YELLOW, 0.008), shaft])

    def _lines(self, name: str, points: list[Any], color: tuple[float, ...], width: float) -> Any:
        marker = Marker(
            header=self._header, ns=name, type=Marker.LINE_LIST, scale=Vector3(width, 0, 0)
        )
        marker.points = [Point(*p) for p in points]
        marker.color = ColorRGBA(*color)
        marker.pose.orientation.w = 1
        return marker


def _edges(box: Box) -> list[tuple[float, ...]]:
    pairs = itertools.combinations(itertools.product(box.x, box.y, box.z), 2)
    return [corner for pair in pairs if np.not_equal(*pair).sum() == 1 for corner in pair]
