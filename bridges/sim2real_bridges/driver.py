"""What a robot gives the bridge. `docs/drivers.md` is the guide to writing a driver."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sim2real_wrappers.stages.camera_match import Lens

from .faults import RobotFault

VIEWS = ("mask", "debug_image")


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture from the robot's camera.

    Attributes:
        picture: RGB, as height × width × 3 `uint8`.
        stamp_s: when it was taken, as `time.time()` counts, if that is known.
        lens: the camera's calibration. Without it, the profile's field of view is trusted.
        received_s: when it reached this process, by `time.monotonic()`.
    """

    picture: np.ndarray
    stamp_s: float | None = None
    lens: Lens | None = None
    received_s: float = field(default_factory=time.monotonic)


@dataclass(frozen=True, eq=False)
class Odometry:
    """Where the robot reckons that it is.

    Attributes:
        pose: x, y and z in metres and yaw in radians, from any fixed origin.
        rates: forward, left and up in m/s and yaw in rad/s. Without them, the poses tell.
        stamp_s: when it was measured, as `time.time()` counts, if that is known.
    """

    pose: Any
    rates: Any = None
    stamp_s: float | None = None


class Command(NamedTuple):
    """In the driver's own units: a command times the profile's `gains` gives m/s and rad/s.

    Positive yaw turns left. All zeros means to stop, or to hover.
    """

    forward: float = 0.0
    left: float = 0.0
    up: float = 0.0
    yaw: float = 0.0


class Clock:
    """The robot's time, which is this computer's unless a simulator has its own."""

    epoch = 0
    """It changes whenever `stamp_s` jumps."""

    def now_s(self) -> float:
        """For measuring intervals: it never goes back."""
        return time.monotonic()

    def stamp_s(self) -> float:
        """What a picture taken now would be stamped."""
        return time.time()

    def paused_for_s(self) -> float:
        """For how long it has stood still, by the wall clock."""
        return 0.0


class RobotDriver(ABC):
    """A robot's camera and motors. Only `read_frame` and `send` must be written.

    Each `read_` method is called over and over, on a thread of its own. An exception from any
    method stops the robot. If the process that commands dies, another makes a new driver, and calls
    only `take_control`, `send` with stops, `land` and `close`.
    """

    clock = Clock()
    camera_name, odometry_name = "the camera", "the odometry"
    """What errors call them."""
    is_exclusive = True
    """Whether to refuse a second deployment from the same factory on this computer."""
    may_have_twin = False
    """Whether the driver that stops the robot after a crash may be made ahead of time."""

    @abstractmethod
    def read_frame(self) -> Frame | None:
        """Wait for the camera's next picture, or return None if there is no new one yet."""

    @abstractmethod
    def send(self, command: Command) -> None:
        """Pass a command to the motors, without waiting. One comes at least 30 times a second."""

    def read_odometry(self) -> Odometry | None:
        """As `read_frame`, for a robot that has odometry."""
        return None

    @property
    def has_odometry(self) -> bool:
        """Whether to expect any. By default, whether `read_odometry` is written."""
        return type(self).read_odometry is not RobotDriver.read_odometry

    def close(self) -> None:  # noqa: B027
        """Release the devices. The last command was a stop."""

    def fault(self) -> str | None:
        """Why the robot must stop with an error, such as "the bumper is pressed"."""
        return None

    def waiting_for(self) -> str | None:
        """What the robot must stand still for, such as "the hold-to-run button"."""
        return None

    def finished(self) -> str | None:
        """Why the drive is over and went well, such as "docked"."""
        return None

    def open(self) -> None:  # noqa: B027
        """Start the sensors, before the first read."""

    def take_control(self) -> None:  # noqa: B027
        """Get ready to `send`, but move nothing. A dry run calls nothing from here on."""

    def set_up(self) -> None:  # noqa: B027
        """Do what comes once every check has passed, such as tilting the camera."""

    def take_off(self, heights_m: tuple[float, float]) -> None:
        """Return once the drone hovers, between the two heights that the task allows."""
        raise RobotFault(f"{type(self).__name__} has no take_off method")

    def land(self) -> None:
        """Have the drone land. Every drone's driver must write this."""
        raise RobotFault(f"{type(self).__name__} has no land method")

    def messenger(self) -> Callable[[str], None] | None:
        """Connect to whoever keeps score, and return what passes a referee's message on."""
        return None

    @property
    def can_teleport(self) -> bool:
        """Whether `teleport` works, as it may in a simulator."""
        return False

    def teleport(self, x_m: float, y_m: float, yaw: float) -> None:
        """Put a simulated robot down there, and return once it has settled."""
        raise RobotFault("this robot cannot teleport: its profile has no teleport_service")

    def wanted_views(self) -> set[str]:
        """Which of `mask` and `debug_image` somebody is watching on the robot's side."""
        return set()

    def show(self, view: str, picture: np.ndarray, stamp_s: float) -> None:  # noqa: B027
        """Pass on one of the `wanted_views`."""
