"""The one way to check settings by name: a profile's keys, an env's keywords and a recipe's."""

import difflib
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from .errors import UsageError, check_choice, check_count, check_range

Defaults = TypeVar("Defaults")
_REQUIRED: Any = object()


class Table:
    """Settings as a user gave them. It names the full key in every complaint.

    Args:
        name: of a table that lies within another.
        noun: what messages call a key.
        spell: writes a key in messages.
    """

    def __init__(
        self, values: Any, name: str = "", noun: str = "key", spell: Callable[[str], str] = str
    ) -> None:
        if not isinstance(values, dict):
            raise UsageError(f"{name} must be a table, got {values!r}")
        self.values, self._prefix = values, name and f"{name}."
        self._noun, self._spell = noun, spell

    def allow(self, *keys: str) -> "Table":
        """Refuse any other key, and suggest the nearest of these."""
        for key in self.values:
            if key not in keys:
                close = [*map(self._spell, difflib.get_close_matches(key.lower(), keys, n=1))]
                hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(keys)}"
                raise UsageError(f"unknown {self._noun} {self._spell(self._prefix + key)}: {hint}")
        return self

    def refuse_idle(self, reasons: Mapping[str, str]) -> None:
        """Refuse the keys that would have no effect. `reasons` says why, for each."""
        for key in self.values:
            if key in reasons:
                raise UsageError(
                    f"the {self._noun} {self._prefix}{key} would do nothing, because {reasons[key]}"
                )

    def get(self, key: str, kind: type = object, default: Any = _REQUIRED) -> Any:
        """A value of that type. Without a default, the key must be there."""
        if key not in self.values:
            if default is _REQUIRED:
                raise UsageError(f"the key {self._prefix}{key} is missing")
            return default
        if not isinstance(self.values[key], kind):
            raise UsageError(
                f"{self._prefix}{key} must be a {kind.__name__}, got {self.values[key]!r}"
            )
        return self.values[key]

    def table(self, key: str, default: Any = _REQUIRED) -> "Table":
        """The table that lies under a key."""
        return Table(self.get(key, default=default), self._prefix + key)

    def number(self, key: str, low: float, high: float, default: Any = _REQUIRED) -> Any:
        """A float from `low` to `high`, or else the default as it is."""
        value = self.get(key, default=default)
        return check_range(self._prefix + key, value, low, high) if key in self.values else value

    def choice(self, key: str, choices: Collection[str], default: Any = _REQUIRED) -> str:
        """One of `choices`, which the user may write in any case."""
        spelt = {choice.lower(): choice for choice in choices}
        value = self.get(key, str, default)
        return check_choice(self._prefix + key, spelt.get(value.lower(), value), choices)

    def over(self, defaults: Defaults) -> Defaults:
        """A copy of a dataclass with these values, each checked against the type it replaces."""
        record: Any = defaults
        self.allow(*(field.name for field in fields(record)))
        return replace(record, **{key: self._like(key, vars(record)[key]) for key in self.values})

    def _like(self, key: str, default: Any) -> Any:
        value = self.values[key]
        if isinstance(default, tuple):
            return tuple(value) if isinstance(value, list | tuple) else (value,)
        if isinstance(default, bool | str):
            return self.get(key, type(default))
        return check_count(key, value, 0) if isinstance(default, int) else self.number(key, 0, 1e9)


def check_keywords(
    given: Iterable[str], *takers: Callable[..., Any], also: Iterable[str] = ()
) -> None:
    """Each must be in `also`, or a keyword-only parameter of one of the takers."""
    parameters = (p for taker in takers for p in inspect.signature(taker).parameters.values())
    known = [*also, *(p.name for p in parameters if p.kind is p.KEYWORD_ONLY)]
    Table(dict.fromkeys(given), noun="keyword", spell=repr).allow(*known)
