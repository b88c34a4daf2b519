"""The score tracker, as a simulator and a bridge both offer it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence, Sized
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.simulator import Simulator
from ..errors import UsageError, check_count, check_range
from . import course, plate
from .sight import Sight

if TYPE_CHECKING:
    from .task import Detective

START, STOP = 0, -1
RESPAWNS = (course.START, *course.PINK_LINES)
_RESPAWN_WITHIN_M = 0.6
_MAX_FIELD_CHARACTERS = 200

Pose = Sequence[float]


def check_field(name: str, text: Any) -> str:
    """A part of the tracker's `team,password,location,clue`."""
    if not isinstance(text, str) or "," in text or not text.isprintable():
        raise UsageError(
            f"{name} must be text with no comma or line break, which would break the score "
            f"tracker's format; got {text!r:.80}"
        )
    if len(text) > _MAX_FIELD_CHARACTERS:
        raise UsageError(f"{name} is over {_MAX_FIELD_CHARACTERS} characters")
    return text


def _checked(pose: Any) -> Pose:
    if not isinstance(pose, Sized) or len(pose) != 3:
        raise UsageError(f"a pose is (x, y, yaw), got {pose!r:.80}")
    return [check_range("each part of a pose", part, -100, 100) for part in pose]  # type: ignore[attr-defined]


def may_respawn_at(pose: Pose) -> bool:
    """Whether a teleport there is allowed: near the start or a pink line."""
    return any(math.dist(pose[:2], spot[:2]) <= _RESPAWN_WITHIN_M for spot in RESPAWNS)


class ScoreTracker(ABC):
    """On a batch, `world` says which."""

    contexts: Sequence[str] = plate.CONTEXTS
    """The heading of each board, in order."""

    def submit(self, location: int, text: str, world: int | None = None) -> None:
        """Answer board 1 to 8. The latest answer counts. 0 starts the timer, and -1 stops it."""
        location = check_count("location", location, STOP, len(self.contexts))
        self._report(location, check_field("a clue", text), world)

    def stop(self, world: int | None = None) -> None:
        """Stop the timer, which ends the episode."""
        self.submit(STOP, "NA", world)

    def teleport(self, to: int | Pose, world: int | None = None) -> None:
        """To pink line 1 to 3, the start (0), or an x, y and yaw near one. It costs 2 points."""
        pose = _checked(
            to if isinstance(to, Sized) else RESPAWNS[check_count("a pink line", to, 0, 3)]
        )
        if not may_respawn_at(pose):
            raise UsageError(
                f"a teleport must be within {_RESPAWN_WITHIN_M} m of a pink line or the start, "
                f"got {to!r}"
            )
        self._place(pose, world)

    def place(self, pose: Pose, world: int | None = None) -> None:
        """As `teleport`, to any pose. The competition does not allow that."""
        self._place(_checked(pose), world)

    @abstractmethod
    def _place(self, pose: Pose, world: int | None) -> None: ...

    @abstractmethod
    def _report(self, location: int, text: str, world: int | None) -> None: ...


class SimulatedTracker(ScoreTracker):
    """The timer runs from the reset. `info` shows a new score after the next step."""

    def __init__(self, task: "Detective", simulator: Simulator) -> None:
        self._task, self._simulator = task, simulator

    @cached_property
    def sight(self) -> Sight:
        """Tells which boards could be read now."""
        return Sight(self._task.scene, self._simulator.worlds)

    def legible_clues(self, worlds: np.ndarray) -> list[tuple[int, int, str]]:
        """The world, number and text of each unanswered board that these worlds could read now."""
        wanted = worlds[:, None] & (self._task.games["is_right"] == 0)
        found = np.argwhere(self.sight.legible(wanted)).tolist()
        return [(world, board + 1, self._task.clues(world)[board]) for world, board in found]

    def freeze_npcs(self, frozen: bool = True) -> None:
        """Hold the pedestrian, the truck and Baby Yoda still, until the next reset."""
        self._task.freeze_npcs(frozen)

    def _place(self, pose: Pose, world: int | None) -> None:
        index = self._index(world)
        game = self._task.games[index]
        if not game["is_stopped"]:
            is_lining_up = game["time_s"] == 0 and math.dist(pose[:2], course.START[:2]) < 0.6
            game["teleports"] += not is_lining_up
            game["has_jumped"] = True
            self._simulator.teleport(np.array([index]), np.array([pose], float))

    def _report(self, location: int, text: str, world: int | None) -> None:
        index = self._index(world)
        game = self._task.games[index]
        if location == STOP:
            game["is_stopped"] = True
        elif location != START and not game["is_stopped"]:
            truth = self._task.clues(index)[location - 1]
            game["is_right"][location - 1] = text.replace(" ", "") == truth.replace(" ", "")

    def _index(self, world: int | None) -> int:
        count = len(self._task.games)
        if world is None and count > 1:
            raise UsageError(f"this is a batch of {count}: say which with world=")
        return check_count("world", world or 0, 0, count - 1)
