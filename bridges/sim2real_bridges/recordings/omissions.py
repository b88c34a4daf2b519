"""Counts what a reader passes over, to say it all in one line."""

from collections.abc import Hashable
from pathlib import Path

from sim2real_agents.jobs.progress import console


class Omissions:
    """Counts what was skipped while reading, so that the user is told once."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self._causes: dict[str, dict[Hashable, str]] = {}
        self._notes: dict[str, None] = {}

    def add(self, noun: str, item: Hashable, cause: object) -> None:
        """An item counts once, however often it is met. The line gives each noun's first cause."""
        self._causes.setdefault(noun, {}).setdefault(item, str(cause))

    def note(self, sentence: str) -> None:
        self._notes[sentence] = None

    def __str__(self) -> str:
        counts = [
            f"passed over {len(causes)} {noun}{'s' * (len(causes) > 1)} "
            f"({next(iter(causes.values()))}{', ...' * (len(causes) > 1)})"
            for noun, causes in self._causes.items()
        ]
        return " ".join("; ".join([*counts, *self._notes]).split())

    def warn(self) -> None:
        if text := str(self):
            console.print(f"warning: {self._source}: {text}")
