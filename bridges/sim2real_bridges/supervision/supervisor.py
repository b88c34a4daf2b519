"""The one place that commands the robot. It repeats commands at 30 Hz, and stops on any fault."""

import math
import threading
import time
from collections.abc import Callable

import numpy as np

from sim2real_envs.engine.vehicles.kalman import HISTORY_TICKS, TICK_S
from sim2real_envs.files import is_rgb

from ..driver import Command, Frame, Odometry, RobotDriver
from ..faults import RobotFault
from .autopilot import Autopilot, turned
from .feed import Feed, Sample
from .odometry import OdometryWatch
from .pictures import PictureWatch
from .reckoning import Reckoning
from .settings import Settings

PATIENCE_S = 0.35
"""For a frame, an action or the hold-to-run signal. A slower source gets two of its own periods."""
_CLOCK_NOISE_S = 0.05
_LONGEST_QUEUE_S = 60.0  # stamps further back than this are from another clock


class Supervisor:
    """Stands between a policy and a driver, and stops the robot at any fault.

    It has no thread of its own: its owner passes on each reading, and calls `tick` often.

    A fault latches until `arm`. A driver that waits, or a paused simulator, only interrupts.
    """

    def __init__(self, settings: Settings, driver: RobotDriver) -> None:
        self._settings, self._driver, self._clock = settings, driver, driver.clock
        self._robot = robot = settings.profile.robot
        self._autopilot = Autopilot(robot, settings.speed_limit_mps)
        self._by_commands, self._by_velocities = Reckoning(robot), Reckoning.of_velocities(robot)
        self._pictures = PictureWatch(
            settings.profile.camera.view, robot.flies, robot.latency_s, driver.camera_name
        )
        self._poses = OdometryWatch(robot, driver.odometry_name)
        self._lock = threading.RLock()
        self._send: Callable[[Command], None] = lambda command: None
        self._is_armed = self._is_driving = False
        self._action_due_s, self._tick_s, self._sent_wall_s = math.inf, self._clock.now_s(), 0.0
        self._measured_m = 0.0
        self.frames, self.odometry = Feed(self._clock), Feed(self._clock)
        self.fault: RobotFault | None = None
        self.command = np.zeros(4)

    @property
    def pose(self) -> np.ndarray:
        """By odometry, or by the commands where there is none."""
        with self._lock:
            return self._autopilot.pose

    @property
    def distance_m(self) -> float:
        return self._measured_m

    @property
    def has_gone_far_enough(self) -> bool:
        """By the odometry or by the commands, whichever says further."""
        commanded_m = 0 if self._settings.dry_run else self._by_commands.distance_m
        return max(self._measured_m, commanded_m) >= self._settings.max_distance_m

    def start(self, send: Callable[[Command], None]) -> None:
        """From now on, send a stop unless driving."""
        self._send = send

    def arm(self) -> None:
        """Clear any fault, and wait for actions. The distance travelled still counts."""
        with self._lock:
            self._halt()
            self._autopilot.restart(self._poses.pose)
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
        """Take a velocity or waypoint, in SI units, and send its command at once."""
        with self._lock:
            self._check()  # so that an action that comes too late does not clear its own stall
            self.expect_policy()
            self._pass_time()
            if self._may_move():
                self._autopilot.aim(target, self._settings.control == "waypoint", age_s)
                self._is_driving = True
            self._advance()

    def excuse_policy(self) -> None:
        """It has asked for a picture, so any wait from here is the camera's."""
        with self._lock:
            self._check()
            self._action_due_s = math.inf

    def expect_policy(self) -> None:
        """It is the policy's turn: to act on a picture, or to ask for the next."""
        self._action_due_s = self._clock.now_s() + max(PATIENCE_S, 1 / self._settings.rate_hz)

    def trip(self, fault: RobotFault) -> None:
        with self._lock:
            self.fault = self.fault or fault
            self._halt()

    def tick(self) -> None:
        with self._lock:
            self._check()
            if self._is_driving and not self._may_move():
                self._halt()
            is_due = time.monotonic() - self._sent_wall_s >= TICK_S
            if is_due or self._clock.now_s() - self._tick_s >= TICK_S:
                self._advance()

    def hear_frame(self, frame: Frame) -> None:
        if not (isinstance(frame, Frame) and is_rgb(frame.picture)):
            raise RobotFault(
                f"read_frame must give a Frame of height × width × 3 uint8, got {frame!r:.80}"
            )
        sample = self.frames.hear(frame, frame.stamp_s)
        fault = self._pictures.look(frame.picture, sample.arrived_s, self._by_velocities.travel)
        if fault and self._is_driving and not self._settings.dry_run:
            self.trip(fault)

    def hear_odometry(self, report: Odometry) -> None:
        name = self._driver.odometry_name
        pose = np.array(report.pose, float)
        rates = None if report.rates is None else np.array(report.rates, float)
        if not all(v is None or (v.shape == (4,) and np.isfinite(v).all()) for v in (pose, rates)):
            raise RobotFault(f"{name} must hold x, y, z and yaw with no NaN, got {report!r:.120}")
        sample = self.odometry.hear(report, report.stamp_s)
        with self._lock:
            is_judged = self._is_driving and not self._settings.dry_run
            if self._poses.is_jump(pose, sample.time_s):
                if is_judged:
                    gap_m = math.dist(pose[:3], self._poses.pose[:3])
                    turn = math.remainder(pose[3] - self._poses.pose[3], math.tau)
                    self.trip(RobotFault(f"{name} jumped by {gap_m:.1f} m and {turn:.1f} rad"))
                self._poses.forget()
                self._autopilot.restart(pose)
            rates = self._poses.hear(pose, rates, sample.time_s, self._by_velocities.travel)
            if fault := self._poses.fault(is_judged):
                self._measured_m = max(self._measured_m, self._by_commands.distance_m)
                self.trip(fault)
            delay_s = self._delay_s(self.odometry.offset_s) + sample.backlog_s
            # Some drivers stamp on arrival, which hides their delay.
            self._autopilot.correct(pose, rates, max(delay_s, self._robot.odometry_delay_s))

    def age_s(self, frame: Sample) -> float:
        """Since it was taken, as far as the stamps tell."""
        return self._clock.now_s() - frame.time_s + self._camera_delay_s()

    def unfitness(self) -> RobotFault | None:
        """What is wrong with the robot itself, whatever the policy does."""
        driver, camera = self._driver, self._settings.profile.camera
        if cause := driver.fault():
            return RobotFault(cause)
        frames = f"the frames from {driver.camera_name}"
        if (stale_s := self.frames.staleness_s()) > max(PATIENCE_S, 2 / camera.rate_hz):
            return RobotFault(f"{frames} are stale: nothing new for {stale_s:.2f} s")
        if (late_s := self._camera_delay_s()) > self._latest_s:
            return RobotFault(
                f"{frames} are {late_s:.2f} s late by their stamps, which is too late to drive by. "
                f"Send smaller or compressed pictures; or if the camera's clock is not this one, "
                f"set own_clock = true under [{camera.table}] in the profile"
            )
        period_s = max(1 / self._robot.odometry_hz, min(self.odometry.interval_s, 1.0))
        if driver.has_odometry and self.odometry.staleness_s() > PATIENCE_S + period_s:
            return RobotFault(f"{driver.odometry_name} is silent or stale")
        return None

    @property
    def _latest_s(self) -> float:
        return max(PATIENCE_S, 2 * self._robot.latency_s)  # which training covers

    def _delay_s(self, offset_s: float) -> float:
        """An offset as a delay, unless it must be a gap between clocks."""
        return offset_s if 0 <= offset_s <= self._latest_s else 0.0

    def _camera_delay_s(self) -> float:
        """A gap between clocks shows in the odometry's stamps too, and a picture's delay not."""
        if self._settings.profile.camera.own_clock:
            return 0.0
        offsets_s = self.frames.offset_s, self.frames.offset_s - self.odometry.offset_s
        delays_s = [each for each in offsets_s if -_CLOCK_NOISE_S < each < _LONGEST_QUEUE_S]
        timely_s = [each for each in delays_s if each <= self._latest_s]
        return max([*timely_s, *delays_s[::-1], 0.0][0], 0.0)

    def _may_move(self) -> bool:
        is_waiting = self._driver.waiting_for() or self._clock.paused_for_s() > PATIENCE_S
        is_over = self.fault or self._driver.finished() or self.has_gone_far_enough
        return self._is_armed and not (is_over or is_waiting)

    def _check(self) -> None:
        if not self._is_armed or self.fault:
            return
        timeout_s = self._settings.timeout_s
        if fault := self.unfitness():
            self.trip(fault)
        elif self._is_driving and self._clock.now_s() > self._action_due_s:
            self.trip(RobotFault("the policy stalled: it gave no action in time"))
        elif self._clock.paused_for_s() > timeout_s:
            self.trip(RobotFault(f"simulated time has stood still for {timeout_s:g} s"))

    def _halt(self) -> None:
        self._is_driving = False
        self._advance()

    def _pass_time(self) -> None:
        """Under the last command."""
        ticks = max(0, int((self._clock.now_s() - self._tick_s) / TICK_S))
        self._tick_s += ticks * TICK_S
        if ticks := min(ticks, HISTORY_TICKS):
            before_m = self._by_velocities.distance_m
            self._by_commands.advance(self.command, ticks)
            self._by_velocities.advance(self._autopilot.wanted_rates, ticks)
            if self._is_driving or self._by_velocities.distance_m > before_m + 1e-4:  # or braking
                self._measured_m += self._autopilot.speed_mps * ticks * TICK_S
            self._autopilot.steer(ticks)

    def _advance(self) -> None:
        self._pass_time()
        command = self._autopilot.steer(0)
        if self._is_driving and not np.isfinite(command).all():
            self.fault, self._is_driving = RobotFault("the controller's command is NaN"), False
        if not self._is_driving:
            self._autopilot.halt()
            command = np.zeros(4)
        self.command, self._sent_wall_s = command, time.monotonic()
        if self._settings.profile.command_frame == "odometry" and self._is_driving:
            command = turned(command, self._autopilot.pose[3])
        self._send(Command(*command.tolist()))
