"""Runs a policy on seeded episodes that training never uses."""

import math
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv

from sim2real_envs.engine.backends import is_simulated, with_defaults
from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.engine.env import checked_actions
from sim2real_envs.engine.render.camera import resized
from sim2real_envs.errors import UsageError, check_count
from sim2real_wrappers.stages.stage import find_stage
from sim2real_wrappers.stages.waypoints import Waypoints

from ..jobs.progress import progress_bar
from ..jobs.workers import Workers
from ..policies.policy import Policy

EVALUATION_SEED = 1_000_000
"""Episode i is `reset(seed=EVALUATION_SEED + i)`. Training seeds start at 2³²."""
PAPER_WAYPOINT_M = 0.5
_BATCH, _VIEW_PX = 16, 120


class Episode(NamedTuple):
    """How one episode went. What only a simulator knows is NaN or empty elsewhere."""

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
    **keywords: Any,
) -> list[Episode]:
    """The first episodes to start, in order. The first to end would favour short ones.

    Keywords go to `make_vec`. In our simulators, episode i has the seed plus i.
    """
    usual = {"num_envs": min(check_count("episodes", episodes), _BATCH)}
    keywords = with_defaults(keywords, usual, check_count("seed", seed, 0, 2**62))
    finished: list[Episode] = []
    with closing(policy.make_vec(**keywords)) as envs:
        base, count, log = camera_env(envs), envs.num_envs, _Log(envs)
        seeds = list(range(seed, seed + count))
        observations, info = envs.reset(seed=seed)
        starts, ended = np.ones(count, bool), np.zeros(count, bool)
        away = np.zeros(count, bool)  # the rows whose next episode cannot begin yet
        while len(finished) < episodes:
            actions, _ = policy.predict(observations, episode_start=starts)
            errors = log.errors(actions, info)
            observations, rewards, terminated, truncated, info = envs.step(actions)
            starts, ended = ended | away, terminated | truncated
            was_away, away = away, info.get("is_away", away)
            log.add(~starts, rewards, info, errors)
            for world in np.flatnonzero(ended).tolist():
                episode = log.take(world, seeds[world], info)
                if episode.seed < seed + episodes:
                    finished.append(episode)
                    on_episode(len(finished))
            for world in np.flatnonzero((ended | was_away) & ~away).tolist():
                seeds[world] = max(seeds) + 1
                base.seed_next_episode(world, seeds[world])
    return sorted(finished, key=lambda episode: episode.seed)


class _Log:
    """The steps of each world's present episode. What needs the truth is NaN without it."""

    def __init__(self, envs: VectorEnv) -> None:
        self._base = camera_env(envs)
        self._simulator, self._unknown = self._base.simulator, np.full(envs.num_envs, np.nan)
        stage = find_stage(envs, Waypoints)
        self._predictor = stage if stage and stage.model else None
        self._steps: list[list[tuple[Any, ...]]] = [[] for _ in range(envs.num_envs)]

    def errors(self, actions: np.ndarray, info: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """Of the waypoint and of the action, before it is taken."""
        if self._simulator is None:
            return self._unknown, self._unknown
        expert = self._simulator.expert_actions()
        gaps = (checked_actions(actions, expert.shape) - expert) * self._base.action_scale
        misses = self._unknown
        if self._predictor:
            misses = waypoint_error_m(self._predictor.latest, info["waypoint"])
        return misses, np.sqrt(np.mean(gaps**2, axis=1))

    def add(
        self, worlds: np.ndarray, rewards: np.ndarray, info: dict[str, Any], errors: tuple[Any, Any]
    ) -> None:
        columns = rewards, info.get("pose", self._unknown), *errors
        for world in np.flatnonzero(worlds):
            self._steps[world].append(tuple(column[world] for column in columns))

    def take(self, world: int, seed: int, info: dict[str, Any]) -> Episode:
        rewards, poses, *errors = map(np.array, zip(*self._steps[world], strict=True))
        self._steps[world], success = [], bool(info["is_success"][world])
        names = self._base.task_type.figures if self._simulator else ()
        return Episode(
            seed=seed,
            success=success,
            total_reward=float(rewards.sum()),
            progress_m=float(info.get("progress", self._unknown)[world]),
            seconds=len(rewards) / self._base.rate_hz,
            poses=poses,
            waypoint_errors_m=errors[0],
            action_errors=errors[1],
            figures={name: float(info[name][world]) for name in names},
            last_view=None if success else self._view(world),
        )

    def _view(self, world: int) -> np.ndarray | None:
        if self._simulator is None:
            return None
        across, down = self._base.camera.tan_half_fov
        picture = self._simulator.first_camera("colour", np.array([world]))[world]
        return resized(picture, (_VIEW_PX, round(_VIEW_PX * across / down)))


def summarise(episodes: list[Episode]) -> dict[str, Any]:
    """The success rate with its interval, and the mean of all that is known of the episodes."""
    successes = sum(episode.success for episode in episodes)
    columns: dict[str, Any] = {
        "mean_return": [episode.total_reward for episode in episodes],
        "mean_seconds": [episode.seconds for episode in episodes],
        "mean_progress_m": [episode.progress_m for episode in episodes],
        **{f"mean_{name}": [e.figures[name] for e in episodes] for name in episodes[0].figures},
        "waypoint_rmse_m": np.concatenate([episode.waypoint_errors_m for episode in episodes]),
    }
    means = {name: float(np.mean(column)) for name, column in columns.items()}
    return {
        "episodes": len(episodes),
        "first_seed": episodes[0].seed,
        "success_rate": successes / len(episodes),
        "success_interval": wilson_interval(successes, len(episodes)),
    } | {name: mean for name, mean in means.items() if not math.isnan(mean)}


def evaluate(
    policy: Policy, episodes: int = 100, seed: int = EVALUATION_SEED, **keywords: Any
) -> dict[str, Any]:
    """Run a policy on unseen episodes, and return its success rate and the task's figures.

    Args:
        seed: episode i starts from this seed plus i.
        keywords: for the env, such as `backend="pybullet"` or `robot="husky"`.
    """
    with progress_bar("evaluation", check_count("episodes", episodes)) as show:
        return summarise(run_episodes(policy, episodes, seed, show, **keywords))


def evaluate_on(
    workers: Workers, policy: Policy, episodes: int, seed: int, keywords: dict[str, Any]
) -> dict[str, Any]:
    """As `evaluate`, with the episodes shared out."""
    if not is_simulated(keywords):
        raise UsageError(f"the {keywords['backend']} back end is evaluated on this machine alone")
    firsts = range(0, check_count("episodes", episodes), _BATCH)
    jobs = [(policy, min(_BATCH, episodes - first), seed + first) for first in firsts]
    parts = workers.map("evaluation", partial(run_episodes, **keywords), jobs)
    return summarise([episode for part in parts for episode in part])


def wilson_interval(successes: int, trials: int, z: float = 1.96) -> list[float]:
    """The bounds of a success rate, at 95% confidence by default."""
    middle = (successes + z * z / 2) / (trials + z * z)
    reach = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return [max(0.0, middle - reach), min(1.0, middle + reach)]
