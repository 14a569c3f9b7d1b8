"""`grasp-suck doctor`, on the devices of a running cell."""

from std_srvs.srv import Trigger

from grasp_suck.app.doctor import FIX, Doctor
from grasp_suck.config import Config
from grasp_suck.ros import services
from grasp_suck.ros.agent_server import RosMotions
from grasp_suck.ros.camera import RosCamera
from grasp_suck.ros.devices import RosArm, RosValve
from grasp_suck.ros.hardware import LAMP_CHECK


def examine(config: Config) -> bool:
    """Prints a line for each check, and returns whether nothing needs fixing."""
    lamp = services.Client("lamp", LAMP_CHECK, Trigger, 15)
    devices = RosArm(config), RosMotions(config), RosValve(), RosCamera(config.camera)
    verdicts = set()
    for verdict, name, finding in Doctor(config, *devices, lambda: lamp().message).examine():
        print(f"{verdict:4}  {name}: {finding}", flush=True)
        verdicts.add(verdict)
    return FIX not in verdicts
