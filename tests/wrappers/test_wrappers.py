import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env as sb3_check_env
from stable_baselines3.common.vec_env import DummyVecEnv

import sim2real_wrappers as single
from sim2real_envs import TASKS, Camera, Mount, UsageError
from sim2real_wrappers import SB3VecEnv, StageWrapper, vector
from sim2real_wrappers.stages.camera_match import CameraMatch

LINE, SMALL = TASKS["line"], {"image_size": (40, 40)}


def bluest(pictures):
    return pictures.argmax(axis=3) == 2


STACKS = {
    "true masks": lambda kit, env: kit.FrameStack(kit.SegmentationObservation(env), 3),
    "small masks": lambda kit, env: kit.SegmentationObservation(
        env, bluest, encoding="grey", size=(10, 8)
    ),
    "ids": lambda kit, env: kit.FrameStack(kit.SegmentationObservation(env, encoding="ids")),
    "true waypoints": lambda kit, env: kit.FrameStack(kit.WaypointObservation(env)),
    "model waypoints": lambda kit, env: kit.WaypointObservation(env, lambda p: p[:, 0, 0] / 100),
}


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED])
@pytest.mark.parametrize("wrap", STACKS.values(), ids=STACKS)
def test_batched_wrappers_equal_single_ones(wrap, mode):
    batch = wrap(vector, gym.make_vec(LINE, 3, autoreset_mode=mode, **SMALL))
    singles = gym.vector.SyncVectorEnv(
        [lambda: wrap(single, gym.make(LINE, **SMALL))] * 3, autoreset_mode=mode
    )
    assert batch.observation_space == singles.observation_space
    np.testing.assert_array_equal(batch.reset(seed=0)[0], singles.reset(seed=0)[0])
    endings = 0
    for actions in np.random.default_rng(0).uniform(-1, 1, (10, 3, 4)).repeat(8, 0):
        ours = batch.step(actions)
        assert ours[0] in batch.observation_space
        assert data_equivalence(ours, singles.step(actions), exact=True)
        endings += ours[2].sum()
        if ours[2].any() and mode is AutoresetMode.DISABLED:
            np.testing.assert_array_equal(
                *(e.reset(options={"reset_mask": ours[2]})[0] for e in (batch, singles))
            )
    assert endings > 3


@pytest.mark.parametrize(
    ("wrapper", "model", "policy"),
    [
        (single.SegmentationObservation, bluest, "CnnPolicy"),
        (single.WaypointObservation, lambda pictures: np.zeros((len(pictures), 3)), "MlpPolicy"),
    ],
)
def test_truth_and_model_give_one_space_that_stock_sb3_takes(wrapper, model, policy):
    truth, learnt = wrapper(gym.make(LINE, **SMALL)), wrapper(gym.make(LINE, **SMALL), model)
    assert truth.observation_space == learnt.observation_space
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*different from the unwrapped")
        check_env(truth)
        sb3_check_env(learnt)
    assert PPO(policy, truth, n_steps=32, batch_size=32, n_epochs=1).learn(32).num_timesteps == 32


def test_true_masks_are_the_labels_and_colour_is_still_there_on_demand():
    env, plain = single.SegmentationObservation(gym.make(LINE)), gym.make(LINE)
    mask, picture = env.reset(seed=0)[0], plain.reset(seed=0)[0]
    np.testing.assert_array_equal(mask, 255 * plain.draw("labels")[..., None].repeat(3, 2))
    np.testing.assert_array_equal(env.unwrapped.draw("colour"), picture)
    assert env.unwrapped.observation_space.shape == (200, 200)


def test_each_class_gets_its_palette_colour():
    rng = np.random.default_rng(0)
    ids, palette = rng.integers(0, 9, (1, 17, 19)), rng.integers(0, 256, (9, 3)).tolist()
    env = single.SegmentationObservation(
        gym.make(LINE, image_size=(17, 19)), lambda _: ids, palette=palette
    )
    np.testing.assert_array_equal(env.reset(seed=0)[0], np.array(palette)[ids[0]])


def test_shrinking_ids_invents_no_class():
    def stripes(pictures):
        return np.broadcast_to(np.arange(40) % 3 // 2 * 2, pictures.shape[:3])

    env = single.SegmentationObservation(
        gym.make(LINE, **SMALL), stripes, encoding="ids", size=(9, 9), palette=np.eye(3, dtype=int)
    )
    assert set(np.unique(env.reset(seed=0)[0])) == {0, 2}


def test_a_stack_starts_with_its_first_frame_repeated_and_puts_the_newest_last():
    env, plain = single.FrameStack(gym.make(LINE, **SMALL), 2), gym.make(LINE, **SMALL)
    env.reset(seed=5)
    first = plain.reset(seed=0)[0]
    np.testing.assert_array_equal(env.reset(seed=0)[0], np.dstack([first, first]))
    np.testing.assert_array_equal(
        env.step(np.ones(4))[0], np.dstack([first, plain.step(np.ones(4))[0]])
    )


@pytest.mark.parametrize("between", [gym.wrappers.GrayscaleObservation, single.FrameStack])
def test_truth_is_refused_behind_an_image_wrapper(between):
    with pytest.raises(UsageError, match=between.__name__):
        single.SegmentationObservation(between(gym.make(LINE)))


@pytest.mark.parametrize(
    ("wrapper", "model", "cause"),
    [
        (single.SegmentationObservation, lambda p: p[..., 0] / 255, "whole class ids"),
        (single.SegmentationObservation, lambda p: 255 * bluest(p), "0 to 1"),
        (single.WaypointObservation, lambda p: np.full((1, 3), np.nan), "finite"),
    ],
)
def test_a_model_with_the_wrong_output_is_named(wrapper, model, cause):
    with pytest.raises(UsageError, match=cause):
        wrapper(gym.make(LINE), model).reset(seed=0)


def test_a_matched_camera_sees_what_that_camera_would():
    wanted = Camera((60, 80), (50, 30), Mount(pitch_deg=80))
    keywords = {"randomize": 0, "line": "paper"}
    wide = gym.make(
        LINE, cameras=Camera((480, 640), 90, Mount(pitch_deg=90, yaw_deg=5)), **keywords
    )
    matched = StageWrapper(wide, CameraMatch(wanted)).reset(seed=1)[0]
    direct = gym.make(LINE, cameras=wanted.resized((480, 640)), **keywords).reset(seed=1)[0]
    assert np.abs(matched - direct.reshape(60, 8, 80, 8, 3).mean((1, 3))).mean() < 2


def test_sb3_adapter_matches_sb3s_own_across_both_kinds_of_ending():
    keywords = {"line": [(0, 0), (1, 0)], "rate_hz": 3, **SMALL}
    wrap = STACKS["true masks"]
    ours = SB3VecEnv(wrap(vector, gym.make_vec(LINE, 3, **keywords)))
    theirs = DummyVecEnv([lambda: wrap(single, gym.make(LINE, **keywords))] * 3)
    for envs in (ours, theirs):
        envs.seed(4)
    np.testing.assert_array_equal(ours.reset(), theirs.reset())
    actions, kinds = np.array([[0, 0, 0, 0], [0, 1, 0, 0], [0.5, 0, 0, 0]], np.float32), set()
    for _ in range(70):
        (*arrays, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        assert data_equivalence(tuple(arrays), tuple(expected), exact=True)
        for info, expected_info in zip(infos, expected_infos, strict=True):
            np.testing.assert_equal({key: info[key] for key in expected_info}, expected_info)
            if "episode" in info:
                kinds.add((info["TimeLimit.truncated"], info["is_success"]))
    assert kinds == {(True, False), (False, False), (False, True)}
