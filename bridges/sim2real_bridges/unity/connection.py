"""Our end of a scene's connection. Python is the gRPC server, and each reply is the next order."""

import contextlib
import os
import queue
import shlex
import struct
import threading
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from typing import Any

import grpc
import numpy as np
from google.protobuf.message import DecodeError

from sim2real_agents.jobs.progress import console
from sim2real_envs.errors import UsageError, check_choice, check_count, check_range

from . import protocol
from .build import Build
from .decoding import behavior_spec, steps_of
from .protocol import Message
from .specs import ActionTuple, BehaviorSpec, Steps, UnityError

EDITOR_PORT = 5004
_POLL_S, _GOODBYE_S = 0.1, 3.0
_ENGINE = {"time_scale": 20, "target_frame_rate": -1, "capture_frame_rate": 60}


class _Daemons(Executor):
    """A call waits until we reply, and Python would wait for a pool's threads before it exits."""

    def submit(self, function: Any, /, *arguments: Any, **_: Any) -> Future:
        future: Future = Future()
        threading.Thread(
            target=lambda: future.set_result(function(*arguments)), daemon=True
        ).start()
        return future


class _Line:
    """The server and the build, which end together."""

    def __init__(self, port: int) -> None:
        self.requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.build: Build | None = None
        exchange = {protocol.METHOD: grpc.unary_unary_rpc_method_handler(self._exchange)}
        handler = grpc.method_handlers_generic_handler(protocol.SERVICE, exchange)
        self._server = grpc.server(_Daemons(), [handler], options=protocol.GRPC_OPTIONS)
        try:
            self.port = self._server.add_insecure_port(f"127.0.0.1:{port}")
        except RuntimeError as error:
            raise UsageError(
                f"port {port} is in use: end what holds it, or give another"
            ) from error
        self._server.start()

    def _exchange(self, request: bytes, _: Any) -> bytes:
        self.requests.put(request)
        return self.replies.get()

    def close(self, patience_s: float = _GOODBYE_S) -> None:
        self.replies.put(Message(header={"status": protocol.STOP}).SerializeToString())
        self._server.stop(0.5).wait()
        if self.build:
            self.build.end(patience_s)


class Connection:
    """A `Scene` with no need of `mlagents_envs`. It listens on loopback alone.

    Args:
        file_name: a build to launch. None waits for the Editor.
        port: the default is the Editor's, or for a build any that is free.
        engine: any of screen (width, height), quality, time_scale, target_frame_rate and
            capture_frame_rate.
        parameters: environment parameters, by name.
    """

    def __init__(
        self,
        file_name: str | os.PathLike[str] | None = None,
        *,
        port: int | None = None,
        seed: int = 0,
        no_graphics: bool = False,
        timeout_s: float = 60,
        arguments: str | Sequence[str] = (),
        engine: Mapping[str, Any] | None = None,
        parameters: Mapping[str, float] | None = None,
    ) -> None:
        if not all(isinstance(each or {}, Mapping) for each in (engine, parameters)):
            raise UsageError("engine and parameters are dicts, such as {'time_scale': 1}")
        words = shlex.split(arguments) if isinstance(arguments, str) else np.ravel(arguments)
        self.behavior_specs: dict[str, BehaviorSpec] = {}
        self._agents: dict[str, Sequence[Any]] = {}
        self._actions: dict[str, ActionTuple] = {}
        self._timeout_s = check_range("timeout_s", timeout_s, 0.1, 1e6)
        self._side_channels = b"".join(map(_setting, (_ENGINE | dict(engine or {})).items()))
        for name, value in (parameters or {}).items():
            self.set_parameter(name, value)
        welcome = {"seed": check_count("seed", seed, 0, 2**63) % 2**31, "version": protocol.VERSION}
        port = (0 if file_name else EDITOR_PORT) if port is None else port
        self._line = _Line(check_count("port", port, 0, 65535))
        self._finalizer = weakref.finalize(self, self._line.close)
        with self._closed_on_failure():
            if file_name:
                headless = ["-nographics", "-batchmode"] * bool(no_graphics)
                where = ["--mlagents-port", str(self._line.port)]
                self._line.build = Build(file_name, [*map(str, words), *headless, *where])
            else:
                console.print(
                    f"Listening on port {self._line.port}: press Play in the Unity Editor"
                )
            version = self._receive().greeting.version
            if version.partition(".")[0] != protocol.VERSION.partition(".")[0]:
                raise UnityError(
                    f"the scene speaks version {version!r} of ML-Agents' protocol, and we speak "
                    f"{protocol.VERSION}: build it with another release of the package"
                )
            self._exchange(welcome=welcome | {"areas": 1, "capabilities": protocol.CAPABILITIES})

    def set_parameter(self, name: str, value: float) -> None:
        """It goes with the next step or reset."""
        if not (isinstance(name, str) and name.isascii()):
            raise UsageError(f"a parameter's name must be ASCII, got {name!r}")
        self._side_channels += protocol.parameter(name, check_range(name, value, -3e38, 3e38))

    def reset(self) -> None:
        self._order(command=protocol.RESET)

    def set_actions(self, behavior_name: str, action: ActionTuple) -> None:
        self._actions[behavior_name] = action

    def step(self) -> None:
        self._order(plans=[self._plan(name) for name in self._agents])

    def get_steps(self, behavior_name: str) -> tuple[Steps, Steps]:
        agents, spec = self._agents.get(behavior_name, ()), self.behavior_specs[behavior_name]
        return (
            steps_of([agent for agent in agents if not agent.done], spec),
            steps_of([agent for agent in agents if agent.done], spec),
        )

    def close(self) -> None:
        self._finalizer()

    def _plan(self, name: str) -> dict[str, Any]:
        """Actions carry no ids, and go in the order that the agents asked. The default is zero."""
        count, spec = sum(not a.done for a in self._agents[name]), self.behavior_specs[name][1]
        idle = np.zeros((count, spec[0])), np.zeros((count, len(spec[1])), int)
        rows = zip(*(part.tolist() for part in self._actions.get(name, idle)), strict=True)
        actions = [{"continuous": c, "discrete": d, "old": c + d} for c, d in rows]
        return {"behavior": name, "moves": {"actions": actions}}

    def _order(self, **order: Any) -> None:
        if not self._finalizer.alive:
            raise UnityError("the connection to Unity is closed")
        with self._closed_on_failure():
            output = self._exchange(order=order | {"side_channels": self._side_channels})
            self._side_channels, self._actions = b"", {}
            teams = {team.behavior: team.members.agents for team in output.report.teams}
            for behavior in output.greeting.behaviors:
                if agents := teams.get(behavior.name):
                    self.behavior_specs[behavior.name] = behavior_spec(behavior, agents[0])
            self._agents = {name: teams[name] for name in teams.keys() & self.behavior_specs}

    def _exchange(self, **given: Any) -> Any:
        reply = Message(header={"status": protocol.OK}, input=given)
        self._line.replies.put(reply.SerializeToString())
        return self._receive()

    def _receive(self) -> Any:
        deadline_s = time.monotonic() + self._timeout_s
        while time.monotonic() < deadline_s:
            try:
                message = Message.FromString(self._line.requests.get(timeout=_POLL_S))
            except queue.Empty:
                if self._line.build:
                    self._line.build.require_running()
                continue
            except DecodeError as error:
                raise UnityError("what connected does not speak ML-Agents' protocol") from error
            if message.header.status != protocol.OK:
                raise UnityError("the Unity scene has stopped")
            return message.output
        raise UnityError(
            f"Unity did not answer on port {self._line.port} within timeout_s={self._timeout_s:g}. "
            "The scene must be playing, with an agent whose Behavior Type is Default"
        )

    @contextlib.contextmanager
    def _closed_on_failure(self) -> Iterator[None]:
        """After a half-made exchange, replies would no longer match requests."""
        try:
            yield
        except BaseException:
            if self._finalizer.detach():
                self._line.close(patience_s=0)
            raise


def _setting(item: tuple[str, Any]) -> bytes:
    name, value = item
    check_choice("a key of engine", name, protocol.ENGINE_KEYS)
    try:
        return protocol.engine_setting(name, *np.atleast_1d(value).tolist())
    except struct.error as error:
        raise UsageError(f"the engine's {name} cannot be {value!r}") from error
