"""One training job from start to finish: learn, write the bundle, evaluate and film."""

import json
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from sim2real_envs import TASKS
from sim2real_envs.engine.threads import usable_cores
from sim2real_envs.errors import UsageError, check_choice, check_count
from sim2real_envs.files import atomically

from ..bundle import Bundle
from ..evaluation import EVALUATION_SEED, evaluate
from ..video import film, write_video
from .cue import CueLearner
from .recipes import RECIPES, changed
from .run import Run

# The bundle describes these in fields of its own.
_DESCRIBED_KEYWORDS = {"robot", "cameras", "image_size", "control", "rate_hz"}


@dataclass(frozen=True)
class Job:
    """What to train. `keywords` go to the env, and `changes` to the algorithm's recipe."""

    task: str
    algo: str = "cue"
    seed: int = 0
    keywords: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("the task", self.task, TASKS)
        check_count("seed", self.seed, 0, 2**32 - 1)

    @property
    def recipe(self) -> Any:
        return changed(RECIPES[check_choice("algo", self.algo, RECIPES)], self.changes)

    def make_envs(self, num_envs: int, force: dict[str, Any] | None = None, **defaults: Any) -> Any:
        keywords = {"threads": usable_cores()} | defaults | self.keywords | (force or {})
        return gym.make_vec(TASKS[self.task], num_envs, **keywords)

    def open_run(self, folder: Path, resume: bool = False) -> Run:
        settings = {
            "task": self.task,
            "algo": self.algo,
            "seed": self.seed,
            "keywords": self.keywords,
        }
        return Run(folder, settings | {"recipe": asdict(self.recipe)}, resume)

    def learn(self, run: Run) -> Bundle:
        if self.keywords.get("control", self.recipe.head) != self.recipe.head:
            raise UsageError(
                f"{self.algo} takes its control from its head: use --recipe head={self.keywords['control']}"
            )
        bundle = CueLearner(self.make_envs, self.recipe, run).learn()
        kept = {
            key: value
            for key, value in run.settings["keywords"].items()
            if key not in _DESCRIBED_KEYWORDS
        }
        return replace(bundle, env_keywords=kept, origin=run.settings | bundle.origin)


def train(
    job: Job, folder: Path, episodes: int = 200, resume: bool = False, command: str | None = None
) -> dict[str, Any]:
    """Fill `folder` with `bundle/`, `video.mp4`, `results.json`, `logs/` and `checkpoints/`."""
    started_s = time.monotonic()
    check_count("episodes", episodes)
    run = job.open_run(folder, resume)
    try:
        if not (folder / "bundle").exists():
            learnt = job.learn(run)
            replace(learnt, origin={"command": command} | learnt.origin).save(folder / "bundle")
        learning_s = time.monotonic() - started_s
        bundle = Bundle.load(folder / "bundle")  # what is measured is what was saved
        results = evaluate(bundle, episodes)
        run.log("evaluation/success_rate", results["success_rate"], 0)
    finally:
        run.close()
    write_video(
        folder / "video.mp4", film(bundle, bundle.make_env(), [EVALUATION_SEED]), bundle.rate_hz
    )
    paths = {
        name: str(folder / file)
        for name, file in (("bundle", "bundle"), ("video", "video.mp4"), ("logs", "logs"))
    }
    results = (
        paths
        | results
        | {"learning_seconds": learning_s, "total_seconds": time.monotonic() - started_s}
    )
    with atomically(folder / "results.json") as scratch:
        scratch.write_text(json.dumps(results, indent=1) + "\n")
    return results
