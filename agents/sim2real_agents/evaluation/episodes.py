"""Runs a policy on seeded episodes that training never uses."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sim2real_envs.engine.render.camera import resized
from sim2real_envs.errors import UsageError, check_count
from sim2real_wrappers.stages.stage import stages_of
from sim2real_wrappers.stages.waypoints import Waypoints

from ..jobs.progress import progress_bar
from ..jobs.workers import Workers
from ..policies.policy import Policy, is_unity

EVALUATION_SEED = 1_000_000
"""Episode i is `reset(seed=EVALUATION_SEED + i)`. Training seeds start at 2³²."""
PAPER_WAYPOINT_M = 0.5
_BATCH, _VIEW_PX = 16, 120


class Episode(NamedTuple):
    seed: int
    success: bool
    total_reward: float
    progress_m: float
    seconds: float
    poses: np.ndarray
    waypoint_errors_m: np.ndarray
    """For each step, if the policy predicts waypoints."""
    action_errors: np.ndarray
    """For each step, the root mean square gap to the expert's action, in SI units."""
    figures: dict[str, float]
    """The task's own, at the end."""
    last_view: np.ndarray | None
    """Of a failure."""


def waypoint_error_m(predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """RARA's measure: the root mean square over x, y and z, with both rescaled to 0.5 m."""
    a, b = (
        w / np.maximum(np.linalg.norm(w, axis=-1, keepdims=True), 1e-9) for w in (predicted, true)
    )
    return PAPER_WAYPOINT_M * np.sqrt(np.mean((a - b) ** 2, axis=-1))


def run_episodes(
    policy: Policy,
    episodes: int,
    seed: int = EVALUATION_SEED,
    on_episode: Callable[[int], None] = lambda done: None,
    num_envs: int = _BATCH,
    **keywords: Any,
) -> list[Episode]:
    """Every seed's episode, in order. Keywords go to the env."""
    count = min(check_count("episodes", episodes), check_count("num_envs", num_envs))
    check_count("seed", seed, 0, 2**62)
    envs: Any = policy.make_vec(count, **keywords)
    world = envs.unwrapped
    predictor = next((s for s in stages_of(envs) if isinstance(s, Waypoints) and s.model), None)
    seeds = list(range(seed, seed + count))
    logs: list[list[tuple[Any, ...]]] = [[] for _ in seeds]
    finished: list[Episode] = []

    observations, info = envs.reset(seed=seed)
    starts, ended = np.ones(count, bool), np.zeros(count, bool)
    while len(finished) < episodes:
        actions, _ = policy.predict(observations, episode_start=starts)
        misses = (
            waypoint_error_m(predictor.latest, info["waypoint"])
            if predictor
            else np.full(count, np.nan)
        )
        wanted = world.expert_action()
        observations, rewards, terminated, truncated, info = envs.step(actions)
        gaps = np.sqrt(np.mean(((actions - wanted) * world.action_scale) ** 2, axis=1))
        starts, ended = ended, terminated | truncated
        for i in np.flatnonzero(~starts):
            logs[i].append((rewards[i], info["pose"][i], misses[i], gaps[i]))
        for i in np.flatnonzero(ended):
            if seeds[i] < seed + episodes:
                paid, poses, *errors = map(np.array, zip(*logs[i], strict=True))
                outcome = bool(info["is_success"][i]), float(paid.sum()), float(info["progress"][i])
                figures = {name: float(info[name][i]) for name in world.task.figures}
                seconds = len(paid) / world.rate_hz
                view = None if outcome[0] else _view_of(world, int(i))
                finished.append(
                    Episode(seeds[i], *outcome, seconds, poses, errors[0], errors[1], figures, view)
                )
                on_episode(len(finished))
            seeds[i], logs[i] = max(seeds) + 1, []
            world.simulator.seed(i, seeds[i])  # for the autoreset that follows
    envs.close()
    return sorted(finished, key=lambda episode: episode.seed)


def _view_of(world: Any, index: int) -> np.ndarray:
    across, down = np.tan(np.radians(world.camera.fov_deg) / 2)
    pictures = next(iter(world.simulator.draw("colour", np.array([index])).values()))
    return resized(pictures[index], (_VIEW_PX, round(_VIEW_PX * across / down)))


class Outcome(NamedTuple):
    """What any world tells of an episode."""

    success: bool
    total_reward: float
    seconds: float


def run_scene(
    policy: Policy, episodes: int, seed: int, on_episode: Callable[[int], None], **keywords: Any
) -> list[Outcome]:
    """In a Unity scene. Each agent has a quota, or short episodes would be over-counted."""
    finished: list[Outcome] = []
    if not hasattr(keywords.get("file_name"), "get_steps"):  # a user's own was seeded by them
        keywords["seed"] = seed
    with closing(policy.make_vec(keywords.pop("num_envs", None), **keywords)) as made:
        envs: Any = made
        quotas = np.bincount(np.arange(episodes) % envs.num_envs, minlength=envs.num_envs)
        observations, ended = envs.reset(seed=seed)[0], np.ones(envs.num_envs, bool)
        paid, steps = np.zeros((2, envs.num_envs))
        while quotas.any():
            actions, _ = policy.predict(observations, episode_start=ended)
            observations, rewards, terminated, truncated, info = envs.step(actions)
            ended, paid, steps = terminated | truncated, paid + rewards, steps + 1
            for i in np.flatnonzero(ended & (quotas > 0)):
                seconds = steps[i] / envs.unwrapped.rate_hz
                finished.append(Outcome(bool(info["is_success"][i]), paid[i], seconds))
                quotas[i] -= 1
                on_episode(len(finished))
            if ended.any():
                observations[ended] = envs.reset(options={"reset_mask": ended})[0][ended]
                paid[ended] = steps[ended] = 0
    return finished


def _rates(episodes: Sequence[Episode | Outcome], first_seed: int) -> dict[str, Any]:
    successes = sum(episode.success for episode in episodes)
    return {
        "episodes": len(episodes),
        "first_seed": first_seed,
        "success_rate": successes / len(episodes),
        "success_interval": wilson_interval(successes, len(episodes)),
        "mean_return": float(np.mean([episode.total_reward for episode in episodes])),
        "mean_seconds": float(np.mean([episode.seconds for episode in episodes])),
    }


def summarise(episodes: list[Episode]) -> dict[str, Any]:
    summary = _rates(episodes, episodes[0].seed)
    summary["mean_progress_m"] = float(np.mean([episode.progress_m for episode in episodes]))
    for name in episodes[0].figures:
        summary[f"mean_{name}"] = float(np.mean([episode.figures[name] for episode in episodes]))
    errors_m = np.concatenate([episode.waypoint_errors_m for episode in episodes])
    return (
        summary
        if np.isnan(errors_m).any()
        else summary | {"waypoint_rmse_m": float(errors_m.mean())}
    )


def evaluate(
    policy: Policy, episodes: int = 100, seed: int = EVALUATION_SEED, **keywords: Any
) -> dict[str, Any]:
    """The success rate with its 95% interval, and the task's figures."""
    with progress_bar("evaluation", check_count("episodes", episodes)) as show:
        if is_unity(keywords):
            return _rates(run_scene(policy, episodes, seed, show, **keywords), seed)
        return summarise(run_episodes(policy, episodes, seed, show, **keywords))


def evaluate_on(
    workers: Workers, policy: Policy, episodes: int, seed: int, keywords: dict[str, Any]
) -> dict[str, Any]:
    """As `evaluate`, with the episodes shared out."""
    if is_unity(keywords):
        raise UsageError("a Unity scene is evaluated on this machine alone")
    firsts = range(0, check_count("episodes", episodes), _BATCH)
    jobs = [(policy, min(_BATCH, episodes - first), seed + first) for first in firsts]
    parts = workers.map("evaluation", partial(run_episodes, **keywords), jobs)
    return summarise([episode for part in parts for episode in part])


def wilson_interval(successes: int, trials: int, z: float = 1.96) -> list[float]:
    middle = (successes + z * z / 2) / (trials + z * z)
    reach = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return [max(0.0, middle - reach), min(1.0, middle + reach)]
