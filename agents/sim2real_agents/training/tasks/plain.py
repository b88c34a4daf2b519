"""How a task is trained, unless its `Task.training` names a subclass of this."""

import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from sim2real_envs import Camera, Task
from sim2real_wrappers.stages.mask_noise import Noise
from sim2real_wrappers.stages.segmentation import Segmentation
from sim2real_wrappers.stages.stack import Stack
from sim2real_wrappers.stages.stage import Stage
from sim2real_wrappers.stages.waypoints import Waypoints

from ...policies.bundle import Bundle
from ..learners.recipes import ActionRecipe, Recipe
from ..run import Run

View = tuple[dict[str, Any], Camera | None]
"""The env's keywords for its camera, and any camera that its picture is shrunk to."""


class TaskTraining:
    """A task's default training: its algorithms, their recipes, and the envs that they learn in."""

    algos: ClassVar[Sequence[str]] = "dagger", "bc", "ppo", "sac"
    """Those in the table of learners that can learn it. The first is the default."""
    recipes: ClassVar[Mapping[str, Recipe]] = {}
    """By algorithm, where it has tuned its own."""
    keywords: ClassVar[Mapping[str, Any]] = {}
    """For every env that it trains in."""
    variants: ClassVar[Sequence[Mapping[str, Any]]] = ({},)
    """The keywords of each batch that imitation learns from."""
    episodes: ClassVar[int] = 200
    """Of the closing evaluation."""
    reported: ClassVar[Sequence[str]] = ()
    """The keys that `finished` adds to a bundle's origin, for a run's results to repeat."""

    def __init__(self, task: type[Task]) -> None:
        self.task = task

    def idle_keys(self, observation: str | None) -> dict[str, str]:
        """Why, for each key of a recipe that would have no effect on this task."""
        return {"letter_steps": f"the {self.task.name} task has no reader to train"}

    def view(self, observation: str | None, recipe: Recipe, keywords: Mapping[str, Any]) -> View:
        """The camera to train with, where the user gives these keywords."""
        return {"image_size": (64, 64)} if observation == "pixels" else {}, None

    def masks(self) -> Segmentation:
        """The stage that turns labels into the masks that an actor learns from."""
        return Segmentation(encoding="grey", size=(25, 25))

    def stages(self, observation: str | None, recipe: Recipe) -> list[Stage]:
        """Those that turn the env's picture into the observation, in order."""
        if observation == "waypoints":
            return [Waypoints(), Stack(4)]
        if observation != "masks":
            return []
        strength = recipe.mask_noise if isinstance(recipe, ActionRecipe) else 0
        return [self.masks(), Stack(2), *([Noise(strength)] if strength else [])]

    def finished(self, bundle: Bundle, recipe: Recipe, run: Run) -> Bundle:
        """The learner's bundle, with anything more that the task needs."""
        return bundle


def training_of(task: type[Task]) -> TaskTraining:
    """The default training that a task names."""
    return pkgutil.resolve_name(task.training)(task)
