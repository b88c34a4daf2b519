"""The tasks that exist: ours, which load on first use, and users' own."""

import sys
from pathlib import Path
from typing import Any, TypeVar

import gymnasium

from .engine.contract import check_class
from .engine.env import TaskEnv, TaskVectorEnv
from .engine.task import Task
from .errors import UsageError
from .user_code import import_file

TASKS: dict[str, str] = {}
"""The env id of each task."""
USERS_TASKS: dict[str, type[Task]] = {}
UNITY = "Sim2Real/UnityCampusDriving-v0"

TaskType = TypeVar("TaskType", bound=type[Task])


def _register(env_id: str, single: Any, batch: Any, **keywords: Any) -> str:
    """The core keeps time and checks the order of calls itself, so `gym.make` adds no wrapper."""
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


for _name, _title in (
    ("line", "LineFollowing"),
    ("campus", "CampusDriving"),
    ("detective", "Detective"),
):
    _path = f"{__package__}.{_name}.task:{_title}"
    TASKS[_name] = _register(f"Sim2Real/{_title}-v0", f"{_path}Env", f"{_path}VectorEnv")
_register(
    UNITY, "sim2real_bridges:UnityBridge", "sim2real_bridges:UnityVectorBridge", task="campus"
)


def register_task(task: TaskType) -> TaskType:
    """Decorates a `Task`, and gives it the single and batched env `Sim2Real/ClassName-v0`."""
    check_class(task)
    env_id = f"Sim2Real/{task.__name__}-v0"
    if task.name not in USERS_TASKS and (task.name in TASKS or env_id in gymnasium.registry):
        raise UsageError(f"there is already a task {task.name!r} or {task.__name__}: rename yours")
    envs = (
        type(task.__name__ + base.__name__.removeprefix("Task"), (base,), {"task_type": task})
        for base in (TaskEnv, TaskVectorEnv)
    )
    USERS_TASKS[task.name], TASKS[task.name] = task, _register(env_id, *envs)
    return task


def find_task(task: str) -> str:
    """The name of a task that is given by name, or as the Python file that registers it."""
    if not task.lower().endswith(".py"):
        return _known(task)
    module = import_file(Path(task))
    own = [each for each in USERS_TASKS.values() if each.__module__ == module.__name__]
    found = [each.name for each in own if any(each is value for value in vars(module).values())]
    if len(found) != 1:
        raise UsageError(f"{task} must have one class with @register_task, and has {len(found)}")
    return found[0]


def source_of(name: str) -> str:
    """What names the task on a command line: for a user's own, its file."""
    if name not in USERS_TASKS:
        return name
    return getattr(sys.modules[USERS_TASKS[name].__module__], "__file__", "YOUR_TASK.py")


def task_type(name: str) -> Any:
    """The `Task` subclass, whose attributes name its classes and bound its waypoints."""
    entry_point: Any = gymnasium.spec(TASKS[_known(name)]).entry_point
    load = gymnasium.envs.registration.load_env_creator
    return USERS_TASKS.get(name) or load(entry_point).task_type  # type: ignore[union-attr]


def _known(name: str) -> str:
    if name not in TASKS:
        raise UsageError(
            f"there is no task {name!r}: choose from {', '.join(TASKS)}, or give the .py file of "
            "your own, which for a policy goes in --task"
        )
    return name
