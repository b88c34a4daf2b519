"""What a user asks to train, and the plan that it becomes once it is checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from gymnasium.vector import VectorEnv

from sim2real_envs.engine.backends import is_simulated
from sim2real_envs.engine.vehicles.robot import find_robot
from sim2real_envs.errors import UsageError, check_choice, check_count
from sim2real_envs.registry import find_task, task_type

from .learners.learner import Demonstrations, Learner, Request
from .learners.recipes import Recipe
from .learners.table import LEARNERS
from .run import recipe_of, refuse_idle
from .tasks.plain import TaskTraining, training_of

_CONNECTION_KEYWORDS = "port", "timeout_s"  # which may differ when a run is resumed


@dataclass(frozen=True)
class Job:
    """What to train, as a user typed it.

    Attributes:
        task: its name, or the file that registers it.
        algo: the default is the task's own.
        keywords: for the env.
        changes: to the algorithm's recipe.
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
    read_recordings: Callable[[Sequence[str], VectorEnv], Demonstrations] | None = None


class Plan(NamedTuple):
    """A job that has been checked, with every default filled in."""

    job: Job
    training: TaskTraining
    algo: str
    learner: type[Learner[Any]]
    recipe: Recipe
    observation: str | None
    episodes: int
    """Of the closing evaluation, unless the user gives a number."""

    def settings(self) -> dict[str, Any]:
        """What `run.json` keeps, and a resume must match."""
        job, keywords = self.job, self.job.keywords
        settings = {
            "task": self.training.task.name,
            "algo": self.algo,
            "seed": job.seed,
            "observation": self.observation,
            "recordings": job.recordings,
            "keywords": {k: v for k, v in keywords.items() if k not in _CONNECTION_KEYWORDS},
        }
        if "robot" in keywords:  # so that a resume notices an edited profile
            settings["robot_description"] = asdict(find_robot(keywords["robot"]))
        return settings | {"recipe": asdict(self.recipe)}


def plan_for(job: Job, stored: Mapping[str, Any] | None = None) -> Plan:
    """Check a job. The `stored` settings of a run that is resumed stand in for today's defaults."""
    training = training_of(task_type(task := find_task(job.task)))
    check_count("seed", job.seed, 0, 2**32 - 1)
    if not stored or stored.get("task") != task or job.algo not in ("", stored.get("algo")):
        stored = {}  # those of another kind of run, which `Run` will name
    algo = job.algo or stored.get("algo", training.algos[0])
    learner, usual, takes_recordings = LEARNERS[
        check_choice(f"an algo for {task}", algo, training.algos)
    ]
    if job.recordings and not takes_recordings:
        raise UsageError("recordings are for --algo bc")
    if learner.needs_expert and not job.recordings and not is_simulated(job.keywords):
        raise UsageError(
            f"--backend {job.keywords['backend']} has no expert: use ppo, sac, or bc with "
            "--recording"
        )
    observation = job.observation or stored.get("observation")
    checked = learner.check(
        recipe_of(training.recipes.get(algo, usual), job.changes, stored),
        Request(algo, observation, job.keywords, bool(job.recordings)),
    )
    refuse_idle(job.changes, {**checked.idle, **training.idle_keys(checked.observation)}, stored)
    episodes = checked.episodes or training.episodes
    return Plan(job, training, algo, learner, checked.recipe, checked.observation, episodes)
