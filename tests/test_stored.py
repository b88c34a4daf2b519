"""What the first release stored. The files under `stored/` are never changed."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from sim2real_agents import load_policy
from sim2real_agents.recording import demonstrations
from sim2real_bridges.profile import load_profile
from sim2real_envs import TASKS
from sim2real_wrappers.stages.stage import stages_of


@pytest.fixture
def v1(tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored" / "v1", tmp_path / "v1")


def test_a_bundle_with_every_kind_of_stage_acts_as_it_did(v1):
    policy = load_policy(v1 / "bundle")
    env, batch = policy.make_env(), np.zeros((1, 64, 64, 3), np.uint8)
    assert env.unwrapped.task.edition == 2025
    env.reset(seed=0)
    batch[:, :, :32, 2] = 255
    for stage in stages_of(env):
        batch = stage.restart(batch, np.ones(1, bool))
    np.testing.assert_allclose(policy.predict(batch)[0], [(-0.0166, -0.4936)], atol=1e-4)


def test_a_profile_loads(v1):
    profile = load_profile(v1 / "profile.toml")
    assert profile.robot.lags_s == (0.45, 0.45, 0.3, 0.2)
    assert profile.robot.camera.mount.pitch_deg == 90
    assert (profile.command_frame, profile.ros.takeoff[1].fields) == ("odometry", {"value": True})


def test_a_recording_gives_its_saved_take_and_its_journal(v1):
    pictures, actions = demonstrations(v1 / "recording", gym.make(TASKS["line"]))
    np.testing.assert_allclose(actions, [(0.25 * i, 0, 0, -0.5) for i in (0, 1, 2, 0, 1)])
    np.testing.assert_allclose(
        pictures[:, 9, 9], [(200, 50 * i, 0) for i in (0, 1, 2, 0, 1)], atol=3
    )


@pytest.mark.slow
def test_a_run_resumes_from_its_checkpoint(cli, v1):
    checkpoint = v1 / "run" / "checkpoints" / "ppo.safetensors"
    before = checkpoint.read_bytes()
    words = "line --algo ppo --observation waypoints --set line=paper --episodes 8 --resume"
    changes = "--recipe", "steps=60000", "--recipe", "width=16"
    results = cli("train", *words.split(), *changes, "--out", v1 / "run")
    assert checkpoint.read_bytes() == before
    assert results["mean_progress_m"] > 1
