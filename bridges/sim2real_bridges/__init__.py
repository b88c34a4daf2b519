"""The simulator's env API on real robots and Unity scenes."""

from .robot.bridge import RosBridge
from .robot.faults import RobotFault
from .unity.bridge import UnityBridge, UnityVectorBridge
from .unity.specs import UnityError

__all__ = ["RobotFault", "RosBridge", "UnityBridge", "UnityError", "UnityVectorBridge"]
