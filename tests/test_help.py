"""What `help()` tells a newcomer."""

import ast
import importlib
import inspect
import pydoc
import re
from contextlib import closing
from itertools import pairwise

import gymnasium as gym
import pytest

from checkout import ROOT
from sim2real_envs import TASKS
from sim2real_envs.engine.simulator import Simulator
from sim2real_envs.registry import task_type
from tasks import BUILT_IN

TOP_LEVELS = [*ROOT.glob("sim2real_*/__init__.py"), *ROOT.glob("*/sim2real_*/__init__.py")]
EXPORTERS = [
    ".".join(path.parent.relative_to(top.parents[1]).parts)
    for top in sorted(TOP_LEVELS)
    for path in sorted(top.parent.rglob("__init__.py"))
    if "__all__" in path.read_text(encoding="utf-8")
]
LOADED_ON_FIRST_USE = {"sim2real_agents": ["to_bundle"], "sim2real_wrappers": ["SB3VecEnv"]}


def docstring(module, name):
    """Its own, and not a parent's or the one that Python makes of a record's fields."""
    value = getattr(module, name)
    if inspect.isclass(value) or inspect.isfunction(value) or inspect.ismodule(value):
        return "" if (value.__doc__ or "").startswith(f"{name}(") else value.__doc__
    # A constant's is the string beneath its assignment.
    for node, following in pairwise([*ast.parse(inspect.getsource(module)).body, None]):
        if isinstance(node, ast.ImportFrom) and name in (each.name for each in node.names):
            source = "." * node.level + node.module
            return docstring(importlib.import_module(source, module.__package__), name)
        if re.match(rf"{name}\b", ast.unparse(node)) and isinstance(following, ast.Expr):
            return ast.literal_eval(following.value)
    return ""


@pytest.mark.parametrize("package", EXPORTERS)
def test_every_exported_name_has_a_docstring(package):
    module = importlib.import_module(package)
    names = [*module.__all__, *LOADED_ON_FIRST_USE.get(package, [])]
    assert [name for name in names if not docstring(module, name)] == []


def test_no_package_with_exports_is_missed():
    assert {"sim2real_envs", "sim2real_envs.campus.maps", "sim2real_bridges"} <= set(EXPORTERS)


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_the_help_of_an_env_lists_its_keywords(task, env_id, make):
    shared = inspect.signature(Simulator).parameters.values()
    keywords = [
        *inspect.signature(task_type(task)).parameters,
        *(each.name for each in shared if each.kind is each.KEYWORD_ONLY),
        "render_mode",
    ]
    with closing(make(env_id)) as env:
        heading = pydoc.render_doc(type(env.unwrapped), renderer=pydoc.plaintext)
    heading = heading.partition("Method resolution order")[0]
    assert [name for name in keywords if not re.search(rf"\b{name}(: |=)", heading)] == []
    assert task_type(task).__doc__.splitlines()[0] in heading


@pytest.mark.parametrize("task", BUILT_IN)
def test_the_help_of_a_built_in_env_explains_it_and_each_keyword_of_its_task(task):
    with gym.make(TASKS[task]) as env:
        entries = set(re.findall(r"^ *([\w ]+):", env.unwrapped.__doc__, re.MULTILINE))
    assert entries >= {"Observation space", "Action space", "Reward", "Episode end"}
    assert entries >= inspect.signature(task_type(task)).parameters.keys()
