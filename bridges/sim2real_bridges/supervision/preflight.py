"""Checks made before a robot is driven."""

from ..driver import RobotDriver
from ..faults import RobotFault
from ..waiting import wait_until
from .settings import Settings
from .supervisor import Supervisor

_RATE_WINDOW_S, _LEAST_ODOMETRY_HZ = 1.0, 5.0
_LATE_CLIMB_S = 3.0


def require_abilities(settings: Settings, driver: RobotDriver) -> None:
    """Refuse a driver that lacks the odometry or the landing that this robot needs."""
    robot, name = settings.profile.robot, type(driver).__name__
    if settings.needs_odometry and not driver.has_odometry:
        raise RobotFault(f"{robot.name} is steered by its odometry, and {name} gives none")
    if robot.flies and type(driver).land is RobotDriver.land:
        raise RobotFault(f"{robot.name} is a drone, and {name} has no land method")


def require_readings(settings: Settings, driver: RobotDriver, supervisor: Supervisor) -> None:
    """Wait for a first frame, and for odometry if there is to be any."""
    timeout_s = settings.timeout_s
    if not wait_until(lambda: supervisor.frames.newest, timeout_s):
        raise RobotFault(f"no frame came from {driver.camera_name} within {timeout_s:g} s")
    if driver.has_odometry and not wait_until(lambda: supervisor.odometry.newest, timeout_s):
        raise RobotFault(f"{driver.odometry_name} is silent: nothing came within {timeout_s:g} s")


def require_rates(settings: Settings, driver: RobotDriver, supervisor: Supervisor) -> None:
    """Refuse sensors that are too slow, or a clock that stands still."""
    wanted = [(driver.camera_name, supervisor.frames, settings.rate_hz)]
    if settings.needs_odometry:
        needed_hz = min(settings.profile.robot.odometry_hz, _LEAST_ODOMETRY_HZ)
        wanted.append((driver.odometry_name, supervisor.odometry, needed_hz))
    clock, counts = driver.clock, [feed.count for _, feed, _ in wanted]
    end_s = clock.now_s() + _RATE_WINDOW_S
    if not wait_until(lambda: clock.now_s() >= end_s, _RATE_WINDOW_S + settings.timeout_s):
        raise RobotFault("simulated time is standing still: unpause the simulator")
    window_s = clock.now_s() - end_s + _RATE_WINDOW_S
    for (name, feed, needed_hz), before in zip(wanted, counts, strict=True):
        count = feed.count - before
        if (count + 1) / window_s < 0.8 * needed_hz:
            raise RobotFault(
                f"{name} runs at {count / window_s:.1f} Hz, and {needed_hz:g} Hz is needed"
            )


def require_climb(supervisor: Supervisor, floor_m: float, heights_m: tuple[float, float]) -> None:
    """Wait for a drone to reach its task's heights.

    The odometry's z counts too, for a drone that was in the air already.
    """
    low_m, high_m = heights_m

    def is_up() -> bool:
        z_m = supervisor.pose[2]
        return low_m <= z_m - floor_m <= high_m or low_m <= z_m <= high_m

    if not wait_until(is_up, _LATE_CLIMB_S):
        raise RobotFault(
            f"the takeoff climbed {supervisor.pose[2] - floor_m:.1f} m by the odometry, and the "
            f"policy needs a height of {low_m:g} to {high_m:g} m"
        )
