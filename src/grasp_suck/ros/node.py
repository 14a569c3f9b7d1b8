"""What every node does: start, read its settings, and stop cleanly."""

import logging
import os
import pkgutil
import select
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rosgraph
import rospy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from grasp_suck.errors import DeviceFault, InputError

# The nodes share a few cores, and their arrays are small. Set before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

from grasp_suck.config import Config, simulation_defaults
from grasp_suck.config_files import load_config, load_robot_config

stopping = threading.Event()
_PARENT = os.pidfd_open(os.getppid())


def run_node(name: str, entry: str) -> None:
    """`entry` is "module:function". Its import takes seconds, so signals are in hand first."""
    rospy.init_node(name)
    rospy.on_shutdown(stopping.set)
    library = logging.getLogger("grasp_suck")
    library.handlers = logging.getLogger("rosout").handlers
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        main = pkgutil.resolve_name(entry)
        if not stopping.is_set():
            main()
    except (InputError, DeviceFault, OSError) as error:
        if not stopping.is_set():
            rospy.logfatal("%s: %s", name, error)
            sys.exit(1)
    except rospy.ROSException:
        if not stopping.is_set():
            raise


def _follow_parent() -> None:
    """roslaunch gives each node its own session, so a killed launch would leave the arm working."""
    select.select([_PARENT], [], [])
    rospy.signal_shutdown("the launch is gone")


def setting(name: str, default: Any = "") -> Any:
    """An argument of cell.launch."""
    value = rospy.get_param(f"grasp_suck/{name}", default)
    if type(value) is not type(default) or (isinstance(value, int) and value < 0):
        wanted = {bool: "true or false", int: "a whole number, 0 or more", str: "text"}
        raise InputError(f"{name}:={value} must be {wanted[type(default)]}")
    return value


def as_path(text: str) -> Path:
    return Path(setting("directory"), Path(text).expanduser())


def path_setting(name: str) -> Path | None:
    return as_path(text) if (text := setting(name)) else None


def run_path() -> Path:
    if path := path_setting("run"):
        return path
    raise InputError("run:=DIR is needed")


def node_config() -> Config:
    path = path_setting("config")
    if setting("simulated", False):
        config = load_config(path, simulation_defaults())
    else:
        config = load_robot_config(path)
        ports = {
            name: str(path) for name in ("vacuum_port", "lamp_port") if (path := path_setting(name))
        }
        link = {
            name: value
            for name, empty in (("address", ""), ("port", 0))
            if (value := setting(name, empty))
        }
        config = config.changed({"robot": ports | link})
    count = setting("count", 0)
    return config.changed({"sim": {"count": count}}) if count else config


def join_cell() -> Config:
    """For a command, not a node: the configuration of the cell that is running."""
    if not rosgraph.is_master_online():
        raise InputError("no ROS master answers; first start robot.launch, which waits paused")
    rospy.init_node("commissioning", anonymous=True, disable_signals=True)
    if not rospy.has_param("grasp_suck/run"):
        raise InputError("no cell runs in this namespace; start robot.launch, or set ROS_NAMESPACE")
    return node_config()


def picking_config() -> Config:
    """With only the tools that may pick. The rack still has the others."""
    names = setting("tools").replace(",", " ").split()
    return node_config().only_tools(names) if names else node_config()


def publish_health(read: Callable[[], tuple[int, str, dict[str, Any]]]) -> None:
    """Once a second, puts the level, summary and values that `read` returns on /diagnostics."""
    publisher = rospy.Publisher("/diagnostics", DiagnosticArray, queue_size=1)

    def publish() -> None:
        level, summary, values = read()
        pairs = [KeyValue(key, str(value)) for key, value in values.items()]
        message = DiagnosticArray(
            status=[DiagnosticStatus(level, rospy.get_name(), summary, "grasp_suck", pairs)]
        )
        message.header.stamp = rospy.Time.now()
        publisher.publish(message)

    repeat(1.0, publish)


def repeat(period: float, work: Callable[[], None]) -> None:
    def loop() -> None:
        while not stopping.wait(period):
            try:
                work()
            except rospy.ROSException:
                if not stopping.is_set():
                    raise

    threading.Thread(target=loop, daemon=True).start()
