"""Calibrations as real drivers publish them, and the advice when a view does not fit."""

import re
import shlex
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from checkout import GATES
from sim2real_bridges import RosBridge
from sim2real_bridges.profile import load_profile
from sim2real_bridges.robot.advice import training_advice
from sim2real_bridges.robot.lenses import lens_for
from sim2real_bridges.ros.messages import read_lens
from sim2real_cli.main import _parse
from sim2real_envs import Camera, Mount, UsageError
from sim2real_envs.line.task import LineFollowing
from sim2real_envs.profiles import SHIPPED
from sim2real_wrappers.stages.camera_match import Reprojection

CAMERA = load_profile("template").camera
OAK_D_TERMS = [-4.0934, 9.1908, 0.00125, -0.00103, -8.9172, -4.1880, 9.5568, -9.3035]


def lens(size=(480, 640), focal=500, centre=None, d=(), model="plumb_bob", roi=(0,) * 4,
         topic="/image_raw", camera=CAMERA):  # fmt: skip
    (fx, fy), (cx, cy) = np.broadcast_to(focal, 2), centre or np.array(size[::-1]) / 2 - 0.5
    window = dict(zip(("y_offset", "x_offset", "height", "width"), roi, strict=True))
    info = SimpleNamespace(
        height=size[0], width=size[1], k=[fx, 0, cx, 0, fy, cy, 0, 0, 1], d=d, p=np.zeros(12),
        distortion_model=model, roi=SimpleNamespace(**window),
    )  # fmt: skip
    return read_lens(info, topic, camera)


def test_a_region_of_interest_is_a_narrower_view_even_when_binned():
    cropped = lens(roi=(120, 160, 240, 320))
    for size in [(240, 320), (120, 160)]:
        view = lens_for(size, cropped, CAMERA).widest_fov_deg()
        assert view == pytest.approx([35.5, 27.0], abs=0.1)
    assert lens_for((240, 640), lens(roi=(240, 0, 240, 640)), CAMERA).matrix[1, 2] == -0.5


@pytest.mark.parametrize(
    ("size", "calibration", "cause"),
    [
        ((360, 640), {}, "640 × 360, and their calibration is for 640 × 480"),
        ((480, 856), {"size": (480, 856), "focal": 396, "centre": (322, 174)}, "the middle"),
        ((480, 640), {"centre": (199, 155)}, r"at \(199, 155\)"),
        ((480, 640), {"focal": (320, 240)}, "focal lengths of 320 and 240"),
    ],
)
def test_a_calibration_that_cannot_be_this_cameras_is_refused(size, calibration, cause):
    with pytest.raises(UsageError, match=cause):
        lens_for(size, lens(**calibration), CAMERA)
    if calibration:
        assert lens_for(size, lens(**calibration), replace(CAMERA, trust_calibration=True))


@pytest.mark.parametrize(
    "calibration",
    [
        {"size": (250, 250), "focal": 196.79, "d": OAK_D_TERMS, "model": "rational_polynomial"},
        {"focal": 175, "d": [0.01, 0, 0, 0, 0], "model": "equidistant"},
        {"focal": 400, "d": [-0.6, 0, 0, 0, 0]},
    ],
    ids=["a pole", "210° with a padded term", "folded"],
)
def test_the_widest_view_that_we_suggest_is_accepted(calibration):
    odd = lens(**calibration)
    widest = np.floor(odd.widest_fov_deg())
    assert 35 < widest.min() <= widest.max() <= 140
    assert Reprojection(odd, Mount(), Camera((64, 64), tuple(widest), Mount()))


@pytest.mark.parametrize(
    ("topic", "told", "is_rectified"),
    [
        ("/camera/image_rect_color", None, True),
        ("/camera/image_rectified", None, True),
        ("/rectified/image", None, True),
        ("/direct/corrected", None, False),
        ("/camera/image_rect", False, False),
        ("/camera/image", True, True),
    ],
)
def test_a_rectified_picture_is_not_undistorted_again(topic, told, is_rectified):
    found = lens(d=[-0.2, 0, 0, 0, 0], topic=topic, camera=replace(CAMERA, rectified=told))
    assert (found.distortion is None) == is_rectified


def test_the_advice_trains_the_same_policy_when_pasted():
    keywords = {"cue_color": "yellow", "line": [[0, 0], [2, 0.5]], "vehicle": "drone"}
    trained = "sim2real train line --algo ppo --seed 3"
    advice = training_advice(LineFollowing, load_profile("turtlebot4"), keywords, trained)
    command = _parse(shlex.split(re.search(r"sim2real (train .*)", advice)[1]))
    assert (command.robot, command.algo) == ("turtlebot4", "ppo")
    assert command.keywords.items() >= {"cue_color": "yellow", "line": keywords["line"]}.items()


def test_the_advice_names_a_users_task_by_its_file_and_only_if_it_can_work(tmp_path):
    assert "Nor can one be trained" in RosBridge("bebop", str(GATES)).training_hint
    (tmp_path / "ahead.toml").write_text(
        SHIPPED["bebop"].read_text().replace("pitch_deg = 83", "pitch_deg = 0")
    )
    assert f"train {GATES} --robot" in RosBridge(tmp_path / "ahead.toml", str(GATES)).training_hint
