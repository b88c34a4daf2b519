"""What is raised when a robot must not move."""

from sim2real_envs.errors import MissingExtraError, UsageError
from sim2real_envs.user_code import users_errors_named


class RobotFault(UsageError):
    """The robot is not fit to move, or has been stopped. The message names the cause."""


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


def as_fault(error: Exception) -> RobotFault:
    """One line, which says where in a user's file the error came from."""
    try:
        with users_errors_named():
            raise error
    except RobotFault as fault:
        return fault
    except (UsageError, MissingExtraError) as named:
        return RobotFault(str(named))
    except Exception:
        return RobotFault(f"the driver or the bridge failed: {error!r}")
