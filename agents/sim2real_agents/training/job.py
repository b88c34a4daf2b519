"""One training job from start to finish: learn, write the bundle, evaluate and film."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from sim2real_envs import TASKS
from sim2real_envs.engine.backends import is_simulated, with_defaults
from sim2real_envs.engine.kernels.threads import usable_cores
from sim2real_envs.engine.vehicles.robot import find_robot
from sim2real_envs.errors import UsageError, check_choice, check_count
from sim2real_envs.files import write_json
from sim2real_envs.registry import find_task, task_type
from sim2real_wrappers.stages.camera_match import CameraMatch
from sim2real_wrappers.stages.stage import attach

from ..evaluation.episodes import EVALUATION_SEED, evaluate
from ..evaluation.video import env_to_film, film, write_video
from ..jobs.folders import claimed
from ..policies.assets import asset_settings, copy_assets
from ..policies.bundle import Bundle
from .learners.cue import CueLearner
from .learners.imitation import Demonstrations, imitate
from .learners.recipes import CueRecipe, ImitationRecipe, changed
from .learners.rl import reinforce
from .run import Run
from .tasks.plain import OBSERVATIONS, Plan, plan_for

RESULTS = "results.json"
_WORLDS = 64


@dataclass(frozen=True)
class Job:
    """What to train.

    Attributes:
        keywords: for the env.
        changes: to the algorithm's recipe.
        algo: the default is the task's own.
        observation: `masks`, `waypoints` or `pixels`. `cue` and `rara` take none.
        recordings: for `bc` to clone in place of the expert.
        read_recordings: turns them into demonstrations for an env.
    """

    task: str
    algo: str = ""
    seed: int = 0
    keywords: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, Any] = field(default_factory=dict)
    observation: str | None = None
    recordings: tuple[str, ...] = ()
    read_recordings: Callable[[Sequence[str], Any], Demonstrations] | None = None
    _worlds: ExitStack = field(default_factory=ExitStack, repr=False, compare=False)

    def __post_init__(self) -> None:
        vars(self)["task"] = find_task(self.task)
        check_count("seed", self.seed, 0, 2**32 - 1)
        vars(self)["algo"] = self.algo or next(iter(self.plan.recipes))
        if self.recordings and self.algo != "bc":
            raise UsageError("recordings are for --algo bc")
        if self.is_in_unity and self.algo not in ("ppo", "sac") and not self.recordings:
            raise UsageError("a Unity scene has no expert: use ppo, sac, or bc with --recording")
        if not isinstance(self.recipe, CueRecipe):
            sees_colour = self.recordings or getattr(self.recipe, "network", "small") != "small"
            usual = "pixels" if sees_colour else "masks"
            vars(self)["observation"] = check_choice(
                "observation", self.observation or usual, OBSERVATIONS
            )
            if self.recordings and self.observation != "pixels":
                raise UsageError("recordings hold pictures, so the observation must be pixels")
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
    def is_in_unity(self) -> bool:
        return not is_simulated(self.keywords)

    @property
    def plan(self) -> Plan:
        return plan_for(self.task)

    @property
    def recipe(self) -> Any:
        recipes = self.plan.recipes
        recipe = recipes[check_choice(f"an algo for {self.task}", self.algo, recipes)]
        if isinstance(recipe, ImitationRecipe) and self.observation in ("masks", "waypoints"):
            return changed(recipe, self.changes | {"network": "small", "disguise": False})
        return changed(recipe, self.changes)

    def evaluation_keywords(self, bundle: Bundle) -> dict[str, Any]:
        """Those that name a scene, or a file of which the bundle has no copy."""
        if self.is_in_unity:
            return self.keywords
        files = asset_settings(task_type(self.task), self.keywords)
        return {name: value for name, value in files.items() if bundle.assets.get(name) is None}

    def make_envs(self, num_envs: int, force: dict[str, Any] | None = None, **defaults: Any) -> Any:
        """The job's keywords win over `defaults`, and `force` over both."""
        keywords, plan = self.keywords | (force or {}), self.plan
        view, shrunk = plan.view(self.observation, self.recipe, keywords)
        defaults = view | defaults | dict(plan.keywords)
        seed = 2**30 + self.seed  # far from evaluation's
        keywords = with_defaults(keywords, defaults | {"num_envs": num_envs}, seed)
        envs: Any = gym.make_vec(TASKS[self.task], **keywords)
        self._worlds.callback(envs.close)
        envs = attach(envs, CameraMatch(shrunk)) if shrunk else envs
        return plan.observed(envs, self.observation, self.recipe)

    def open_run(self, folder: Path, resume: bool = False) -> Run:
        settings = {
            name: getattr(self, name)
            for name in ("task", "algo", "seed", "observation", "recordings")
        }
        settings["keywords"] = {
            k: v for k, v in self.keywords.items() if k not in ("port", "timeout_s")
        }
        if "robot" in self.keywords:  # so that a resume notices an edited profile
            settings["robot_description"] = asdict(find_robot(self.keywords["robot"]))
        return Run(folder, settings | {"recipe": asdict(self.recipe)}, resume)

    def learn(self, run: Run) -> Bundle:
        world = copy_assets(task_type(self.task), self.keywords)  # now, before its files can change
        with self._worlds:
            return replace(self._learn(run), assets=world)

    def _learn(self, run: Run) -> Bundle:
        recipe = self.recipe
        if isinstance(recipe, CueRecipe):
            return CueLearner(self.make_envs, recipe, run).learn()
        if isinstance(recipe, ImitationRecipe):
            variants: Any = self.plan.variants
            batches = [self.make_envs(_WORLDS, threads=usable_cores(), **v) for v in variants]
            read: Any = self.read_recordings
            shown = read(self.recordings, batches[0]) if self.recordings else None
            bundle = imitate(batches, recipe, run, shown)
        else:
            bundle = reinforce(self.make_envs, recipe, run)
        asked = {key: value for key, value in bundle.env_keywords.items() if key in self.keywords}
        return self.plan.finished(replace(bundle, env_keywords=asked), recipe, run)


def train(
    job: Job,
    folder: Path,
    episodes: int | None = None,
    resume: bool = False,
    command: str | None = None,
) -> dict[str, Any]:
    """Fill `folder` with `bundle/`, `video.mp4`, `results.json`, `logs/` and `checkpoints/`."""
    if episodes is None:  # RARA's network takes far longer
        is_slow = getattr(job.recipe, "network", None) == "residual"
        episodes = 16 if is_slow else job.plan.episodes
    check_count("episodes", episodes)
    with claimed(folder), closing(job.open_run(folder, resume)) as run:
        if not run.has_learnt:
            learnt = job.learn(run)
            run.keep(replace(learnt, origin={"command": command} | run.settings | learnt.origin))
        bundle = Bundle.load(folder / "bundle")  # what is measured is what was saved
        keywords = job.evaluation_keywords(bundle)
        results = evaluate(bundle, episodes, **keywords)
        run.log("evaluation/success_rate", results["success_rate"], 0)
        if not job.is_in_unity:
            frames = film(bundle, env_to_film(bundle, **keywords), [EVALUATION_SEED])
            write_video(folder / "video.mp4", frames, bundle.rate_hz)
        results |= {key: value for key, value in bundle.origin.items() if key == "letter_accuracy"}
        write_json(folder / RESULTS, results | run.times())
    return stored_results(folder)


def stored_results(folder: Path) -> dict[str, Any]:
    """A finished run's figures, after the paths of what it made."""
    paths = (folder / name for name in ("bundle", "logs", "video.mp4"))
    figures = json.loads((folder / RESULTS).read_bytes())
    return {path.stem: str(path) for path in paths if path.exists()} | figures
