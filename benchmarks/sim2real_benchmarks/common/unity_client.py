"""Times a client of a build, in either Python: `python -m MODULE BUILD ours|theirs SECONDS`."""

import socket
import sys
import time
from typing import Any

import numpy as np

from sim2real_bridges.unity.specs import ActionTuple

_WARM_UP_STEPS = 20


def unity_environment(build: str, **keywords: Any) -> Any:
    """Unity's own client, on a free port. It is kept from listening beyond loopback."""
    from grpc._server import _Server
    from mlagents_envs.environment import UnityEnvironment

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    listen = _Server.add_insecure_port
    _Server.add_insecure_port = lambda server, _: listen(server, f"127.0.0.1:{port}")
    try:
        return UnityEnvironment(build, base_port=port, **keywords)
    finally:
        _Server.add_insecure_port = listen


def agent_steps_per_second(scene: Any, seconds: float) -> float:
    scene.reset()
    (name,), rng = scene.behavior_specs, np.random.default_rng(0)

    def step() -> int:
        count = len(scene.get_steps(name)[0].agent_id)
        actions = rng.uniform(-1, 1, (count, 2)).astype(np.float32)
        scene.set_actions(name, ActionTuple(actions, np.zeros((count, 0), np.int32)))
        scene.step()
        return count

    for _ in range(_WARM_UP_STEPS):
        step()
    steps, started_s = 0, time.perf_counter()
    while (taken_s := time.perf_counter() - started_s) < seconds:
        steps += step()
    scene.close()
    return steps / taken_s


def _ours(build: str) -> Any:
    from sim2real_bridges.unity.connection import Connection

    return Connection(build)


if __name__ == "__main__":
    connect = _ours if sys.argv[2] == "ours" else unity_environment
    print(agent_steps_per_second(connect(sys.argv[1]), float(sys.argv[3])))
