"""What must hold for every registered task."""

import multiprocessing
import os
import random
import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

from sim2real_envs import TASKS, Camera, Mount, UsageError
from sim2real_envs.registry import find_task
from tasks import SOURCES

SMALL = {"image_size": (24, 36)}


def rollout(env, seed, steps=30):
    actions = np.random.default_rng(0).uniform(-1, 1, (steps, *env.action_space.shape))
    return [env.reset(seed=seed), *map(env.step, actions)]


@pytest.mark.parametrize("control", ["velocity", "waypoint"])
def test_both_checkers_pass_without_a_warning(env_id, control):
    # Here, so that spawned workers do not load PyTorch with this file.
    from stable_baselines3.common.env_checker import check_env as sb3_check_env

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(env_id, control=control, render_mode="rgb_array").unwrapped)
        sb3_check_env(gym.make(env_id, control=control))


@pytest.mark.slow
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_batch_equals_its_single_worlds_bit_for_bit(env_id, mode, threads):
    quick = SMALL | ({} if "Line" in env_id else {"rate_hz": 1})  # so that episodes end
    batch = gym.make_vec(env_id, 5, autoreset_mode=mode, threads=threads, **quick)
    singles = gym.vector.SyncVectorEnv([lambda: gym.make(env_id, **quick)] * 5, autoreset_mode=mode)
    assert batch.metadata["autoreset_mode"] is mode
    assert data_equivalence(batch.reset(seed=7), singles.reset(seed=7), exact=True)
    endings = np.zeros(5)
    for actions in (
        np.random.default_rng(0).uniform(-1, 1, (100, *batch.action_space.shape)).repeat(5, 0)
    ):
        ours = batch.step(actions)
        assert data_equivalence(ours, singles.step(actions), exact=True)
        ended = ours[2] | ours[3]
        endings += ended
        if ended.any() and mode is AutoresetMode.DISABLED:
            firsts = [envs.reset(options={"reset_mask": ended})[0] for envs in (batch, singles)]
            np.testing.assert_array_equal(*firsts)
    assert endings.min() >= 2


def test_a_seed_gives_the_same_bytes_in_a_used_env_and_leaves_global_generators_alone(env_id):
    before = random.getstate(), np.random.get_state()[1].copy()
    fresh, used = gym.make(env_id, **SMALL), gym.make(env_id, **SMALL)
    other = rollout(used, seed=9, steps=77)
    assert data_equivalence(rollout(fresh, 1), rollout(used, 1), exact=True)
    assert not np.array_equal(other[0][0], fresh.reset(seed=1)[0])
    assert before[0] == random.getstate()
    np.testing.assert_array_equal(before[1], np.random.get_state()[1])


@pytest.mark.parametrize("make", [gym.make, lambda env_id, **kw: gym.make_vec(env_id, 2, **kw)])
def test_returned_arrays_belong_to_the_caller(env_id, make):
    env = make(env_id, **SMALL)
    expected = rollout(make(env_id, **SMALL), 1, 12)
    kept = rollout(env, 1, 12)
    assert data_equivalence(kept, expected, exact=True)
    assert not np.array_equal(kept[1][0], kept[-1][0])

    result = env.reset(seed=1)
    for action in np.random.default_rng(0).uniform(-1, 1, (12, *env.action_space.shape)):
        for array in (*result[:-1], *result[-1].values()):
            if isinstance(array, np.ndarray):
                array.fill(1)
        result = env.step(action)
    assert data_equivalence(result, expected[-1], exact=True)


def test_nothing_of_a_crash_survives_the_reset(env_id):
    env = gym.make(env_id, **SMALL)
    is_detective = "Detective" in env_id  # it must be driven into the lake
    env.reset(seed=0, options={"pose": (-1.5, 1.6, 1)} if is_detective else None)
    action = (1, 0) if "Campus" in env_id else np.ones(env.action_space.shape)  # not in circles
    while not any((result := env.step(action))[2:4]):
        pass
    assert not result[3]
    start = env.reset()[1]["pose"]
    for _ in range(20):
        _, _, terminated, truncated, info = env.step(np.zeros(env.action_space.shape))
        assert not terminated
        assert not truncated
    np.testing.assert_allclose(info["pose"], start, atol=0.03)


def test_running_out_of_time_only_truncates(env_id):
    env = gym.make(env_id, randomize=0, rate_hz=2, **SMALL)
    env.reset(seed=0)
    steps = 1
    while not any((result := env.step(np.zeros(env.action_space.shape)))[2:4]):
        steps += 1
    assert result[2:4] == (False, True)
    assert steps == np.ceil(2 * env.unwrapped.task.time_limit_s)


def test_several_cameras_give_a_dict(env_id):
    side = Camera((20, 30), 90, Mount(yaw_deg=90, pitch_deg=30))
    env = gym.make(env_id, cameras={"side": side, "ahead": Camera((16, 16), 60)})
    observation, _ = env.reset(seed=0)
    assert observation in env.observation_space
    np.testing.assert_array_equal(
        observation["side"], gym.make(env_id, cameras=side).reset(seed=0)[0]
    )


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"randomise": 1}, "did you mean 'randomize'"),
        ({"randomize": 2}, "randomize"),
        ({"randomize": float("nan")}, "randomize"),
        ({"image_size": 84}, "height, width"),
        ({"image_size": (84, 10**6)}, "image side"),
        ({"control": "torque"}, "control"),
        ({"rate_hz": 0}, "rate_hz"),
        ({"cameras": "rear"}, "camera"),
        ({"robot": "r2d2"}, "robot"),
        ({"backend": "unreal"}, "backend"),
    ],
)
def test_a_wrong_keyword_is_named(env_id, keywords, cause):
    for make in (gym.make, gym.make_vec):
        with pytest.raises(UsageError, match=cause):
            make(env_id, **keywords)


def test_misuse_is_named_and_loses_nothing(env_id):
    for env in (gym.make(env_id, **SMALL), gym.make_vec(env_id, 2, **SMALL)):
        stop = np.zeros(env.action_space.shape)
        with pytest.raises(gym.error.ResetNeeded, match="reset"):
            env.step(stop)
        expected = env.reset(seed=0) and env.step(stop)
        env.reset(seed=0)
        for action, cause in [
            (stop + np.nan, "NaN"),
            (stop[..., 1:], "shape"),
            (stop[None], "shape"),
            ("go", "numbers"),
        ]:
            with pytest.raises(UsageError, match=cause):
                env.step(action)
        with pytest.raises(UsageError, match="pose"):
            env.reset(options={"pose": (1, 2)})
        assert data_equivalence(env.step(stop), expected, exact=True)


@pytest.mark.slow
def test_making_and_closing_leaks_no_memory(env_id):
    def cycle(count):
        for _ in range(count):
            with gym.make(env_id) as env:
                env.reset()
            env.close()
        return psutil.Process().memory_info().rss

    warm = cycle(10)
    assert cycle(100) - warm < 50e6


def test_two_envs_interleave_and_large_batches_are_not_overwritten(env_id):
    alone = rollout(gym.make_vec(env_id, 24), 1, 6)
    envs, other = gym.make_vec(env_id, 24), gym.make_vec(env_id, 24)
    other.reset(seed=2)
    corners = [envs.reset(seed=1)[0][:, ::9]]  # views alone keep their memory from being reused
    for actions in np.random.default_rng(0).uniform(-1, 1, (6, *envs.action_space.shape)):
        other.step(-actions)
        corners.append(envs.step(actions)[0][:, ::9])
    np.testing.assert_array_equal(corners, [result[0][:, ::9] for result in alone])


def test_the_expert_outscores_standing_spinning_reversing_and_rocking(env_id):
    envs = gym.make_vec(env_id, 16, autoreset_mode="NextStep")
    envs.observe("waypoint")
    ahead, turn = np.eye(envs.single_action_space.shape[0])[[0, -1]]

    def returns(driver):
        envs.reset(seed=0)
        total, going = np.zeros(16), np.ones(16, bool)
        for step in range(150):
            _, rewards, terminated, truncated, _ = envs.step(np.zeros((16, 1)) + driver(step))
            total, going = total + rewards * going, going & ~terminated & ~truncated
        return total

    expert = returns(lambda _: envs.expert_action())
    cheats = (lambda _: 0 * turn, lambda _: turn, lambda _: -ahead, lambda s: ahead * np.cos(s / 3))
    for cheat in cheats:
        assert (returns(cheat) < expert / 4).all()


@pytest.mark.slow
def test_a_long_run_has_no_nan_and_does_not_grow(env_id):
    steps = int(os.environ.get("SIM2REAL_SOAK_STEPS", 50_000))
    envs, rng = gym.make_vec(env_id, 250, image_size=(16, 16)), np.random.default_rng(0)
    envs.reset(seed=0)
    memory, wildness = [], rng.random((250, 1))
    for step in range(steps // 250):
        if step % 5 == 0:
            noise = rng.normal(0, 2, envs.action_space.shape)
        _, rewards, _, _, info = envs.step(envs.expert_action() + wildness**3 * noise)
        assert all(np.isfinite(values).all() for values in (rewards, *info.values()))
        if step % (steps // 2500) == 0:
            assert np.isfinite(envs.draw("depth")).all()
            memory.append(psutil.Process().memory_info().rss)
    assert memory[-1] - memory[1] < 2e6


def threaded_frames(source):
    return gym.make_vec(TASKS[find_task(source)], 4, threads=2, **SMALL).reset(seed=0)[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_start_after_threads_have_run(task, method):
    expected = threaded_frames(source := SOURCES[task])
    with multiprocessing.get_context(method).Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(threaded_frames, [source]).get(90), expected)


@pytest.mark.slow
def test_simulating_needs_no_display_and_no_pytorch(task, env_id):
    script = f"""
import os, sys
os.environ.pop("DISPLAY", None)
class BaseInstall:
    def find_spec(name, *_):
        if name in ("torch", "stable_baselines3", "pybullet", "rosbags", "scipy", "matplotlib"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, BaseInstall)
import gymnasium, sim2real_cli.main, sim2real_envs.registry, sim2real_wrappers
sim2real_envs.registry.find_task({SOURCES[task]!r})
env = gymnasium.make({env_id!r}, render_mode="rgb_array")
assert env.reset(seed=0)[0].std() > 1 and env.step(env.expert_action())[0].std() > 1
assert env.render().std() > 1
assert sim2real_cli.main.main(["eval", "line", "--episodes", "1"]) == 0
assert sim2real_cli.main.main(["train", "line"]) == 1
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert 'pip install ".[train]"' in result.stderr
