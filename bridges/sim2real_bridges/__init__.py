"""The simulator's env API on real robots."""

from .bridge import RosBridge
from .faults import RobotFault

__all__ = ["RobotFault", "RosBridge"]
