"""Parses the command line, runs the command and prints its result."""

import json
import sys
from contextlib import redirect_stdout
from typing import Any

import tyro

from sim2real_envs.errors import MissingExtraError, UsageError

from .adapt import Adapt
from .bench import Bench
from .commands import Eval, Inspect, Play, ReadBoards, Segment, Train
from .robots import Calibrate, Deploy, ServeRos
from .teleop import Teleop
from .unity import ServeUnity, without_player_flags

_COMMANDS: dict[str, Any] = {
    "train": Train,
    "play": Play,
    "eval": Eval,
    "segment": Segment,
    "read-boards": ReadBoards,
    "adapt": Adapt,
    "teleop": Teleop,
    "deploy": Deploy,
    "serve-ros": ServeRos,
    "serve-unity": ServeUnity,
    "calibrate": Calibrate,
    "inspect": Inspect,
    "bench": Bench,
}


def main(arguments: list[str] | None = None) -> int:
    ours, for_ros = _split(sys.argv[1:] if arguments is None else arguments)
    command = tyro.extras.subcommand_cli_from_dict(
        _COMMANDS,
        prog="sim2real",
        description="Train a camera policy in simulation, and measure how it transfers.",
        args=without_player_flags(ours) if ours[:1] == ["serve-unity"] else ours,
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    try:
        if hasattr(command, "ros_arguments"):
            command.ros_arguments = tuple(for_ros)
        elif for_ros:
            raise UsageError(f"{for_ros[0]} is for ROS, which this command does not use")
        with redirect_stdout(sys.stderr):  # libraries and users' controllers may print
            result = command.run()
    except (UsageError, MissingExtraError, OSError) as error:
        print("error:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(json.dumps(result) if command.json else result.get("report") or _as_text(result))
    return 0


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Ours, and those that launch files add: `from:=to` on ROS 1, and all from `--ros-args` on."""
    end = arguments.index("--ros-args") if "--ros-args" in arguments else len(arguments)
    remappings = [argument for argument in arguments[:end] if ":=" in argument]
    return [a for a in arguments[:end] if a not in remappings], remappings + arguments[end:]


def _as_text(result: dict[str, Any], indent: str = "") -> str:
    lines = []
    for key, value in result.items():
        if isinstance(value, dict) and value:
            lines.append(f"{indent}{key}:\n{_as_text(value, indent + '  ')}")
        else:
            lines.append(f"{indent}{key}: {_rounded(value)}")
    return "\n".join(lines)


def _rounded(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_rounded(each) for each in value]
    return round(value, 4) if isinstance(value, float) else value
