"""A task's talk with the outside while a robot drives."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sim2real_envs.engine.env import TaskEnv

from .driver import RobotDriver
from .profile import RobotProfile


class Scorer(ABC):
    """Plays whoever a referee talks to, when the robot is simulated.

    Any thread may add to `reports` and `teleports`, and `attend` acts on them.
    """

    has_started = False
    """Whether the episode's time is running, even if the robot stands still."""

    def __init__(self) -> None:
        self.reports: deque[str] = deque()
        self.teleports: deque[Sequence[float]] = deque()

    @abstractmethod
    def begin(self) -> None:
        """An episode begins."""

    @abstractmethod
    def attend(self) -> bool:
        """Take in what has come, and return whether the robot was teleported."""

    @abstractmethod
    def verdict(self, info: dict[str, Any]) -> dict[str, Any]:
        """What to add to an episode's result, given its last `info`."""


class Referee:
    """Speaks for a task while a robot drives. A task names its subclass in `Task.referee`.

    This one says nothing. It lives in the process that commands, so it has its last word
    even if the policy is killed.

    Args:
        options: the bridge's `team`, `password` and `recover`, and whether it is a `dry_run`.
        halt: has the robot stand still until the policy's next action.
    """

    finished: str | None = None
    """Why the drive is over, once it is."""

    def __init__(
        self,
        driver: RobotDriver,
        profile: RobotProfile,
        options: Mapping[str, Any],
        halt: Callable[[], None],
    ) -> None:
        pass

    @staticmethod
    def score_tracker(
        profile: RobotProfile, options: Mapping[str, Any], ask: Callable[..., Any]
    ) -> object | None:
        """The bridge's own, on the policy's side. `ask(method, *arguments)` calls the referee."""
        return None

    @staticmethod
    def scorer(base: TaskEnv) -> Scorer | None:
        """What hears this referee in a rehearsal, and acts on the simulated env."""
        return None

    def start(self) -> None:
        """A drive begins."""

    def watch(self, picture: np.ndarray, info: dict[str, Any]) -> None:
        """See each step, and add to its `info`."""

    def recover(self) -> bool:
        """The robot is stuck, and has been stopped. Free it if possible, and say whether it is."""
        return False

    def close(self) -> None:
        """The drive is over, however it ended."""
