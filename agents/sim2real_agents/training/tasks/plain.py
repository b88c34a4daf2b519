"""What training does differently for each task. A user's own task gets the plain `Plan`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from sim2real_envs import Camera
from sim2real_envs.campus.scenery.surfaces import CLASSES
from sim2real_envs.detective.course import EDITIONS
from sim2real_envs.engine.vehicles.robot import find_robot
from sim2real_wrappers.stages.mask_noise import Noise
from sim2real_wrappers.stages.segmentation import Segmentation
from sim2real_wrappers.stages.stack import Stack
from sim2real_wrappers.stages.stage import AnyEnv, attach
from sim2real_wrappers.stages.waypoints import Waypoints

from ...policies.bundle import Bundle
from ..learners import recipes
from ..run import Run
from .detective import driver_cameras, with_reader

OBSERVATIONS = ("masks", "waypoints", "pixels")
View = tuple[dict[str, Any], Camera | None]
"""The env's keywords for its camera, and any camera that its picture is shrunk to."""


class Plan:
    recipes: ClassVar[Mapping[str, Any]] = recipes.LEARNERS
    """By algorithm. The first is the default."""
    keywords: ClassVar[Mapping[str, Any]] = {}
    """For every env that it trains in."""
    variants: ClassVar[Sequence[Mapping[str, Any]]] = ({},)
    """The keywords of each batch that imitation learns from."""
    masks: ClassVar[Mapping[str, Any]] = {"size": (25, 25)}
    episodes = 200
    """Of the closing evaluation."""

    def view(self, observation: str | None, recipe: Any, keywords: dict[str, Any]) -> View:
        return {"image_size": (64, 64)} if observation == "pixels" else {}, None

    def observed(self, envs: AnyEnv, observation: str | None, recipe: Any) -> AnyEnv:
        """Behind the stages that the bundle will hold."""
        if observation == "waypoints":
            return attach(attach(envs, Waypoints()), Stack(4))
        if observation != "masks":
            return envs
        envs = attach(attach(envs, Segmentation(encoding="grey", **self.masks)), Stack(2))
        return attach(envs, Noise(recipe.mask_noise)) if recipe.mask_noise else envs

    def finished(self, bundle: Bundle, recipe: Any, run: Run) -> Bundle:
        return bundle


class _Line(Plan):
    recipes = {"cue": recipes.CueRecipe(), "rara": recipes.RARA} | recipes.LEARNERS


class _Campus(Plan):
    recipes = recipes.CAMPUS
    keywords: ClassVar = {"maps": 200, "reward": "coached"}
    # Road, then the rest of the ground and scenery, then what stands in the way: an average of two
    # neighbours is never safer than both.
    masks: ClassVar = {
        "size": (32, 48),
        "greys": [{"road": 0, "bike": 255, "car": 255, "person": 255}.get(n, 128) for n in CLASSES],
    }

    def view(self, observation: str | None, recipe: Any, keywords: dict[str, Any]) -> View:
        """Masks are drawn larger and shrunk, so that a segmenter can later supply them."""
        return {"image_size": (64, 64) if observation == "pixels" else (64, 96)}, None


class _Detective(Plan):
    recipes = recipes.DETECTIVE
    keywords: ClassVar = {"start": "anywhere"}
    variants: ClassVar = [{"edition": edition} for edition in EDITIONS]
    episodes = 32  # a reader's large pictures take far longer

    def view(self, observation: str | None, recipe: Any, keywords: dict[str, Any]) -> View:
        if observation != "pixels" or keywords.keys() & {"cameras", "image_size"}:
            return super().view(observation, recipe, keywords)
        robot = find_robot(keywords.get("robot", "enph353"))
        drawn, shrunk = driver_cameras(robot, getattr(recipe, "network", ""))
        return {"cameras": drawn}, shrunk

    def finished(self, bundle: Bundle, recipe: Any, run: Run) -> Bundle:
        return with_reader(bundle, run, recipe.letter_steps)


def plan_for(task: str) -> Plan:
    return {"line": _Line, "campus": _Campus, "detective": _Detective}.get(task, Plan)()
