"""Our interfaces, used as users use them: with default settings, random actions and resets."""

from collections.abc import Iterator
from itertools import count, cycle
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

import sim2real_wrappers
from sim2real_agents import load_policy, load_segmenter
from sim2real_agents.evaluation.masks import segment_files
from sim2real_agents.videos import write_video
from sim2real_bridges.recordings.inputs import named_pictures
from sim2real_envs import TASKS

from .timing import Steps

_FOOTAGE_FRAMES, _FOOTAGE_SIZE = 48, (480, 640)


def _random_actions(space: gym.Space) -> Iterator[Any]:
    space.seed(0)
    return cycle([space.sample() for _ in range(257)])


def batch(task: str, worlds: int = 64, wrappers: tuple[str, ...] = (), **keywords: Any) -> Steps:
    """A vector env, behind these wrappers of `sim2real_wrappers.vector`."""
    envs: Any = gym.make_vec(TASKS[task], worlds, **keywords)
    for name in wrappers:
        envs = getattr(sim2real_wrappers.vector, name)(envs)
    envs.reset(seed=0)
    for actions in _random_actions(envs.action_space):
        envs.step(actions)
        yield worlds


def single(task: str, **keywords: Any) -> Steps:
    """One env, which is also asked to render."""
    with gym.make(TASKS[task], **keywords) as env:
        env.reset(seed=0)
        for action in _random_actions(env.action_space):
            if any(env.step(action)[2:4]):
                env.reset()
            env.render()
            yield 1


def sb3(task: str) -> Steps:
    """A batch of 64 behind `SB3VecEnv`."""
    envs = sim2real_wrappers.SB3VecEnv(gym.make_vec(TASKS[task], 64))
    envs.seed(0)
    envs.reset()
    for actions in _random_actions(envs.env.action_space):
        envs.step(actions)
        yield 64


def policy(task: str, worlds: int) -> Steps:
    """The task's shipped policy, with its env."""
    shipped = load_policy(task)
    envs = shipped.make_vec(worlds)
    observations, _ = envs.reset(seed=0)
    while True:
        observations = envs.step(shipped.predict(observations)[0])[0]
        yield worlds


def segment(task: str, is_video: bool) -> Steps:
    """The `segment` command's work, on footage that it first writes."""
    frames = gym.make_vec(TASKS[task], _FOOTAGE_FRAMES, image_size=_FOOTAGE_SIZE).reset(seed=0)[0]
    source, segmenter = Path("footage.mp4" if is_video else "footage"), load_segmenter(task)
    if is_video:
        write_video(source, iter(frames), 10)
    else:
        source.mkdir()
        for index, frame in enumerate(frames):
            Image.fromarray(frame).save(source / f"{index}.jpg")
    for turn in count():
        yield segment_files(segmenter, named_pictures(source), Path(f"{source}-{turn}"))["frames"]


def writing(size: tuple[int, int]) -> Steps:
    """No renderer can be faster than setting the bytes of its 64 pictures."""
    pictures = np.empty((64, *size, 3), np.uint8)
    while True:
        pictures.fill(1)
        yield 64
