"""The line task's worlds and rules."""

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

from sim2real_agents import evaluate, load_policy
from sim2real_envs import TASKS, UsageError

LINE = TASKS["line"]
STRAIGHT = [(0, 0), (5, 0)]


def total_reward(env, actions):
    env.reset(seed=0)
    total = 0
    for step in range(400):
        _, reward, terminated, truncated, _ = env.step(np.array(actions(step), float))
        total += reward
        if terminated or truncated:
            break
    return total


@pytest.mark.parametrize("control", ["velocity", "waypoint"])
@pytest.mark.parametrize(
    "line", ["spline", "paper", "spiral", [(0, 0), (2, 0), (2, 2), (0, 2), (0, 0)]]
)
def test_the_expert_reaches_the_end(line, control):
    results = evaluate(load_policy("expert"), 32, line=line, control=control, image_size=(16, 16))
    assert results["success_rate"] == 1
    assert results["mean_progress_m"] > (1.7 if line == "paper" else 7)


def test_only_following_the_line_pays():
    env = gym.make(LINE, image_size=(16, 16))
    cheats = [
        lambda step: (0, 0, 0, 0),
        lambda step: (0, 0, 0, 1),
        lambda step: (-1, 0, 0, 0),
        lambda step: (0.4 if step // 10 % 2 else -0.4, 0, 0, 0),
    ]
    assert total_reward(env, lambda step: env.expert_action()) > 7
    assert max(total_reward(env, cheat) for cheat in cheats) <= 0


def test_out_and_back_sums_to_no_progress():
    env = gym.make(LINE, line=STRAIGHT, randomize=0, image_size=(16, 16))
    env.reset(seed=0)
    steps = [env.step([speed, 0, 0, 0]) for speed in [0.5] * 30 + [-0.5] * 33 + [0] * 20]
    assert max(step[4]["progress"] for step in steps) > 1.3
    assert sum(step[1] for step in steps if step[4]["pose"][0] >= 0) == pytest.approx(0, abs=0.05)


def test_a_short_cut_earns_nothing():
    hairpin = [(0, 0), (3, 0), (3, 0.4), (0, 0.4)]
    env = gym.make(LINE, line=hairpin, randomize=0, image_size=(16, 16))
    env.reset(seed=0)
    while not (result := env.step([0, 0.3, 0, 0]))[2]:
        pass
    assert not result[4]["is_success"]
    assert result[4]["progress"] < 0.1


def test_splines_are_about_ten_metres_with_real_bends():
    envs = gym.make_vec(LINE, 50, image_size=(16, 16))
    envs.reset(seed=0)
    for world in range(50):
        pieces = np.diff(envs.task.route(world), axis=0)
        headings = np.unwrap(np.arctan2(pieces[:, 1], pieces[:, 0]))
        assert 8.5 < np.linalg.norm(pieces, axis=1).sum() < 11
        assert np.ptp(headings) > np.radians(40)


def test_the_papers_setting_has_its_thin_tube_on_pure_white():
    env = gym.make(LINE, line=STRAIGHT, floor="white", cameras="paper", randomize=0)
    picture, _ = env.reset(seed=0, options={"pose": (2, 0, 0.3)})
    mask = env.draw("labels") > 0
    np.testing.assert_array_equal((picture < 255).any(axis=2), mask)
    assert mask.sum() / 200 == pytest.approx(2.7 / np.cos(0.3), abs=0.15)


def test_the_waypoint_is_in_the_body_frame():
    env = gym.make(LINE, line=STRAIGHT, randomize=0)
    _, info = env.reset(seed=0, options={"pose": (1, -0.2, np.pi / 2)})
    np.testing.assert_allclose(info["pose"], (1, -0.2, 1, np.pi / 2))
    np.testing.assert_allclose(info["waypoint"], (0.2, -0.5, 0), atol=1e-6)
    assert info["progress"] == pytest.approx(1)


def test_randomize_zero_fixes_all_but_the_line():
    def spread(randomize):
        envs = gym.make_vec(LINE, 8, line=STRAIGHT, randomize=randomize, image_size=(32, 32))
        envs.reset(seed=0)
        for _ in range(10):
            pictures, *_, info = envs.step(np.full((8, 4), 0.2))
        return np.ptp(pictures, axis=0).max(), np.ptp(info["pose"], axis=0).max()

    assert spread(0) == (0, 0)
    assert min(spread(1)) > 0.1


@pytest.mark.parametrize(
    ("colour", "channel"), [("blue", 2), ("Red", 0), ("#10c020", 1), ((200, 0, 0), 0)]
)
def test_the_cue_has_its_colour_and_varied_thickness(colour, channel):
    envs = gym.make_vec(LINE, 32, cue_color=colour)
    pictures, masks = envs.reset(seed=0)[0], envs.draw("labels") > 0
    assert pictures[masks].mean(axis=0).argmax() == channel
    areas = masks.sum(axis=(1, 2))
    assert areas.max() > 3 * areas.min()


def test_a_folder_of_photos_is_the_floor(tmp_path):
    Image.new("RGB", (90, 50), (20, 200, 20)).save(tmp_path / "LAWN.PNG")
    (tmp_path / "._LAWN.PNG").write_text("left by a Mac")
    picture, _ = gym.make(LINE, floor=tmp_path, randomize=0).reset(seed=0)
    np.testing.assert_allclose(np.median(picture, axis=(0, 1)), (20, 200, 20), atol=2)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"line": "zigzag"}, "line must be"),
        ({"line": [(0, 0)]}, "0 m long"),
        ({"line": [(0, 0), (np.nan, 1)]}, "points in metres"),
        ({"line": [(0, 0), (5000, 0)]}, "5000 m long"),
        ({"floor": "marble"}, "floor must be"),
        ({"cue_color": "bleu"}, "cue_color"),
    ],
)
def test_a_wrong_setting_is_named(keywords, cause):
    with pytest.raises(UsageError, match=cause):
        gym.make(LINE, **keywords)
