"""The detective's default training, which gives its bundle a reader as well as an actor."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, ClassVar

from sim2real_envs import Camera
from sim2real_envs.detective.course import EDITIONS
from sim2real_envs.engine.vehicles.robot import find_robot

from ...policies.bundle import Bundle
from ..learners.recipes import ActionRecipe, ImitationRecipe, Recipe
from ..run import Run
from .letters import learn_letters
from .plain import TaskTraining, View

_READER_PX, _ACTOR_PX, _ACTOR_ROWS = 800, 100, 72
_PAPER_SIZE = (150, 200)
_TUNED = ImitationRecipe(
    rounds=40,
    frames=17_280,
    steps=900,
    memory=120_000,
    network="driver",
    batch=96,
    learning_rate=2e-3,
    weight_decay=0.05,
    squared_below=0.05,
    focus=1.0,
    wobble=0.35,
    longest_steps=45,
    disguise=True,
)
_PAPER = ImitationRecipe(
    frames=25_000,
    steps=8_000,
    network="paper",
    batch=32,
    learning_rate=1e-3,
    squared_below=2.0,
    wobble=0.35,
    longest_steps=45,
)


class DetectiveTraining(TaskTraining):
    """Imitates the expert from pixels, all over each edition of the course, and learns to read."""

    recipes: ClassVar = {"dagger": _TUNED, "bc": _PAPER}
    keywords: ClassVar = {"start": "anywhere"}
    variants: ClassVar = [{"edition": edition} for edition in EDITIONS]
    episodes = 32  # a reader's large pictures take far longer
    reported = ("letter_accuracy",)

    def idle_keys(self, observation: str | None) -> dict[str, str]:
        reason = f"a policy on {observation} is given the true clues, and has no reader to train"
        return {} if observation == "pixels" else {"letter_steps": reason}

    def view(self, observation: str | None, recipe: Recipe, keywords: Mapping[str, Any]) -> View:
        """Pictures are drawn larger and shrunk, which makes them as smooth as a robot's."""
        if observation != "pixels" or keywords.keys() & {"cameras", "image_size"}:
            return super().view(observation, recipe, keywords)
        camera = find_robot(keywords.get("robot", self.task.default_robot)).camera
        drawn, shrunk = _cropped(camera, 2 * _ACTOR_PX), _cropped(camera, _ACTOR_PX)
        if isinstance(recipe, ImitationRecipe) and recipe.network == "paper":
            drawn = shrunk = drawn.resized(_PAPER_SIZE)
        return {"cameras": drawn}, shrunk

    def finished(self, bundle: Bundle, recipe: Recipe, run: Run) -> Bundle:
        """A policy that needs the truth is given the true clues, too."""
        if bundle.uses_truth or not isinstance(recipe, ActionRecipe):
            return replace(bundle, stages=[*bundle.stages, {"stage": "clues", "model": None}])
        return _with_reader(bundle, run, recipe.letter_steps)


def _cropped(camera: Camera, width_px: int) -> Camera:
    """With square pixels, and no taller than fits in a 4:3 picture. Above and below tell little."""
    rows = min(_ACTOR_ROWS, int(_ACTOR_PX / camera.aspect_ratio + 1e-6))
    return Camera((rows * width_px // _ACTOR_PX, width_px), camera.fov_deg[0], camera.mount)


def _with_reader(bundle: Bundle, run: Run, letter_steps: int) -> Bundle:
    letters, accuracy = learn_letters(run, letter_steps)
    view = bundle.camera
    shape = view.tan_half_fov[1] / view.tan_half_fov[0]
    stages: list[dict[str, Any]] = [
        {"stage": "clues", "model": "letters"},
        {"stage": "camera", "camera": asdict(view)},
    ]
    return replace(
        bundle,
        camera=view.resized((round(_READER_PX * shape), _READER_PX)),
        stages=stages + bundle.stages,
        networks=bundle.networks | {"letters": letters},
        origin=bundle.origin | accuracy,
    )
