"""What Gymnasium and Stable-Baselines3 say of an env holds, or is refused."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector.utils import batch_space
from stable_baselines3.common.vec_env import DummyVecEnv

from sim2real_envs import TASKS, Camera, UsageError
from sim2real_wrappers import FrameStack, SB3VecEnv, vector

LINE, SMALL = TASKS["line"], {"image_size": (16, 16)}


def steps_at_rest(env):
    env.reset(seed=0)
    steps = 1
    while not np.any((result := env.step(np.zeros(env.action_space.shape)))[2:4]):
        steps += 1
    assert np.all(result[3])
    return steps


def test_every_task_takes_a_longer_or_shorter_time_limit(task, env_id):
    calm = {"randomize": 0, **SMALL} | {"campus": {"obstacles": 0, "maps": 4}}.get(task, {})
    assert steps_at_rest(gym.make(env_id, time_limit_s=250, rate_hz=2, **calm)) == 500
    assert steps_at_rest(gym.make_vec(env_id, 2, time_limit_s=16.6, rate_hz=15, **calm)) == 249
    with pytest.raises(UsageError, match="time_limit_s"):
        gym.make(env_id, time_limit_s=0, **calm)


def test_the_time_limit_can_change_on_a_live_env():
    env = FrameStack(gym.make(LINE, **SMALL))
    env.unwrapped.task.time_limit_s = 5
    assert steps_at_rest(env) == 50
    env.set_wrapper_attr("time_limit_s", 2)
    assert steps_at_rest(env) == 20


def test_max_episode_steps_shortens_a_batch_as_it_does_single_worlds():
    keywords = {"max_episode_steps": 9, **SMALL}
    batch, singles = gym.make_vec(LINE, 3, **keywords), gym.make_vec(LINE, 3, "sync", **keywords)
    assert steps_at_rest(batch) == steps_at_rest(singles) == 9
    for actions in np.random.default_rng(0).uniform(-1, 1, (10, 3, 4)).repeat(6, 0):
        assert data_equivalence(batch.step(actions), singles.step(actions), exact=True)
    assert steps_at_rest(gym.make_vec(LINE, 2, max_episode_steps=99, time_limit_s=1)) == 10
    with pytest.raises(UsageError, match="max_episode_steps"):
        gym.make_vec(LINE, 2, max_episode_steps=0)


def test_randomize_can_be_set_in_every_usual_way():
    wanted = gym.make_vec(LINE, 2, randomize=0, **SMALL).reset(seed=1)[0]
    for change in (
        lambda venv: venv.set_attr("randomize", 0.0),
        lambda venv: venv.set_attr("randomize", 0.0, indices=[1, 0]),
        lambda venv: venv.env_method("set_wrapper_attr", "randomize", 0.0),
        lambda venv: setattr(venv.env.unwrapped, "randomize", 0.0),
        lambda venv: setattr(venv.env, "randomize", 0.0),
    ):
        venv = SB3VecEnv(vector.FrameStack(gym.make_vec(LINE, 2, **SMALL), 1))
        assert venv.get_attr("randomize") == [1, 1]
        change(venv)
        venv.seed(1)
        np.testing.assert_array_equal(venv.reset(), wanted)
    env = FrameStack(gym.make(LINE, **SMALL), 1)
    env.set_wrapper_attr("randomize", 0.0)
    np.testing.assert_array_equal(env.reset(seed=1)[0], wanted[0])
    DummyVecEnv([lambda: env]).set_attr("randomize", 0.5)
    assert env.unwrapped.simulator.randomize == 0.5


@pytest.mark.parametrize(
    ("name", "value"), [("randomize", 2), ("distractors", 0), ("blur", 0.1), ("rate_hz", 5)]
)
def test_a_setting_that_would_do_nothing_is_refused(name, value):
    env = FrameStack(gym.make(LINE))
    for change in (
        env.set_wrapper_attr,
        env.unwrapped.__setattr__,
        SB3VecEnv(gym.make_vec(LINE, 2)).set_attr,
    ):
        with pytest.raises(UsageError, match=name):
            change(name, value)


def test_sb3s_calls_reach_every_world_or_are_refused():
    venv = SB3VecEnv(gym.make_vec(LINE, 2, cameras=["down", "paper"], **SMALL))
    seen = venv.reset()
    first, second = venv.env_method("draw")
    np.testing.assert_array_equal([first["paper"], second["paper"]], seen["paper"])
    assert np.shape(venv.env_method("expert_action")) == (2, 4)
    assert venv.get_attr("action_space", 1) == [venv.action_space]
    assert venv.env_method("get_wrapper_attr", "rate_hz", indices=0) == [10]
    for call, cause in [
        (lambda: venv.env_method("reset", indices=[0]), "indices"),
        (lambda: venv.env_method("reset"), "own reset"),
        (lambda: venv.set_attr("randomize", 0, indices=1), "indices"),
        (lambda: venv.set_attr("randomise", 0), "no attribute 'randomise'"),
    ]:
        with pytest.raises(UsageError, match=cause):
            call()


def test_reset_infos_follow_each_worlds_latest_reset():
    ours = SB3VecEnv(gym.make_vec(LINE, 3, time_limit_s=3, **SMALL))
    theirs = DummyVecEnv([lambda: gym.make(LINE, time_limit_s=3, **SMALL)] * 3)
    for envs in (ours, theirs):
        envs.seed(4)
        envs.reset()
    actions, starts = np.array([[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, 0]], np.float32), set()
    for _ in range(40):
        ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
        starts |= {tuple(info["pose"]) for info in ours.reset_infos}
    assert len(starts) >= 6


@pytest.mark.parametrize("name", ["NormalizeObservation", "NormalizeReward"])
def test_gymnasiums_normalisers_are_refused_before_sb3_trains(name):
    envs = getattr(gym.wrappers.vector, name)(vector.WaypointObservation(gym.make_vec(LINE, 2)))
    with pytest.raises(UsageError, match=f"{name}.*VecNormalize"):
        SB3VecEnv(vector.FrameStack(envs))


def test_a_batch_seeds_its_generator_and_knows_that_it_is_closed():
    wanted = gym.utils.seeding.np_random(3)[0].random()
    for seed in (3, np.int64(3), [3, 4]):
        envs = vector.FrameStack(gym.make_vec(LINE, 2, **SMALL))
        envs.reset(seed=seed)
        assert (envs.np_random_seed, envs.np_random.random()) == (3, wanted)
        assert not envs.closed
        envs.close()
        assert envs.closed


@pytest.mark.parametrize("cameras", [None, {"z": Camera((16, 16), 60), "b": Camera((16, 16), 90)}])
def test_a_batchs_spaces_are_gymnasiums(env_id, cameras):
    envs = gym.make_vec(env_id, 3, cameras=cameras, **SMALL)
    space = batch_space(envs.single_observation_space, 3)
    assert envs.observation_space == space
    assert envs.reset(seed=0)[0] in envs.observation_space
    for each in (space, envs.observation_space):
        each.seed(0)
    assert data_equivalence(envs.observation_space.sample(), space.sample(), exact=True)


@pytest.mark.slow
def test_a_large_batch_takes_under_three_times_the_memory_of_its_pictures():
    script = f"""
import gymnasium, psutil, sim2real_envs
def run(count):
    envs = gymnasium.make_vec({LINE!r}, count)
    pictures = envs.reset(seed=0)[0]
    for _ in range(3):
        pictures = envs.step(envs.action_space.sample())[0]
    return pictures.nbytes
run(1)
before = psutil.Process().memory_info().rss
size = run(1024)
peak_kb = next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]
print((1024 * int(peak_kb) - before) / size)
"""
    assert 1 < float(subprocess.check_output([sys.executable, "-c", script])) < 3
