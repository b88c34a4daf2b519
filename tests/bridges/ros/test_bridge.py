"""`RosBridge` and `deploy` against real ROS, watched from outside."""

import signal
import time
from pathlib import Path
from xmlrpc.client import ServerProxy

import numpy as np
import psutil
import pytest
from fault_table import FAULTS

import sim2real_envs

PROFILES = Path(sim2real_envs.__file__).parent / "profiles"
BEBOP = {
    "image": "/bebop/image_raw",
    "info": "/bebop/camera_info",
    "command": "/bebop/cmd_vel",
    "odometry": "/bebop/odom",
    "size": [480, 856],
    "focal_px": 530.0,
    "tilts": True,
    "watch": {f"/bebop/{name}": "std_msgs/Empty" for name in ("takeoff", "land", "reset")}
    | {"/bebop/camera_control": "geometry_msgs/Twist"},
}
STABILISER = "/bebop/bebop_driver/PictureSettingsVideoStabilizationModeMode"
COVERED = {"frames": "covered"}
# For what is decided above the driver, alike on either ROS.
on_one_ros = pytest.mark.parametrize("ros", [1], indirect=True)
CONTROLLER = """
import ctypes, pathlib, time
order = pathlib.Path(__file__).with_name("order")

def act(picture):
    what = order.read_text() if order.exists() else ""
    if what:
        order.with_name("began").write_text(str(time.monotonic()))
    if what == "crash":
        raise RuntimeError("the policy crashed")
    if what == "stall":
        ctypes.PyDLL(None).sleep(2)  # and holds the GIL
    return [float("nan") if what == "nan" else 5.0, -0.5]
"""


@pytest.fixture
def deploy(ros):
    (ros.folder / "controller.py").write_text(CONTROLLER)
    return lambda *arguments, robot="template": ros.sim2real(
        "deploy", f"{ros.folder}/controller.py:act", "--robot", robot, *arguments
    )


def edited(ros, name, *replacements):
    text = (PROFILES / f"{name}.toml").read_text(encoding="utf-8")
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    (ros.folder / "robot.toml").write_text(text, encoding="utf-8")
    return ros.folder / "robot.toml"


def moves(command):
    return any(command["rates"])


def assert_stopped(probe, since_s, topic="/cmd_vel", within_s=0.5):
    """In time, and for good."""
    time.sleep(max(0.2, since_s + 0.8 - time.monotonic()))
    commands = probe.heard(topic)
    last_move = max(index for index, command in enumerate(commands) if moves(command))
    assert commands[last_move + 1]["time_s"] < since_s + within_s
    print(f"stopped after {commands[last_move + 1]['time_s'] - since_s:.3f} s")


def test_each_fault_of_the_robot_stops_it_until_the_next_reset(ros):
    probe = ros.probe(odometry="/odom", size=[240, 320], focal_px=250.0)
    profile = edited(ros, "template", ("# odometry_topic", "odometry_topic"))
    program = ros.script(f"""
import json, time
from sim2real_bridges import RobotFault, RosBridge
env = RosBridge({str(profile)!r})
while input():
    env.reset()
    try:
        while True:
            env.step([1, 0])
    except RobotFault as fault:
        print(json.dumps({{"topic": "fault", "cause": str(fault)}}), flush=True)
""")
    for index, fault in enumerate(FAULTS):
        probe.lines.clear()
        program.tell(go=True)
        probe.wait_to_hear("/cmd_vel", moves)
        time.sleep(0.7)
        assert len(program.lines) == index, program.lines[-1]
        probe.tell(**fault.change)
        since_s = time.monotonic()
        assert fault.cause in ros.wait_for(lambda i=index: program.lines[i:])[0]["cause"]
        assert_stopped(probe, since_s, within_s=fault.within_s)
        probe.tell(frames="live", poses="live", late_s=0, estop=False)
        time.sleep(0.4)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (COVERED, "is the lens covered"),
        (lambda process: process.children()[0].kill(), "so another has stopped the robot"),
        ("stall", "stalled"),
        ("nan", "NaN"),
        ("crash", None),
        (signal.SIGINT, None),
        (signal.SIGTERM, None),
        (signal.SIGKILL, None),
    ],
    ids=["covered", "commander", "stall", "nan", "crash", "SIGINT", "SIGTERM", "SIGKILL"],
)
def test_each_fault_of_the_program_stops_the_robot(ros, deploy, fault, cause):
    probe, program = ros.probe(), deploy()
    probe.wait_to_hear("/cmd_vel", moves)
    time.sleep(0.3)
    if isinstance(fault, dict):
        probe.tell(**fault)
    elif isinstance(fault, str):
        (ros.folder / "order").write_text(fault)
    elif callable(fault):
        fault(psutil.Process(program.process.pid))
    else:
        program.process.send_signal(fault)
    since_s = time.monotonic()
    if cause:
        assert cause in program.error()
    elif fault in (signal.SIGINT, signal.SIGTERM):
        assert program.result()["stopped_by"] == "interrupted"
    else:
        assert program.process.wait(30) != 0
    if isinstance(fault, str):  # it began at the policy's next step
        since_s = float((ros.folder / "began").read_text())
    assert_stopped(probe, since_s, within_s=1 if fault == COVERED else 0.5)


def test_the_env_api_with_a_slow_policy_and_a_camera_on_another_clock(ros):
    offset_s = -287 * 86400
    probe = ros.probe(
        command_type="TwistStamped", best_effort=True, odometry="/odom", clock_offset_s=offset_s
    )
    profile = edited(ros, "template", ("# odometry_topic", "odometry_topic"))
    result = ros.script(f"""
import json, time, gymnasium, numpy as np, sim2real_envs
from sim2real_bridges import RosBridge
env = RosBridge({str(profile)!r}, rate_hz=5)
simulated = gymnasium.make("Sim2Real/LineFollowing-v0", robot="template")
assert env.observation_space == simulated.observation_space
assert env.action_space == simulated.action_space
assert (env.action_scale == simulated.action_scale).all()
picture, _ = env.reset()
infos = []
for _ in range(11):
    time.sleep(0.15)
    infos.append(env.step(np.array([0.5, -3], np.float32))[4])
closed_s = time.monotonic()
env.close()
env.close()
ages, times = ([info[key] for info in infos] for key in ("frame_age_s", "time_s"))
middle = picture[100, 100].tolist()
print(json.dumps(dict(middle=middle, ages=ages, times=times, closed_s=closed_s)))
""").result()
    assert result["middle"] == pytest.approx([255, 0, 0], abs=2)
    assert max(result["ages"]) < 0.1
    assert np.ptp(result["times"]) == pytest.approx(2, abs=0.15)
    moving = list(filter(moves, probe.heard("/cmd_vel")))
    np.testing.assert_allclose(
        [command["rates"] for command in moving], [[0.15, 0, 0, -1.5]] * len(moving)
    )
    assert np.diff([command["time_s"] for command in moving]).max() < 0.15  # between steps too
    assert moving[0]["stamp_s"] == pytest.approx(time.time() + offset_s, abs=60)
    assert_stopped(probe, result["closed_s"])


def test_limits_units_and_the_hold_to_run_topic(ros, deploy):
    profile = edited(
        ros,
        "template",
        ("gains = { forward = 1.0, yaw = 1.0 }", "gains = { forward = 0.5, yaw = 0.25 }"),
    )
    probe = ros.probe(command="/elsewhere")
    remapping = (
        ["/cmd_vel:=/elsewhere", "__name:=driver"]
        if ros.version == 1
        else ["--ros-args", "-r", "/cmd_vel:=/elsewhere"]
    )
    program = deploy(
        "--speed-limit",
        0.15,
        "--hold-topic",
        "/hold",
        "--max-distance",
        0.3,
        *remapping,
        robot=profile,
    )
    probe.wait_to_hear("/elsewhere")
    time.sleep(0.5)
    assert not any(map(moves, probe.heard("/elsewhere")))
    probe.tell(hold=True)
    assert probe.wait_to_hear("/elsewhere", moves)["rates"] == pytest.approx(
        [0.15 / 0.5, 0, 0, -0.375 / 0.25]
    )
    probe.tell(hold=None)
    assert_stopped(probe, time.monotonic(), "/elsewhere")
    probe.tell(hold=True)
    assert program.result()["stopped_by"] == "max distance"
    commands = probe.heard("/elsewhere")
    moving_s = np.diff([command["time_s"] for command in commands]) @ list(
        map(moves, commands[:-1])
    )
    assert 0.15 * moving_s == pytest.approx(0.3, abs=0.06)


@pytest.mark.parametrize(("ros", "takeoff"), [(1, False), (1, True), (2, True)], indirect=["ros"])
def test_a_drone_takes_off_only_when_told_and_lands_on_exit(ros, takeoff):
    probe = ros.probe(**BEBOP)
    profile = edited(
        ros, "bebop", ("wait_s = 5.0", "wait_s = 0.5"), ("wait_s = 1.0", "wait_s = 0.1")
    )
    program = ros.script(f"""
from sim2real_bridges import RosBridge
env = RosBridge({str(profile)!r}, takeoff={takeoff}, control="waypoint")
env.reset()
env.reset()
while True:
    env.step([0.5, 0, 0])
""")
    assert (
        0.1 < probe.wait_to_hear("/bebop/cmd_vel", moves)["rates"][0] < 0.5
    )  # a tilt, and not 0.5 m/s
    if takeoff:
        program.process.terminate()
    else:
        probe.tell(poses="silent")
    probe.wait_to_hear("/bebop/land")
    time.sleep(0.3)
    assert not moves(probe.heard("/bebop/cmd_vel")[-1])
    assert probe.heard("/bebop/camera_control")[0]["tilt"] == -83
    assert (len(probe.heard("/bebop/takeoff")), len(probe.heard("/bebop/reset"))) == (takeoff, 0)


def test_a_dry_run_shows_and_records_but_commands_nothing(ros, cli):
    outputs = {f"/sim2real/{name}": "sensor_msgs/Image" for name in ("mask", "debug_image")}
    probe, bag = (
        ros.probe(**BEBOP | {"watch": BEBOP["watch"] | outputs}),
        ros.folder / ("run.bag" if ros.version == 1 else "run"),
    )
    result = ros.sim2real(
        "deploy",
        "line",
        "--robot",
        "bebop",
        "--dry-run",
        "--takeoff",
        "--max-seconds",
        1,
        "--record",
        bag,
    ).result()
    assert {line["topic"] for line in probe.lines} == {"ready", *outputs}
    assert (
        probe.heard("/sim2real/mask")[0].items()
        >= {"encoding": "mono8", "size": [200, 200]}.items()
    )
    assert (
        probe.heard("/sim2real/debug_image")[0].items() >= {"encoding": "rgb8", "most": 255}.items()
    )
    assert cli("inspect", bag)["frames"] == result["steps"] + 1
    assert (
        cli("segment", "line", bag, "--out", ros.folder / "masks")["frames"] == result["steps"] + 1
    )


def test_simulated_time_sets_the_pace_and_a_pause_stops_the_robot(ros, deploy):
    probe = ros.probe(clock_speed=0.5)
    program = deploy("--max-seconds", 1.5)
    first_s = probe.wait_to_hear("/cmd_vel", moves)["time_s"]
    probe.tell(clock_speed=0)
    assert_stopped(probe, time.monotonic())
    probe.tell(clock_speed=0.5)
    assert program.result()["steps"] == pytest.approx(15, abs=1)
    assert list(filter(moves, probe.heard("/cmd_vel")))[-1]["time_s"] - first_s > 3.3


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"image": None}, "/camera/image_raw (sensor_msgs/Image)"),
        ({"command": None}, "nothing listens on /cmd_vel (geometry_msgs/Twist"),
        ({"command_type": "Point"}, "listened to as geometry_msgs/Point"),
        ({"rival": "/cmd_vel"}, "someone else commands the robot on /cmd_vel"),
        ({"focal_px": 900.0}, "at most [39, 29]. Train for this robot with: sim2real train line"),
        ({"estop": True}, "emergency stop"),
    ],
    ids=str,
)
def test_nothing_moves_if_a_topic_is_wrong(ros, deploy, trouble, cause):
    assert_refused(ros, deploy, trouble, cause)


@on_one_ros
@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"frames": "black"}, "blank"),
        ({"late_s": 3.0}, "3.0"),
        ({"rate_hz": 3}, "10 Hz is needed"),
        ({"encoding": "xyz9"}, "unknown image encoding 'xyz9'"),
    ],
    ids=str,
)
def test_nothing_moves_if_the_pictures_are_wrong(ros, deploy, trouble, cause):
    assert_refused(ros, deploy, trouble, cause)


def assert_refused(ros, deploy, trouble, cause):
    probe = ros.probe(**trouble)
    assert cause in deploy("--timeout", 3).error()
    assert not any(map(moves, probe.heard("/cmd_vel")))
    assert "rival" in trouble or not probe.heard("/cmd_vel")


@pytest.mark.parametrize("ros", [1], indirect=True)
def test_a_missing_master_is_named(ros, deploy):
    ros.nodes[0].process.terminate()
    ros.nodes[0].process.wait()
    assert f"no ROS master answers at http://127.0.0.1:{ros.port}" in deploy().error()


@on_one_ros
def test_a_program_that_hangs_within_a_step_stops_the_robot(ros):
    probe = ros.probe()
    ros.script("""
import time
from sim2real_bridges import RosBridge
env = RosBridge("template")
env.after_action = lambda: time.sleep(30)
env.reset()
env.step([1, 0])
""")
    assert_stopped(probe, probe.wait_to_hear("/cmd_vel", moves)["time_s"])


@on_one_ros
def test_a_drone_does_not_take_off_if_its_camera_died_while_it_waited_for_the_hold(ros):
    probe = ros.probe(**BEBOP)
    program = ros.sim2real(
        "deploy", "line", "--robot", "bebop", "--takeoff", "--hold-topic", "/hold", "--timeout", 3
    )
    ros.wait_for(lambda: "waiting for true on /hold" in program.log.read_text())
    probe.tell(frames="stopped")
    time.sleep(0.2)
    probe.tell(hold=True)
    assert "stale" in program.error()
    assert not probe.heard("/bebop/takeoff")


def test_a_stray_simulators_clock_does_not_slow_the_watchdog(ros, deploy):
    ros.probe(image=None, info=None, command=None, clock_speed=0.1)
    probe, program = ros.probe(), deploy()
    probe.wait_to_hear("/cmd_vel", moves)
    probe.tell(frames="stopped")
    assert_stopped(probe, time.monotonic())
    assert "stale" in program.error()


def test_two_robots_of_one_name_are_refused(ros, deploy):
    """Discovery can take seconds, so the second may be found before the start or after it."""
    probes = ros.probe(), ros.probe()
    assert "several publishers" in deploy().error()
    time.sleep(0.2)
    assert not any(moves(last) for probe in probes for last in probe.heard("/cmd_vel")[-1:])


def test_a_second_robot_that_appears_later_stops_the_first(ros, deploy):
    probe, program = ros.probe(), deploy()
    probe.wait_to_hear("/cmd_vel", moves)
    ros.probe()
    assert "several publishers" in program.error()
    assert_stopped(probe, time.monotonic())


def test_a_second_deploy_is_refused_and_a_gamepad_takes_over(ros, deploy):
    probe, first = ros.probe(), deploy()
    probe.wait_to_hear("/cmd_vel", moves)
    assert "someone else commands" in deploy().error()
    assert first.process.poll() is None
    ros.probe(image=None, info=None, command=None, rival="/cmd_vel")
    assert "someone else commands" in first.error()
    assert_stopped(probe, time.monotonic())


def test_an_emergency_stop_may_be_a_field_and_a_named_one_must_be_there(ros, deploy):
    field = '{ topic = "/battery", type = "sensor_msgs/BatteryState", field = "present" }'
    profile = edited(ros, "template", ("# hold_topic", f"estops = [{field}]\n# hold_topic"))
    probe, program = ros.probe(battery=False), deploy(robot=profile)
    probe.wait_to_hear("/cmd_vel", moves)
    probe.tell(battery=True)
    assert_stopped(probe, time.monotonic())
    assert "emergency stop on /battery" in program.error()
    profile = edited(ros, "template", ('# estop_topic = "/e_stop"', 'estop_topic = "/e_stp"'))
    assert "nothing publishes /e_stp" in deploy("--timeout", 3, robot=profile).error()


@pytest.mark.parametrize("ros", [1], indirect=True)
@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"parameters": {STABILISER: 0}}, "picture is stabilised"),
        ({"frames": "mono"}, "no colour"),
        ({"takeoff_m": 2.5}, "the takeoff climbed 2.5 m"),
    ],
    ids=["stabilised", "mono", "too high"],
)
def test_a_bebop_that_is_not_as_in_training_is_not_flown(ros, trouble, cause):
    probe = ros.probe(**BEBOP | trouble)
    profile = edited(ros, "bebop", ("wait_s = 5.0", "wait_s = 1.5"))
    assert cause in ros.sim2real("deploy", "line", "--robot", profile, "--takeoff").error()
    assert not any(map(moves, probe.heard("/bebop/cmd_vel")))
    assert bool(probe.heard("/bebop/land")) == ("takeoff_m" in trouble)


@pytest.mark.parametrize("ros", [1], indirect=True)
def test_a_node_that_is_shut_down_from_outside_still_stops_the_robot(ros, deploy):
    probe, program = ros.probe(), deploy("__name:=launched")
    probe.wait_to_hear("/cmd_vel", moves)
    master = ServerProxy(ros.environment["ROS_MASTER_URI"])
    ServerProxy(master.lookupNode("/test", "/launched")[2]).shutdown("/test", "as rosnode kill")
    since_s = time.monotonic()
    assert "so another has stopped the robot" in program.error()
    assert_stopped(probe, since_s, within_s=2)
