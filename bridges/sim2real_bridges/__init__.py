"""The simulator's env API on real robots and Unity scenes."""

from .bridge import RosBridge
from .faults import RobotFault
from .unity.bridge import UnityBridge, UnityVectorBridge
from .unity.specs import UnityError

__all__ = ["RobotFault", "RosBridge", "UnityBridge", "UnityError", "UnityVectorBridge"]
