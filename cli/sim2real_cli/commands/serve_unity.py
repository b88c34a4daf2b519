"""The `serve-unity` command."""

from contextlib import closing
from dataclasses import dataclass
from typing import Annotated, Any

import tyro

from sim2real_envs.errors import import_extra

from ..options import EnvCommand


@dataclass(kw_only=True)
class ServeUnity(EnvCommand):
    """Play a Unity scene with our simulator, for mlagents-learn or mlagents_envs to drive."""

    task: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="TASK")]
    port: Annotated[int, tyro.conf.arg(aliases=["--mlagents-port"])] = 5004
    """Where the trainer listens on this machine. The default is the Editor's."""
    agents: int = 1
    sensors: tuple[str, ...] = ("camera",)
    """camera, segmentation, or both."""
    channels_last: bool = False
    """Lay pictures out for mlagents-envs before 1.0."""
    timeout: float = 60
    """Seconds to wait for the trainer."""

    def run(self) -> dict[str, Any]:
        players = import_extra("sim2real_bridges.unity.player", "unity")
        player = players.Player(
            self.task, self.agents, self.sensors, self.channels_last, **self.keywords
        )
        with closing(player):
            players.play(player, self.port, self.timeout)
        return {"steps": player.steps, "episodes": player.episodes, "successes": player.successes}

    @staticmethod
    def own_arguments(arguments: list[str]) -> list[str]:
        """Less those that trainers pass to whatever they launch as a build."""
        return [
            argument
            for before, argument in zip(["", *arguments], arguments, strict=False)
            if argument not in ("-nographics", "-batchmode", "-logFile") and before != "-logFile"
        ]
