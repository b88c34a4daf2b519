"""The tasks that invariants run over, and the built-in ones under a user's name."""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import gymnasium as gym

from checkout import GATES
from sim2real_agents import load_policy
from sim2real_envs import TASKS
from sim2real_envs.registry import find_task, task_type

BUILT_IN = list(TASKS)
SOURCES = {name: name for name in BUILT_IN} | {"gates": str(GATES)}
"""What a command line calls each task, by its name."""


@contextmanager
def forgotten_afterwards():
    """The tasks that are registered within, as when a command's process ends."""
    with patch.dict(TASKS), patch.dict(gym.registry):
        yield


def write_renamed(parent, folder):
    """A user's file with the task `mine`, which differs from a built-in one in its name alone."""
    task, path = task_type(parent), folder / "mine.py"
    path.write_text(f"""
from sim2real_envs import register_task
from {task.__module__} import {task.__name__}

@register_task
class Mine({task.__name__}):
    name = "mine"
""")
    return path


def shipped_for(mine, parent):
    """The parent's shipped policy, as a bundle of the task in that file."""
    with forgotten_afterwards():
        renamed = replace(load_policy(parent), task=find_task(str(mine)))
        return renamed.save(mine.with_name("bundle"))
