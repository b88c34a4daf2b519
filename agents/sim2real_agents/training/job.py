"""One training job from start to finish: learn, write the bundle, evaluate and film."""

import json
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from sim2real_envs import TASKS
from sim2real_envs.engine.robot import find_robot
from sim2real_envs.errors import UsageError, check_choice, check_count
from sim2real_envs.files import atomically

from ..bundle import Bundle
from ..evaluation import EVALUATION_SEED, evaluate
from ..video import film, write_video
from .cue import CueLearner
from .imitation import imitate
from .observations import ENV_DEFAULTS, OBSERVATIONS, observed
from .recipes import RECIPES, CueRecipe, ImitationRecipe, changed
from .reinforcement import reinforce
from .run import Run


@dataclass(frozen=True)
class Job:
    """What to train.

    Attributes:
        keywords: for the env.
        changes: to the algorithm's recipe.
        observation: `masks` (the default), `waypoints` or `pixels`. `cue` and `rara` take none.
    """

    task: str
    algo: str = "cue"
    seed: int = 0
    keywords: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, Any] = field(default_factory=dict)
    observation: str | None = None

    def __post_init__(self) -> None:
        check_choice("the task", self.task, TASKS)
        check_count("seed", self.seed, 0, 2**32 - 1)
        if not isinstance(self.recipe, CueRecipe):
            vars(self)["observation"] = check_choice(
                "observation", self.observation or "masks", OBSERVATIONS
            )
        elif self.observation:
            raise UsageError(
                f"{self.algo} learns its own masks from pixels: --observation is for ppo, sac, bc "
                "and dagger"
            )
        elif "control" in self.keywords and self.recipe.head not in (
            "auto",
            self.keywords["control"],
        ):
            raise UsageError(
                f"{self.algo} takes its control from its head: use --recipe "
                f"head={self.keywords['control']}"
            )

    @property
    def recipe(self) -> Any:
        return changed(RECIPES[check_choice("algo", self.algo, RECIPES)], self.changes)

    def make_envs(self, num_envs: int, force: dict[str, Any] | None = None, **defaults: Any) -> Any:
        """The job's keywords win over `defaults`, and `force` over both."""
        defaults = ENV_DEFAULTS.get(self.observation or "", {}) | defaults
        envs = gym.make_vec(TASKS[self.task], num_envs, **defaults | self.keywords | (force or {}))
        return observed(envs, self.observation) if self.observation else envs

    def open_run(self, folder: Path, resume: bool = False) -> Run:
        settings = {
            name: getattr(self, name)
            for name in ("task", "algo", "seed", "observation", "keywords")
        }
        if "robot" in self.keywords:  # so that a resume notices an edited profile
            settings["robot_description"] = asdict(find_robot(self.keywords["robot"]))
        return Run(folder, settings | {"recipe": asdict(self.recipe)}, resume)

    def learn(self, run: Run) -> Bundle:
        recipe = self.recipe
        if isinstance(recipe, CueRecipe):
            return CueLearner(self.make_envs, recipe, run).learn()
        learner: Any = imitate if isinstance(recipe, ImitationRecipe) else reinforce
        return learner(self.make_envs, recipe, run)


def train(
    job: Job,
    folder: Path,
    episodes: int | None = None,
    resume: bool = False,
    command: str | None = None,
) -> dict[str, Any]:
    """Fill `folder` with `bundle/`, `video.mp4`, `results.json`, `logs/` and `checkpoints/`."""
    if episodes is None:  # the paper's network takes twenty times as long to fly
        episodes = 16 if getattr(job.recipe, "network", None) == "residual" else 200
    started_s = time.monotonic()
    check_count("episodes", episodes)
    run = job.open_run(folder, resume)
    try:
        if not (folder / "bundle").exists():
            learnt = job.learn(run)
            replace(learnt, origin={"command": command} | run.settings | learnt.origin).save(
                folder / "bundle"
            )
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
