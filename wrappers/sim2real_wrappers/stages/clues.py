"""Reads boards as the robot passes them, and reports them to the score tracker."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from sim2real_envs.detective.plate import CLUE_CELLS
from sim2real_envs.detective.tracker import ScoreTracker, SimulatedTracker
from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.errors import UsageError

from ..boards.letters import Reading
from .stage import AnyEnv, Stage, count_worlds, space_of

_SURE_LEAD = 2.5  # in sharp frames, of each letter over its runner-up
_PATIENCE_S = 1.5  # for the last board, from its first reading


class _Ballot:
    """One board's votes, letter by letter."""

    def __init__(self) -> None:
        self._cells: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def cast(self, reading: Reading) -> None:
        for cell, symbol in enumerate(reading.clue.ljust(max(CLUE_CELLS, len(self._cells)))):
            self._cells[cell][symbol] += 1 if reading.weights is None else reading.weights[cell]

    @property
    def winner(self) -> str:
        return "".join(votes.most_common(1)[0][0] for votes in self._cells.values()).strip()

    @property
    def lead(self) -> float:
        ranks = (sorted([0, *votes.values()]) for votes in self._cells.values())
        return min(rank[-1] - rank[-2] for rank in ranks)


class Clues(Stage):
    """Reads clue boards, submits each as its votes change, and stops the timer after the last.

    Observations pass through unchanged.

    Args:
        model: maps N RGB `uint8` pictures to N readings. Each is None, a pair of context and clue,
            or a dict of those two. With no model the truth is submitted, for a board that is whole,
            unhidden and at least 100 pixels wide in the stock camera.
    """

    passes_through = True

    def __init__(self, model: Callable[[np.ndarray], Sequence[Any]] | None = None) -> None:
        self.model = model

    def connect(self, env: AnyEnv) -> None:
        base = camera_env(env)
        if not isinstance(base.score_tracker, ScoreTracker):
            raise UsageError(
                "there is no score tracker to report clues to: use the detective task, or a robot "
                "whose profile has a [ros.course] table"
            )
        self._base, self._tracker = base, base.score_tracker
        if self.model is None and base.simulator is None:
            raise UsageError(f"{type(base).__name__} has no true clues: pass a model")
        if self.model is not None and space_of(env).shape[2:] != (3,):
            raise UsageError(f"a clue reader needs RGB pictures, got {space_of(env)}")
        count = count_worlds(env)
        self.answers: list[dict[int, str]] = [{} for _ in range(count)]
        """What each world has submitted, by board."""
        self.latest: list[Reading | None] = [None] * count
        self._ballots: list[dict[int, _Ballot]] = [{} for _ in range(count)]
        self._steps_on_last, self._is_done = np.zeros(count, int), np.zeros(count, bool)

    def reset(self, mask: np.ndarray) -> None:
        for world in np.flatnonzero(mask):
            self.answers[world], self._ballots[world] = {}, {}
        self._steps_on_last[mask], self._is_done[mask] = 0, False

    def __call__(self, batch: Any) -> Any:
        return self._look(batch, ~self._is_done)

    def restart(self, batch: Any, mask: np.ndarray) -> Any:
        self.reset(mask)
        return self._look(batch, mask)

    def _look(self, batch: Any, mask: np.ndarray) -> Any:
        if self.model is None:
            self._submit_truth(mask)
        elif mask.any():
            readings = self.model(batch if mask.all() else batch[mask])
            if not isinstance(readings, Collection) or len(readings) != mask.sum():
                raise UsageError(f"the model must give one reading a picture, got {readings!r:.80}")
            for world, reading in zip(np.flatnonzero(mask).tolist(), readings, strict=True):
                self._count(world, _as_reading(reading))
        return batch

    def _submit_truth(self, mask: np.ndarray) -> None:
        tracker = self._tracker
        assert isinstance(tracker, SimulatedTracker)
        for world, board, clue in tracker.legible_clues(mask):
            self.latest[world] = Reading(tracker.contexts[board - 1], clue)
            self._submit(world, board, clue)
            if board == len(tracker.contexts):
                self._finish(world)

    def _count(self, world: int, reading: Reading | None) -> None:
        contexts, ballots = self._tracker.contexts, self._ballots[world]
        self.latest[world] = reading
        if reading and (board := _board_of(reading.context, contexts)):
            ballots.setdefault(board, _Ballot()).cast(reading)
            self._submit(world, board, ballots[board].winner)
        if last := ballots.get(len(contexts)):
            self._steps_on_last[world] += 1
            waited_s = self._steps_on_last[world] / self._base.rate_hz
            if last.lead >= _SURE_LEAD or waited_s > _PATIENCE_S:
                self._finish(world)

    def _submit(self, world: int, board: int, clue: str) -> None:
        if self.answers[world].get(board) != clue:
            self._tracker.submit(board, clue, world=world)
            self.answers[world][board] = clue

    def _finish(self, world: int) -> None:
        self._is_done[world] = True
        self._tracker.stop(world=world)


def _as_reading(given: Any) -> Reading | None:
    if given is None or isinstance(given, Reading):
        return given
    pair: Any = (given.get("context"), given.get("clue")) if isinstance(given, Mapping) else given
    if np.shape(pair) != (2,) or not all(isinstance(text, str) for text in pair):
        raise UsageError(f"a reading is None, or a context and a clue; got {given!r:.80}")
    return Reading(pair[0].strip().upper(), pair[1])


def _board_of(context: str, contexts: Sequence[str]) -> int | None:
    """Any two of the headings differ in two letters or more, so most misreadings still tell."""
    close = [
        number
        for number, known in enumerate(contexts, 1)
        if len(known) == len(context) and sum(map(str.__ne__, known, context)) <= 1
    ]
    return close[0] if len(close) == 1 else None
