"""The campus's default training."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from sim2real_wrappers.stages.segmentation import Segmentation

from ..learners.recipes import BC, DAGGER, PpoRecipe, Recipe, SacRecipe
from .plain import TaskTraining, View

_RECIPES = {
    "ppo": PpoRecipe(
        steps=3_500_000,
        worlds=256,
        batch=1024,
        epochs=2,
        learning_rate=6e-4,
        gamma=0.97,
        gae_lambda=0.9,
        first_spread=0.3,
        first_speed=0.8,
        mask_noise=1.0,
        street=True,
    ),
    "sac": SacRecipe(
        steps=3_500_000,
        worlds=128,
        updates_per_step=1,
        buffer_size=300_000,
        batch=256,
        learning_rate=1e-3,
        gamma=0.98,
        spread=0.25,
        return_steps=6,
        width=128,
        mask_noise=1.0,
        street=True,
    ),
    "bc": replace(BC, mask_noise=1.0),
    "dagger": replace(DAGGER, mask_noise=1.0),
}
# Road, then the rest of the ground and scenery, then what stands in the way: an average of two
# neighbours is never safer than both.
_GREYS, _OTHER_GREY = {"road": 0, "bike": 255, "car": 255, "person": 255}, 128


class CampusTraining(TaskTraining):
    """Learns from reward, on noisy masks of many campuses."""

    algos, recipes = tuple(_RECIPES), _RECIPES
    keywords: ClassVar = {"maps": 200, "reward": "coached"}

    def view(self, observation: str | None, recipe: Recipe, keywords: Mapping[str, Any]) -> View:
        """Masks are drawn larger and shrunk, so that a segmenter can later supply them."""
        return {"image_size": (64, 64) if observation == "pixels" else (64, 96)}, None

    def masks(self) -> Segmentation:
        greys = [_GREYS.get(name, _OTHER_GREY) for name in self.task.classes]
        return Segmentation(encoding="grey", size=(32, 48), greys=greys)
