"""Plays Unity's side of the protocol with our simulator, as a build would."""

from collections.abc import Sequence
from typing import Any, cast

import cv2
import grpc
import gymnasium as gym
import numpy as np

from sim2real_agents.jobs.progress import console
from sim2real_envs import TASKS
from sim2real_envs.engine.backends import is_simulated
from sim2real_envs.engine.env import TaskVectorEnv
from sim2real_envs.errors import UsageError, check_choice, check_count, check_range
from sim2real_envs.registry import find_task

from . import protocol
from .protocol import Message
from .sensors import SEGMENTATION
from .specs import CHANNELS_FIRST, CHANNELS_LAST, UnityError

_LAYERS = {"camera": "colour", SEGMENTATION: "labels"}
_SAFE_MESSAGE_BYTES = 1_500_000  # mlagents-envs takes 4 MiB, and an ending doubles an agent's share
_STORED_PNG = [cv2.IMWRITE_PNG_COMPRESSION, 0, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE]


class Player:
    """Answers each of a trainer's orders with a report, from a world for each agent.

    Args:
        sensors: any of `camera`, and `segmentation`, which shows the classes in their colours.
        channels_last: lay pictures out as Unity's package did before 3.0.
    """

    def __init__(
        self,
        task: str,
        agents: int,
        sensors: Sequence[str],
        channels_last: bool = False,
        **keywords: Any,
    ) -> None:
        self._sensors = sorted({check_choice("a sensor", name, _LAYERS) for name in sensors})
        if not self._sensors:
            raise UsageError("give at least one sensor")
        task = find_task(task)
        if not is_simulated(keywords):
            raise UsageError("serve-unity plays a scene with our simulator: use native or pybullet")
        envs = gym.make_vec(TASKS[task], agents, autoreset_mode="Disabled", **keywords)
        self._envs = cast(TaskVectorEnv, envs)
        if len(self._envs.cameras) > 1:
            self.close()
            raise UsageError("serve-unity shows one camera")
        self._envs.observe("waypoint")  # pictures are drawn apart, and only of those who need one
        self._name = f"{task}?team=0"
        self._seed: int | None = None
        self._palette = self._envs.task.palette()[:, ::-1]
        size = self._envs.camera.size
        self._layout: dict[str, Any] = {"shape": (3, *size), "properties": CHANNELS_FIRST}
        if channels_last:
            self._layout = {"shape": (*size, 3), "properties": CHANNELS_LAST}
        # On loopback it is faster not to compress.
        is_large = 3 * size[0] * size[1] * agents * len(self._sensors) > _SAFE_MESSAGE_BYTES
        self._png = [] if is_large else _STORED_PNG
        self.steps = self.episodes = self.successes = 0

    def greeting(self) -> dict[str, Any]:
        versions = {"version": protocol.VERSION, "package": "3.0.0"}
        return {"greeting": {"name": "sim2real", "capabilities": protocol.CAPABILITIES} | versions}

    def answer(self, given: Any) -> dict[str, Any]:
        if given.HasField("welcome"):
            self._seed = given.welcome.seed % 2**32
            return {}
        self._take(given.order.side_channels)
        if given.order.command == protocol.RESET:
            self._envs.reset(seed=self._seed)
            self._seed, everyone = None, self._envs.simulator.everyone
            actions = {"continuous": len(self._envs.action_scale)}
            behavior = {"name": self._name, "is_training": True, "actions": actions}
            return self._report(self._agents(everyone)) | {"greeting": {"behaviors": [behavior]}}
        actions_given = [a.continuous[:] for plan in given.order.plans for a in plan.moves.actions]
        _, rewards, terminated, truncated, info = self._envs.step(actions_given)
        ended, agents = terminated | truncated, self._agents(self._envs.simulator.everyone)
        for agent, reward in zip(agents, rewards.tolist(), strict=True):
            agent["reward"] = reward
        self.steps += len(agents)
        if not ended.any():
            return self._report(agents)
        self.episodes += int(ended.sum())
        self.successes += int(info["is_success"][ended].sum())
        self._envs.reset(options={"reset_mask": ended})
        endings = []
        for first in self._agents(np.flatnonzero(ended)):
            index = first["id"]
            endings.append(agents[index] | {"done": True, "interrupted": bool(truncated[index])})
            agents[index] = first
        return self._report(endings + agents)

    def close(self) -> None:
        self._envs.close()

    def _take(self, side_channels: bytes) -> None:
        for name, value in protocol.parameters_in(side_channels):
            if name == "seed":
                self._seed = check_count(name, value, 0, 2**32)
            elif name == "randomize":
                self._envs.simulator.randomize = check_range(name, value, 0, 1)
            else:
                console.print(
                    f"The parameter {name!r} is ignored: only seed and randomize are read"
                )

    def _agents(self, which: np.ndarray) -> list[dict[str, Any]]:
        agents: list[Any] = [{"id": index, "observations": []} for index in which.tolist()]
        for name in self._sensors:
            (pictures,) = self._envs.simulator.draw(_LAYERS[name], which).values()
            for agent in agents:
                picture = pictures[agent["id"]]
                if picture.ndim == 2:
                    bgr = self._palette.take(picture, axis=0)
                else:
                    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
                png = cv2.imencode(".png", bgr, self._png)[1].tobytes()
                agent["observations"].append(
                    self._layout | {"name": name, "is_png": 1, "pngs": png}
                )
        return agents

    def _report(self, agents: list[dict[str, Any]]) -> dict[str, Any]:
        return {"report": {"teams": [{"behavior": self._name, "members": {"agents": agents}}]}}


def play(player: Player, port: int, timeout_s: float = 60) -> None:
    """Dial the trainer on this machine, and answer it until it says to stop or goes away."""
    address = f"127.0.0.1:{check_count('port', port, 1, 65535)}"
    options = [*protocol.GRPC_OPTIONS, ("grpc.max_reconnect_backoff_ms", 200)]
    with grpc.insecure_channel(address, options) as channel:
        try:
            grpc.channel_ready_future(channel).result(check_range("timeout", timeout_s, 0.1, 1e6))
        except grpc.FutureTimeoutError as error:
            raise UnityError(
                f"no trainer listened on port {port} within {timeout_s:g} s"
            ) from error
        exchange = channel.unary_unary(
            f"/{protocol.SERVICE}/{protocol.METHOD}", Message.SerializeToString, Message.FromString
        )
        output = player.greeting()
        while True:
            try:
                reply = exchange(Message(header={"status": protocol.OK}, output=output))
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED:
                    raise UnityError(
                        "the pictures are more than the trainer takes at once: lower --agents or "
                        "image_size"
                    ) from error
                return
            if reply.header.status != protocol.OK or reply.input.order.command == protocol.QUIT:
                return
            output = player.answer(reply.input)
