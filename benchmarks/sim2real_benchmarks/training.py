"""`bench training`: the time to an evaluated policy, and the simulator's share of it."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any
from unittest.mock import patch

from sim2real_agents.training.job import Job
from sim2real_agents.training.train import train
from sim2real_envs.command_line import command_line
from sim2real_envs.engine.env import Simulated
from sim2real_envs.engine.simulator import Simulator

from .common.report import Results, Table, bars, successes

_QUICK = [
    Job("line", "ppo", observation="waypoints"),
    Job("line", "dagger", observation="masks"),
]
_TENTH = {"rounds": 4, "letter_steps": 500}
_BUDGETS = {
    "smoke": [Job("line", "bc", observation="waypoints", changes={"frames": 500, "steps": 20})],
    "cpu": [Job("line"), *_QUICK, Job("campus"), Job("detective", changes=_TENTH)],
    "paper": [Job("line"), *_QUICK, Job("campus"), Job("campus", "sac"), Job("detective")],
}


def measure(budget: str = "cpu") -> Results:
    rows = [_row(job, 2 if budget == "smoke" else None) for job in _BUDGETS[budget]]
    notes = (
        "Each run includes its evaluation and video. The simulator's share is that of building, "
        "resetting, stepping and drawing worlds."
    )
    plot = bars({row["command"]: [row["minutes"]] for row in rows}, "minutes")
    return Results([Table("Time to a policy", rows, notes)], plot)


def _row(job: Job, episodes: int | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, _simulator_timed() as spans_s:
        results = train(job, Path(folder), episodes)
    command = command_line(
        "train", job.task, algo=job.algo, observation=job.observation, recipe=job.changes
    )
    return {
        "command": command,
        "minutes": results["total_seconds"] / 60,
        "simulator's_share": f"{sum(spans_s) / results['total_seconds']:.0%}",
        "success": successes(results),
    }


@contextmanager
def _simulator_timed() -> Iterator[list[float]]:
    spans_s: list[float] = []

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            started_s = time.perf_counter()
            result = method(*arguments, **keywords)
            spans_s.append(time.perf_counter() - started_s)
            return result

        return call

    methods = [(Simulator, name) for name in ("reset", "step", "draw", "truth")]
    with ExitStack() as stack:
        for owner, name in [(Simulated, "_build"), *methods]:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        yield spans_s
