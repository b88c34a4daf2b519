"""The one place that commands the robot. It repeats commands at 30 Hz, and stops on any fault."""

import math
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from sim2real_envs.engine.kalman import TICK_S

from ..ros.clock import Clock
from ..ros.feed import Feed, Sample
from ..ros.messages import read_odometry, turned
from .autopilot import Autopilot
from .settings import Settings

PATIENCE_S = 0.35
"""For a frame, an action or the hold-to-run signal. A slower source gets two of its own periods."""
_POLL_S = 0.004


class Guard:
    """A fault latches until `arm`. A released hold or a paused simulator only interrupts."""

    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._settings, self._clock, self._robot = settings, clock, settings.profile.robot
        self._autopilot = Autopilot(self._robot, settings.speed_limit_mps)
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._publish: Callable[[np.ndarray], None] = lambda command: None
        self._is_armed = self._is_driving = self._has_driven = self.is_estopped = False
        self._action_due_s, self._tick_s, self._published_wall_s = math.inf, 0.0, 0.0
        self._estop_cause = f"the emergency stop on {settings.profile.estop_topic} was pressed"
        self.frames, self.hold = Feed(clock), Feed(clock)
        self.odometry = Feed(clock, self._hear_odometry)
        self._reported_pose = np.zeros(4)
        self.fault: str | None = None
        self.command, self.distance_m = np.zeros(4), 0.0

    @property
    def pose(self) -> np.ndarray:
        with self._lock:
            return self._autopilot.pose

    @property
    def is_held_back(self) -> bool:
        """Whether there is a hold-to-run signal, and nobody is holding it."""
        is_held = (
            self.hold.newest
            and self.hold.newest.message.data
            and self.hold.staleness_s() < PATIENCE_S
        )
        return bool(self._settings.hold_topic) and not is_held

    @property
    def has_gone_far_enough(self) -> bool:
        return self.distance_m >= self._settings.max_distance_m

    def start(self, publish: Callable[[np.ndarray], None]) -> None:
        """From now on, publish a stop unless driving."""
        self._publish, self._tick_s = publish, self._clock.now_s()
        self._thread.start()

    def arm(self) -> None:
        """Clear any fault, and wait for actions. The distance travelled still counts."""
        with self._lock:
            self._halt()
            self._autopilot.restart(self._reported_pose)
            self.fault, self._is_armed = None, True
            self._check()

    def disarm(self) -> None:
        with self._lock:
            self._is_armed = False
            self._halt()

    def pause(self) -> None:
        """Stand still until the next action."""
        with self._lock:
            self._halt()

    def act(self, target: np.ndarray, age_s: float) -> None:
        """Take a velocity or waypoint, in SI units, and publish its command at once."""
        with self._lock:
            self._check()  # so that an action that comes too late does not clear its own stall
            self.expect_policy()
            if self._may_move():
                self._autopilot.aim(target, self._settings.control == "waypoint", age_s)
                self._is_driving = self._has_driven = True
            self._advance()

    def excuse_policy(self) -> None:
        """It has asked for a picture, so any wait from here is the camera's."""
        with self._lock:
            self._check()
            self._action_due_s = math.inf

    def expect_policy(self) -> None:
        """It is the policy's turn: to act on a picture, or to ask for the next."""
        self._action_due_s = self._clock.now_s() + max(PATIENCE_S, 1 / self._settings.rate_hz)

    def trip(self, cause: str) -> None:
        with self._lock:
            self.fault = self.fault or cause
            self._halt()

    def hear_estop(self, message: Any) -> None:
        self.is_estopped = bool(message.data)
        if self.is_estopped:
            self.trip(self._estop_cause)

    def close(self) -> None:
        """Publish stops for long enough that one gets through a lossy link."""
        self.disarm()
        if self._thread.is_alive():
            time.sleep(4 * TICK_S)
            self._closing.set()
            self._thread.join()

    def _hear_odometry(self, sample: Sample) -> None:
        pose, rates = read_odometry(sample.message)
        if not np.isfinite([pose, rates]).all():
            if self._settings.needs_odometry:
                self.trip(f"the odometry on {self._settings.profile.odometry_topic} holds NaN")
            return
        self._reported_pose = pose
        with self._lock:  # some drivers stamp on arrival, which hides their delay
            self._autopilot.correct(
                pose, rates, max(sample.transit_s, self._robot.odometry_delay_s)
            )

    def _run(self) -> None:
        while not self._closing.wait(_POLL_S):
            try:
                with self._lock:
                    self._check()
                    if self._is_driving and not self._may_move():
                        self._halt()
                    is_due = time.monotonic() - self._published_wall_s >= TICK_S
                    if is_due or self._clock.now_s() - self._tick_s >= TICK_S:
                        self._advance()
            except Exception as error:  # whatever it was, this thread must live to send the stop
                traceback.print_exc()
                self.fault, self._is_driving = self.fault or f"the bridge failed: {error!r}", False

    def _may_move(self) -> bool:
        is_waiting = self.is_held_back or self._clock.paused_for_s() > PATIENCE_S
        return self._is_armed and not (
            self.fault or self.is_estopped or is_waiting or self.has_gone_far_enough
        )

    def _check(self) -> None:
        if not self._is_armed or self.fault:
            return
        settings, profile = self._settings, self._settings.profile
        if self.is_estopped:
            self.trip(self._estop_cause)
        elif self.frames.staleness_s() > max(PATIENCE_S, 2 / profile.camera.rate_hz):
            self.trip(
                f"the frames on {profile.image_topic} are stale: nothing new for "
                f"{self.frames.staleness_s():.2f} s"
            )
        elif (
            settings.needs_odometry
            and self.odometry.staleness_s() > PATIENCE_S + 1 / self._robot.odometry_hz
        ):
            self.trip(f"the odometry on {profile.odometry_topic} is stale")
        elif self._is_driving and self._clock.now_s() > self._action_due_s:
            self.trip("the policy stalled: it gave no action in time")
        elif self._clock.paused_for_s() > settings.timeout_s:
            self.trip(f"simulated time on /clock has stood still for {settings.timeout_s:g} s")

    def _halt(self) -> None:
        self._is_driving = False
        self._advance()

    def _advance(self) -> None:
        ticks = max(0, int((self._clock.now_s() - self._tick_s) / TICK_S))
        self._tick_s += ticks * TICK_S
        if self._has_driven:
            self.distance_m += self._autopilot.speed_mps * ticks * TICK_S
        command = self._autopilot.steer(ticks)
        if self._is_driving and not np.isfinite(command).all():
            self.fault, self._is_driving = "the controller's command is NaN", False
        if not self._is_driving:
            self._autopilot.halt()
            command = np.zeros(4)
        self.command, self._published_wall_s = command, time.monotonic()
        in_odometry_frame = self._settings.profile.command_frame == "odometry" and self._is_driving
        self._publish(turned(command, self._autopilot.pose[3]) if in_odometry_frame else command)
