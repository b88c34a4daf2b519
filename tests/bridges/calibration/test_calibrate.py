"""`calibrate` on logs whose true values are known. SciPy makes them, and not our dynamics."""

from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_typestore
from scipy import signal

from sim2real_bridges.calibration.calibrate import calibrate
from sim2real_bridges.driver import Command, Frame, Odometry
from sim2real_bridges.profile import check_cameras, load_profile
from sim2real_bridges.recordings.recorder import Recorder
from sim2real_bridges.ros.messages import read_lens
from sim2real_envs import TASKS, Camera, UsageError
from sim2real_envs.profiles import SHIPPED
from sim2real_wrappers.stages.camera_match import Lens, Reprojection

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


def odometry(stamp_s, yaw, rates, position=(0, 0, 0)):
    stamp = build("builtin_interfaces/Time", int(stamp_s), int(stamp_s % 1 * 1e9))
    turn = build("geometry_msgs/Quaternion", 0, 0, np.sin(yaw / 2), np.cos(yaw / 2))
    pose = build("geometry_msgs/Pose", build("geometry_msgs/Point", *position), turn)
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


def true_drive(every=50):
    """24 s of a wheeled robot with true poses, sampled each so many milliseconds."""
    rng, times = np.random.default_rng(1), np.arange(0, 24, DT_S)
    commands = rng.uniform((-0.1, 0, 0, -1), (0.3, 0, 0, 1), (30, 4)).repeat(800, axis=0)
    delayed, rates = np.pad(commands, ((120, 0), (0, 0)))[: len(times)], np.zeros_like(commands)
    for axis, gain, lag_s in ((0, 0.8, 0.2), (3, 0.9, 0.1)):
        numerator, denominator, _ = signal.cont2discrete(([gain], [lag_s, 1]), DT_S)
        rates[:, axis] = signal.lfilter(numerator[0], denominator, delayed[:, axis])
    yaws = 1 + rates[:, 3].cumsum() * DT_S
    places = (rates[:, 0] * np.exp(1j * yaws)).cumsum() * DT_S
    times = START_S + times[::every]
    return SimpleNamespace(
        commands=commands[::every],
        sent_s=times.copy(),
        stamps_s=times.copy(),
        recorded_s=times + 0.02,
        places=places[::every],
        yaws=yaws[::every],
        rates=rates[::every],
        rng=rng,
    )


def write_drive(path, change, camera=()):
    """`change` edits the reports, as a driver might. `camera` has a topic with each message."""
    change(drive := true_drive())
    with Writer(path) as bag:
        for topic, message in camera:
            connection = bag.add_connection(topic, message.__msgtype__, typestore=STORE)
            data = STORE.serialize_ros1(message, connection.msgtype)
            bag.write(connection, int(START_S * 1e9), data)
        sent = bag.add_connection("/cmd_vel", "geometry_msgs/msg/Twist", typestore=STORE)
        reported = bag.add_connection("/odom", "nav_msgs/msg/Odometry", typestore=STORE)
        for i, command in enumerate(drive.commands):
            place = drive.places[i].real, drive.places[i].imag, 0
            report = odometry(drive.stamps_s[i], drive.yaws[i], drive.rates[i], place)
            for connection, time_s, message in (
                (sent, drive.sent_s[i], twist(command)),
                (reported, drive.recorded_s[i], report),
            ):
                data = STORE.serialize_ros1(message, connection.msgtype)
                bag.write(connection, int(time_s * 1e9), data)
    return path


def assert_true_values(fitted):
    assert fitted["gains"] == pytest.approx({"forward": 0.8, "yaw": 0.9}, rel=0.01)
    assert fitted["lags_s"] == pytest.approx({"forward": 0.2, "yaw": 0.1}, abs=0.015)
    assert fitted["latency_s"] == pytest.approx(0.12, abs=0.01)


def noisy(drive):
    drive.rates += drive.rng.normal(0, 0.01, drive.rates.shape)
    drive.places += drive.rng.normal(0, 0.002, (480, 2)) @ (1, 1j)


def jumping_pose(drive):
    drive.places[200:] += 40 + 3j
    drive.places[300:] *= np.exp(1j)
    drive.yaws[300:] += 1


def skewed_heading(drive):
    drive.yaws += 0.6


def sensor_ahead_of_the_axle(drive):
    drive.places += 0.3 * np.exp(1j * drive.yaws)
    drive.rates[:] = 0


def no_heading(drive):
    drive.yaws[:] = 0


def world_twist(drive):
    level = drive.rates[:, 0] * np.exp(1j * drive.yaws)
    drive.rates[:, 0], drive.rates[:, 1] = level.real, level.imag


def scaled_twist(scales):
    return lambda drive: np.multiply(drive.rates, scales, out=drive.rates)


def twist_that_stops(drive):
    drive.rates[300:] = 0


def late_twist(drive):
    drive.rates[:] = np.roll(drive.rates, 3, axis=0)


def smoothed_twist(drive):
    drive.rates[:] = signal.lfilter([1 / 3] * 3, 1, drive.rates, axis=0)


def poses_summed_from_the_twist(drive):
    drive.yaws = drive.rates[:, 3].cumsum() * 0.05
    drive.places = (drive.rates[:, 0] * np.exp(1j * drive.yaws)).cumsum() * 0.05


def unsigned_speed(drive):
    drive.rates[:, 0] = np.abs(drive.rates[:, 0])


def glitching_poses(drive):
    drive.places[::60] = 0


def rough_poses(drive):
    drive.places += drive.rng.normal(0, 0.02, (480, 2)) @ (1, 1j)


def stuck_stamps(drive):
    drive.stamps_s[200:] = drive.stamps_s[200]


def tiny_twist_and_rough_poses(drive):
    noisy(drive)
    jumping_pose(drive)
    drive.rates *= 1e-12


def shifted(rows, shift_s, *clocks):
    def change(drive):
        for clock in clocks:
            getattr(drive, clock)[rows] += shift_s

    return change


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (noisy, None),
        (jumping_pose, None),
        (glitching_poses, None),
        (rough_poses, None),
        (no_heading, None),
        (sensor_ahead_of_the_axle, None),
        (skewed_heading, "poses go sideways"),
        (scaled_twist(0), None),
        (scaled_twist(np.nan), None),
        (world_twist, "in the world's frame"),
        (scaled_twist((1.05, 1, 1, 1)), "velocity contradicts its poses"),
        (scaled_twist((1, 1, 1, -57.3)), "yaw rate contradicts its poses"),
        (twist_that_stops, "contradicts its poses"),
        (late_twist, "contradicts its poses"),
        (smoothed_twist, "contradicts its poses"),
        (poses_summed_from_the_twist, None),
        (unsigned_speed, "velocity contradicts its poses"),
        (stuck_stamps, "280 stamps on /odom"),
        (tiny_twist_and_rough_poses, "contradicts its poses"),
        (shifted(np.s_[::50], -START_S, "stamps_s"), "10 stamps on /odom"),
        (shifted(np.s_[:300], -START_S, "stamps_s"), "300 stamps on /odom"),
        (shifted(np.s_[-1:], 86_400, "stamps_s"), "1 stamps on /odom"),
        (shifted(np.s_[::40], 1.51, "stamps_s"), "12 stray stamps"),
        (shifted(np.s_[:90], -START_S, "stamps_s", "recorded_s", "sent_s"), "90 reports"),
    ],
)
def test_faulty_odometry_gives_the_true_values(capfd, tmp_path, change, warning):
    bag = write_drive(tmp_path / "drive.bag", change)
    fitted = calibrate(bag, load_profile("turtlebot4"), tmp_path / "mine.toml")
    assert_true_values(fitted)
    assert (fitted["odometry_hz"], fitted["odometry_delay_s"]) == (20, 0.02)
    lines = capfd.readouterr().err.splitlines()
    assert [warning in line for line in lines] == [True] if warning else not lines


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (shifted(np.s_[:], 2 * np.arange(480), "recorded_s"), "over 600 s long"),
        (lambda drive: (skewed_heading(drive), world_twist(drive)), "goes sideways"),
    ],
)
def test_a_drive_that_cannot_give_them_is_refused(cli_error, tmp_path, change, cause):
    bag = write_drive(tmp_path / "drive.bag", change)
    words = "calibrate", bag, "--robot", "turtlebot4", "--out", tmp_path / "mine.toml"
    assert cause in cli_error(*words)


def template(tmp_path, has_ros=True):
    text = SHIPPED["template"].read_text(encoding="utf-8")
    (path := tmp_path / "robot.toml").write_text(text if has_ros else text.split("[ros]\n")[0])
    return load_profile(path)


@pytest.mark.parametrize(("name", "has_rates"), [("drive.bag", True), ("drive", False)])
def test_a_robot_without_ros_is_calibrated_from_its_recording(tmp_path, name, has_rates):
    profile, drive = template(tmp_path, has_ros=False), true_drive(every=20)
    recorder = Recorder(tmp_path / name, profile)
    lens = Lens((48, 64), Camera((48, 64), (70, 55.4)).matrix)
    recorder.open()
    recorder.add_frame(Frame(np.zeros((48, 64, 3), np.uint8), lens=lens), START_S)
    for i, time_s in enumerate(drive.sent_s):
        pose = np.array([drive.places[i].real, drive.places[i].imag, 0, drive.yaws[i]])
        report = Odometry(pose, drive.rates[i] if has_rates else None)
        recorder.add_command(Command(*drive.commands[i]), time_s)
        recorder.add_odometry(report, time_s)
    recorder.close()
    assert_true_values(calibrate(tmp_path / name, profile, tmp_path / "mine.toml"))
    fitted = load_profile(tmp_path / "mine.toml")
    assert fitted.ros is None
    assert fitted.camera.view.size == (48, 64)
    assert fitted.camera.view.fov_deg == pytest.approx((70, 55.4))
    check_cameras(fitted)


def calibrate_camera(tmp_path, size, focal_px=500, model="plumb_bob", terms=(), region=(0,) * 4):
    """Pictures of `size`, from a sensor of 640 × 480. Give the profile and the CameraInfo."""
    header = build("std_msgs/Header", 0, build("builtin_interfaces/Time", int(START_S), 0), "")
    k = np.array([[focal_px, 0, 319.5], [0, focal_px, 239.5], [0, 0, 1]])
    matrices = np.array(terms, float), k.ravel(), np.eye(3).ravel(), np.c_[k, np.zeros(3)].ravel()
    region = build("sensor_msgs/RegionOfInterest", *region, False)
    info = build("sensor_msgs/CameraInfo", header, 480, 640, model, *matrices, 0, 0, region)
    pixels = np.zeros(size[0] * size[1] * 3, np.uint8)
    image = build("sensor_msgs/Image", header, *size, "rgb8", 0, 3 * size[1], pixels)
    camera = ("/camera/camera_info", info), ("/camera/image_raw", image)
    bag = write_drive(tmp_path / "drive.bag", noisy, camera)
    calibrate(bag, template(tmp_path), tmp_path / "mine.toml")
    return load_profile(tmp_path / "mine.toml"), info


@pytest.mark.parametrize(
    ("size", "region", "fov_deg"),
    [
        ((120, 160), (0, 0, 0, 0), (65.2, 51.3)),
        ((240, 320), (160, 120, 240, 320), (35.5, 27.0)),
        ((120, 160), (160, 120, 240, 320), (35.5, 27.0)),
    ],
)
def test_the_view_is_that_of_the_sensors_region(tmp_path, size, region, fov_deg):
    view = calibrate_camera(tmp_path, size, region=region)[0].camera.view
    assert (view.size, view.fov_deg) == (size, pytest.approx(fov_deg))


def test_pictures_of_another_shape_than_their_calibration_are_refused(tmp_path):
    with pytest.raises(UsageError, match=r"320 × 180.* 640 × 480"):
        calibrate_camera(tmp_path, (180, 320))


@pytest.mark.parametrize(
    ("focal_px", "model", "terms", "widths_deg"),
    [
        (500, "equidistant", (0, 0, 0, 0, 0), (65, 74)),  # 640 pixels span 73.3°
        (130, "equidistant", (0, 0, 0, 0), (120, 140)),
        (400, "plumb_bob", (-0.4, 0, 0, 0, 0), (60, 85)),  # which turns back 42.4° off the axis
    ],
)
def test_odd_lenses_give_a_view_that_trains_and_deploys(
    tmp_path, focal_px, model, terms, widths_deg
):
    profile, info = calibrate_camera(tmp_path, (480, 640), focal_px, model, terms)
    trained = profile.robot.camera
    assert widths_deg[0] < trained.fov_deg[0] < widths_deg[1]
    Reprojection(read_lens(info, "/camera/image_raw", profile.camera), trained.mount, trained)
    assert gym.make(TASKS["line"], robot=profile.source).reset(seed=0)[0].std() > 0
