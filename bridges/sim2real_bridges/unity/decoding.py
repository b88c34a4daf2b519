"""Turns agents' messages into arrays."""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from sim2real_envs.engine.render.camera import MAX_SIDE_PX

from .specs import (
    CHANNELS_FIRST,
    ActionSpec,
    BehaviorSpec,
    ObservationSpec,
    Steps,
    UnityError,
    is_channels_first,
)

_PNG_SIGNATURE_BYTES, _MAX_VALUES = 8, 3 * MAX_SIDE_PX**2


def behavior_spec(behavior: Any, agent: Any) -> BehaviorSpec:
    """Shapes come from an agent, because the behavior does not give them."""
    actions, sizes = behavior.actions, tuple(behavior.old_sizes)
    if actions.continuous or actions.discrete:
        spec = ActionSpec(actions.continuous, tuple(actions.branches))
    else:  # before protocol 1.3
        spec = (
            ActionSpec(sum(sizes[:1]), ()) if behavior.old_is_continuous else ActionSpec(0, sizes)
        )
    if not 0 <= spec.continuous_size <= 10_000 or not all(0 < n <= 10_000 for n in spec[1]):
        raise UnityError(f"the behavior has impossible actions: {spec}")
    return BehaviorSpec(list(map(_observation_spec, agent.observations)), spec)


def _observation_spec(observation: Any) -> ObservationSpec:
    shape, properties = tuple(observation.shape), tuple(observation.properties)
    if (
        min(shape, default=-1) < 0
        or math.prod(shape) > _MAX_VALUES
        or (observation.is_png and len(shape) != 3)
    ):
        raise UnityError(f"the sensor {observation.name!r} has the unusable shape {shape}")
    if observation.is_png and not any(properties) and _size_of(observation.pngs) != shape[:2]:
        properties = CHANNELS_FIRST
    return ObservationSpec(observation.name, shape, properties)


def steps_of(agents: Sequence[Any], spec: BehaviorSpec) -> Steps:
    """Decode and check some agents' reports."""
    if any(len(agent.observations) != len(spec.observation_specs) for agent in agents):
        raise UnityError("the agents of one behavior have different sensors")
    observations = [
        np.array([_decoded(agent.observations[index], sensor) for agent in agents]).reshape(
            len(agents), *sensor.shape
        )
        for index, sensor in enumerate(spec.observation_specs)
    ]
    rewards = np.array([agent.reward for agent in agents], np.float32)
    group_rewards = np.array([agent.group_reward for agent in agents], np.float32)
    numbers = rewards, group_rewards, *observations
    if not all(np.isfinite(a).all() for a in numbers if a.dtype.kind == "f"):
        raise UnityError("a reward or an observation holds NaN or infinity")
    return Steps(
        observations,
        rewards,
        np.array([agent.id for agent in agents], np.int32),
        np.array([agent.interrupted for agent in agents], bool),
        _forbidden(agents, spec.action_spec.discrete_branches),
        group_rewards,
    )


def _forbidden(agents: Sequence[Any], branches: tuple[int, ...]) -> list[np.ndarray] | None:
    if not branches:
        return None
    masks = np.zeros((len(agents), sum(branches)), bool)
    for mask, agent in zip(masks, agents, strict=True):
        if len(agent.forbidden) == len(mask):
            mask[:] = agent.forbidden
    return np.split(masks, np.cumsum(branches)[:-1], axis=1)


def _decoded(observation: Any, spec: ObservationSpec) -> np.ndarray:
    if observation.is_png:
        picture = _picture(observation, spec)
        values = picture.transpose(2, 0, 1) if is_channels_first(spec) else picture
        if values.shape == spec.shape:
            return values
    elif len(packed := observation.floats.packed) == 4 * math.prod(spec.shape):
        return np.frombuffer(packed, "<f4").reshape(spec.shape)
    raise UnityError(f"the sensor {spec.name!r} sent data that is not of its shape {spec.shape}")


def _picture(observation: Any, spec: ObservationSpec) -> np.ndarray:
    """Height × width × channels: `uint8`, or from 0 to 1 if channels were averaged."""
    *size, channels = (*spec.shape[1:], spec.shape[0]) if is_channels_first(spec) else spec.shape
    parts: list[Any] = [
        cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB)
        if _size_of(png) == tuple(size)
        else None
        for png in _pngs(observation.pngs)
    ]
    if not parts or any(part is None for part in parts):
        raise UnityError(f"the sensor {spec.name!r} sent a damaged picture")
    joined = np.dstack(parts) if len(parts) > 1 else parts[0]
    mapping = list(observation.mapping) or ([0] * 3 if channels == 1 else list(range(channels)))
    if mapping == list(range(joined.shape[2])):
        return joined
    sources = [np.flatnonzero(np.equal(mapping, channel)) for channel in range(channels)]
    if len(mapping) > joined.shape[2] or not all(map(len, sources)):
        raise UnityError(f"the sensor {spec.name!r} has the impossible channel mapping {mapping}")
    return np.dstack([(joined[..., each] / np.float32(255)).mean(axis=2) for each in sources])


def _size_of(png: bytes) -> tuple[int, int]:
    return int.from_bytes(png[20:24], "big"), int.from_bytes(png[16:20], "big")


def _pngs(joined: bytes) -> Iterator[bytes]:
    """By walking their chunks, since a signature can also turn up among the pixels."""
    start, at = 0, _PNG_SIGNATURE_BYTES
    while at + 12 <= len(joined):
        length, kind = struct.unpack_from(">I4s", joined, at)
        at += length + 12
        if kind == b"IEND":
            yield joined[start:at]
            start, at = at, at + _PNG_SIGNATURE_BYTES
