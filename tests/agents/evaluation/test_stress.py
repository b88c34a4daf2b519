from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from sim2real_agents import OnnxModel, load_policy
from sim2real_agents.evaluation.stress.factors import Factor
from sim2real_agents.evaluation.stress.page import page
from sim2real_agents.evaluation.stress.sweep import Curve, Report, Trial
from sim2real_envs import TASKS, UsageError
from sim2real_envs.engine.vehicles.robot import find_robot

# It flies straight while the picture is bright, and so fails only in the dark.
CONTROLLER = """
def act(picture):
    return [0.8, 0, 0, 0] if picture.mean() > 75 else [0, 1, 0, 0]
"""


@pytest.mark.slow
def test_the_report_finds_a_weakness_that_was_built_in(cli, tmp_path):
    (tmp_path / "moth.py").write_text(CONTROLLER)
    keywords = "line=[(0, 0), (1.5, 0)]", "randomize=0", "floor=white", "image_size=32,32"
    options = [word for each in keywords for word in ("--set", each)]
    options += ["--episodes", 2, "--robot", "mavros", "--out", tmp_path / "report.html"]
    results = cli("stress", f"{tmp_path}/moth.py:act", *options)
    assert "weakest factor is lighting: at 0.2× it succeeds in 0 of 2" in results["verdict"]
    assert results["factors"]["lighting"]["safe_range"] == [0.5, 2.5]
    assert results["factors"]["latency"]["robot"] == find_robot("mavros").latency_s
    assert (results["nominal"], results["pybullet"]) == ("2 of 2", "1 of 1")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert html.count("<svg") == len(results["factors"]) == 8
    assert "data:image/jpeg" in html


def test_a_safe_range_ends_at_the_first_fall_and_names_stay_text():
    factor = Factor("gains", "×", 1, [[0.7, 0.5], [1.5, 2]], dict)
    trials = {v: Trial(n, 8) for v, n in {1: 8, 0.7: 5, 0.5: 8, 1.5: 6, 2: 0}.items()}
    curve = Curve(factor, trials, {}, 0.8)
    assert curve.safe_range == (1, 1.5)
    html = page("<script>", Report(trials[1], [curve], {"robot": Trial(0, 0, refusal="<b>")}))
    assert "0.8× is outside" in html
    assert "<script>" not in html
    assert "<b>" not in html


def test_a_refusal_is_not_scored_as_a_failure():
    factor = Factor("frame rate", " Hz", 10, [[6, 3]], dict)
    curve = Curve(factor, {10: Trial(8, 8), 6: Trial(8, 8)}, {3: "refused: too <slow>"}, None)
    report = Report(Trial(8, 8), [curve], {})
    assert (curve.safe_range, curve.mean_rate) == ((6, 10), 1)
    assert "It holds" in report.verdict
    assert report.summary()["factors"]["frame rate"]["success_rates"] == [1, 1]
    assert "At 3 Hz it was refused: too &lt;slow&gt;" in page("policy", report)


def test_an_actual_robots_camera_is_drawn_and_not_declared():
    robot = find_robot("husky")
    other = replace(robot.camera.zoomed(0.8), mount=replace(robot.camera.mount, z_m=1, pitch_deg=9))
    actual = replace(robot, cameras={"front": other})
    hidden, known = (
        gym.make(TASKS["campus"], maps=1, **{key: actual}) for key in ("actual_robot", "robot")
    )
    assert hidden.unwrapped.camera == robot.camera
    assert (hidden.reset(seed=0)[0] == known.reset(seed=0)[0]).mean() > 0.999


def test_exposure_and_blur_change_colour_alone():
    plain, dim = gym.make(TASKS["line"]), gym.make(TASKS["line"], exposure=0.5, blur=0.03)
    sharp, soft = (env.reset(seed=0)[0].astype(float) for env in (plain, dim))
    assert soft.mean() == pytest.approx(sharp.mean() / 2, rel=0.02)
    assert np.abs(np.diff(soft, axis=0)).mean() < np.abs(np.diff(sharp, axis=0)).mean() / 4
    assert np.array_equal(plain.unwrapped.draw("labels"), dim.unwrapped.draw("labels"))


def test_a_provider_that_is_absent_is_named(monkeypatch):
    data = load_policy("line").networks["actor"].data
    monkeypatch.setenv("SIM2REAL_PROVIDERS", "TensorRT, CPU")
    with pytest.raises(UsageError, match="one of cpu; got 'tensorrt'"):
        OnnxModel(data, "actor")
