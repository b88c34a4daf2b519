"""The supervisor, above a plain Python driver whose clock the test turns."""

import math
from dataclasses import replace

import numpy as np
import pytest
from fault_table import FAULTS, Fault
from puppet import Puppet

from sim2real_bridges import Frame, Odometry, RobotDriver, RobotFault
from sim2real_bridges.driver import Clock
from sim2real_bridges.profile import load_profile
from sim2real_bridges.supervision.settings import Settings
from sim2real_bridges.supervision.supervisor import Supervisor
from sim2real_bridges.supervision.way import WayWatch
from sim2real_envs.campus.task import CampusDriving
from sim2real_envs.line.task import LineFollowing

TICK_S = 1 / 30
ROBOTS = {"husky": [1.0, 0, 0, 0], "turtlebot4": [0.2, 0, 0, 0.3], "bebop": [0.45, 0, 0, 0]}


class TurnedClock(Clock):
    time_s = 1000.0

    def now_s(self):
        return self.time_s

    def stamp_s(self):
        return self.time_s


class PuppetDriver(RobotDriver):
    def __init__(self, puppet):
        self.puppet, self.clock = puppet, TurnedClock()

    def read_frame(self):
        frame = self.puppet.frame(self.clock.time_s)
        return frame and Frame(*frame)

    def read_odometry(self):
        report = self.puppet.odometry(self.clock.time_s)
        return report and Odometry(*report)

    @property
    def has_odometry(self):
        return self.puppet.settings["poses"] != "none"

    def send(self, command):
        self.puppet.command = np.array(command)

    def fault(self):
        return "the emergency stop is pressed" if self.puppet.settings.get("estop") else None

    def waiting_for(self):
        return self.puppet.settings.get("waiting_for")


class Run:
    """A robot that has stood for a moment, as it does during the checks."""

    def __init__(self, robot, limits=None, camera=None, **settings):
        profile = load_profile(robot)
        profile = replace(profile, camera=replace(profile.camera, **camera or {}))
        self.puppet = Puppet(size=[48, 64], tilts=profile.robot.tilts, **settings)
        self.driver, self._ticks = PuppetDriver(self.puppet), 0
        wanted = Settings(profile, profile.robot.camera, **limits or {})
        self.supervisor = Supervisor(wanted, self.driver)
        self.supervisor.start(self.driver.send)
        self._odometry_ticks = max(1, round(30 / profile.robot.odometry_hz))
        self.target = ROBOTS[robot]
        self.play(0.3, acts=False)
        self.supervisor.arm()

    def play(self, seconds, acts=True):
        """Return how long it took until a fault."""
        supervisor, driver = self.supervisor, self.driver
        for tick in range(1, round(seconds / TICK_S) + 1):
            driver.clock.time_s += TICK_S + 1e-9
            self._ticks += 1
            self.puppet.move(TICK_S)
            try:
                if frame := driver.read_frame():
                    supervisor.hear_frame(frame)
                is_due = driver.has_odometry and self._ticks % self._odometry_ticks == 0
                if is_due and (report := driver.read_odometry()):
                    supervisor.hear_odometry(report)
            except RobotFault as fault:
                supervisor.trip(fault)
            if acts and self._ticks % 3 == 0 and self.puppet.settings.get("policy") != "hung":
                supervisor.act(np.array(self.target, float), 0.1)
            supervisor.tick()
            if supervisor.fault:
                return tick * TICK_S
        return math.inf


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("fault", [*FAULTS, Fault({"policy": "hung"}, "stalled", 0.5)], ids=str)
def test_each_fault_stops_the_robot_in_time_and_for_good(robot, fault):
    run = Run(robot)
    assert run.play(2) == math.inf, run.supervisor.fault
    assert run.puppet.rates[0] > 0.15
    run.puppet.settings.update(fault.change)
    before_m, took_s = run.puppet.distance_m, run.play(3)
    assert took_s <= fault.within_s
    assert fault.cause in str(run.supervisor.fault)
    run.puppet.settings.update(frames="live", poses="live", estop=False, late_s=0, policy="")
    for _ in range(30):
        assert not run.puppet.command.any()
        run.play(TICK_S)
    if fault.change.get("poses") == "stuck":
        assert run.puppet.distance_m - before_m < 1
    print(f"stopped after {took_s:.2f} s and {run.puppet.distance_m - before_m:.2f} m")


@pytest.mark.parametrize("robot", ["husky", "bebop"])
@pytest.mark.parametrize(
    "settings", [{}, {"clock_offset_s": -287 * 86400}, {"clock_offset_s": 3}, {"late_s": 0.2},
                 {"poses": "world twist", "yaw": 2.0}], ids=str,
)  # fmt: skip
def test_a_healthy_robot_is_not_stopped_by_starts_stops_and_reversals(robot, settings):
    run, rng = Run(robot, **settings), np.random.default_rng(0)
    for _ in range(10):
        run.target = rng.uniform(-1, 1, 4) * [1, robot == "bebop", 0, 1] * (rng.random() > 0.2)
        assert run.play(rng.uniform(0.2, 2.5)) == math.inf, run.supervisor.fault


@pytest.mark.parametrize("poses", ["live", "none"])
def test_pictures_that_are_late_from_the_start_are_refused(poses):
    run = Run("husky", late_s=3.0, poses=poses)
    assert "3.00 s late" in str(run.supervisor.fault)
    assert Run("husky", camera={"own_clock": True}, late_s=3.0).play(1) == math.inf


def test_a_simulators_repeats_are_a_fault_only_where_the_picture_should_change():
    run = Run("husky", noise=False, poses="none")
    run.target = [0, 0, 0, 0]
    assert run.play(3) == math.inf
    run.target = [0.5, 0, 0, 0.3]
    assert run.play(3) < 1
    assert "frozen" in str(run.supervisor.fault)


def test_a_covered_lens_is_no_fault_until_the_robot_is_told_to_move():
    run = Run("husky")
    run.target = [0, 0, 0, 0]
    run.puppet.settings["frames"] = "covered"
    assert run.play(3) == math.inf
    run.target = [1, 0, 0, 0]
    assert run.play(3) < 1


@pytest.mark.parametrize("robot", ["husky", "bebop"])
@pytest.mark.parametrize("poses", ["live", "stuck", "slow"])
def test_the_distance_limit_holds_whatever_the_odometry_says(robot, poses):
    run = Run(robot, limits={"max_distance_m": 2.0}, poses=poses)
    if poses == "slow":
        truly = run.puppet.odometry
        run.puppet.odometry = lambda now_s: (*(0.5 * v for v in truly(now_s)[:2]), now_s)
    run.play(8)
    run.play(1, acts=False)
    assert not run.puppet.command.any()
    assert (1.7 if poses == "live" else 0) < run.puppet.distance_m < 2.4


def test_a_wait_interrupts_and_is_no_fault():
    run = Run("husky")
    run.play(1)
    run.puppet.settings["waiting_for"] = "the button"
    assert run.play(3) == math.inf
    assert not run.puppet.command.any()
    run.puppet.settings["waiting_for"] = None
    assert run.play(1) == math.inf
    assert run.puppet.rates[0] > 0.9


@pytest.mark.parametrize(
    ("task", "flies", "last_seen", "then", "is_waiting", "outcome"),
    [
        (LineFollowing, False, "ahead", "none", False, "the line is lost"),
        (LineFollowing, True, "ends", "none", False, "end of the line"),
        (LineFollowing, True, "ends", "ends", False, "end of the line"),
        (LineFollowing, False, "ahead", "ahead", False, "gone nowhere"),
        (LineFollowing, True, None, None, False, "gone nowhere"),
        (LineFollowing, False, "ahead", "none", True, None),
        (CampusDriving, False, "ahead", "ahead", False, None),
        (CampusDriving, False, "ahead", "none", False, "is lost"),
    ],
)
def test_a_robot_that_stands_has_finished_or_is_lost_or_waits(
    task, flies, last_seen, then, is_waiting, outcome
):
    watch, ending = WayWatch(task, flies, math.inf), None
    try:
        for time_s in np.arange(0, 30, 0.1):
            position = np.array([0.3 * min(time_s, 5), 0, 0])
            seen = last_seen if time_s < 5 else then
            if ending := watch.watch(seen, position, time_s, is_waiting and time_s >= 5):
                break
    except RobotFault as fault:
        ending = str(fault)
    assert (ending is None) if outcome is None else (outcome in ending and 7 < time_s < 16)
