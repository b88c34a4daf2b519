"""`bench campus-driving`: learning curves, stock Stable-Baselines3, and blind baselines."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from stable_baselines3 import PPO, SAC
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sim2real_agents import Bundle, evaluate, load_policy, to_bundle
from sim2real_agents.jobs.workers import Workers
from sim2real_agents.policies.policy import Controller, Expert
from sim2real_agents.training.job import Job, plan_for
from sim2real_envs import TASKS
from sim2real_wrappers import FrameStack, SegmentationObservation
from sim2real_wrappers.stages.stage import AnyEnv

from .common.models import learn_in
from .common.report import Results, Table, successes


class _Budget(NamedTuple):
    share: float  # of each recipe's steps
    seeds: int
    episodes: int
    bullet_episodes: int


_BUDGETS = {
    "smoke": _Budget(0.003, 1, 2, 0),
    "cpu": _Budget(0.15, 3, 200, 40),
    "paper": _Budget(1.0, 3, 200, 200),
}
_BLIND = {"image_size": (16, 16)}
_CURVE_POINTS = 24


class _RoadFollower(Expert):
    """The expert, as it drives with nothing on the road."""

    def wrap(self, env: Any) -> AnyEnv:
        env.unwrapped.task.blind_expert()
        return super().wrap(env)


def measure(out: Path, workers: Workers, policy: str = "campus", budget: str = "cpu") -> Results:
    share, seeds, episodes, bullet_episodes = _BUDGETS[budget]
    rng, shipped = np.random.default_rng(0), load_policy(policy, segmenter="truth")
    policies: list[tuple[str, Any, int, dict[str, Any]]] = [
        ("expert", Expert("campus"), episodes, _BLIND),
        ("random", Controller("campus", lambda _: rng.uniform(-1, 1, 2)), episodes, _BLIND),
        ("straight ahead", Controller("campus", lambda _: (1, 0)), episodes, _BLIND),
        ("road follower, blind to obstacles", _RoadFollower("campus"), episodes, _BLIND),
        ("policy", shipped, episodes, {}),
        ("policy, mask noise", shipped, episodes, {"mask_noise": 1}),
        ("policy, PyBullet", shipped, bullet_episodes, {"backend": "pybullet"}),
    ]
    rows = [
        {"driver": name} | _outcomes(evaluate(each, count, **keywords))
        for name, each, count, keywords in policies
        if count
    ]
    learners, curves = _learners(out, workers, share, seeds, episodes)
    return Results([Table("Drivers, on unseen campuses and true masks", rows), learners], curves)


def _outcomes(results: dict[str, Any]) -> dict[str, Any]:
    count = results["episodes"]
    return {
        "success": successes(results),
        "collided": round(results["mean_collided"] * count),
        "left_the_road": round(results["mean_left_road"] * count),
        "mean_progress_m": results["mean_progress_m"],
    }


def _learners(
    out: Path, workers: Workers, share: float, seeds: int, episodes: int
) -> tuple[Table, Figure]:
    lengths = {
        algo: round(share * plan_for(Job("campus", algo)).settings()["recipe"]["steps"])
        for algo in ("ppo", "sac")
    }
    writers = {
        out / f"{algo}-{seed}": partial(
            learn_in, Job("campus", algo, seed, changes={"steps": steps})
        )
        for algo, steps in lengths.items()
        for seed in range(seeds)
    }
    workers.fill("learners", writers, without="checkpoints")
    figure, rows = Figure((10, 3.6), layout="constrained"), []
    by_steps, by_time = figure.subplots(1, 2, sharey=True)
    for algo, colour, stock in (("ppo", "C0", PPO), ("sac", "C1", SAC)):
        steps, times_s = lengths[algo], []
        for seed in range(seeds):
            bundle, (done, seconds, rates) = _trained(out / f"{algo}-{seed}")
            times_s.append(seconds[-1])
            by_steps.plot(done, rates, colour, label=algo.upper() if seed == 0 else None)
            by_time.plot(seconds, rates, colour)
            rows.append(_row(f"{algo.upper()}, seed {seed}", bundle, steps, seconds[-1], episodes))
        bundle, steps = _train_stock(stock, seconds := float(np.mean(times_s)))
        rows.append(_row(f"stock {algo.upper()}", bundle, steps, seconds, episodes))
    by_steps.set(xlabel="steps", ylabel="success while training", ylim=(0, 1))
    by_time.set(xlabel="seconds")
    by_steps.legend()
    notes = (
        f"Ours take {share:.0%} of their recipes' steps. Stock is `CnnPolicy` with SB3's "
        "defaults on two stacked 84 × 84 grey masks, and for SAC a smaller buffer, given the same "
        "time."
    )
    return Table("Learners", rows, notes), figure


def _row(name: str, bundle: Bundle, steps: int, seconds: float, episodes: int) -> dict[str, Any]:
    pace = {"steps": steps, "seconds": round(seconds), "steps_per_second": steps / seconds}
    return {"learner": name} | pace | _outcomes(evaluate(bundle, episodes))


def _trained(folder: Path) -> tuple[Bundle, np.ndarray]:
    """The policy, and its curve of steps, seconds and success."""
    logs = EventAccumulator(str(folder / "logs")).Reload()
    events = logs.Scalars("rollout/success_rate")
    points = np.array([(e.step, e.wall_time - events[0].wall_time, e.value) for e in events])
    parts = np.array_split(points, min(_CURVE_POINTS, len(points)))
    curve = np.array([(*part[-1, :2], part[:, 2].mean()) for part in parts]).T
    curve[1, -1] = logs.Scalars("finished")[0].wall_time - events[0].wall_time
    return Bundle.load(folder / "bundle"), curve


def _train_stock(algorithm: Callable[..., Any], seconds: float) -> tuple[Bundle, int]:
    masks = SegmentationObservation(gym.make(TASKS["campus"], image_size=(84, 84)), encoding="grey")
    buffer = {"buffer_size": 20_000} if algorithm is SAC else {}
    model, end_s = (
        algorithm("CnnPolicy", FrameStack(masks), seed=0, **buffer),
        time.monotonic() + seconds,
    )
    model.learn(10**9, lambda *_: time.monotonic() < end_s)
    return to_bundle(model), model.num_timesteps
