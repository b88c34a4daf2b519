"""Small seeded runs, which must learn. A policy that has learnt nothing succeeds on no line."""

import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from stable_baselines3 import PPO, SAC, TD3
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sim2real_agents import evaluate, load_policy, to_bundle
from sim2real_agents.training.data import PlannedData
from sim2real_agents.training.export.graphs import Function, to_onnx
from sim2real_agents.training.job import Job, plan_for
from sim2real_agents.training.networks import Regressor
from sim2real_agents.training.run import Run
from sim2real_envs import TASKS, UsageError
from sim2real_wrappers import (
    FrameStack,
    SB3VecEnv,
    SegmentationObservation,
    WaypointObservation,
    vector,
)
from sim2real_wrappers.stages.stage import stages_of

LINE = TASKS["line"]


def recipe(**changes):
    return [word for key, value in changes.items() for word in ("--recipe", f"{key}={value}")]


def test_the_default_learner_flies_from_pixels_and_writes_a_whole_run(cli, cli_error, tmp_path):
    changes = recipe(mask_steps=500, mask_batch=16, crop_px=64, head_steps=300, head_frames=20_000)
    results = cli("train", "line", "--out", tmp_path, "--episodes", 8, "--seed", 1, *changes)
    assert results["success_rate"] >= 0.75
    assert not load_policy(results["bundle"]).uses_truth
    assert cli("inspect", results["video"])["frames"] > 100
    losses = [
        event.value for event in EventAccumulator(results["logs"]).Reload().Scalars("masks/loss")
    ]
    assert np.mean(losses[-3:]) < losses[0] / 2
    assert b"/sim2real_agents/" not in (tmp_path / "bundle" / "segmenter.onnx").read_bytes()
    assert "already exists" in cli_error("train", "line", "--out", tmp_path)


@pytest.mark.parametrize(
    ("algo", "observation", "changes"),
    [
        ("ppo", "waypoints", {"steps": 200_000}),
        ("sac", "waypoints", {"steps": 50_000}),
        ("bc", "masks", {"frames": 15_000, "steps": 400}),
        ("dagger", "masks", {"frames": 5_000, "steps": 150, "rounds": 3}),
    ],
)
def test_each_learner_learns(cli, tmp_path, algo, observation, changes):
    results = cli(
        "train",
        "line",
        "--algo",
        algo,
        "--observation",
        observation,
        "--out",
        tmp_path,
        "--episodes",
        16,
        *recipe(**changes),
    )
    assert results["success_rate"] >= 0.75
    assert load_policy(tmp_path).uses_truth
    if observation == "masks":
        from_pixels = load_policy(tmp_path, segmenter="line")
        assert not from_pixels.uses_truth
        assert evaluate(from_pixels, 4, line="paper")["success_rate"] >= 0.75


def start_training(*arguments):
    command = [sys.executable, "-m", "sim2real_cli", "train", "line", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)


@pytest.mark.parametrize(
    ("arguments", "phase", "kept"),
    [
        (
            [
                "--algo",
                "sac",
                "--observation",
                "waypoints",
                *recipe(steps=12_000, random_steps=100),
            ],
            "sac",
            "replay_rewards/value",
        ),
        (["--algo", "bc", *recipe(frames=2_000, steps=500)], "driver", "optimiser/0/step"),
    ],
)
def test_ctrl_c_keeps_a_checkpoint_that_resume_goes_on_from(
    cli, cli_error, tmp_path, arguments, phase, kept
):
    arguments = [*arguments, "--out", tmp_path, "--episodes", 1]
    with start_training(*arguments) as process:
        next(line for line in process.stderr if line.startswith(phase))
        process.send_signal(signal.SIGINT)
        assert "--resume" in process.stderr.read()
    assert process.returncode == 130
    assert not (tmp_path / "bundle").exists()
    checkpoint = tmp_path / "checkpoints" / f"{phase}.safetensors"
    before = load_file(checkpoint)[kept]

    assert "seed was 0, now 5" in cli_error("train", "line", *arguments, "--resume", "--seed", 5)
    assert Path(cli("train", "line", *arguments, "--resume")["bundle"]).is_dir()
    after = load_file(checkpoint)[kept]
    if phase == "sac":  # the replay buffer kept its rows, and gained more
        rows = np.count_nonzero(before.any(axis=1))
        assert 0 < rows < np.count_nonzero(after.any(axis=1))
        np.testing.assert_array_equal(after[:rows], before[:rows])
    else:
        assert 0 < before < after == 500


def masks():
    return FrameStack(SegmentationObservation(gym.make(LINE, image_size=(40, 48))))


def waypoints():
    return SB3VecEnv(
        vector.WaypointObservation(gym.make_vec(LINE, 4, control="waypoint", rate_hz=5))
    )


@pytest.mark.parametrize(
    "make_model",
    [
        lambda: PPO("CnnPolicy", masks(), n_steps=16, batch_size=16, n_epochs=1),
        lambda: PPO("MlpPolicy", VecNormalize(waypoints()), n_steps=16, batch_size=16),
        lambda: SAC("CnnPolicy", masks(), buffer_size=100, learning_starts=15, batch_size=4),
        lambda: TD3("MlpPolicy", waypoints(), buffer_size=100),
    ],
    ids=["PPO on masks", "PPO normalised", "SAC on masks", "TD3"],
)
def test_a_users_sb3_model_acts_the_same_as_a_bundle(make_model, tmp_path):
    model = make_model().learn(16)
    if isinstance(model, PPO):
        model.policy.action_net.weight.data *= 300  # so that some actions need clipping
    to_bundle(model, out=tmp_path / "bundle")
    policy = load_policy(tmp_path / "bundle")
    env, normaliser = policy.make_env(), model.get_vec_normalize_env()
    observation, _ = env.reset(seed=0)
    for _ in range(10):
        action, _ = policy.predict(observation)
        seen = normaliser.normalize_obs(observation) if normaliser else observation
        np.testing.assert_allclose(action, model.predict(seen, deterministic=True)[0], atol=1e-4)
        observation = env.step(action)[0]


@pytest.mark.parametrize("algo", ["ppo", "sac", "bc"])
def test_a_known_mask_reaches_the_first_layer_from_0_to_1_with_channels_first(
    algo, tmp_path, capfd
):
    changes = {"ppo": {"worlds": 2, "batch": 8}, "sac": {"worlds": 2, "buffer_size": 10_000}}
    plan = plan_for(Job("line", algo, changes=changes.get(algo, {})))
    data = PlannedData(plan)
    envs, mask, seen = data.make_envs(2), np.zeros((25, 25, 2), np.uint8), []
    mask[3, 7, 1] = 255
    if algo == "bc":
        network = Regressor(mask.shape, 4).eval()
    else:
        model = plan.learner(plan.recipe, data, Run(tmp_path, plan.settings())).make_model(envs)
        network = model.policy
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    network(torch.from_numpy(mask[None])) if algo == "bc" else model.predict(mask)
    assert seen[0].nonzero().tolist() == [[0, 1, 3, 7]]
    assert seen[0].max() == 1
    if algo == "sac":  # and the buffer holds bytes, in the room that was announced
        arrays = [a for a in vars(model.replay_buffer).values() if isinstance(a, np.ndarray)]
        assert model.replay_buffer.observations.dtype == np.uint8
        assert f"{sum(a.nbytes for a in arrays) / 1e6:.0f} MB" in capfd.readouterr().err


def test_training_evaluation_and_raw_frames_give_one_policy_input():
    trained_in = PlannedData(plan_for(Job("line", "ppo"))).make_envs(1)
    network = torch.nn.Sequential(torch.nn.Flatten(), Function(lambda x: x[:, :4] / 255))
    bundle, adapter = to_bundle(network, trained_in), SB3VecEnv(trained_in)
    env, raw, stages = bundle.make_env(), gym.make(LINE), stages_of(bundle.make_env())
    adapter.seed(3)
    inputs, _ = [adapter.reset()[0], env.reset(seed=3)[0]], raw.reset(seed=3)
    for action in np.random.default_rng(0).uniform(-1, 1, (5, 4)):
        frame = raw.draw("labels")[None]
        for stage in stages:  # as on a robot, or from a recording
            frame = stage(frame)
        np.testing.assert_array_equal(inputs, [frame[0]] * 2)
        inputs, _ = [adapter.step(action[None])[0][0], env.step(action)[0]], raw.step(action)


def test_a_users_module_becomes_a_bundle():
    env = WaypointObservation(gym.make(LINE, control="waypoint", line=np.array([(0, 0), (2, 1)])))
    bundle = to_bundle(torch.nn.Identity(), env)
    assert evaluate(bundle, 2) | {"success_rate": 1, "episodes": 2} == evaluate(bundle, 2)
    assert bundle.env_keywords == {"line": [[0, 0], [2, 1]]}
    with pytest.raises(UsageError, match="actions of shape"):
        to_bundle(torch.nn.Linear(3, 2), env)


def test_preprocessing_that_a_bundle_would_lose_is_refused():
    with pytest.raises(UsageError, match="VecFrameStack"):
        to_bundle(PPO("MlpPolicy", VecFrameStack(waypoints(), 2)))
    with pytest.raises(UsageError, match="GrayscaleObservation"):
        to_bundle(torch.nn.Identity(), gym.wrappers.GrayscaleObservation(gym.make(LINE)))


def test_an_export_that_differs_is_refused():
    samples = np.ones((4, 3), np.float32)
    with pytest.raises(UsageError, match="differs"):
        to_onnx(torch.nn.Tanh(), samples, "actor", expected=np.tanh(samples) + 2e-4)
