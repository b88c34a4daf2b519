"""An export acts as its model did, or is refused."""

from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize
from torch import nn

from sim2real_agents import to_bundle
from sim2real_agents.policies.onnx_model import Segmenter
from sim2real_agents.training.export.graphs import Function, to_onnx
from sim2real_bridges import RobotBridge
from sim2real_envs import TASKS, UsageError
from sim2real_wrappers import (
    FrameStack,
    MaskNoise,
    SB3VecEnv,
    SegmentationObservation,
    WaypointObservation,
    vector,
)

LINE = TASKS["line"]


def make(**keywords):
    return WaypointObservation(gym.make(LINE, **{"time_limit_s": 8} | keywords))


def batch(count=3, **keywords):
    return vector.WaypointObservation(gym.make_vec(LINE, count, time_limit_s=3, **keywords))


def ppo(env):
    return PPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1, seed=0)


def still():
    """It hovers, so its own actions show nothing of what a wrapper does to others."""
    return Function(lambda points: 0 * points[:, [0, 1, 2, 0]])


class Meddling(gym.Wrapper):
    def __init__(self, env, act=lambda action, step: action, see=lambda seen, step: seen):
        super().__init__(env)
        self.act, self.see = act, see

    def reset(self, **keywords):
        self.steps = 0
        return self.env.reset(**keywords)

    def step(self, action):
        self.steps += 1
        seen, *rest = self.env.step(self.act(action, self.steps))
        return self.see(seen, self.steps), *rest


class Coach(gym.Wrapper):
    """Changes the start, the reward and the ending, none of which a policy depends on."""

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed, options={"pose": (0.1, 0.05, 0)})

    def step(self, action):
        seen, reward, terminated, truncated, info = self.env.step(action)
        return seen, 2 * reward, terminated or info["progress"] > 0.5, truncated, {}


def skipping():
    return gym.wrappers.MaxAndSkipObservation(make(), 2)


def assert_acts_as(bundle, model, normaliser=None):
    env = bundle.make_env()
    seen, _ = env.reset(seed=9)
    for _ in range(10):
        action, _ = bundle.predict(seen)
        given = normaliser.normalize_obs(seen) if normaliser else seen
        np.testing.assert_allclose(action, model.predict(given, deterministic=True)[0], atol=1e-5)
        seen = env.step(action)[0]


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (lambda e: Meddling(e, act=lambda a, _: a * [0.3, 1, 1, -1]), "Meddling changes actions"),
        (lambda e: Meddling(e, act=lambda a, _: a.clip(-0.9, 1)), "Meddling changes actions"),
        (lambda e: Meddling(e, see=lambda s, n: s * (n < 75)), "Meddling changes observations"),
        (lambda e: gym.wrappers.MaxAndSkipObservation(e, 4), "MaxAndSkipObservation skips"),
    ],
    ids=["scaled", "seldom clipped", "late", "skipped"],
)
def test_a_wrapper_that_keeps_the_spaces_is_judged_by_what_it_does(wrap, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        to_bundle(still(), wrap(make()), tmp_path / "bundle")
    assert not list(tmp_path.iterdir())


def test_every_world_is_watched_and_so_is_the_env_that_the_model_trained_in():
    with pytest.raises(UsageError, match="MaxAndSkipObservation"):
        to_bundle(ppo(DummyVecEnv([make, skipping])), make())
    with pytest.raises(UsageError, match="rate_hz 5"):
        to_bundle(ppo(make(rate_hz=5)), make())


def test_a_batchs_wrappers_are_judged_too():
    class Halving(gym.vector.VectorWrapper):
        def step(self, actions):
            return self.env.step(actions / 2)

    with pytest.raises(UsageError, match="Halving changes actions"):
        to_bundle(ppo(SB3VecEnv(Halving(batch()))))
    scaled = gym.wrappers.vector.NormalizeReward(batch())
    assert to_bundle(still(), scaled).rate_hz == 10


def test_a_wrapper_that_a_policy_cannot_feel_is_cleared_though_episodes_are_short():
    model = ppo(Coach(make(rate_hz=2)))
    bundle = to_bundle(model)
    assert bundle.rate_hz == 2
    assert_acts_as(bundle, model)


def test_mask_noise_is_left_out_and_does_not_hide_a_wrapper():
    def noisy():
        masks = SegmentationObservation(gym.make(LINE, image_size=(24, 24), time_limit_s=2))
        return MaskNoise(FrameStack(masks), 3)

    module = nn.Sequential(nn.Flatten(), Function(lambda masks: masks[:, :4] / 255))
    bundle = to_bundle(module, Coach(noisy()))
    assert [stage["stage"] for stage in bundle.stages] == ["segmentation", "stack"]
    with pytest.raises(UsageError, match="changes observations"):
        to_bundle(module, Meddling(noisy(), see=lambda seen, _: seen[::-1]))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_envs_in_other_processes_keep_their_statistics_and_are_watched():
    normaliser = VecNormalize(SubprocVecEnv([make] * 2, "fork"))
    model = ppo(normaliser).learn(64)
    with pytest.raises(UsageError, match="pass env="):
        to_bundle(model)
    normaliser.close()
    assert_acts_as(to_bundle(model, make()), model, normaliser)

    for skipped in (
        SubprocVecEnv([skipping], "fork"),
        SB3VecEnv(gym.vector.AsyncVectorEnv([skipping], context="fork")),
    ):
        with closing(skipped), pytest.raises(UsageError, match="skips or repeats"):
            to_bundle(ppo(skipped), make())


def sac(env):
    return SAC("MlpPolicy", env, buffer_size=99, seed=0)


@pytest.mark.parametrize("algorithm", [ppo, sac])
def test_a_saved_model_needs_the_statistics_that_it_trained_with(algorithm, tmp_path):
    normaliser = VecNormalize(SB3VecEnv(batch(16)))
    trained = algorithm(normaliser).learn(90)
    trained.save(tmp_path / "model")
    model = type(trained).load(tmp_path / "model")
    with pytest.raises(UsageError, match=r"VecNormalize\.load"):
        to_bundle(model, make())
    with pytest.raises(UsageError, match="other statistics"):
        to_bundle(trained, VecNormalize(DummyVecEnv([make])))
    assert_acts_as(to_bundle(model, normaliser), model, normaliser)


@pytest.mark.parametrize(
    "wrap", [gym.wrappers.NormalizeObservation, lambda env: gym.wrappers.RescaleAction(env, 0, 1)]
)
def test_a_saved_models_spaces_show_the_wrapper_that_it_trained_behind(wrap, tmp_path):
    ppo(wrap(make())).save(tmp_path / "model")
    with pytest.raises(UsageError, match="but the env"):
        to_bundle(PPO.load(tmp_path / "model"), make())


@pytest.mark.parametrize("layer", ["depth", "labels", "waypoint"])
def test_a_layer_that_no_stage_asks_for_is_refused(layer):
    envs = gym.make_vec(LINE, 2, image_size=(16, 16))
    envs.observe(layer)
    with pytest.raises(UsageError, match=f"observes {layer}"):
        to_bundle(Function(lambda seen: seen.flatten(1)[:, [0, 1, 2, 0]].float()), envs)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.state = nn.GRUCell(3, 4), None

    def forward(self, points):
        self.state = self.cell(points, self.state)
        return self.state


class Tiring(nn.Module):
    calls = 0

    def forward(self, points):
        self.calls += 1
        return torch.full((points.shape[0], 4), 0.01 * (self.calls > 70))


@pytest.mark.parametrize("kind", [Recurrent, Tiring, lambda: nn.LSTM(3, 4)])
def test_a_network_with_a_memory_is_refused(kind):
    with pytest.raises(UsageError, match="no memory"):
        to_bundle(kind(), make())


def test_a_network_that_mixes_the_worlds_of_a_batch_is_refused():
    with pytest.raises(UsageError, match="others in its batch"):
        to_bundle(Function(lambda points: (points - points.mean())[:, [0, 1, 2, 0]]), make())


def masks(**keywords):
    return SegmentationObservation(gym.make(LINE, image_size=(16, 16), time_limit_s=1), **keywords)


def test_an_env_with_the_same_spaces_and_another_meaning_is_refused():
    model = ppo(masks())
    with pytest.raises(UsageError, match="observes labels, and its bundle would observe colour"):
        to_bundle(model, gym.make(LINE, image_size=(16, 16)))
    with pytest.raises(UsageError, match="changes observations"):
        to_bundle(model, masks(palette=[(0, 0, 0), (9, 9, 9)]))


def test_a_model_that_trained_on_true_masks_may_be_exported_behind_a_segmenter():
    blue = Function(lambda pictures: pictures[..., 2].float() - 128)
    segmenter = Segmenter(to_onnx(blue, np.zeros((2, 32, 32, 3), np.uint8), "segmenter"))
    pictures = gym.make(LINE, image_size=(32, 32), time_limit_s=1)
    model = ppo(masks(size=(8, 8)))
    assert not to_bundle(
        model, SegmentationObservation(pictures, segmenter, size=(8, 8))
    ).uses_truth


def test_a_subclass_of_a_harmless_wrapper_is_not_taken_on_trust():
    class Mirror(SB3VecEnv):
        def step_async(self, actions):
            super().step_async(-actions)

    class Doubled(FrameStack):
        def observation(self, observation):
            return 2 * super().observation(observation)

    with pytest.raises(UsageError, match="Mirror"):
        to_bundle(ppo(Mirror(batch())))
    with pytest.raises(UsageError, match="Doubled"):
        to_bundle(ppo(Doubled(Robot())))


def test_an_export_leaves_the_trainings_log_alone(tmp_path):
    env = Monitor(make(time_limit_s=1), str(tmp_path))
    model = ppo(env).learn(32)
    env.close()
    to_bundle(model)
    logged = np.loadtxt(tmp_path / "monitor.csv", delimiter=",", skiprows=2)
    assert env.get_episode_lengths() == logged[:, 1].tolist() == [10, 10, 10]


class Robot(RobotBridge):
    def __init__(self):
        super().__init__("bebop", pytest.fail, rate_hz=5, image_size=(16, 16))

    def reset(self, **_):
        pytest.fail("the export reset a robot")

    def step(self, action):
        pytest.fail("the export moved a robot")


def test_a_robot_is_never_reset_or_stepped():
    robot = Robot()
    robot.configure("velocity", 5, [0.5, 0.5, 0.25, 1])
    model = ppo(robot)
    bundle = to_bundle(model)
    assert (bundle.rate_hz, bundle.action_scale) == (5, [0.5, 0.5, 0.25, 1])
    assert_acts_as(bundle, model)
    with pytest.raises(UsageError, match="cannot tell what Coach does"):
        to_bundle(model, Coach(robot))
    with pytest.raises(UsageError, match="cannot tell what Coach does"):
        to_bundle(ppo(Coach(robot)), bundle.make_env(time_limit_s=1))
    with pytest.raises(UsageError, match="other stages"):
        to_bundle(model, SegmentationObservation(bundle.make_env(time_limit_s=1)))
