"""The process that talks to the robot for a `RosBridge`.

It is separate so that nothing that the policy does can keep it from stopping the robot: holding
the GIL, crashing, or being killed. When its connection to the bridge ends, it stops and lands.
"""

import contextlib
import math
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import cv2
import numpy as np

from sim2real_envs.errors import MissingExtraError, UsageError, import_extra
from sim2real_wrappers.camera_match import Lens, Reprojection

from . import messages, pictures
from .clock import Clock
from .faults import RobotFault
from .feed import Feed, Sample
from .guard import Guard
from .preflight import Preflight, match_camera, require_not_blank, wait_until
from .profile import Step
from .settings import Observed, Settings
from .transport import Publisher, connect

MASK_TOPIC, DEBUG_TOPIC = "sim2real/mask", "sim2real/debug_image"
_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class Link:
    """Its public methods are the requests that a bridge can make."""

    def __init__(self, settings: Settings, bridge: Connection) -> None:
        self._settings, self._profile, self._bridge = settings, settings.profile, bridge
        self._clock = Clock()
        self._guard = Guard(settings, self._clock)
        self._transport = connect("sim2real", settings.ros_arguments)
        self._recorder: Any = None
        self._steps: dict[str, list[tuple[Step, Callable[..., Any]]]] = {}
        self._reprojections: dict[tuple[int, ...], Reprojection] = {}
        self._is_commanding = self._has_taken_off = False
        self._shown: Sample | None = None
        self._due_s, self._overruns, self._reaction_s = 0.0, 0, math.nan

    def open(self) -> None:
        """Connect and check everything. Only then start to publish stops, and run `setup`."""
        settings, profile, guard = self._settings, self._profile, self._guard
        checks, info = Preflight(self._transport, settings, self._wait), Feed(self._clock)
        self._transport.subscribe("/clock", "rosgraph_msgs/Clock", self._clock.hear)
        if settings.record:
            self._recorder = import_extra(f"{__package__}.bags", "ros").Recorder(
                settings.record, self._transport, self._clock
            )
        odometry_topic = profile.odometry_topic
        sources = [(guard.frames, profile.image_topic, profile.image_type, True)]
        if profile.camera_info_topic:
            sources.append((info, profile.camera_info_topic, "sensor_msgs/CameraInfo", True))
        if odometry_topic:
            sources.append(
                (guard.odometry, odometry_topic, "nav_msgs/Odometry", settings.needs_odometry)
            )
        for feed, topic, type_name, is_needed in sources:
            if is_needed:
                checks.require_publisher(topic, type_name)
            hear = (
                self._recording(topic, type_name, feed.hear)
                if feed is guard.odometry
                else feed.hear
            )
            checks.subscribe(topic, type_name, hear, latched=feed is info)
        checks.subscribe(profile.estop_topic, "std_msgs/Bool", guard.hear_estop, latched=True)
        if settings.hold_topic:
            checks.subscribe(settings.hold_topic, "std_msgs/Bool", guard.hold.hear)
        for feed, topic, type_name, is_needed in sources:
            if is_needed:
                checks.require_messages(feed, topic, type_name)
        view = profile.camera.view
        self._lens = (
            messages.read_lens(info.newest.message, profile.image_topic)
            if info.newest
            else Lens(view.size, view.matrix)
        )
        self._outputs = {
            topic: self._transport.publisher(topic, "sensor_msgs/Image")
            for topic in (MASK_TOPIC, DEBUG_TOPIC)
        }

        publish: Callable[[np.ndarray], None] = lambda command: None  # noqa: E731
        if not settings.dry_run:
            publish = partial(self._publish_command, *checks.command_publisher())
            sequences = {
                "setup": profile.setup,
                "takeoff": profile.takeoff if settings.takeoff else [],
                "land": profile.land,
            }
            self._steps = {
                name: [(step, self._sender(checks, step)) for step in steps]
                for name, steps in sequences.items()
            }
        rates = {profile.image_topic: (guard.frames, settings.rate_hz)}
        if odometry_topic and settings.needs_odometry:
            rates[odometry_topic] = guard.odometry, min(profile.robot.odometry_hz, 5.0)
        for feed in (guard.frames, guard.odometry):
            feed.forget_clock_offset()  # /clock may have come after their first messages
        checks.require_rates(self._clock, rates)
        self._require_fit()
        if self._recorder:
            self._recorder.start()
            if info.newest:  # a latched one will not come again
                self._recorder.write(
                    profile.camera_info_topic,
                    "sensor_msgs/CameraInfo",
                    info.newest.message,
                    self._clock.now_s() - info.newest.arrived_s,
                )
        guard.start(publish)
        self._is_commanding = True
        self._run_steps("setup")

    def reset(self) -> Observed:
        guard = self._guard
        guard.disarm()
        for feed in (guard.frames, guard.odometry):
            feed.forget_clock_offset()
        count = guard.frames.count
        if not self._wait(lambda: guard.frames.count > count, self._settings.timeout_s):
            raise RobotFault(
                f"the frames on {self._profile.image_topic} are stale: they have stopped"
            )
        self._require_fit()
        if self._steps.get("takeoff") and not self._has_taken_off:
            self._wait(lambda: not guard.is_held_back, math.inf)
            self._require_fit()
            self._has_taken_off, guard.fault = True, None
            self._run_steps("takeoff")
        guard.arm()
        self._shown, self._due_s = None, self._clock.now_s()
        return self.observe()

    def act(self, target: np.ndarray) -> None:
        assert self._shown is not None
        # Some drivers stamp on arrival, which hides their delay.
        self._guard.act(target, max(self._age_s(self._shown), self._profile.robot.latency_s))
        self._reaction_s = time.monotonic() - self._shown.arrived_wall_s

    def observe(self) -> Observed:
        """The first frame from around when the next step is due, so that it is as fresh as can be."""
        guard, period_s = self._guard, 1 / self._settings.rate_hz
        earliest_s = self._due_s - min(period_s, 1 / self._profile.camera.rate_hz) / 2
        while True:
            guard.frames.changed.clear()
            sample = guard.frames.newest
            self._raise_any_fault()
            if sample and sample is not self._shown and sample.arrived_s >= earliest_s:
                break
            self._notice_hangup()
            guard.frames.changed.wait(0.01)
        picture = self._matched(pictures.decode(sample.message))
        now_s = self._clock.now_s()
        is_late = self._shown is not None and now_s > self._due_s + 0.75 * period_s
        self._overruns += is_late
        self._shown, self._due_s = sample, (now_s if is_late else self._due_s) + period_s
        guard.expect_action()
        if self._recorder:
            self._recorder.write(
                self._profile.image_topic,
                self._profile.image_type,
                sample.message,
                now_s - sample.arrived_s,
            )
        info = {
            "frame_age_s": self._age_s(sample),
            "time_s": now_s,
            "command": guard.command,
            "distance_m": guard.distance_m,
            "reached_max_distance": guard.has_gone_far_enough,
            "held_back": guard.is_held_back,
            "overruns": self._overruns,
            "reaction_s": self._reaction_s,
        }
        if guard.odometry.newest:
            info["pose"] = guard.pose
        return Observed(
            picture, info, {topic for topic, output in self._outputs.items() if output.listeners()}
        )

    def show(self, topic: str, picture: np.ndarray) -> None:
        assert self._shown is not None
        stamp_s = messages.seconds(self._shown.message.header.stamp)
        self._outputs[topic].publish(
            pictures.encode(picture, "rgb8" if picture.ndim == 3 else "mono8", stamp_s)
        )

    def trip(self, cause: str) -> None:
        self._guard.trip(cause)

    def close(self) -> None:
        with contextlib.ExitStack() as last:  # each runs, last first, even if another fails
            last.callback(self._transport.close)
            if self._recorder:
                last.callback(self._recorder.close)
            last.callback(self._guard.close)
            self._guard.disarm()
            for step, send in self._steps.get("land", []) if self._is_commanding else []:
                _require_accepted(step, send(step.fields))
                time.sleep(step.wait_s)

    def _age_s(self, sample: Sample) -> float:
        return self._clock.now_s() - sample.arrived_s + sample.transit_s

    def _require_fit(self) -> None:
        assert self._guard.frames.newest is not None
        if self._guard.is_estopped:
            raise RobotFault(f"the emergency stop on {self._profile.estop_topic} is pressed")
        require_not_blank(
            self._matched(pictures.decode(self._guard.frames.newest.message)),
            self._profile.image_topic,
        )

    def _matched(self, picture: np.ndarray) -> np.ndarray:
        size = picture.shape[:2]
        if size not in self._reprojections:
            self._reprojections[size] = match_camera(self._settings, self._lens.resized(size))
        return self._reprojections[size](picture)

    def _publish_command(self, publisher: Publisher, type_name: str, command: np.ndarray) -> None:
        message = publisher.publish(messages.twist(command, type_name, self._clock.stamp_s()))
        if self._recorder:
            self._recorder.write(self._profile.command_topic, type_name, message)

    def _recording(
        self, topic: str, type_name: str, hear: Callable[[Any], None]
    ) -> Callable[[Any], None]:
        def record_and_hear(message: Any) -> None:
            hear(message)
            self._recorder.write(topic, type_name, message)

        return record_and_hear if self._recorder else hear

    def _sender(self, checks: Preflight, step: Step) -> Callable[..., Any]:
        self._transport.check_fields(step.type, step.fields, step.is_service)
        if step.is_service:
            return self._transport.client(step.name, step.type, self._settings.timeout_s)
        return checks.publisher(step.name, [step.type])[0].publish

    def _run_steps(self, name: str) -> None:
        for step, send in self._steps.get(name, []):
            _require_accepted(step, send(step.fields))
            end_s = self._clock.now_s() + step.wait_s
            self._wait(lambda: self._guard.fault or self._clock.now_s() >= end_s, math.inf)  # noqa: B023
            self._raise_any_fault()

    def _raise_any_fault(self) -> None:
        if self._guard.fault:
            raise RobotFault(f"stopped the robot, because {self._guard.fault}")

    def _wait(self, condition: Callable[[], object], timeout_s: float) -> bool:
        return wait_until(condition, timeout_s, partial(self._notice_hangup, 0.02))

    def _notice_hangup(self, within_s: float = 0.0) -> None:
        """A bridge says nothing while it waits for an answer, unless it is closing or gone."""
        if self._bridge.poll(within_s):
            raise EOFError


def _require_accepted(step: Step, response: Any) -> None:
    if step.is_service and not all(
        getattr(response, flag, True) for flag in ("success", "mode_sent")
    ):
        raise RobotFault(f"the service {step.name} refused {step.fields}")


def main() -> None:
    """Answer the requests `(method, arguments, wants_answer)` until the bridge is gone."""
    for number in _SIGNALS:
        signal.signal(number, signal.default_int_handler)
    cv2.setNumThreads(1)
    bridge, link = Connection(int(sys.argv[1])), None
    try:
        settings = bridge.recv()
        while (request := bridge.recv()) is not None:
            method, arguments, wants_answer = request
            try:
                link = link or Link(settings, bridge)
                answer = getattr(link, method)(*arguments)
            except (UsageError, MissingExtraError) as error:
                answer = error
                if link:
                    link.trip(str(error))
            if wants_answer:
                bridge.send(answer)
    except (EOFError, ConnectionError, KeyboardInterrupt):
        pass
    finally:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        try:
            if link:
                link.close()
        except UsageError as error:
            sys.exit(f"error: {error}")
