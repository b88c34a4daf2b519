"""`calibrate` on logs whose true values are known. SciPy makes them, and not our dynamics."""

import gymnasium as gym
import numpy as np
import pytest
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_typestore
from scipy import signal

from sim2real_envs import TASKS

STORE = get_typestore(Stores.ROS1_NOETIC)
DT_S, START_S = 0.001, 1.7e9


def build(name, *values):
    return STORE.types[name.replace("/", "/msg/")](*values)


def twist(rates):
    return build(
        "geometry_msgs/Twist",
        build("geometry_msgs/Vector3", *rates[:3]),
        build("geometry_msgs/Vector3", 0, 0, rates[3]),
    )


def odometry(stamp_s, yaw, rates):
    stamp = build("builtin_interfaces/Time", int(stamp_s), int(stamp_s % 1 * 1e9))
    turn = build("geometry_msgs/Quaternion", 0, 0, np.sin(yaw / 2), np.cos(yaw / 2))
    pose = build("geometry_msgs/Pose", build("geometry_msgs/Point", 0, 0, 0), turn)
    return build(
        "nav_msgs/Odometry",
        build("std_msgs/Header", 0, stamp, ""),
        "",
        build("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        build("geometry_msgs/TwistWithCovariance", twist(rates), np.zeros(36)),
    )


def write_log(
    path, prefix, gains, lags_s, latency_s, odometry_hz, size, drags=None, clock_gap_s=0.0, seed=0
):
    """Forty seconds of random steps. A drone turns only once it has stopped moving sideways."""
    rng, times = np.random.default_rng(seed), np.arange(0, 40, DT_S)
    commands = (rng.uniform(-1, 1, (50, 4)) * size).repeat(800, axis=0)
    if drags:
        commands[:25_600, 3] = commands[25_600:, :2] = 0
    delayed, rates = (
        np.pad(commands, ((round(latency_s / DT_S), 0), (0, 0)))[: len(times)],
        np.zeros_like(commands),
    )
    for axis, (gain, lag_s) in enumerate(zip(gains, lags_s, strict=True)):
        poles = np.polymul([lag_s, 1], [1, drags[axis]]) if drags and axis < 2 else [lag_s, 1]
        numerator, denominator, _ = signal.cont2discrete(([gain], poles), DT_S)
        rates[:, axis] = signal.lfilter(numerator[0], denominator, delayed[:, axis])
    yaws = rates[:, 3].cumsum() * DT_S
    if drags:
        rates[:, 3] = 0  # the Bebop reports no yaw rate
        rates[25_800:, :2] = 0
    with Writer(path) as bag:
        sent = bag.add_connection(f"{prefix}/cmd_vel", "geometry_msgs/msg/Twist", typestore=STORE)
        reported = bag.add_connection(f"{prefix}/odom", "nav_msgs/msg/Odometry", typestore=STORE)
        for index in range(0, len(times), 50):
            bag.write(
                sent,
                int((START_S + times[index]) * 1e9),
                STORE.serialize_ros1(twist(commands[index]), sent.msgtype),
            )
        for index in range(0, len(times), round(1 / odometry_hz / DT_S)):
            noise = rng.normal(0, 0.01, 4) * (1, 1, 1, not drags)
            message = odometry(
                START_S + times[index] - clock_gap_s,
                yaws[index] + rng.normal(0, 0.002),
                rates[index] + noise,
            )
            late_s = 0 if clock_gap_s else 0.04
            bag.write(
                reported,
                int((START_S + times[index] + late_s) * 1e9),
                STORE.serialize_ros1(message, reported.msgtype),
            )
    return path


@pytest.mark.parametrize(("latency_s", "clock_gap_s"), [(0.04, 0), (0.23, 0), (0.12, 287 * 86400)])
def test_a_ground_robots_gains_and_latency_are_recovered(cli, tmp_path, latency_s, clock_gap_s):
    bag = write_log(
        tmp_path / "drive.bag",
        "",
        (0.8, 1, 1, 0.45),
        (0.25, 1, 1, 0.08),
        latency_s,
        20,
        (0.3, 0, 0, 1),
        clock_gap_s=clock_gap_s,
    )
    fitted = cli("calibrate", bag, "--robot", "turtlebot4", "--out", tmp_path / "mine.toml")
    assert fitted["gains"] == pytest.approx({"forward": 0.8, "yaw": 0.45}, rel=0.05)
    assert fitted["lags_s"] == pytest.approx({"forward": 0.25, "yaw": 0.08}, abs=0.03)
    assert fitted["latency_s"] == pytest.approx(latency_s, abs=0.02)
    assert (tmp_path / "mine.png").stat().st_size > 10_000

    envs = gym.make_vec(TASKS["line"], 200, robot=fitted["profile"], image_size=(16, 16))
    envs.reset(seed=0)
    assert np.median(envs.simulator.vehicles["model"]["gains"][:, 3]) == pytest.approx(
        0.45, rel=0.06
    )
    print(fitted["gains"], fitted["latency_s"])


def test_a_bebops_tilts_are_fitted_from_five_reports_a_second(cli, tmp_path):
    gains = {"forward": 3.0, "left": 4.6, "up": 0.7, "yaw": 2.0}
    bag = write_log(
        tmp_path / "flight.bag",
        "/bebop",
        gains.values(),
        (0.2, 0.15, 0.2, 0.3),
        0.15,
        5,
        (0.2, 0.2, 0.5, 0.5),
        (0.35, 0.5),
    )
    fitted = cli("calibrate", bag, "--robot", "bebop", "--out", tmp_path / "mine.toml")
    assert fitted["gains"] == pytest.approx(gains, rel=0.05)
    assert fitted["latency_s"] == pytest.approx(0.15, abs=0.02)
    print(fitted["gains"], fitted["latency_s"])


@pytest.mark.parametrize(
    ("size", "robot", "cause"),
    [
        (0, "turtlebot4", "too little motion"),
        (0.002, "turtlebot4", "too little motion"),
        (0.3, "bebop", "/bebop/cmd_vel"),
    ],
)
def test_a_bag_that_cannot_be_fitted_is_named(cli_error, tmp_path, size, robot, cause):
    bag = write_log(tmp_path / "drive.bag", "", (1,) * 4, (0.1,) * 4, 0.1, 20, size)
    assert cause in cli_error("calibrate", bag, "--robot", robot, "--out", tmp_path / "mine.toml")
    assert list(tmp_path.iterdir()) == [bag]
