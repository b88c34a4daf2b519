"""`bench speed`: steps a second through each interface, beside the peers that are installed."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import psutil

import sim2real_wrappers
from sim2real_agents import load_policy
from sim2real_agents.progress import progress_bar
from sim2real_envs import TASKS
from sim2real_envs.errors import check_range

from . import peers
from .report import Table

_ROUNDS = 3
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "LP_NUM_THREADS": "0", "LIBGL_ALWAYS_SOFTWARE": "1"}
_FIRST_FRAME = f"import gymnasium, sim2real_envs; gymnasium.make({TASKS['line']!r}).reset()"


def _random_actions(shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    return cycle(np.random.default_rng(0).uniform(-1, 1, (257, *shape)).astype(np.float32))


def _batch(
    count: int = 64, wrapper: str | None = None, task: str = "line", **keywords: Any
) -> Iterator[int]:
    envs: Any = gym.make_vec(TASKS[task], count, **keywords)
    envs = getattr(sim2real_wrappers.vector, wrapper)(envs) if wrapper else envs
    envs.reset(seed=0)
    for actions in _random_actions(envs.action_space.shape):
        envs.step(actions)
        yield count


def _single(task: str = "line") -> Iterator[int]:
    env: Any = gym.make(TASKS[task])
    env.reset(seed=0)
    for action in _random_actions(env.action_space.shape):
        if any(env.step(action)[2:4]):
            env.reset()
        yield 1


def _sb3() -> Iterator[int]:
    envs = sim2real_wrappers.SB3VecEnv(gym.make_vec(TASKS["line"], 64))
    envs.seed(0)
    envs.reset()
    for actions in _random_actions((64, 4)):
        envs.step(actions)
        yield 64


def _shipped_policy() -> Iterator[int]:
    policy = load_policy("line")
    env = policy.make_env()
    observation, _ = env.reset(seed=0)
    while True:
        observation, _, terminated, truncated, _ = env.step(policy.predict(observation)[0])
        if terminated or truncated:
            observation, _ = env.reset()
        yield 1


class _Case(NamedTuple):
    steps: Callable[[], Iterator[int]]
    needs: str = "sim2real_envs"
    cores: int = 1
    peer: str = "vizdoom-gray"


_BATCH, _TWO_THREADS, _POLICY, _VIZDOOM = (
    "batch of 64",
    "batch of 64, two threads",
    "shipped policy, env included",
    "vizdoom-gray",
)
_SMALL_VIZDOOM = "vizdoom-gray, 160×120"
_campus_masks = partial(
    _batch, wrapper="SegmentationObservation", task="campus", image_size=(84, 84)
)
_CASES = {
    _BATCH: _Case(_batch),
    _TWO_THREADS: _Case(partial(_batch, threads=2), cores=2),
    "one env": _Case(_single),
    "batch of 256": _Case(partial(_batch, 256)),
    "batch of 64, 84×84": _Case(partial(_batch, image_size=(84, 84))),
    "batch of 64, 480×640": _Case(partial(_batch, image_size=(480, 640))),
    "batch of 64, SegmentationObservation": _Case(
        partial(_batch, wrapper="SegmentationObservation")
    ),
    "batch of 64, WaypointObservation": _Case(partial(_batch, wrapper="WaypointObservation")),
    "batch of 64, SB3VecEnv": _Case(_sb3, "stable_baselines3"),
    _POLICY: _Case(_shipped_policy),
    "detective, batch of 64": _Case(partial(_batch, task="detective")),
    "detective, batch of 64, all over the course": _Case(
        partial(_batch, task="detective", start="anywhere")
    ),
    "detective, one env": _Case(partial(_single, "detective")),
    "campus, batch of 64": _Case(partial(_batch, task="campus")),
    "campus, batch of 64, 84×84 masks": _Case(_campus_masks, peer=_SMALL_VIZDOOM),
    "campus, batch of 256, 84×84 masks": _Case(partial(_campus_masks, 256), peer=_SMALL_VIZDOOM),
    "campus, one env": _Case(partial(_single, "campus")),
    _SMALL_VIZDOOM: _Case(partial(peers.vizdoom_gray, "160X120"), "vizdoom", peer=_SMALL_VIZDOOM),
    _VIZDOOM: _Case(peers.vizdoom_gray, "vizdoom"),
    "mujoco-tube": _Case(peers.mujoco_tube, "mujoco"),
    "pybullet-tube": _Case(peers.pybullet_tube, "pybullet"),
}


def measure(out: Path, seconds: float = 1.5) -> list[Table]:
    check_range("seconds", seconds, 0.05, 600)
    trials: dict[str, list[dict[str, float]]] = {
        name: [] for name, case in _CASES.items() if find_spec(case.needs)
    }
    problems = dict.fromkeys(_CASES.keys() - trials.keys(), "not installed")
    turns = [*trials] * _ROUNDS  # interleaved, so that a busy spell touches every row alike
    with progress_bar("speed", len(turns)) as show:
        for done, name in enumerate(turns, 1):
            try:
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    trials[name].append(fresh.submit(_time, name, seconds).result())
            except Exception as error:
                if _CASES[name].needs == "sim2real_envs":
                    raise
                problems[name] = f"failed: {error}"  # a peer may lack OpenGL, for one
            show(done)
    medians = {
        n: {key: statistics.median(t[key] for t in ts) for key in ts[0]}
        for n, ts in trials.items()
        if ts
    }
    rows: list[dict[str, Any]] = []
    for name, case in _CASES.items():
        row: dict[str, Any] = {"case": name} | medians.get(name, {"status": problems.get(name)})
        if name in medians and case.peer in medians:
            row["times_vizdoom"] = (
                row["steps_per_cpu_second"] / medians[case.peer]["steps_per_cpu_second"]
            )
        rows.append(row)
    per_second = {name: figures["steps_per_second"] for name, figures in medians.items()}
    figures = {
        "two threads against one": per_second[_TWO_THREADS] / per_second[_BATCH],
        "shipped policy, ms a frame": 1000 / per_second[_POLICY],
        "Python's start to the first frame, s": statistics.median(
            _first_frame_s() for _ in range(_ROUNDS)
        ),
    }
    return [
        Table(
            "Speed",
            rows,
            "Line following at 200×200 in colour on one core unless stated, with default "
            "settings, random actions and "
            f"resets. Each figure is the median of {_ROUNDS} fresh processes.",
        ),
        Table(
            "Other figures", [{"figure": name, "value": value} for name, value in figures.items()]
        ),
    ]


def _first_frame_s() -> float:
    started_s = time.perf_counter()
    subprocess.run([sys.executable, "-c", _FIRST_FRAME], check=True)
    return time.perf_counter() - started_s


def _time(name: str, seconds: float) -> dict[str, float]:
    """Runs in a process of its own."""
    case = _CASES[name]
    os.dup2(2, 1)  # peers print from C
    os.environ.update(_ONE_THREAD)
    if hasattr(os, "sched_setaffinity"):  # ViZDoom's two processes are faster on one core
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-case.cores :])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.chdir(folder)  # ViZDoom leaves files
        steps = case.steps()
        assert isinstance(steps, Generator)
        with contextlib.closing(steps):
            next(steps), next(steps)
            _count(steps, min(seconds, 0.3))
            cpu_s, wall_s = _cpu_s(), time.perf_counter()
            done = _count(steps, seconds)
            wall_s, cpu_s = time.perf_counter() - wall_s, _cpu_s() - cpu_s
            memory_mb = psutil.Process().memory_info().rss / 1e6
    return {
        "steps_per_cpu_second": done / cpu_s,
        "steps_per_second": done / wall_s,
        "memory_mb": memory_mb,
    }


def _count(steps: Iterator[int], seconds: float) -> int:
    done, end_s = 0, time.perf_counter() + seconds
    while time.perf_counter() < end_s:
        done += next(steps)
    return done


def _cpu_s() -> float:
    """Of all threads, and of child processes such as the Doom engine."""
    return time.process_time() + sum(
        sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True)
    )
