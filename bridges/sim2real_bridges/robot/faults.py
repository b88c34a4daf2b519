from sim2real_envs.errors import UsageError


class RobotFault(UsageError):
    """The robot is not fit to move, or has been stopped. The message names the cause."""
