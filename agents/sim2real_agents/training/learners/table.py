"""The one table of learners, by the name that `--algo` takes."""

from typing import Any, NamedTuple

from .cue import CueLearner
from .imitation import ImitationLearner
from .learner import Learner
from .recipes import BC, CUE, DAGGER, PPO, RARA, SAC, Recipe
from .rl import PpoLearner, SacLearner


class Algorithm(NamedTuple):
    """One row of the table."""

    learner: type[Learner[Any]]
    recipe: Recipe
    """Its default, for a task that has not tuned its own."""
    takes_recordings: bool = False


LEARNERS = {
    "cue": Algorithm(CueLearner, CUE),
    "rara": Algorithm(CueLearner, RARA),
    "ppo": Algorithm(PpoLearner, PPO),
    "sac": Algorithm(SacLearner, SAC),
    "bc": Algorithm(ImitationLearner, BC, takes_recordings=True),
    "dagger": Algorithm(ImitationLearner, DAGGER),
}
