"""Runs a policy along each factor, and finds where it stops working."""

from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sim2real_envs import Robot
from sim2real_envs.engine.backends import is_simulated
from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.engine.vehicles.robot import find_robot
from sim2real_envs.errors import MissingExtraError, UsageError, check_count
from sim2real_envs.registry import task_type

from ...jobs.workers import Workers
from ...policies.policy import Policy
from ..episodes import EVALUATION_SEED, Episode, run_episodes, wilson_interval
from .factors import Factor, factors_for

SAFE_SHARE = 0.75
"""A value is safe while success stays at this share of the nominal rate."""
_BULLET_SHARE = 1 / 6


class Trial(NamedTuple):
    """The same seeds under one condition. One that was refused has no episodes, and no rate."""

    successes: int
    episodes: int
    failure: np.ndarray | None = None
    refusal: str = ""

    @property
    def rate(self) -> float:
        return self.successes / self.episodes

    @property
    def interval(self) -> list[float]:
        return wilson_interval(self.successes, self.episodes)

    def __str__(self) -> str:
        return self.refusal or f"{self.successes} of {self.episodes}"


class Curve(NamedTuple):
    """Success along one factor."""

    factor: Factor
    trials: dict[float, Trial]
    """Those that ran, by value, the nominal one included."""
    refusals: dict[float, str]
    robot_value: float | None

    @property
    def safe_range(self) -> tuple[float, float]:
        values = [self.factor.nominal]
        for ladder in self.factor.ladders:
            for value in ladder:
                if value in self.refusals or not self._is_safe(value):
                    break
                values.append(value)
        return min(values), max(values)

    @property
    def mean_rate(self) -> float:
        """Away from the nominal value, unless nothing else could run."""
        others = [trial.rate for v, trial in self.trials.items() if v != self.factor.nominal]
        return float(np.mean(others or self.trials[self.factor.nominal].rate))

    @property
    def first_unsafe(self) -> float | None:
        """The worse of the first values on each ladder at which the policy fails."""
        unsafe = (
            [v for v in ladder if v in self.trials and not self._is_safe(v)][:1]
            for ladder in self.factor.ladders
        )
        return min(chain(*unsafe), key=lambda v: self.trials[v].rate, default=None)

    def _is_safe(self, value: float) -> bool:
        return self.trials[value].rate >= SAFE_SHARE * self.trials[self.factor.nominal].rate


class Report(NamedTuple):
    """All that `stress` found."""

    nominal: Trial
    curves: list[Curve]
    others: dict[str, Trial]
    """PyBullet, and the user's robot."""

    @property
    def verdict(self) -> str:
        if not self.nominal.successes:
            return "It fails even as it was trained, so no factor can be blamed."
        unsafe = [curve for curve in self.curves if curve.first_unsafe is not None]
        if not unsafe:
            return "It holds over the whole of every range that was tried."
        curve = min(unsafe, key=lambda curve: curve.mean_rate)
        value: Any = curve.first_unsafe
        return (
            f"The weakest factor is {curve.factor.name}: at {curve.factor.text(value)} it succeeds "
            f"in {curve.trials[value]} episodes, against {self.nominal} at "
            f"{curve.factor.text(curve.factor.nominal)}."
        )

    def summary(self) -> dict[str, Any]:
        factors = {
            curve.factor.name: {
                "safe_range": curve.safe_range,
                "values": sorted(curve.trials),
                "success_rates": [curve.trials[value].rate for value in sorted(curve.trials)],
            }
            | ({"refused": curve.refusals} if curve.refusals else {})
            | ({} if curve.robot_value is None else {"robot": curve.robot_value})
            for curve in self.curves
        }
        trials = {"nominal": self.nominal} | self.others
        return {"verdict": self.verdict, "factors": factors} | {
            k: str(t) for k, t in trials.items()
        }


def stress(
    policy: Policy,
    workers: Workers,
    episodes: int | None = None,
    seed: int = EVALUATION_SEED,
    robot: str | Path | None = None,
    bullet_episodes: int | None = None,
    **keywords: Any,
) -> Report:
    """Keywords go to the env. `robot` is marked on each curve, and is also tried whole."""
    usual = task_type(policy.task).stress_episodes
    episodes = check_count("episodes", usual if episodes is None else episodes)
    bullet_episodes = bullet_episodes or max(1, round(episodes * _BULLET_SHARE))
    theirs: Robot | None = find_robot(robot) if robot else None
    if not is_simulated(keywords):
        raise UsageError(f"stress varies our own simulators, and not {keywords['backend']}")
    with closing(policy.make_env(**keywords)) as env:
        base = camera_env(env)
        factors = factors_for(policy, base.robot, base.rate_hz)
    # The slowest goes first, so that the others fill the time beside it.
    conditions: dict[Any, tuple[int, dict[str, Any]]] = {
        "pybullet": (bullet_episodes, {"backend": "pybullet"}),
        "nominal": (episodes, {}),
    }
    conditions |= {"robot": (episodes, {"robot": theirs})} if theirs else {}
    for factor in factors:
        for value in chain(*factor.ladders):
            conditions[factor.name, value] = episodes, factor.keywords(value)
    jobs = [(policy, count, seed, keywords | changes) for count, changes in conditions.values()]
    trials = dict(zip(conditions, workers.map("stress", _try, jobs), strict=True))
    if (nominal := trials["nominal"]).refusal:
        raise UsageError(f"the policy cannot run even as it was trained, and was {nominal}")
    curves = []
    for factor in factors:
        tried = {factor.nominal: nominal} | {
            value: trials[factor.name, value] for value in chain(*factor.ladders)
        }
        curves.append(
            Curve(
                factor,
                {value: trial for value, trial in tried.items() if not trial.refusal},
                {value: trial.refusal for value, trial in tried.items() if trial.refusal},
                factor.of_robot(theirs) if theirs and factor.of_robot else None,
            )
        )
    return Report(
        nominal, curves, {name: trials[name] for name in ("pybullet", "robot") if name in trials}
    )


def _try(policy: Policy, count: int, seed: int, keywords: dict[str, Any]) -> Trial:
    if not policy.uses_truth:  # networks are the work, and a batch runs until its last has ended
        keywords = keywords | {"num_envs": 1}
    try:
        episodes: list[Episode] = run_episodes(policy, count, seed, **keywords)
    except (UsageError, MissingExtraError) as error:
        return Trial(0, 0, refusal=f"refused: {error}")
    failures = [episode.last_view for episode in episodes if not episode.success]
    return Trial(count - len(failures), count, next(iter(failures), None))
