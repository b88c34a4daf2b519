"""Options that several commands share."""

import ast
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_agents import Bundle, Policy, load_policy
from sim2real_agents.jobs.progress import console
from sim2real_agents.jobs.stopping import stoppable
from sim2real_agents.jobs.workers import Workers
from sim2real_envs import TASKS
from sim2real_envs.command_line import command_line
from sim2real_envs.engine.backends import is_simulated
from sim2real_envs.errors import UsageError, import_extra
from sim2real_envs.registry import task_type

Assignments = Annotated[list[str], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="KEY=VALUE")]
_NOT_FOR_ENVS = {"seed", "task", "episodes", "policy", "workers", "autoreset_mode", "wrappers"}


def new_name(stem: str, suffix: str = "") -> Path:
    """A path under runs/, named by the time."""
    return Path("runs", f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}{suffix}")


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """If the block is stopped, say how to go on with its folder."""
    try:
        with stoppable():
            yield
    except KeyboardInterrupt:
        if any(folder.glob("[!.]*")):
            words = command_line(out=folder, resume=True)
            console.print(f"To go on, repeat the command with: {words}")
        raise


def run_folder(out: Path | None, resume: bool, stem: str) -> Path:
    """The folder that `--out` and `--resume` mean."""
    if resume and out is None:
        raise UsageError("--resume needs --out, the folder of the run")
    return out or new_name(stem)


def check_task(given: str, own: str) -> None:
    """Refuse a `--task` that a bundle would ignore. `line` is the default, and a file registers."""
    if given not in (PolicyCommand.task, own) and given in TASKS:
        raise UsageError(f"--task {given} would do nothing, because this policy is for {own}")


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """The values of an option that takes KEY=VALUE."""
    values = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise UsageError(f"expected KEY=VALUE, such as randomize=0.5; got {assignment!r}")
        values[key] = _parse_value(text)
    return values


def _parse_value(text: str) -> Any:
    """A Python literal, or words with commas between them as a list, or else text."""
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    if "," not in text or "(" in text or os.path.lexists(os.path.expanduser(text)):  # noqa: PTH111
        return text  # such as rgb(1,2,3), or a file with a comma in its name
    return [word.strip() for word in text.removeprefix("[").removesuffix("]").split(",")]


@dataclass(kw_only=True)
class RosOptions:
    """For a command that takes the remappings that launch files add."""

    ros_arguments: tyro.conf.Suppress[tuple[str, ...]] = ()

    def remap(self, arguments: list[str]) -> None:
        self.ros_arguments = tuple(arguments)


@dataclass(kw_only=True)
class Command:
    """What `main` parses and runs. A subclass's fields are its options."""

    json: bool = False
    """Print one JSON object on stdout."""

    @staticmethod
    def own_arguments(arguments: list[str]) -> list[str]:
        """Those that it should parse."""
        return arguments

    def prepare(self, for_ros: list[str]) -> None:
        """Called before `run`, with the arguments that were meant for ROS."""
        if isinstance(self, RosOptions):
            self.remap(for_ros)
        elif for_ros:
            raise UsageError(f"{for_ros[0]} is for ROS, which this command does not use")

    def run(self) -> dict[str, Any]:
        """Do the work, and give what to print."""
        raise NotImplementedError


@dataclass(kw_only=True)
class ClusterOptions:
    ray: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None
    """Run on this Ray cluster: HOST:PORT, or auto."""

    def workers(self) -> Workers:
        if self.ray is None:
            return Workers()
        return import_extra("sim2real_agents.jobs.cluster", "ray").Cluster(self.ray)


@dataclass(kw_only=True)
class EnvCommand(Command):
    robot: str | None = None
    """The robot to simulate: a shipped profile, such as enph353 or husky, or a TOML file."""
    set: Assignments = field(default_factory=list)
    """An env keyword, such as line=spiral or image_size=84,84. Repeatable."""
    backend: str | None = None
    """native, pybullet, or unity with --set file_name=BUILD or else the Editor."""

    def prepare(self, for_ros: list[str]) -> None:
        super().prepare(for_ros)
        if not is_simulated(self.keywords):  # so that the back end's own process ends too
            signal.signal(signal.SIGTERM, signal.default_int_handler)

    @property
    def keywords(self) -> dict[str, Any]:
        given = parse_assignments(self.set)
        if clashes := given.keys() & _NOT_FOR_ENVS:
            raise UsageError(
                f"{min(clashes)} is not an env keyword: see this command's own options"
            )
        named = {"robot": self.robot, "backend": self.backend}
        return {key: value for key, value in named.items() if value} | given


@dataclass(kw_only=True)
class PolicyCommand(EnvCommand):
    policy: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="POLICY")]
    """A shipped name, a bundle, expert, or your own controller as file.py:name."""
    task: str = "line"
    """The task of the expert or of a controller, or the .py file of your own task."""
    segmenter: str | None = None
    """An ONNX file, or a policy that has a segmenter, whose masks to act on; or truth."""

    def load(self) -> Policy:
        policy = load_policy(self.policy, self.task, self.segmenter)
        check_task(self.task, policy.task)
        return policy

    def load_to_score(self) -> Policy:
        """Scores compare only in the usual conditions, so say where training's were others."""
        policy = self.load()
        trained = policy.training_conditions if isinstance(policy, Bundle) else {}
        if trained.keys() - self.keywords.keys():
            trained = dict.fromkeys(task_type(policy.task).evaluation_keywords, False) | trained
            words = command_line(set={k: v for k, v in trained.items() if k not in self.keywords})
            console.print(f"This runs in the usual conditions. For those of training, add: {words}")
        return policy
