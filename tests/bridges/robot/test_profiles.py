"""Robot profiles, ground robots and camera matching, which need no ROS."""

from dataclasses import replace
from pathlib import Path

import cv2
import gymnasium as gym
import numpy as np
import pytest

import sim2real_envs
from sim2real_agents import evaluate, load_policy
from sim2real_bridges import RobotFault, RosBridge
from sim2real_bridges.profile import load_profile
from sim2real_bridges.robot.matching import match_camera
from sim2real_envs import TASKS, Camera, Mount, UsageError
from sim2real_envs.engine.camera_env import PolicyNeeds
from sim2real_wrappers.stages.camera_match import Lens, Reprojection

PROFILES = {
    path.stem: path for path in (Path(sim2real_envs.__file__).parent / "profiles").glob("*.toml")
}
TEMPLATE = PROFILES["template"].read_text(encoding="utf-8")


@pytest.mark.parametrize("name", PROFILES)
def test_each_profiles_training_camera_fits_inside_its_drivers(name):
    profile = load_profile(name)
    real = profile.camera.view
    matched = Reprojection(Lens(real.size, real.matrix), real.mount, profile.robot.camera)
    assert matched(np.zeros((*real.size, 3), np.uint8)) in RosBridge(name).observation_space


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(PROFILES.keys() - {"husky"}))
@pytest.mark.parametrize("control", ["velocity", "waypoint"])
def test_the_expert_drives_each_robot(name, control):
    assert (
        evaluate(load_policy("expert"), 16, robot=name, control=control, image_size=(16, 16))[
            "success_rate"
        ]
        == 1
    )


def test_a_camera_that_cannot_see_the_floor_nearby_is_refused():
    with pytest.raises(UsageError, match="Tilt it down"):
        gym.make(TASKS["line"], robot="husky")


def test_a_ground_robot_drives_on_arcs_over_flat_tape_in_a_room():
    env = gym.make(TASKS["line"], vehicle="ground", line=[(-2, 0), (6, 0)], randomize=0)
    env.reset(seed=0, options={"pose": (0, 0, 0)})
    labels, depth = env.draw("labels"), env.draw("depth")
    focal_px = env.camera.matrix[0, 0]
    assert labels[-1].sum() == pytest.approx(0.036 * focal_px / depth[-1, 100], abs=1.5)
    assert np.ptp(depth[-1]) < 0.01 * depth[-1, 100]  # 2 mm of tape, from 24 cm up
    assert depth[:100].max() < 15
    poses = np.array([env.step([1, 0.2])[4]["pose"] for _ in range(20)])
    steps = np.diff(poses[-6:], axis=0)
    np.testing.assert_allclose(
        np.hypot(steps[:, 0], steps[:, 1]) / steps[:, 3], 0.306 / 0.3, rtol=0.01
    )
    np.testing.assert_allclose(np.arctan2(steps[:, 1], steps[:, 0]), poses[-6:-1, 3], atol=0.02)


def test_a_profile_as_windows_saves_it_loads_the_same(tmp_path):
    path = tmp_path / "Robot.TOML"
    path.write_bytes(
        TEMPLATE.replace('"ground"', '"Ground"').replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert replace(load_profile(path), source="Template") == load_profile("Template")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('command_topic = "/cmd_vel"', "", "ros.command_topic is missing"),
        (
            "latency_s = 0.1 ",
            "latency = 0.1 ",
            "unknown key motion.latency: did you mean latency_s",
        ),
        ("forward = 0.3, yaw = 1.5", "forward = 0.3", "motion.speed_limits.yaw is missing"),
        ("forward = 0.3, yaw = 1.5", 'forward = "fast", yaw = 1.5', "speed_limits.forward"),
        ("pitch_deg = 15", "pitch = 15", "cameras.front.mount.pitch"),
        ('"/cmd_vel"', '"cmd vel"', "not a ROS name"),
        ('commands = "velocity"', 'commands = "tilt"', "drags_per_s is missing"),
        ("# command_timeout_s = 0.5", "command_timeout_s = 0.01", "command_timeout_s"),
        ("format_version = 1", "format_version = 2", "format version 2"),
        ("[motion]", "[motion", "line 7"),
    ],
)
def test_a_mistake_in_a_profile_is_named(tmp_path, old, new, cause):
    assert old in TEMPLATE
    (tmp_path / "robot.toml").write_text(TEMPLATE.replace(old, new), encoding="utf-8")
    with pytest.raises(UsageError, match=f"robot.toml: .*{cause}"):
        RosBridge(tmp_path / "robot.toml")


@pytest.mark.parametrize("is_fisheye", [False, True])
def test_a_distorted_picture_is_matched_to_within_a_pixel(is_fisheye):
    matrix = np.array([[410.0, 0, 331], [0, 400, 228], [0, 0, 1]])
    distortion = np.array([-0.03, 0.02, 0, 0] if is_fisheye else [-0.25, 0.07, 0.001, -0.002, 0])
    mount, wanted = (
        Mount(pitch_deg=26, yaw_deg=-4),
        Camera((120, 160), (56, 38), Mount(pitch_deg=22)),
    )
    # Calibrated at 640 × 480, and published at twice that.
    matched = Reprojection(
        Lens((480, 640), matrix, distortion, is_fisheye).resized((960, 1280)), mount, wanted
    )
    project = cv2.fisheye.projectPoints if is_fisheye else cv2.projectPoints
    for point in np.array([[1, 0.4, -0.2], [1, -0.45, -0.7], [2, 0, -0.8]]):
        optical = replace(wanted, mount=mount).optical_from_body @ point
        pixel = project(optical[None, None], np.zeros(3), np.zeros(3), matrix, distortion)[
            0
        ].ravel()
        picture = cv2.circle(
            np.zeros((960, 1280, 3), np.uint8),
            (2 * pixel + 0.5).round().astype(int).tolist(),
            12,
            (255, 0, 0),
            -1,
        )
        moments = cv2.moments(matched(picture)[..., 0])
        assert (
            np.abs(
                np.array([moments["m10"], moments["m01"]]) / moments["m00"] - wanted.project(point)
            ).max()
            < 1
        )


def test_a_policy_for_another_mount_or_vehicle_is_refused_with_the_command_to_train(shipped):
    with pytest.raises(
        UsageError, match=r"for a drone vehicle.*sim2real train line --robot turtlebot4"
    ):
        shipped.wrap(RosBridge("turtlebot4"))
    bridge = RosBridge("turtlebot4")
    view = load_profile("turtlebot4").camera.view
    higher = replace(bridge.camera, mount=Mount(x_m=-0.06, z_m=0.3))
    bridge.adopt(PolicyNeeds("line", higher, {}, ""))
    with pytest.raises(RobotFault, match=r"mount is 0\.06 m"):
        match_camera(bridge._settings, Lens(view.size, view.matrix))


def test_a_policy_that_needs_truth_is_not_deployed(cli_error):
    assert "truth" in cli_error("deploy", "expert", "--robot", "bebop")
