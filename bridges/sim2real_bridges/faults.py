"""What is raised when a robot must not move."""

import traceback
from typing import Any

from sim2real_envs.errors import Sim2RealError
from sim2real_envs.user_code import users_errors_named


class RemoteTraceback(Exception):
    """The traceback of a fault in another process, as text."""


class RobotFault(Sim2RealError, RuntimeError):
    """The robot is not fit to move, or has been stopped. The message names the cause.

    If it comes from the process that commands, its `__cause__` shows the traceback there.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle would drop the traceback and the causes."""
        remote = RemoteTraceback("\n" + "".join(traceback.format_exception(self)).rstrip())
        return type(self), self.args, vars(self) | {"__cause__": remote}


class StuckFault(RobotFault):
    """The picture or the odometry shows no motion, which a robot against a wall also causes."""


class ViewFault(RobotFault):
    """The camera cannot give the view that the policy trained on.

    Attributes:
        widest_deg: what it can give, if that is also less than the profile says.
    """

    def __init__(self, message: str, widest_deg: list[int] | None = None) -> None:
        super().__init__(message)
        self.widest_deg = widest_deg


def as_fault(error: Exception, preface: str = "") -> RobotFault:
    """The fault that an error causes: one line, which names its place in a user's file."""
    if isinstance(error, RobotFault) and not preface:
        return error
    try:
        with users_errors_named():
            raise error
    except Sim2RealError as named:
        fault = RobotFault(f"{preface}{named}")
    except Exception:
        fault = RobotFault(f"{preface}the driver or the bridge failed: {error!r}")
    fault.__cause__ = error
    return fault
