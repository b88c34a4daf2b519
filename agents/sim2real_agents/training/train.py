"""One training run from start to finish: check the job, learn, save, evaluate and film."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sim2real_envs.engine.backends import is_simulated
from sim2real_envs.errors import check_count
from sim2real_envs.files import write_json

from ..evaluation.episodes import EVALUATION_SEED, evaluate
from ..evaluation.video import env_to_film, film
from ..jobs.folders import claimed
from ..policies.assets import asset_settings, copy_assets
from ..policies.bundle import Bundle
from ..videos import write_video
from .data import PlannedData
from .job import Job, Plan, plan_for
from .run import Run, stored_settings

RESULTS = "results.json"


def train(
    job: Job,
    folder: Path,
    episodes: int | None = None,
    resume: bool = False,
    command: str | None = None,
) -> dict[str, Any]:
    """Fill `folder` with `bundle/`, `video.mp4`, `results.json`, `logs/` and `checkpoints/`."""
    with claimed(folder), open_run(job, folder, resume) as (plan, run):
        episodes = check_count("episodes", plan.episodes if episodes is None else episodes)
        if not run.has_learnt:
            learn(plan, run, command)
        results = _measure(plan, run, episodes)
        write_json(folder / RESULTS, results | run.times())
    return stored_results(folder)


@contextmanager
def open_run(job: Job, folder: Path, resume: bool = False) -> Iterator[tuple[Plan, Run]]:
    """Check a job, and give its plan and its run. Nothing is written until learning starts."""
    plan = plan_for(job, stored_settings(folder) if resume else None)
    with closing(Run(folder, plan.settings(), resume)) as run:
        yield plan, run


def learn(plan: Plan, run: Run, command: str | None = None) -> None:
    """Train the plan's learner, and keep the bundle in the run. It records the `command`."""
    keywords = plan.job.keywords
    assets = copy_assets(plan.training.task, keywords)  # now, before their files can change
    with PlannedData(plan) as data:
        bundle = plan.learner(plan.recipe, data, run).learn()
    bundle = plan.training.finished(bundle, plan.recipe, run)
    asked = {key: value for key, value in bundle.env_keywords.items() if key in keywords}
    origin = {"command": command} | run.settings | bundle.origin
    run.keep(replace(bundle, env_keywords=asked, assets=assets, origin=origin))


def _measure(plan: Plan, run: Run, episodes: int) -> dict[str, Any]:
    """Evaluate the bundle as it was saved, and film it if it runs in our simulator."""
    bundle, keywords = Bundle.load(run.folder / "bundle"), plan.job.keywords
    if is_ours := is_simulated(keywords):  # then only files of which the bundle has no copy
        files = asset_settings(plan.training.task, keywords)
        keywords = {name: value for name, value in files.items() if bundle.assets.get(name) is None}
    results = evaluate(bundle, episodes, **keywords)
    run.log("evaluation/success_rate", results["success_rate"], 0)
    if is_ours:
        with env_to_film(bundle, **keywords) as env:
            frames = film(bundle, env, [EVALUATION_SEED])
            write_video(run.folder / "video.mp4", frames, bundle.rate_hz)
    return results | {k: v for k, v in bundle.origin.items() if k in plan.training.reported}


def stored_results(folder: Path) -> dict[str, Any]:
    """A finished run's results, after the paths of what it made."""
    paths = (folder / name for name in ("bundle", "logs", "video.mp4"))
    results = json.loads((folder / RESULTS).read_bytes())
    return {path.stem: str(path) for path in paths if path.exists()} | results
