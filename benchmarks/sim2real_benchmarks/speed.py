"""`bench speed`: steps a second through each interface, beside the peers that are installed."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from statistics import median
from typing import Any

import gymnasium as gym

from sim2real_envs import TASKS
from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.engine.vehicles.robot import find_robot
from sim2real_envs.errors import check_range
from sim2real_envs.registry import task_type

from .common import peers, workloads
from .common.report import Results, Table, bars
from .common.timing import ROUNDS, Case, Steps, rates

# Each size, and ViZDoom's mode that is nearest it in pixels.
_SIZES = {
    (32, 48): "160X120",
    (84, 84): "160X120",
    (120, 160): "160X120",
    (200, 200): "256X160",
    (240, 320): "320X240",
    (480, 640): "640X480",
}
_MASK_SIZE, _BATCH_SIZES = (84, 84), ((32, 48), (200, 200), (480, 640))
_MASKS = ("SegmentationObservation",)
_BATCH, _PYBULLET = "batch of 64", "one env, PyBullet"
_IN_MUJOCO = {"line": "MuJoCo"}  # the tasks that have a likeness there
_COMMANDS = {
    "sim2real --help": ["-m", "sim2real_cli", "--help"],
    "sim2real inspect line": ["-m", "sim2real_cli", "inspect", "line"],
} | {
    f"Python's start to the first {task} frame": [
        "-c",
        f"import gymnasium, sim2real_envs; gymnasium.make({TASKS[task]!r}).reset()",
    ]
    for task in TASKS
}

Rates = dict[Any, list[float]]


def _case(steps: Callable[..., Steps], *arguments: Any, **keywords: Any) -> Case:
    return Case(partial(steps, *arguments, **keywords), keywords.get("threads", 1))


def _interfaces(task: str) -> dict[str, Case]:
    batch, single = partial(_case, workloads.batch, task), partial(_case, workloads.single, task)
    kind = task_type(task)
    cases = {
        "one env": single(),
        "one env, and render": single(render_mode="rgb_array"),
        _BATCH: batch(),
        "on two threads, by the wall's clock": batch(threads=2),
        "SB3VecEnv": _case(workloads.sb3, task),
        "FrameStack": batch(wrappers=("FrameStack",)),
        "SegmentationObservation": batch(wrappers=_MASKS),
        "the same, and MaskNoise": batch(wrappers=(*_MASKS, "MaskNoise")),
        "WaypointObservation": batch(wrappers=("WaypointObservation",)),
    }
    if not find_robot(kind.default_robot).flies:
        cases["DiscreteSteering"] = batch(wrappers=("DiscreteSteering",))
    if kind.keeps_score:
        cases["ClueReader, on the truth"] = batch(wrappers=("ClueReader",))
        cases["starting all over the course"] = batch(start="anywhere")
    if kind.mask_score:
        cases["segment, a folder at 480×640"] = _case(workloads.segment, task, False)
        cases["segment, a video at 480×640"] = _case(workloads.segment, task, True)
    cases["the shipped policy, with one env"] = _case(workloads.policy, task, 1)
    cases["the shipped policy, with 16"] = _case(workloads.policy, task, 16)
    return cases | ({_PYBULLET: single(backend="pybullet")} if find_spec("pybullet") else {})


def _cases_of(task: str) -> dict[Any, Case]:
    batch = partial(_case, workloads.batch, task)
    cases: dict[Any, Case] = {(task, size, 64): batch(image_size=size) for size in _SIZES}
    cases[task, "masks"] = batch(wrappers=_MASKS, image_size=_MASK_SIZE)
    for size in _BATCH_SIZES:
        cases[task, size, 1] = _case(workloads.single, task, image_size=size)
        cases[task, size, 1024] = batch(1024, image_size=size)
    return cases | {_key(task, name): case for name, case in _interfaces(task).items()}


@cache
def _key(task: str, interface: str) -> Any:
    """The plain batch is one of those that are timed by size, so it is timed only once."""
    if interface != _BATCH:
        return task, interface
    with gym.make(TASKS[task]) as env:
        return task, camera_env(env).camera.size, 64


def measure(seconds: float = 0.6) -> Results:
    check_range("seconds", seconds, 0.01, 600)
    groups = [*map(_cases_of, TASKS), {size: _case(workloads.writing, size) for size in _SIZES}]
    if find_spec("vizdoom"):
        groups.append({mode: _case(peers.vizdoom_gray, mode) for mode in _SIZES.values()})
    if find_spec("mujoco"):
        groups.append({"MuJoCo": _case(peers.mujoco_tube)})
    found = rates(groups, seconds)
    tables = [_by_size(found), _by_batch(found), _by_interface(found), _against(found), _start_up()]
    shown = {task: found[task, (200, 200), 64] for task in TASKS}
    shown |= {f"{task} in PyBullet": found.get((task, _PYBULLET), []) for task in TASKS}
    shown |= {"ViZDoom": found.get("256X160", []), "MuJoCo": found.get("MuJoCo", [])}
    label = "steps per CPU-second, at about 200 × 200"
    return Results(tables, bars({k: v for k, v in shown.items() if v}, label, is_log=True))


def _spread(samples: list[float]) -> str:
    return f"{median(samples):,.0f} ±{(max(samples) - min(samples)) / 2 / median(samples):.0%}"


def _ratio(found: Rates, ours: Any, theirs: Any) -> float | None:
    return median(found[ours]) / median(found[theirs]) if {ours, theirs} <= found.keys() else None


def _by_size(found: Rates) -> Table:
    rows = []
    for task in TASKS:
        pictures = [((task, size, 64), size, "colour") for size in _SIZES]
        for key, size, layer in [*pictures, ((task, "masks"), _MASK_SIZE, "masks")]:
            mode = _SIZES[size]
            rows.append(
                {
                    "task": task,
                    "pictures": f"{size[0]}×{size[1]} {layer}",
                    "steps": _spread(found[key]),
                    "vizdoom-gray": _spread(found[mode]) if mode in found else None,
                    "times_ViZDoom": _ratio(found, key, mode),
                    "times_the_cost_of_writing": _ratio(found, size, key),
                }
            )
    notes = (
        "Steps per CPU-second of a batch of 64 on one core, with default settings, random actions "
        f"and resets. Each is the median of {ROUNDS} fresh processes, with half their range. "
        "ViZDoom draws its nearest mode, of which the smallest is 160×120. The last column is a "
        "step's time over that of merely setting its pictures' bytes."
    )
    return Table("Against ViZDoom", rows, notes)


def _by_batch(found: Rates) -> Table:
    rows = [
        {"task": task, "pictures": f"{size[0]}×{size[1]}"}
        | {f"{count:,}": _spread(found[task, size, count]) for count in (1, 64, 1024)}
        | {"cost_at_1,024_over_64": _ratio(found, (task, size, 64), (task, size, 1024))}
        for task in TASKS
        for size in _BATCH_SIZES
    ]
    return Table("By the number of envs", rows, "Steps per CPU-second. One env is `gym.make`.")


def _by_interface(found: Rates) -> Table:
    rows: dict[str, dict[str, str]] = {}
    for task in TASKS:
        for name in _interfaces(task):
            rows.setdefault(name, {"interface": name})[task] = _spread(found[_key(task, name)])
    notes = (
        "Steps or pictures per CPU-second, at each task's default size. Wrappers are on a batch of "
        "64. A policy's figure includes its env, at the size that the policy needs."
    )
    return Table("By interface", list(rows.values()), notes)


def _against(found: Rates) -> Table:
    rows = [
        {
            "task": task,
            "one_env_over_PyBullet": _ratio(found, (task, "one env"), (task, _PYBULLET)),
            "a_batch_over_PyBullet": _ratio(found, _key(task, _BATCH), (task, _PYBULLET)),
            "a_batch_over_MuJoCo": _ratio(found, _key(task, _BATCH), _IN_MUJOCO.get(task)),
        }
        for task in TASKS
    ]
    notes = (
        "PyBullet has the same scene and rules. MuJoCo has a camera that glides over a tube, with "
        "no vehicle, textures or reward."
    )
    return Table("Against other 3D simulators", rows, notes)


def _start_up() -> Table:
    def seconds(arguments: list[str]) -> float:
        started_s = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started_s

    rows = [
        {"command": name, "seconds": median(seconds(arguments) for _ in range(ROUNDS))}
        for name, arguments in _COMMANDS.items()
    ]
    return Table("Start-up", rows, "Once kernels are compiled.")
