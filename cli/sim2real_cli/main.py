"""Parses the command line, runs the command and prints its result."""

import argparse
import importlib
import json
import os
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .options import Command

# Only the chosen command's module is imported, so that --help is quick.
_COMMANDS = {
    "train": "Train and evaluate a policy.",
    "play": "Film a policy.",
    "eval": "Measure a policy's success rate.",
    "stress": "Report how far a robot may differ before a policy fails.",
    "segment": "Write the masks of pictures.",
    "read-boards": "Read the clue boards in pictures.",
    "adapt": "Teach the campus segmenter your own streets.",
    "teleop": "Drive by hand, and record.",
    "deploy": "Run a policy on a robot.",
    "calibrate": "Fit a robot's profile to a bag.",
    "serve-ros": "Play a robot on its ROS topics.",
    "serve-unity": "Play a Unity scene for ML-Agents.",
    "inspect": "Describe a bundle, recording, bag or video.",
    "bench": "Reproduce one benchmark.",
}


def main(arguments: list[str] | None = None) -> int:
    """Run the `sim2real` command, and give its exit status."""
    ours, for_ros = _split(sys.argv[1:] if arguments is None else arguments)
    command = _parse(ours)
    from sim2real_envs.errors import Sim2RealError
    from sim2real_envs.user_code import users_errors_named

    try:
        command.prepare(for_ros)
        with users_errors_named(), redirect_stdout(sys.stderr):  # users' controllers may print
            result = command.run()
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        print(json.dumps(result) if command.json else result.get("report") or _as_text(result))
    except Exception as error:
        if os.environ.get("SIM2REAL_TRACEBACK"):
            raise
        is_named = isinstance(error, Sim2RealError | OSError)
        text = str(error) if is_named else f"{error!r}. SIM2REAL_TRACEBACK=1 shows where"
        print("error:", *text.split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parse(arguments: list[str]) -> "Command":
    parser = argparse.ArgumentParser(
        "sim2real", description="Train a camera policy in simulation, and measure how it transfers."
    )
    choices = parser.add_subparsers(dest="name", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        choices.add_parser(name, help=summary)
    name = parser.parse_args(arguments[:1]).name
    import tyro

    module = importlib.import_module(f"{__package__}.commands.{name.replace('-', '_')}")
    command_type = getattr(module, name.title().replace("-", ""))
    return tyro.cli(
        command_type,
        prog=f"sim2real {name}",
        args=command_type.own_arguments(arguments[1:]),
        config=(tyro.conf.FlagCreatePairsOff,),
    )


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
