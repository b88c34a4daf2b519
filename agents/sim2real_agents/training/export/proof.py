"""Shows that a bundle does what its model does, step by step, in the model's own simulator.

The bundle's stages and actor get what the env beneath the user's wrappers drew. Both then follow
one course, so that rounding cannot grow into a difference, and any real one shows at once.
"""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np

from sim2real_envs import TASKS
from sim2real_envs.engine.env import LatestStep
from sim2real_envs.errors import UsageError
from sim2real_wrappers.stages.mask_noise import Noise
from sim2real_wrappers.stages.stage import Model, attach, space_of, stages_of

from ...policies.bundle import Bundle
from .graphs import TOLERANCE, bundle_for
from .user_env import UserEnv, cannot_hold, cannot_try

_MOST_STEPS = 4096  # longer than any built-in task's episode
_FEWEST_STEPS = 16
_NETWORK_COST = 8  # of a frame that a stage's network sees, in plain frames


def prove(bundle: Bundle, model: Model, given: UserEnv, trained_in: UserEnv | None) -> None:
    """Raise `UsageError` unless `bundle`, which was made from `given`, acts as `model` does.

    Args:
        trained_in: the model's own env, if that is another. It may take from the truth what the
            bundle takes from a network, and must not differ in any other effect.
    """
    source = given.envs[0]
    _require_separate_rows(bundle.networks["actor"], space_of(source))
    if given.is_simulated:
        _compare(bundle, model, given, source)
    else:
        with closing(_own_env(bundle, given, 1)) as stand_in:
            _compare(bundle, model, UserEnv(stand_in), source)
    if trained_in is None or trained_in.envs == given.envs:
        return
    _require_same_meaning(bundle, trained_in)
    if trained_in.is_simulated:
        on_truth = bundle.with_truth(trained_in.layer, trained_in.camera.size)
        _compare(on_truth, model, trained_in, source)
    elif trained_in.envs:
        if untried := sorted({*trained_in.suspects} - {*given.suspects}):
            raise cannot_try(untried[0])
        if _outline(bundle_for(trained_in.envs[0], bundle.networks["actor"])) != _outline(bundle):
            raise _unlike("has other stages or another camera")


def _outline(bundle: Bundle) -> list[Any]:
    return [bundle.camera, *(stage | {"model": None} for stage in bundle.stages)]


def _require_separate_rows(actor: Model, space: gym.spaces.Box) -> None:
    """A bundle runs alone on a robot, and in batches when it is scored."""
    bright, dim = np.random.default_rng(0).uniform(space.low, space.high, (2, *space.shape))
    rows = np.stack([bright, dim / 2]).astype(space.dtype)
    if np.abs(actor(rows) - [actor(row[None])[0] for row in rows]).max() > TOLERANCE:
        raise UsageError(
            "the model's action for one world depends on the others in its batch: take means and "
            "maxima over each observation alone"
        )


def _own_env(bundle: Bundle, like: UserEnv, count: int) -> Any:
    """The bundle around a new simulator, which has the keywords and the camera of `like`."""
    keywords = like.settings("task_keywords")[0] if like.is_simulated else {}
    keywords = keywords | {"robot": bundle.robot, "cameras": like.camera}
    env = bundle.wrap(gym.make_vec(TASKS[bundle.task], count, **keywords))
    if like.layer != env.unwrapped.layer:
        raise UsageError(
            f"the model observes {like.layer}, and its bundle would observe {env.unwrapped.layer}: "
            "a bundle takes colour, or the truth of a SegmentationObservation or "
            "WaypointObservation that its env has"
        )
    return env


def _require_same_meaning(bundle: Bundle, env: UserEnv) -> None:
    for name in ("control", "rate_hz", "action_scale"):
        for value in env.settings(name):
            if not np.array_equal(value, getattr(bundle, name)):
                raise UsageError(
                    f"the model acts with {name} {value}, and its bundle would have "
                    f"{getattr(bundle, name)}: export it with the settings that it trained with"
                )


def _compare(bundle: Bundle, model: Model, env: UserEnv, source: Any) -> None:
    rng = np.random.default_rng(0)

    def explore(observations: np.ndarray) -> np.ndarray:
        """A wrapper may change only actions that the model seldom takes."""
        shape = len(observations), len(bundle.action_scale)
        return rng.uniform(-1.2, 1.2, shape).clip(-1, 1).astype(np.float32)

    # With no wrapper to clear, the worlds of a batch share the limit on steps.
    cost = env.count * (_NETWORK_COST if len(bundle.networks) > 1 else 1)
    most_steps = _MOST_STEPS if env.suspects else max(_FEWEST_STEPS, _MOST_STEPS // cost)
    with closing(_own_env(bundle, env, env.count)) as own, env.unrecorded():
        stages = _Stages(own, env.envs[0] if env.envs else source)
        for seed, actor in enumerate([explore, model] if env.suspects else [model]):
            for live, seen, actions, latest in _episodes(env, actor, seed * env.count, most_steps):
                staged = stages(latest)[live]
                if not np.array_equal(staged, seen[live]):
                    raise _blame(env, "changes observations")
                if actor is model:
                    _require_close(bundle.predict(staged)[0], actions[live])
            stages.forget()
    _require_same_meaning(bundle, env)


def _episodes(
    env: UserEnv, actor: Model, seed: int, most_steps: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, LatestStep]]:
    """Each step of every world's episode: which go on, what they see, and the actor's answer."""
    seen, live = env.reset(seed), np.ones(env.count, bool)
    latest = env.latest_step()
    for _ in range(most_steps):
        actions = actor(seen).reshape(env.count, -1)  # a module may squeeze a batch of one
        yield live, seen, actions, latest
        seen, ended = env.step(actions.copy())
        if not (live := live & ~ended).any():
            return
        before, latest = latest, env.latest_step()
        if ((latest.counts - before.counts)[live] != 1).any():
            raise _blame(env, "skips or repeats steps")
        if not np.allclose(latest.actions[live], actions[live], rtol=0, atol=1e-6):
            raise _blame(env, "changes actions")


class _Stages:
    """A bundle's own, fed from another env, and with the mask noise that `wrapped` adds there."""

    def __init__(self, own: Any, wrapped: Any) -> None:
        self._base = own.unwrapped
        self._stages = [stage for stage in stages_of(own) if not stage.passes_through]
        for stage in stages_of(wrapped):
            if isinstance(stage, Noise):
                attach(own, Noise(stage.strength))

    def __call__(self, latest: LatestStep) -> np.ndarray:
        self._base.noise_streams = latest.noise_streams.copy
        batch = latest.observations
        for stage in self._stages:
            batch = stage(batch)
        return batch

    def forget(self) -> None:
        for stage in self._stages:
            stage.reset(np.ones(self._base.num_envs, bool))


def _require_close(actions: np.ndarray, wanted: np.ndarray) -> None:
    if not (gap := np.abs(actions - wanted).max()) <= TOLERANCE:
        raise UsageError(
            f"the bundle's action differs from the model's by {gap:.2g}, over {TOLERANCE:g}: a "
            "bundle's network has no memory, and depends on nothing but its observation"
        )


def _blame(env: UserEnv, effect: str) -> UsageError:
    return cannot_hold(" or ".join(env.suspects), effect) if env.suspects else _unlike(effect)


def _unlike(effect: str) -> UsageError:
    return UsageError(
        f"compared with its bundle, the model's env {effect}: export from an env that is made and "
        "wrapped as in training"
    )
