"""The values of the keyword `backend`."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..errors import check_choice

Keywords = Mapping[str, Any]


class ExternalBackend(NamedTuple):
    """One that supplies the whole env, in place of our simulator."""

    env: Callable[..., Any]
    vector_env: Callable[..., Any]
    """Both take the name of the `task`, and the user's keywords."""
    with_defaults: Callable[[Keywords, Keywords, int | None], dict[str, Any]]


SIMULATED = {"native": "sim2real_envs.engine.backend", "pybullet": "sim2real_envs.bullet.backend"}
"""Modules whose `Backend` moves and draws our simulator's worlds."""
EXTERNAL = {"unity": "sim2real_bridges.unity.bridge:BACKEND"}


def is_simulated(keywords: Keywords) -> bool:
    """Whether an env with these keywords runs in our simulator, and so has its truth."""
    backend = keywords.get("backend", "native")
    return check_choice("backend", backend, [*SIMULATED, *EXTERNAL]) in SIMULATED


def external_backend(keywords: Keywords) -> ExternalBackend | None:
    """The one that these keywords name, if any."""
    return None if is_simulated(keywords) else pkgutil.resolve_name(EXTERNAL[keywords["backend"]])


def with_defaults(
    keywords: Keywords, defaults: Keywords, seed: int | None = None
) -> dict[str, Any]:
    """A user's env keywords, over those of the defaults that mean something to their back end.

    Args:
        seed: for a back end that is seeded when it starts, and not at a reset.
    """
    backend = external_backend(keywords)
    return backend.with_defaults(keywords, defaults, seed) if backend else {**defaults, **keywords}
