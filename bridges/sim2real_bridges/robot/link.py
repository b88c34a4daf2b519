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

from sim2real_envs.detective.tracker import START, STOP
from sim2real_envs.errors import MissingExtraError, UsageError, import_extra
from sim2real_wrappers.camera_match import Lens, Reprojection

from ..ros import messages, pictures
from ..ros.clock import Clock
from ..ros.feed import SAME_CLOCK_WITHIN_S, Feed, Sample
from ..ros.preflight import Preflight, match_camera, require_not_blank, wait_until
from ..ros.profile import TELEPORT_TYPE, Step
from ..ros.sequence import Sequence
from ..ros.transport import Fields, Publisher, connect
from .faults import RobotFault
from .guard import Guard
from .settings import DEBUG_TOPIC, MASK_TOPIC, Observed, Settings

_ODOMETRY = "nav_msgs/Odometry"
_CLOCK_WAIT_S, _DROP_S = 1.0, 0.4
_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class Link:
    """Its public methods are the requests that a bridge can make."""

    def __init__(self, settings: Settings, bridge: Connection) -> None:
        self._settings, self._profile, self._bridge = settings, settings.profile, bridge
        self._clock = Clock()
        self._guard = Guard(settings, self._clock)
        self._transport = connect("sim2real", settings.ros_arguments)
        self._checks = Preflight(self._transport, settings, self._wait)
        self._recorder: Any = None
        self._takeoff: Sequence | None = None
        self._landing: Sequence | None = None
        self._scores: Publisher | None = None
        self._timer_prefix: str | None = None  # the team and password, while the timer runs
        self._reprojections: dict[tuple[int, ...], Reprojection] = {}
        self._shown: Sample | None = None
        self._due_s, self._overruns, self._reaction_s = 0.0, 0, math.nan

    def open(self) -> None:
        """Connect and check everything. Only then start to publish stops, and run `setup`."""
        settings, profile, guard, checks = self._settings, self._profile, self._guard, self._checks
        if settings.record:
            self._recorder = import_extra("sim2real_bridges.recordings.recorder", "ros").Recorder(
                settings.record, self._transport, self._clock
            )
        info, view = self._listen(), profile.camera.view
        self._lens = (
            messages.read_lens(info, profile.image_topic) if info else Lens(view.size, view.matrix)
        )
        self._outputs = {
            topic: self._transport.publisher(topic, "sensor_msgs/Image")
            for topic in (MASK_TOPIC, DEBUG_TOPIC)
        }
        rates = {profile.image_topic: (guard.frames, settings.rate_hz)}
        if profile.odometry_topic and settings.needs_odometry:
            rates[profile.odometry_topic] = guard.odometry, min(profile.robot.odometry_hz, 5.0)
        checks.require_rates(self._clock, rates)
        checks.require_one_camera()
        self._require_fit()
        if SAME_CLOCK_WITHIN_S < abs(guard.frames.quickest_s) < math.inf:
            _say(
                f"warning: stamps on {profile.image_topic} are {guard.frames.quickest_s:.2f} s "
                "behind this clock. Unless the clocks differ, the pictures are too late to drive "
                "by"
            )
        if settings.dry_run:
            self._start(lambda command: None, info)
            return
        publish = partial(self._publish_command, *checks.command_publisher())
        setup, landing = Sequence(profile.setup, checks), Sequence(profile.land, checks)
        self._takeoff = Sequence(profile.takeoff, checks) if settings.takeoff else None
        if course := settings.course:
            self._scores = checks.publisher(course.score_topic, ["std_msgs/String"], depth=100)[0]
        self._start(publish, info)
        self._landing = landing
        setup.run(self._pause)

    def reset(self) -> Observed:
        guard = self._guard
        guard.disarm()
        if self._takeoff and guard.is_held_back:
            _say(f"waiting for true on {self._settings.hold_topic} to take off")
            self._wait(lambda: not guard.is_held_back, math.inf)
        count = guard.frames.count
        self._wait(lambda: guard.frames.count > count, self._settings.timeout_s)
        self._require_fit()
        guard.arm()
        self._raise_any_fault()
        if self._takeoff:
            takeoff, self._takeoff = self._takeoff, None
            takeoff.run(partial(self._pause, needs_hold=True))
        self._shown, self._due_s = None, self._clock.now_s()
        return self.observe()

    def act(self, target: np.ndarray) -> None:
        assert self._shown is not None
        # Some drivers stamp on arrival, which hides their delay.
        self._guard.act(target, max(self._age_s(self._shown), self._profile.robot.latency_s))
        self._reaction_s = time.monotonic() - self._shown.arrived_wall_s

    def observe(self) -> Observed:
        """The first frame from around when the next step is due, which is the freshest."""
        guard, period_s = self._guard, 1 / self._settings.rate_hz
        # A camera that runs at about the policy's rate sets the pace, so that no frame is skipped.
        keeps_pace = guard.frames.interval_s > 0.9 * period_s
        earliest_s = self._due_s - (period_s if keeps_pace else guard.frames.interval_s / 2)
        guard.excuse_policy()
        self._checks.require_one_camera()  # again, because ROS 2 can take seconds to find a node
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
        self._shown, self._due_s = (
            sample,
            (now_s if is_late or keeps_pace else self._due_s) + period_s,
        )
        guard.expect_policy()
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

    def report(self, prefix: str, location: int, text: str) -> None:
        if location == STOP:
            self._guard.disarm()
        if location in (START, STOP):
            self._timer_prefix = prefix if location == START else None
        if self._scores:
            self._scores.publish({"data": f"{prefix},{location},{text}"})

    def teleport(self, request: Fields) -> None:
        """The robot is stopped for it. The service is found only now, since few runs need it."""
        course, guard = self._settings.course, self._guard
        assert course is not None
        if self._settings.dry_run or guard.fault:
            return
        guard.pause()
        step = Step(str(course.teleport_service), True, TELEPORT_TYPE, request, _DROP_S)
        Sequence([step], self._checks).run(self._pause)

    def trip(self, cause: str) -> None:
        self._guard.trip(cause)

    def close(self) -> None:
        with contextlib.ExitStack() as last:  # each runs, last first, even if another fails
            last.callback(self._transport.close)
            if self._recorder:
                last.callback(self._recorder.close)
            last.callback(self._guard.close)
            self._guard.disarm()
            if self._timer_prefix:
                self.report(self._timer_prefix, STOP, "NA")
            if self._landing:
                self._landing.insist()

    def _listen(self) -> Any:
        """Subscribe, wait for what is needed, and return the CameraInfo if the profile has one."""
        settings, profile, guard, checks = self._settings, self._profile, self._guard, self._checks
        info = Feed(self._clock)
        needed = [(guard.frames, profile.image_topic, profile.image_type)]
        if profile.camera_info_topic:
            needed.append((info, profile.camera_info_topic, "sensor_msgs/CameraInfo"))
        if profile.odometry_topic and settings.needs_odometry:
            needed.append((guard.odometry, profile.odometry_topic, _ODOMETRY))
        for _, topic, type_name in needed:
            checks.require_publisher(topic, type_name)

        self._transport.subscribe("/clock", "rosgraph_msgs/Clock", self._clock.hear)
        checks.subscribe(profile.image_topic, profile.image_type, guard.frames.hear)
        checks.subscribe(profile.estop_topic, "std_msgs/Bool", guard.hear_estop, delivery="latched")
        if profile.camera_info_topic:
            checks.subscribe(
                profile.camera_info_topic, "sensor_msgs/CameraInfo", info.hear, delivery="latched"
            )
        if profile.odometry_topic:
            checks.subscribe(profile.odometry_topic, _ODOMETRY, self._hear_odometry)
        if settings.hold_topic:
            checks.subscribe(settings.hold_topic, "std_msgs/Bool", guard.hold.hear)
        for feed, topic, type_name in needed:
            checks.require_messages(feed, topic, type_name)

        if self._transport.publishers("/clock"):
            self._wait(lambda: self._clock.has_heard, _CLOCK_WAIT_S)
        assert guard.frames.newest is not None
        self._clock.follow_if_used(messages.seconds(guard.frames.newest.message.header.stamp))
        return info.newest and info.newest.message

    def _start(self, publish: Callable[[np.ndarray], None], info: Any) -> None:
        if self._recorder:
            self._recorder.start()
            if info:
                self._recorder.write(
                    self._profile.camera_info_topic, "sensor_msgs/CameraInfo", info
                )
        self._guard.start(publish)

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

    def _hear_odometry(self, message: Any) -> None:
        self._guard.odometry.hear(message)
        if self._recorder:
            self._recorder.write(self._profile.odometry_topic, _ODOMETRY, message)

    def _pause(self, seconds: float, needs_hold: bool = False) -> None:
        guard, end_s = self._guard, self._clock.now_s() + seconds
        while not guard.fault and self._clock.now_s() < end_s:
            if needs_hold and guard.is_held_back:
                guard.trip(f"{self._settings.hold_topic} was released during takeoff")
            self._notice_hangup(0.02)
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


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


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
            except EOFError:
                raise
            except Exception as error:
                is_named = isinstance(error, UsageError | MissingExtraError)
                answer = error if is_named else RobotFault(f"the bridge failed: {error!r}")
                if link:
                    link.trip(str(answer))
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
