"""Joins a driver to the supervisor, in the process that commands. It answers a `RobotBridge`."""

import contextlib
import gc
import math
import pkgutil
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sim2real_agents.jobs.progress import console
from sim2real_envs.errors import import_extra

from ..driver import Command, RobotDriver
from ..faults import RobotFault, StuckFault, as_fault
from ..referee import Referee
from ..supervision import preflight
from ..supervision.feed import Sample
from ..supervision.pictures import differ
from ..supervision.settings import Settings
from ..supervision.supervisor import Supervisor
from ..waiting import interrupted_by, wait_until
from .matching import Matcher
from .standby import LAST_STOPS_S, Lifeline

_TICK_S, _IDLE_S = 0.005, 0.001
_ODOMETRY_EVERY_S = 0.01  # more reports would only cost time
_HUNG_UP = KeyboardInterrupt  # which a driver does not take for an error of its own


class Observed(NamedTuple):
    """What the bridge gets for each step."""

    picture: np.ndarray
    info: dict[str, Any]
    position: np.ndarray
    wanted_views: set[str]


class Link:
    """A driver under supervision. Its public methods are the requests that a bridge can make."""

    def __init__(
        self,
        settings: Settings,
        driver: RobotDriver,
        lifeline: Lifeline,
        has_hung_up: Callable[[], bool],
    ) -> None:
        self._settings, self._driver, self._clock = settings, driver, driver.clock
        self._lifeline, self._has_hung_up = lifeline, has_hung_up
        self._supervisor, self._match = Supervisor(settings, driver), Matcher(settings)
        self._referee = Referee(driver, settings.profile, {}, self.pause)
        self._recorder: Any = None
        self._threads: list[threading.Thread] = []
        self._is_closed = threading.Event()
        self._is_commanding = self._may_be_moving = self._has_sent = self._has_lost_driver = False
        self._must_take_off = settings.takeoff and not settings.dry_run
        self._shown: Sample | None = None
        self._due_s, self._overruns, self._reaction_s = 0.0, 0, math.nan

    def open(self) -> None:
        """Connect and check everything. Only then start to send stops, and set the robot up."""
        settings, driver, supervisor = self._settings, self._driver, self._supervisor
        with self._waiting():
            preflight.require_abilities(settings, driver)
            if driver.may_have_twin and not settings.dry_run:
                self._lifeline.make_twin()  # now, so that it is ready before the robot moves
            recorder = settings.record and _new_recorder(settings)  # which would hold up frames
            driver.open()
            gc.freeze()  # a full collection of all that is loaded takes longer than a frame
            self._repeat(self._read_frame)
            if driver.has_odometry:
                self._repeat(self._read_odometry)
            preflight.require_readings(settings, driver, supervisor)
            self._require_usable_picture()
            if not settings.dry_run:
                driver.take_control()
            preflight.require_rates(settings, driver, supervisor)
            if fault := supervisor.unfitness():
                raise fault
            options = settings.referee_options | {"dry_run": settings.dry_run}
            referee_type = pkgutil.resolve_name(settings.referee)
            self._referee = referee_type(driver, settings.profile, options, self.pause)
            if recorder:
                recorder.open()
                self._recorder = recorder
        if not settings.dry_run:
            self._is_commanding = True
            self._lifeline.beat(is_moving=False)
            supervisor.start(self._send)
        self._repeat(self._tick)
        if not settings.dry_run:
            with self._waiting():
                driver.set_up()

    def reset(self) -> Observed:
        supervisor, driver = self._supervisor, self._driver
        supervisor.disarm()
        with self._waiting(ends_on_fault=False):
            if self._must_take_off and (awaited := driver.waiting_for()):
                console.print(f"waiting for {awaited} to take off")
                wait_until(lambda: not driver.waiting_for(), math.inf)
            count = supervisor.frames.count
            wait_until(lambda: supervisor.frames.count > count, self._settings.timeout_s)
        self._require_usable_picture()
        supervisor.arm()
        self._raise_any_fault()
        if self._must_take_off:
            self._must_take_off = False
            self._take_off()
        self._shown, self._due_s = None, self._clock.now_s()
        self._referee.start()
        return self.observe()

    def act(self, target: np.ndarray) -> None:
        assert self._shown is not None
        if self._finished:
            return
        # Some drivers stamp on arrival, which hides their delay.
        age_s = max(self._supervisor.age_s(self._shown), self._settings.profile.robot.latency_s)
        self._supervisor.act(target, age_s)
        self._reaction_s = time.monotonic() - self._shown.reading.received_s

    def observe(self) -> Observed:
        supervisor = self._supervisor
        supervisor.excuse_policy()
        sample = self._next_frame()
        picture = self._match(sample.reading)
        if self._recorder and sample is not self._shown:
            ago_s = self._clock.now_s() - sample.arrived_s
            self._recorder.add_frame(sample.reading, self._clock.stamp_s() - ago_s)
        self._shown, awaited, pose = sample, self._driver.waiting_for(), supervisor.pose
        info = {
            "frame_age_s": supervisor.age_s(sample),
            "frame_rate_hz": 1 / max(supervisor.frames.interval_s, 1e-3),
            "time_s": self._clock.now_s(),
            "command": supervisor.command,
            "distance_m": supervisor.distance_m,
            "reached_max_distance": supervisor.has_gone_far_enough,
            "held_back": bool(awaited),
            "waiting_for": awaited,
            "finished": self._finished,
            "overruns": self._overruns,
            "reaction_s": self._reaction_s,
        } | ({"pose": pose} if self._driver.has_odometry else {})
        self._referee.watch(picture, info)
        supervisor.expect_policy()
        return Observed(picture, info, pose[:3], self._driver.wanted_views())

    def show(self, view: str, picture: np.ndarray) -> None:
        assert self._shown is not None
        self._driver.show(view, picture, self._shown.reading.stamp_s or 0.0)

    def ask_referee(self, method: str, *arguments: Any) -> Any:
        with self._waiting(ends_on_fault=False):
            return getattr(self._referee, method)(*arguments)

    def pause(self) -> None:
        self._supervisor.pause()

    def trip(self, fault: RobotFault) -> None:
        self._supervisor.trip(fault)

    def close(self) -> None:
        with contextlib.ExitStack() as last:  # each runs, last first, even if another fails
            last.callback(self._driver.close)
            if self._recorder:
                last.callback(self._recorder.close)
            last.callback(self._end_threads)
            if self._is_commanding and self._settings.profile.robot.flies:
                last.callback(self._driver.land)
            last.callback(self._referee.close)
            self._supervisor.disarm()

    @property
    def _finished(self) -> str | None:
        return self._referee.finished or self._driver.finished()

    def _next_frame(self) -> Sample:
        """The first from around when the next step is due, which is the freshest."""
        frames, period_s = self._supervisor.frames, 1 / self._settings.rate_hz
        # A camera that runs at about the policy's rate sets the pace, so that no frame is skipped.
        keeps_pace = frames.interval_s > 0.9 * period_s
        earliest_s = self._due_s - (period_s if keeps_pace else frames.interval_s / 2)
        while True:
            frames.changed.clear()
            sample = frames.newest
            assert sample is not None
            self._raise_any_fault()
            if self._finished:
                self._supervisor.disarm()
                return sample
            if sample is not self._shown and sample.arrived_s >= earliest_s:
                break
            if self._has_hung_up():
                raise _HUNG_UP
            frames.changed.wait(0.01)
        now_s = self._clock.now_s()
        is_late = self._shown is not None and now_s > self._due_s + 0.75 * period_s
        self._overruns += is_late
        self._due_s = (now_s if is_late or keeps_pace else self._due_s) + period_s
        return sample

    def _take_off(self) -> None:
        driver, heights_m = self._driver, self._settings.flying_heights_m
        floor_m = self._supervisor.pose[2]

        def let_go() -> RobotFault | None:
            awaited = driver.waiting_for()
            return (
                RobotFault(f"the takeoff was called off: it needs {awaited}") if awaited else None
            )

        with self._waiting(also=let_go):
            driver.take_off(heights_m)
            if driver.has_odometry:
                preflight.require_climb(self._supervisor, floor_m, heights_m)

    def _require_usable_picture(self) -> None:
        assert self._supervisor.frames.newest is not None
        self._match.require_usable(self._supervisor.frames.newest.reading, self._driver.camera_name)

    def _raise_any_fault(self) -> None:
        supervisor = self._supervisor
        if isinstance(stuck := supervisor.fault, StuckFault):
            supervisor.fault = RobotFault(str(stuck))  # so that the referee has one try
            before: Any = supervisor.frames.newest
            with self._waiting(ends_on_fault=False):
                was_moved = self._referee.recover()
            after: Any = supervisor.frames.newest
            if was_moved and differ(before.reading.picture, after.reading.picture):
                supervisor.arm()
        if supervisor.fault:
            raise RobotFault(f"stopped the robot, because {supervisor.fault}") from supervisor.fault

    @contextlib.contextmanager
    def _waiting(
        self, ends_on_fault: bool = True, also: Callable[[], Exception | None] = lambda: None
    ) -> Iterator[None]:
        """Within it a driver may block, until the bridge hangs up or there is a fault."""

        def cause() -> BaseException | None:
            if self._has_hung_up():
                return _HUNG_UP()
            return (self._supervisor.fault if ends_on_fault else None) or also()

        with interrupted_by(cause):
            yield

    def _repeat(self, work: Callable[[], None]) -> None:
        def run() -> None:
            while not self._is_closed.is_set():
                try:
                    work()
                except Exception as error:
                    self.trip(as_fault(error))
                    time.sleep(10 * _TICK_S)

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def _end_threads(self) -> None:
        time.sleep(LAST_STOPS_S * self._is_commanding)
        if not self._has_lost_driver:
            self._lifeline.release()
        self._is_closed.set()
        for thread in self._threads:
            thread.join(0.5)

    def _read_frame(self) -> None:
        if (frame := self._driver.read_frame()) is not None:
            self._supervisor.hear_frame(frame)
        time.sleep(_IDLE_S)

    def _read_odometry(self) -> None:
        report, last = self._driver.read_odometry(), self._supervisor.odometry.newest
        is_due = last is None or self._clock.now_s() - last.arrived_s >= _ODOMETRY_EVERY_S
        if report is not None and is_due:
            self._supervisor.hear_odometry(report)
            if self._recorder:
                self._recorder.add_odometry(report, self._clock.stamp_s())
        time.sleep(_IDLE_S)

    def _tick(self) -> None:
        if self._is_commanding and not self._has_lost_driver:  # or else the standby takes over
            self._lifeline.beat(self._may_be_moving)
        self._supervisor.tick()
        if self._recorder and self._recorder.fault:
            self.trip(self._recorder.fault)
        time.sleep(_TICK_S)

    def _send(self, command: Command) -> None:
        self._may_be_moving |= any(command)
        try:
            self._driver.send(command)
            self._may_be_moving, self._has_sent, self._has_lost_driver = any(command), True, False
        except Exception as error:
            self._has_lost_driver = self._has_sent
            if not self._supervisor.fault:  # since a trip sends a stop
                self.trip(as_fault(error))
        if self._recorder:
            self._recorder.add_command(command, self._clock.stamp_s())


def _new_recorder(settings: Settings) -> Any:
    module = import_extra("sim2real_bridges.recordings.recorder", "ros")
    return module.Recorder(settings.record, settings.profile)
