"""The tasks that exist. Gymnasium's registry holds them, and ours load on first use."""

import pkgutil
import sys
from pathlib import Path
from typing import Any, TypeVar

import gymnasium

from .engine.contract import check_class
from .engine.env import env_types
from .engine.task import Task
from .errors import UsageError
from .user_code import import_file

TASKS: dict[str, str] = {}
"""The env id of each task, by the task's name."""

TaskType = TypeVar("TaskType", bound=type[Task])


def _register(title: str, single: Any, batch: Any, **keywords: Any) -> str:
    """The core keeps time and checks the order of calls itself, so `gym.make` adds no wrapper."""
    env_id = f"Sim2Real/{title}-v0"
    gymnasium.registry.pop(env_id, None)
    gymnasium.register(
        env_id,
        entry_point=single,
        vector_entry_point=batch,
        order_enforce=False,
        disable_env_checker=True,
        kwargs=keywords,
    )
    return env_id


def _register_lazily(title: str, package: str, **keywords: Any) -> str:
    path = f"{__package__}.{package}.task:{title.removeprefix('Unity')}"
    return _register(title, f"{path}Env", f"{path}VectorEnv", **keywords)


TASKS["line"] = _register_lazily("LineFollowing", "line")
TASKS["campus"] = _register_lazily("CampusDriving", "campus")
TASKS["detective"] = _register_lazily("Detective", "detective")
_register_lazily("UnityCampusDriving", "campus", backend="unity")


def register_task(task: TaskType) -> TaskType:
    """Decorate a `Task` to give it the env `Sim2Real/ClassName-v0`, single and batched."""
    check_class(task)
    is_taken = task.name in TASKS or f"Sim2Real/{task.__name__}-v0" in gymnasium.registry
    if is_taken and task.name not in (each.name for each in registered_at_run_time()):
        raise UsageError(f"there is already a task {task.name!r} or {task.__name__}: rename yours")
    TASKS[task.name] = _register(task.__name__, *env_types(task))
    return task


def registered_at_run_time() -> list[type[Task]]:
    """The tasks that another process would not get by importing this package."""
    return [task_type(name) for name in TASKS if not isinstance(_entry_point(name), str)]


def find_task(task: str) -> str:
    """The name of a task that is given by name, or as the Python file that registers it."""
    if not task.lower().endswith(".py"):
        _entry_point(task)
        return task
    module = import_file(Path(task))
    own = [each for each in registered_at_run_time() if each.__module__ == module.__name__]
    found = [each.name for each in own if any(each is value for value in vars(module).values())]
    if len(found) != 1:
        raise UsageError(f"{task} must have one class with @register_task, and has {len(found)}")
    return found[0]


def source_of(name: str) -> str:
    """What names the task on a command line: for a user's own, its file."""
    if isinstance(_entry_point(name), str):
        return name
    return vars(sys.modules[task_type(name).__module__]).get("__file__", "YOUR_TASK.py")


def task_type(name: str) -> type[Task]:
    """The `Task` subclass of that name."""
    env = _entry_point(name)
    return (pkgutil.resolve_name(env) if isinstance(env, str) else env).task_type


def _entry_point(name: str) -> Any:
    if name not in TASKS:
        raise UsageError(
            f"there is no task {name!r}: choose from {', '.join(TASKS)}, or give the .py file of "
            "your own, which for a policy goes in --task"
        )
    return gymnasium.registry[TASKS[name]].entry_point
