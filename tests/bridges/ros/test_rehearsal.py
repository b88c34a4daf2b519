"""`deploy` against `serve-ros`, from takeoff to the end of the line."""

import pytest

from tasks import write_renamed

EXAMPLE_LINE = "line=[(0, 0), (0.8, 0), (1.5, 0.4), (2, 1)]"
CONTROLLER = """
import itertools, numpy as np
steps = itertools.count()

def act(picture):
    step = next(steps)
    return [0.3 + 0.6 * (step // 7 % 2), 0.25 * (-1) ** ((step + 5) // 10)]
"""


def test_the_shipped_policy_flies_two_lines_through_the_bebops_topics(ros):
    robot = ros.sim2real(
        "serve-ros",
        "line",
        "--robot",
        "bebop",
        "--delay",
        0.15,
        "--episodes",
        2,
        "--set",
        EXAMPLE_LINE,
    )
    program = ros.sim2real("deploy", "line", "--robot", "bebop", "--takeoff", "--timeout", 60)
    assert robot.result()["successes"] == 2
    assert "stale" in program.error()  # the robot has gone


def test_a_recorded_drive_calibrates_the_robot_that_made_it(ros, cli):
    (ros.folder / "wiggle.py").write_text(CONTROLLER)
    bag = ros.folder / ("drive.bag" if ros.version == 1 else "drive")
    ros.sim2real(
        "serve-ros",
        "line",
        "--robot",
        "turtlebot4",
        "--set",
        "randomize=0",
        "--set",
        "line=[(0, 0), (9, 0)]",
    )
    ros.sim2real(
        "deploy",
        f"{ros.folder}/wiggle.py:act",
        "--robot",
        "turtlebot4",
        "--max-seconds",
        5,
        "--record",
        bag,
        "--timeout",
        60,
    ).result()
    fitted = cli("calibrate", bag, "--robot", "turtlebot4", "--out", ros.folder / "fitted.toml")
    assert fitted["gains"] == pytest.approx({"forward": 1, "yaw": 1}, abs=0.07)
    assert fitted["latency_s"] == pytest.approx(0.17, abs=0.06)


@pytest.mark.parametrize("ros", [1], indirect=True)
@pytest.mark.parametrize(
    ("parent", "robot", "options"),
    [
        ("line", "turtlebot4", ["--episodes", 1]),
        ("campus", "husky", ["--episodes", 1, "--set", "maps=1"]),
        ("detective", "enph353", []),  # which ends after one run, as the contest does
    ],
    ids=["line", "campus", "detective"],
)
def test_a_task_under_a_users_name_is_served_as_its_parent_is(ros, parent, robot, options):
    mine = write_renamed(parent, ros.folder)
    (ros.folder / "ahead.py").write_text("act = lambda picture: [0.3, 0]")
    brief = "--set", "time_limit_s=1.5", "--set", "randomize=0"
    server = ros.sim2real("serve-ros", mine, "--robot", robot, *brief, *options)
    controller = f"{ros.folder}/ahead.py:act", "--task", mine
    ros.sim2real("deploy", *controller, "--robot", robot, "--timeout", 60)
    (verdict,) = server.result()["results"]
    assert verdict["progress_m"] > 0.05
    assert verdict.get("fair") is (True if parent == "detective" else None)


def test_serve_ros_refuses_to_join_a_real_robot(ros):
    ros.probe()
    assert (
        "already has a publisher"
        in ros.sim2real("serve-ros", "line", "--robot", "template").error()
    )


def test_a_rehearsal_sends_nothing_to_a_real_robot_whose_camera_is_off(ros):
    (ros.folder / "wiggle.py").write_text(CONTROLLER)
    robot = ros.sim2real("serve-ros", "line", "--robot", "turtlebot4")
    ros.wait_for(lambda: "playing" in robot.log.read_text())
    kind = "Twist" if ros.version == 1 else "TwistStamped"
    real = ros.probe(image=None, info=None, command_type=kind)
    program = ros.sim2real("deploy", f"{ros.folder}/wiggle.py:act", "--robot", "turtlebot4")
    assert "may be a real robot" in program.error()
    assert not real.heard("/cmd_vel")
