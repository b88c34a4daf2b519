"""What every learner is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from gymnasium.vector import VectorEnv

from sim2real_envs.errors import check_choice

from ...policies.bundle import Bundle
from ..run import Run
from .recipes import Recipe

RecipeType = TypeVar("RecipeType", bound=Recipe)
Demonstrations = tuple[np.ndarray, np.ndarray]
"""Observations, and the action for each."""


class Request(NamedTuple):
    """What a user asked for, besides changes to the recipe."""

    algo: str
    observation: str | None
    keywords: Mapping[str, Any]
    """For the env."""
    has_recordings: bool

    def observation_or(self, usual: str) -> str:
        """The one that was asked for, or else `usual`."""
        choices = "masks", "waypoints", "pixels"
        return check_choice("observation", self.observation or usual, choices)


@dataclass(frozen=True)
class Checked(Generic[RecipeType]):
    """A learner's answer to a request that it can meet."""

    recipe: RecipeType
    observation: str | None
    """What its envs must show. With None they come bare, and it adds its own stages."""
    idle: Mapping[str, str] = field(default_factory=dict)
    """Why, for each key of the recipe that would have no effect. A user who sets one is refused."""
    episodes: int | None = None
    """Of the closing evaluation, where the task's own number would take too long."""


class TrainingData(Protocol):
    """Where a learner gets its envs and recordings. Whoever supplies them closes the envs."""

    @property
    def variants(self) -> Sequence[Mapping[str, Any]]:
        """The keywords of each kind of env that imitation should learn from."""

    def make_envs(
        self, count: int, force: Mapping[str, Any] | None = None, **defaults: Any
    ) -> VectorEnv:
        """A batch. The user's keywords win over `defaults`, and `force` over both."""

    def demonstrations(self, envs: VectorEnv) -> Demonstrations | None:
        """The user's recordings, as these envs would show them. None if there are none."""


class Learner(ABC, Generic[RecipeType]):
    """A checked recipe in, a bundle out. To add one, subclass this and give it a row in `table.py`.

    It draws its random numbers from the run's seed, and keeps its checkpoints in the run.
    """

    needs_expert: ClassVar[bool] = True
    """Whether it needs our simulator's expert, when it has no recordings."""

    def __init__(self, recipe: RecipeType, data: TrainingData, run: Run) -> None:
        self.recipe, self.data, self.run = recipe, data, run

    @classmethod
    @abstractmethod
    def check(cls, recipe: RecipeType, request: Request) -> Checked[RecipeType]:
        """Settle what it will learn, or raise `UsageError`. No env exists yet."""

    @abstractmethod
    def learn(self) -> Bundle:
        """Train, going on from any checkpoint in the run, and export the result."""
