"""A task's talk with the outside during a run on a robot."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .driver import RobotDriver
from .profile import RobotProfile


class Referee:
    """This one says nothing. A task names its own subclass in `Task.referee`.

    It lives in the process that commands, so it has its last word even if the policy is killed.

    Args:
        options: the bridge's `team`, `password` and `recover`, and whether it is a `dry_run`.
        halt: has the robot stand still until the policy's next action.
    """

    finished: str | None = None
    """Why the run is over, once it is."""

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

    def start(self) -> None:
        """A run begins."""

    def watch(self, picture: np.ndarray, info: dict[str, Any]) -> None:
        """See each step, and add to its `info`."""

    def recover(self) -> bool:
        """The robot is stuck, and has been stopped. Free it if possible, and say whether it is."""
        return False

    def close(self) -> None:
        """The run is over, however it ended."""
