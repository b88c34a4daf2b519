"""`bench transfer`: what randomisation and each abstraction buy, by stressing six line policies."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from sim2real_agents import Bundle
from sim2real_agents.evaluation.stress.page import page
from sim2real_agents.evaluation.stress.sweep import Report, stress
from sim2real_agents.jobs.workers import Workers
from sim2real_agents.training.job import Job
from sim2real_envs.files import atomically

from .common.models import learn_in, photo_iou
from .common.rara_rows import SMOKE
from .common.report import Results, Table, tally


class _Budget(NamedTuple):
    cue: dict[str, Any]
    pixels: dict[str, Any]
    episodes: int
    bullet_episodes: int


_PIXELS = {"network": "driver", "rounds": 6, "frames": 20_000, "steps": 1_000, "batch": 96}
_BUDGETS = {
    "smoke": _Budget(
        SMOKE,
        _PIXELS | {"rounds": 1, "frames": 64, "steps": 2},
        1,
        1,
    ),
    "cpu": _Budget({}, _PIXELS, 8, 16),
    "paper": _Budget({}, _PIXELS, 64, 64),
}
_RANDOMIZE = {"randomised": 1.0, "plain": 0.0}


def measure(
    out: Path, workers: Workers, photos: Path | None = None, budget: str = "cpu"
) -> Results:
    sizes, models = _BUDGETS[budget], out / "models"
    jobs = {
        models / f"{kind}-{look}": job
        for look, randomize in _RANDOMIZE.items()
        for kind, job in _jobs(randomize, sizes).items()
    }
    writers = {folder: partial(learn_in, job) for folder, job in jobs.items()}
    workers.fill("models", writers, without="checkpoints")
    reports, rows = {}, []
    for folder in jobs:
        kind, _, look = folder.name.partition("-")
        policy, name = Bundle.load(folder / "bundle"), f"{kind}, {look}"
        if kind == "masks":  # through the waypoint policy's segmenter, so only the head differs
            other = Bundle.load(models / f"waypoints-{look}" / "bundle")
            policy = policy.with_segmenter(other.networks["segmenter"])
        reports[name] = report = stress(
            policy, workers, sizes.episodes, bullet_episodes=sizes.bullet_episodes
        )
        with atomically(out / f"transfer-{folder.name}.html") as scratch:
            scratch.write_text(page(name, report), encoding="utf-8")
        rows.append({"policy": name} | _row(report))
        if photos and policy.segmenter:
            rows[-1]["IoU_on_real_photos"] = photo_iou(policy.segmenter, photos)
    notes = (
        "`pixels` learns velocities from 96×96 colour pictures by DAgger. `masks` learns them from "
        "a learnt mask, and `waypoints` is the default. `plain` trains at `randomize=0`, with no "
        "augmentation. All are tested at `randomize=1`, and each is one seed. `stressed` pools "
        "every point of `stress` but mask noise. Its runs share their seeds, so it has no interval."
    )
    return Results([Table("Line policies", rows, notes)], _plot(reports))


def _jobs(randomize: float, sizes: _Budget) -> dict[str, Job]:
    keywords, cue = {"randomize": randomize}, sizes.cue | {"photographic": randomize > 0}
    pixels = keywords | {"image_size": (96, 96)}, sizes.pixels | {"disguise": randomize > 0}
    return {
        "pixels": Job("line", "dagger", 0, *pixels, observation="pixels"),
        "masks": Job("line", "cue", 0, keywords, cue | {"head": "velocity", "mask_steps": 1}),
        "waypoints": Job("line", "cue", 0, keywords, cue),
    }


def _row(report: Report) -> dict[str, Any]:
    trials = [
        trial
        for curve in report.curves
        for value, trial in curve.trials.items()
        if value != curve.factor.nominal and curve.factor.name != "mask noise"
    ]
    bullet = report.others["pybullet"]
    return {
        "unseen_lines": tally(*report.nominal[:2]),
        "stressed": f"{sum(t.successes for t in trials)} of {sum(t.episodes for t in trials)}",
        "PyBullet": bullet.refusal or tally(*bullet[:2]),
    }


def _plot(reports: dict[str, Report]) -> Figure:
    rates = [{c.factor.name: c.mean_rate for c in report.curves} for report in reports.values()]
    factors = list(rates[0])
    grid = np.array([[row[name] for name in factors] for row in rates])
    figure = Figure((9, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.imshow(grid, cmap="Greens", vmin=0, vmax=1.6, aspect="auto")
    for (row, column), rate in np.ndenumerate(grid):
        axes.text(column, row, f"{rate:.0%}", ha="center", va="center")
    axes.set_xticks(range(len(factors)), [name.replace(" ", "\n", 1) for name in factors])
    axes.set_yticks(range(len(reports)), list(reports))
    axes.set_title("Success, over the values tried of each factor")
    return figure
