"""Unity's `.demo` recordings."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import proto
from google.protobuf.message import DecodeError

from sim2real_envs.engine.camera_env import AnyEnv, camera_env
from sim2real_envs.engine.render.camera import resized
from sim2real_envs.errors import UsageError
from sim2real_envs.files import read_limited
from sim2real_wrappers.stages.camera_match import camera_of

from .decoding import behavior_spec, steps_of
from .protocol import Behavior, DemoHeader, DemoStep
from .sensors import sensors_of
from .specs import BehaviorSpec, Steps, UnityError

_BEHAVIOR_AT, _VERSIONS, _MAX_BYTES = 33, (0, 1), 2 * 10**9


class Demo(NamedTuple):
    """Each record is an agent's report, with the action and the reward that led up to it."""

    name: str
    behavior: str
    spec: BehaviorSpec
    records: list[Any]

    def step(self, index: int) -> Steps:
        """Decoded on demand, because pictures would take many times the file's size."""
        with _as_bad_input():
            return steps_of([self.records[index].agent], self.spec)

    def action(self, index: int) -> list[float]:
        """The continuous values, then the discrete ones. A last record may have none."""
        action, (axes, branches) = self.records[index].action, self.spec.action_spec
        values = action.continuous[:] + action.discrete[:] or action.old[:]
        if len(values) not in (0, axes + len(branches)) or not np.isfinite(values).all():
            raise UsageError(f"record {index} has an action that does not fit its behavior")
        return values


def read_demo(path: Path) -> Demo:
    """Read a `.demo` file, or refuse one that is damaged."""
    stream = io.BytesIO(read_limited(path, _MAX_BYTES))

    def read(kind: Any) -> Any:
        if (message := proto.parse_length_prefixed(kind, stream)) is None:
            raise EOFError("it ends early")
        return message

    records: list[Any] = []
    try:
        header = read(DemoHeader)
        if header.version not in _VERSIONS or header.steps < 1:
            raise UsageError(f"it has version {header.version} and {header.steps} records")
        stream.seek(_BEHAVIOR_AT)
        behavior = read(Behavior)
        # Stop at the count: many files end in a stray copy of the header.
        records.extend(read(DemoStep) for _ in range(header.steps))
        return Demo(header.name, behavior.name, behavior_spec(behavior, records[0].agent), records)
    except (DecodeError, EOFError, ValueError, OverflowError, UnityError) as error:
        raise UsageError(
            f"{path} is truncated or is not a Unity recording, "
            f"after {len(records)} records: {error}"
        ) from error


def describe(path: Path) -> dict[str, Any]:
    """What `inspect` prints of a `.demo` file."""
    demo = read_demo(path)
    sensors, labels = sensors_of(demo.spec.observation_specs)
    ends = [record.agent.done for record in demo.records]
    return {
        "kind": "demo",
        "name": demo.name,
        "behavior": demo.behavior,
        "frames": len(ends),
        "episodes": sum(ends) + (not ends[-1]),
        "total_reward": sum(r.agent.reward + r.agent.group_reward for r in demo.records),
        "sensors": {sensor.name: sensor.shape for sensor in filter(None, [*sensors, labels])},
        "continuous_actions": demo.spec.action_spec.continuous_size,
        "discrete_branches": demo.spec.action_spec.discrete_branches,
    }


def demonstrations(path: Path, env: AnyEnv) -> tuple[np.ndarray, np.ndarray]:
    """Its pictures at this env's size, and its actions. It is taken to show this env's robot."""
    demo, axes, size = read_demo(path), len(camera_env(env).action_scale), camera_of(env).size
    camera = next((s for s in sensors_of(demo.spec.observation_specs)[0] if s.is_rgb), None)
    if camera is None:
        raise UsageError(f"{path} has no colour camera to learn from")
    if demo.spec.action_spec != (axes, ()):
        given, branches = demo.spec.action_spec
        raise UsageError(
            f"{path} has {given} continuous and {len(branches)} discrete actions, and this task "
            f"has {axes} continuous ones"
        )
    pictures, actions = [], []
    # Files that Unity converted from its first format have each action a record earlier.
    lag = int(bool(demo.action(-1)))
    for index, record in enumerate(demo.records[:-1]):
        if (action := demo.action(index + lag)) and not record.agent.done:
            with _as_bad_input():
                picture = camera([each[0] for each in demo.step(index).obs])
            pictures.append(resized(picture, size))
            actions.append(action)
    if not actions:
        raise UsageError(f"there are no decisions in {path}")
    return np.array(pictures), np.array(actions, np.float32).clip(-1, 1)


@contextmanager
def _as_bad_input() -> Iterator[None]:
    """What would be a scene's failure is, in a file, the user's to mend."""
    try:
        yield
    except UnityError as error:
        raise UsageError(str(error)) from error
