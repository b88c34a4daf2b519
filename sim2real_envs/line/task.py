"""The line-following task and its two envs."""

from typing import Any

import numpy as np

from ..engine.env import TaskEnv, TaskVectorEnv
from ..engine.robot import BEBOP
from ..engine.scene import Layout, Mesh, Scene
from ..engine.task import Task, Worlds
from ..errors import check_choice, check_count
from . import routes, rules, world
from .colours import parse_colour, random_colour, shades_of
from .floors import Floor, floor_textures

_SLOWEST_PACE_MPS = 0.2
_FLOOR_MARGIN_M = 40.0


class LineFollowing(Task):
    """Fly along a tube on the floor to its end. `docs/line.md` is the reference."""

    name = "line"
    classes = {"background": (0, 0, 0), "line": (255, 255, 255)}  # noqa: RUF012
    default_robot = BEBOP
    default_rate_hz = 10.0
    waypoint_reach_m = rules.WAYPOINT_REACH_M

    def __init__(
        self,
        line: Any = "spline",
        floor: Floor = "procedural",
        cue_color: Any = "blue",
        distractors: int | None = None,
        start: str = "beginning",
    ) -> None:
        self.cue = cue = parse_colour(cue_color)
        is_named = isinstance(line, str)
        shape = (
            routes.SHAPES.index(check_choice("line", line, routes.SHAPES))
            if is_named
            else routes.GIVEN
        )
        points = np.zeros((0, 2)) if is_named else routes.resample(line)
        is_white = isinstance(floor, str) and floor == "white"
        if distractors is None:
            distractors = 0 if is_white else 3 if shape == routes.PAPER else 8
        textures = floor_textures(floor, cue)
        rng = np.random.default_rng(0)
        self._design = world.Design(
            shape=shape,
            given_points=points,
            starts_anywhere=check_choice("start", start, ["beginning", "anywhere"]) == "anywhere",
            floor_count=len(textures),
            floor_is_white=is_white,
            strays=check_count("distractors", distractors, 0, 64),
            cue=cue,
            cue_shades=shades_of(cue, 512),
            stray_colours=np.array([random_colour(rng, 1, unlike=cue) for _ in range(256)]),
        )
        self._capacity = len(points) or round(routes.LONGEST_SHAPE_M / routes.SPACING_M)
        self.scene = Scene(
            [Mesh.ground(_FLOOR_MARGIN_M + np.abs(points).max(initial=0), world.FLOOR_MATERIAL)],
            textures,
        )
        self.time_limit_s = 5 + self._capacity * routes.SPACING_M / _SLOWEST_PACE_MPS

    def allocate(self, count: int) -> Layout:
        size, strays = (count, self._capacity), self._design.strays
        self._courses = world.Courses(
            np.zeros(count, world.COURSE), np.zeros((*size, 2)), np.zeros(size)
        )
        tubes = self._capacity + strays * world.STRAY_PIECES
        return Layout.empty(count, world.FIRST_STRAY_MATERIAL + strays, instances=1, tubes=tubes)

    def reset(self, worlds: Worlds, which: np.ndarray, randomize: float) -> None:
        world.lay_out(worlds, self._courses, self._design, which, randomize)

    def judge(self, worlds: Worlds, which: np.ndarray, step_s: float) -> None:
        rules.judge(worlds, self._courses, which, step_s)

    def route(self, index: int = 0) -> np.ndarray:
        return self._courses.points[index, : self._courses.states["count"][index]].copy()


class LineFollowingEnv(TaskEnv):
    task_type = LineFollowing


class LineFollowingVectorEnv(TaskVectorEnv):
    task_type = LineFollowing
