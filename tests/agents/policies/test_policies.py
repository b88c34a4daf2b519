"""Bundles, the shipped policy, controllers and evaluation."""

import json
import shutil

import gymnasium as gym
import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from stable_baselines3.common.evaluation import evaluate_policy

from sim2real_agents import OnnxModel, evaluate, load_policy
from sim2real_agents.evaluation.episodes import run_episodes, wilson_interval
from sim2real_envs import TASKS, Camera, Mount, UsageError
from sim2real_wrappers import SB3VecEnv, SegmentationObservation


@pytest.fixture
def folder(shipped, tmp_path):
    return shipped.save(tmp_path / "bundle")


def edit_manifest(folder, **changes):
    path = folder / "policy.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def link_out(folder):
    (folder / "actor.onnx").symlink_to((folder / "actor.onnx").rename(folder.parent / "a.onnx"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"line": "spiral"},
        {"cameras": "paper", "line": "paper"},
        {"image_size": (300, 400), "rate_hz": 8, "line": "paper"},
    ],
)
def test_the_shipped_policy_follows_unseen_lines(shipped, keywords):
    assert not shipped.uses_truth
    assert evaluate(shipped, 4, **keywords)["success_rate"] == 1


def test_the_shipped_policy_beats_the_colour_threshold_on_real_photos(cli, shared_data):
    photos = shared_data / "line_photos"
    assert (
        cli("segment", "line", photos / "images", "--labels", photos / "masks")["mean_iou"] >= 0.86
    )


def test_with_no_line_in_sight_the_shipped_policy_stays_put(shipped):
    observation, _ = shipped.make_env(distractors=0, randomize=0).reset(
        seed=0, options={"pose": (-5, 0, 0)}
    )
    np.testing.assert_array_equal(shipped.predict(observation)[0], 0)


def test_wrap_configures_the_world_as_make_env_does(shipped):
    wrapped, made = shipped.wrap(gym.make(TASKS["line"], rate_hz=30)), shipped.make_env()
    assert (wrapped.unwrapped.control, wrapped.unwrapped.rate_hz) == ("waypoint", 10)
    assert wrapped.action_space.shape == (3,)
    np.testing.assert_array_equal(wrapped.reset(seed=0)[0], made.reset(seed=0)[0])


def test_sb3_can_evaluate_a_bundle(shipped):
    envs = SB3VecEnv(shipped.make_vec(2, line="paper"))
    envs.seed(0)
    assert evaluate_policy(shipped, envs, 2)[0] > 1


def test_a_world_that_cannot_be_adapted_is_refused(shipped):
    with pytest.raises(UsageError, match=r"needs a view of 70° × 44°.*view of 40°"):
        shipped.make_env(cameras=Camera((200, 200), 40, Mount(pitch_deg=90)))
    with pytest.raises(UsageError, match="control"):
        shipped.make_env(control="velocity")
    with pytest.raises(UsageError, match="RGB"):
        shipped.wrap(SegmentationObservation(gym.make(TASKS["line"])))
    with pytest.raises(UsageError, match="make_env"):
        shipped.predict(np.zeros((200, 200, 3), np.uint8))


def test_a_saved_bundle_acts_the_same_and_holds_only_json_and_onnx(shipped, folder):
    assert {path.suffix for path in folder.iterdir()} == {".json", ".onnx"}
    manifest = folder / "policy.json"
    manifest.write_bytes(manifest.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    np.testing.assert_array_equal(
        *(run_episodes(p, 1, line="paper")[0].poses for p in (shipped, load_policy(folder)))
    )
    with pytest.raises(UsageError, match="already exists"):
        shipped.save(folder)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (
            lambda f: (f / "segmenter.onnx").write_bytes((f / "segmenter.onnx").read_bytes()[:-9]),
            "segmenter.onnx is damaged",
        ),
        (lambda f: (f / "actor.onnx").unlink(), "actor.onnx"),
        (lambda f: (f / "policy.json").unlink(), "no policy.json"),
        (lambda f: (f / "policy.json").write_text('{"format_'), "not JSON"),
        (lambda f: (f / "policy.json").write_text("{}"), "lacks 'format_version'"),
        (lambda f: (f / "policy.json").write_text("[" * 100_000), "cannot load"),
        (lambda f: edit_manifest(f, format_version=99), "version 99"),
        (lambda f: edit_manifest(f, rate_hz="fast"), "rate_hz"),
        (lambda f: edit_manifest(f, stages=[{"stage": "magic"}]), "stage"),
        (lambda f: edit_manifest(f, networks={"../actor": ""}), "not a network's name"),
        (lambda f: edit_manifest(f, robot="bebop"), "cannot load"),
        (lambda f: edit_manifest(f, task="../mine.py"), "not a task's name"),
        (link_out, "leads out of the folder"),
        (shutil.rmtree, "no policy"),
    ],
)
def test_a_damaged_bundle_is_named(folder, damage, cause):
    damage(folder)
    with pytest.raises(UsageError, match=cause):
        load_policy(folder)


def test_a_bundle_names_no_file_and_runs_no_code(shipped, folder, tmp_path, monkeypatch):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "floor.png")
    outside = {"floor": str(tmp_path), "actual_robot": "missing.toml", "backend": "unity"}
    edit_manifest(folder, env_keywords=outside)
    frames = [policy.make_env().reset(seed=0)[0] for policy in (shipped, load_policy(folder))]
    np.testing.assert_array_equal(*frames)

    monkeypatch.chdir(tmp_path)
    torch.save(torch.nn.Identity(), "model.zip")
    with pytest.raises(UsageError, match="no policy"):
        load_policy("model.zip")
    weights = onnx.load(folder / "waypoint.onnx")
    onnx.save(weights, "split.onnx", save_as_external_data=True, location="weights.bin")
    with pytest.raises(UsageError, match="other files"):
        OnnxModel.from_file("split.onnx")


def test_each_episode_depends_on_its_seed_alone():
    def returns(count, seed):
        return [
            e.total_reward
            for e in run_episodes(load_policy("expert"), count, seed, image_size=(16, 16))
        ]

    assert returns(40, 100)[33:] == returns(7, 133)


def test_a_controller_class_is_made_anew_for_each_episode(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Dash:\n"
        "    steps = 0\n"
        "    def __call__(self, picture):\n"
        "        self.steps += 1\n"
        "        return [1, 0, 0, 0] if self.steps < 25 else [0, 1, 0, 0]\n"
    )
    policy = load_policy(f"{tmp_path}/mine.py:Dash")
    assert (
        evaluate(policy, 40, line=[(0, 0), (1.5, 0)], randomize=0, image_size=(16, 16))[
            "success_rate"
        ]
        == 1
    )


def test_the_interval_is_wilsons():
    np.testing.assert_allclose(wilson_interval(81, 263), (0.2553, 0.3662), atol=1e-4)
