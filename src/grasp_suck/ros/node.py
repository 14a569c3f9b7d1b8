"""What every node does: start, report its health, and stop cleanly."""

import logging
import os
import pkgutil
import select
import socket
import sys
import threading
import xmlrpc.client
from collections.abc import Callable
from http.client import HTTPException
from typing import Any

import rosgraph
import rospy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rosgraph import names

from grasp_suck.errors import DeviceFault, InputError

# The nodes share a few cores, and their arrays are small. Set before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

stopping = threading.Event()
_PARENT = os.pidfd_open(os.getppid())


def run_node(name: str, entry: str) -> None:
    """`entry` is "module:function". Its import takes seconds, so signals are in hand first."""
    name = names.load_mappings(sys.argv).get("__name", name)
    if _is_running(own := names.ns_join(names.get_ros_namespace(), name)):
        sys.exit(f"{own} is already running; end that launch, or use another ROS_NAMESPACE")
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


def _is_running(name: str) -> bool:
    """ROS would shut the older node down, and so stop a working cell in mid-pick."""
    socket.setdefaulttimeout(3)  # XML-RPC has no limit of its own.
    try:
        node: Any = xmlrpc.client.ServerProxy(rosgraph.Master(name).lookupNode(name))
        return bool(node.getName(name)[2] == name)
    except (OSError, HTTPException, xmlrpc.client.Error, rosgraph.MasterException):
        return False
    finally:
        socket.setdefaulttimeout(None)


def _follow_parent() -> None:
    """roslaunch gives each node its own session, so a killed launch would leave the arm working."""
    select.select([_PARENT], [], [])
    rospy.signal_shutdown("the launch is gone")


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
