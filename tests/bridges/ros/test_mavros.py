"""PX4's modes, over ROS 1. The types have the fields that we use of those in `mavros_msgs`."""

import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest

import sim2real_envs

pytestmark = pytest.mark.parametrize("ros", [1], indirect=True)

COMMANDS = "/mavros/setpoint_velocity/cmd_vel"
TYPES = {
    "msg/State.msg": "bool connected\nbool armed\nstring mode",
    "srv/SetMode.srv": "string custom_mode\n---\nbool mode_sent",
    "srv/CommandBool.srv": "bool value\n---\nbool success\nuint8 result",
}


@pytest.fixture
def fly(ros):
    for name, text in TYPES.items():
        path = ros.folder / "mavros_msgs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        generate = f"/usr/lib/genpy/gen{path.parent.name}_py.py"
        for arguments in ([path, "-p", "mavros_msgs"], ["--initpy"]):
            subprocess.run(
                ["/usr/bin/python3", generate, *arguments, "-o", path.parent], check=True
            )
    text = (Path(sim2real_envs.__file__).parent / "profiles" / "mavros.toml").read_text()
    (ros.folder / "robot.toml").write_text(text.replace("wait_s = 10.0", "wait_s = 1.5"))
    (ros.folder / "ahead.py").write_text("act = lambda picture: [0.5, 0, 0, 0]")

    def start(*options, **settings):
        drone = {"command": COMMANDS, "command_type": "TwistStamped", "world_commands": True}
        senses = {"odometry": "/mavros/local_position/odom", "yaw": np.pi / 2, "focal_px": 370.0}
        probe = ros.probe(**drone | senses | {"px4": {}} | settings)
        arguments = f"{ros.folder}/ahead.py:act", "--robot", ros.folder / "robot.toml"
        return probe, ros.sim2real("deploy", *arguments, "--takeoff", *options)

    return start


def modes(probe):
    return [call["mode"] for call in probe.heard("mode")]


def moves(command):
    return any(command["rates"])


def test_it_takes_off_flies_in_the_world_frame_and_insists_on_landing(fly):
    probe, program = fly("--max-seconds", 1, px4={"refuses_once": ["AUTO.LAND"]})
    program.result()
    assert probe.wait_to_hear(COMMANDS, moves)["rates"] == pytest.approx([0, 0.5, 0, 0], abs=1e-3)
    assert modes(probe) == ["AUTO.TAKEOFF", "OFFBOARD", "AUTO.LAND", "AUTO.LAND"]
    # PX4 needs setpoints before OFFBOARD.
    assert probe.heard(COMMANDS)[0]["time_s"] < probe.heard("mode")[1]["time_s"]


@pytest.mark.parametrize("during", ["armed", COMMANDS], ids=["takeoff", "flight"])
def test_a_pilot_who_takes_over_is_not_overruled(ros, fly, during):
    probe, program = fly()
    probe.wait_to_hear(during, lambda line: during == "armed" or moves(line))
    probe.tell(mode="POSCTL")
    asked = modes(probe)
    assert "the pilot or a failsafe took over in POSCTL" in program.error()
    assert modes(probe) == asked


@pytest.mark.parametrize(
    ("trouble", "cause", "lands"),
    [
        ({"px4": {"refuses": ["OFFBOARD"]}}, "refuses OFFBOARD", True),
        ({"parameters": {"/mavros/param/MIS_TAKEOFF_ALT": 2.5}}, "would take off to 2.5 m", False),
        ({"parameters": {"/mavros/setpoint_velocity/mav_frame": "BODY_NED"}}, "mav_frame", False),
    ],
    ids=["offboard refused", "takeoff height", "frame"],
)
def test_a_flight_controller_that_is_not_ready_is_named(fly, trouble, cause, lands):
    probe, program = fly(**trouble)
    assert cause in program.error()
    assert not any(map(moves, probe.heard(COMMANDS)))
    assert modes(probe)[-1:] == ["AUTO.LAND"] * lands


def test_a_drone_is_landed_if_the_process_that_commands_dies_in_the_takeoff(fly):
    probe, program = fly()
    probe.wait_to_hear("armed")
    psutil.Process(program.process.pid).children()[0].kill()
    assert "so another has stopped the robot" in program.error()
    assert modes(probe) == ["AUTO.TAKEOFF", "AUTO.LAND"]
