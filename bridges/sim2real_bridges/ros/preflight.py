"""Checks made before anything moves. Each failure names the topic, and what was expected."""

import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from sim2real_envs import Camera
from sim2real_envs.errors import UsageError
from sim2real_wrappers.camera_match import Lens, Reprojection

from ..robot.faults import RobotFault
from ..robot.settings import Settings
from .clock import Clock
from .feed import Feed
from .profile import COMMAND_TYPES, Step
from .transport import Delivery, Fields, Publisher, Transport

Wait = Callable[[Callable[[], object], float], bool]
"""Waits until a condition holds, for at most so many seconds, and says whether it does."""

_BLANK_BELOW_LEVELS = 0.75
_RATE_WINDOW_S = 1.0
_DRONE_MOUNT_REACH_M = 0.15  # its height varies by more than this in training


class Preflight:
    def __init__(self, transport: Transport, settings: Settings, wait: Wait) -> None:
        self._transport, self._settings, self._wait = transport, settings, wait

    def require_messages(self, feed: Feed, topic: str, type_name: str) -> None:
        if not self._wait(lambda: feed.newest, self._settings.timeout_s):
            raise RobotFault(
                f"no {type_name} arrived on {topic} within {self._settings.timeout_s:g} s"
            )

    def subscribe(
        self,
        topic: str,
        type_name: str,
        callback: Callable[..., None],
        delivery: Delivery = "newest",
    ) -> None:
        """A publisher of another type would never be heard, and a silent e-stop looks normal."""
        others = set(self._transport.publishers(topic)) - {type_name}
        if others:
            raise RobotFault(f"{topic} carries {', '.join(others)}, where {type_name} is needed")
        self._transport.subscribe(topic, type_name, callback, delivery)

    def require_publisher(self, topic: str, type_name: str) -> None:
        if not self._wait(lambda: self._transport.publishers(topic), self._settings.timeout_s):
            raise RobotFault(
                f"nothing publishes {topic} ({type_name}): start the driver, or mend the profile"
            )

    def publisher(
        self, topic: str, accepted_types: list[str], depth: int = 1
    ) -> tuple[Publisher, str]:
        """Of whichever accepted type the robot listens for, once it is connected."""
        timeout_s = self._settings.timeout_s
        self._wait(lambda: self._transport.subscribed_types(topic), timeout_s)
        heard = self._transport.subscribed_types(topic)
        matching = [name for name in accepted_types if name in heard]
        if heard and len(matching) != 1:
            raise RobotFault(
                f"{topic} is listened to as {' and '.join(sorted(heard))}, and the profile allows "
                f"{' or '.join(accepted_types)}: set the robot's type there"
            )
        publisher = self._transport.publisher(topic, matching[0], depth=depth) if matching else None
        if publisher is None or not self._wait(publisher.listeners, timeout_s):
            raise RobotFault(
                f"nothing listens on {topic} ({' or '.join(accepted_types)}): start the driver, "
                "or mend the profile"
            )
        return publisher, matching[0]

    def command_publisher(self) -> tuple[Publisher, str]:
        profile = self._settings.profile
        names = COMMAND_TYPES if profile.command_type == "auto" else [profile.command_type]
        return self.publisher(profile.command_topic, [f"geometry_msgs/{name}" for name in names])

    def sender(self, step: Step) -> Callable[[Fields], Any]:
        self._transport.check_fields(step.type, step.fields, step.is_service)
        if step.is_service:
            return self._transport.client(step.name, step.type, self._settings.timeout_s)
        return self.publisher(step.name, [step.type])[0].publish

    def require_one_camera(self) -> None:
        topic = self._settings.profile.image_topic
        if self._transport.version == 2 and len(self._transport.publishers(topic)) > 1:
            raise RobotFault(
                f"{topic} has several publishers, so commands might reach a real robot and a "
                "simulated one: stop all but one"
            )

    def require_rates(self, clock: Clock, wanted: dict[str, tuple[Feed, float]]) -> None:
        started_s, counts = (
            clock.now_s(),
            {topic: feed.count for topic, (feed, _) in wanted.items()},
        )
        if not self._wait(
            lambda: clock.now_s() - started_s >= _RATE_WINDOW_S,
            _RATE_WINDOW_S + self._settings.timeout_s,
        ):
            raise RobotFault("simulated time on /clock is standing still: unpause the simulator")
        for topic, (feed, needed_hz) in wanted.items():
            count, window_s = feed.count - counts[topic], clock.now_s() - started_s
            if (count + 1) / window_s < 0.8 * needed_hz:
                raise RobotFault(
                    f"{topic} runs at {count / window_s:.1f} Hz, and {needed_hz:g} Hz is needed"
                )


def require_not_blank(picture: np.ndarray, topic: str) -> None:
    """Shrinking first averages a covered lens's noise away."""
    if (
        cv2.resize(picture, (16, 16), interpolation=cv2.INTER_AREA).std(axis=(0, 1)).max()
        < _BLANK_BELOW_LEVELS
    ):
        raise RobotFault(f"the frames on {topic} are blank: is the lens covered?")


def match_camera(settings: Settings, lens: Lens) -> Reprojection:
    """From the robot's picture to the policy's, if the view and the mount allow it."""
    robot, wanted, spread = settings.profile.robot, settings.camera, settings.spread
    mount = robot.camera.mount
    reach_m = _DRONE_MOUNT_REACH_M if robot.flies else spread.mount_shift_m
    gap_m = np.abs(mount.position_m - wanted.mount.position_m).max()
    try:
        if gap_m > reach_m + 1e-9:
            raise UsageError(
                f"the camera's mount is {gap_m:.2f} m from where the policy's was, and training "
                f"covered {reach_m:g} m"
            )
        if np.abs(mount.angles_rad - wanted.mount.angles_rad).max() <= spread.mount_twist_rad:
            mount = wanted.mount  # training covered this much, so the view need not
        return Reprojection(lens, mount, wanted)
    except UsageError as error:
        hint = settings.training_hint
        if not _fits(lens, robot.camera):
            across, down = lens.widest_fov_deg()
            fov_deg = [int(across), int(down)]
            hint = f"In the profile, set the camera's fov_deg to at most {fov_deg}. {hint}"
        raise RobotFault(f"{error}. {hint}") from error


def _fits(lens: Lens, camera: Camera) -> bool:
    try:
        return bool(Reprojection(lens, camera.mount, camera))
    except UsageError:
        return False


def wait_until(condition: Callable[[], object], timeout_s: float, idle: Callable[[], None]) -> bool:
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline_s:
            return False
        idle()
    return True
