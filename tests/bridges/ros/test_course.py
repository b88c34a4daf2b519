"""The detective over ROS: `deploy`, `teleop` and a student's own node, against `serve-ros`."""

from pathlib import Path

import pytest

import sim2real_envs

PROFILE = (Path(sim2real_envs.__file__).parent / "profiles" / "enph353.toml").read_text()
CLUES = 'clues=["AB 1", "B", "C", "D", "E", "F", "G", "H"]'
STUDENT = """
import json, time
from sim2real_bridges.ros.clients.transport import connect
from sim2real_bridges.ros.messages import seconds
ros, clock, left = connect("student"), [], []
ros.subscribe("/clock", "rosgraph_msgs/Clock", lambda message: clock.append(seconds(message.clock)))
ros.subscribe("/B1/rrbot/camera2/image_raw", "sensor_msgs/Image", left.append)
scores = ros.publisher("/score_tracker", "std_msgs/String", depth=10)
while not (scores.listeners() and clock and left):
    time.sleep(0.05)
time.sleep(1)
started = clock[-1], time.monotonic()
for text in ("t,p,0,NA", "t,p,1,AB1", "t,p,2,X", "one,two", "t,p,8,H"):
    scores.publish({"data": text})
time.sleep(1)
pace = (clock[-1] - started[0]) / (time.monotonic() - started[1])
scores.publish({"data": "t,p,-1,NA"})
time.sleep(0.5)
print(json.dumps({"pace": pace, "left": left[0].width}))
ros.close()
"""


def smaller(ros, side_px):
    """Large raw pictures do not get through DDS's default buffers."""
    path = ros.folder / "robot.toml"
    path.write_text(
        PROFILE.replace("[800, 800]", str([side_px] * 2)).replace(
            "rate_hz = 30\n", "rate_hz = 15\n"
        )
    )
    return path


@pytest.mark.parametrize("ros", [1], indirect=True)
def test_deploy_drives_reads_and_stops_the_timer(ros):
    calm = "--set", "randomize=0", "--set", "npcs=False"
    robot = ros.sim2real("serve-ros", "detective", "--robot", "enph353", *calm)
    program = ros.sim2real("deploy", "detective", "--robot", "enph353", "--timeout", 60)
    summary, (verdict,) = program.result(), robot.result()["results"]
    assert summary["stopped_by"] == "timer stopped"
    assert list(summary["answers"].values()) == verdict["answers"] == verdict["clues"]
    assert (verdict["score"], verdict["fair"]) == (57, True)


def test_a_students_node_gets_a_fast_clock_a_left_camera_and_a_verdict(ros):
    options = "--robot", smaller(ros, 64), "--speed", 3, "--set", CLUES
    robot = ros.sim2real("serve-ros", "detective", *options)
    heard, (verdict,) = ros.script(STUDENT).result(), robot.result()["results"]
    assert heard["left"] == 64
    assert 1.5 < heard["pace"] < 3.3
    assert verdict["score"] == 14
    assert verdict["answers"] == ["AB1", "X", None, None, None, None, None, "H"]
    assert "'one,two' is not team,password" in robot.log.read_text()


@pytest.mark.parametrize("ros", [2], indirect=True)
def test_teleop_drives_the_2026_robot_and_records(ros, desktop):
    ros.environment |= desktop.variables
    robot = ros.sim2real("serve-ros", "detective", "--robot", "enph353_2026", "--set", CLUES)
    ros.wait_for(lambda: "playing" in robot.log.read_text())
    options = "--ros", "--robot", "enph353_2026", "--out", ros.folder / "r"
    program = ros.sim2real("teleop", "detective", *options)
    desktop.focus()
    desktop.do("key r keydown Up sleep 0.8 keyup Up sleep 0.5 key Escape")
    assert program.result()["frames"] > 4
    (verdict,) = robot.result()["results"]
    assert 0.3 < verdict["progress_m"] < 1.1
    assert verdict["answers"][0] == "AB 1"


@pytest.mark.parametrize("ros", [1], indirect=True)
def test_the_timer_stops_even_if_deploy_is_killed(ros):
    (ros.folder / "creep.py").write_text("act = lambda picture: [0.05, 0]")
    options = "--robot", smaller(ros, 200)
    robot = ros.sim2real("serve-ros", "detective", *options)
    program = ros.sim2real(
        "deploy", f"{ros.folder}/creep.py:act", "--task", "detective", "--timeout", 60, *options
    )
    ros.wait_for(lambda: "command" in program.log.read_text())
    program.process.kill()
    assert robot.result()["results"][0]["seconds"] < 5


def test_a_name_that_would_break_the_trackers_format_is_refused(cli_error):
    assert "comma" in cli_error("deploy", "detective", "--robot", "enph353", "--team", "a,b")
    assert "[ros.course]" in cli_error("serve-ros", "detective", "--robot", "turtlebot4")
