"""The simulator's env API on real robots and Unity scenes."""

from .driver import Command, Frame, Odometry, RobotDriver
from .drivers.simulated import SimulatedDriver
from .drivers.video import VideoCamera
from .faults import RobotFault
from .referee import Referee
from .robot.bridge import RobotBridge
from .ros.bridge import RosBridge
from .unity.bridge import UnityBridge, UnityVectorBridge
from .unity.specs import UnityError

__all__ = [
    "Command",
    "Frame",
    "Odometry",
    "Referee",
    "RobotBridge",
    "RobotDriver",
    "RobotFault",
    "RosBridge",
    "SimulatedDriver",
    "UnityBridge",
    "UnityError",
    "UnityVectorBridge",
    "VideoCamera",
]
