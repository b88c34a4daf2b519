"""The line-following task and its two envs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..engine.env import env_types
from ..engine.render.camera import Camera
from ..engine.scene.layout import Layout, Mesh, Scene
from ..engine.task import Task, Way, Worlds
from ..engine.vehicles.robot import AnyRobot
from ..errors import UsageError, check_choice, check_count
from . import room, routes, rules, world
from .colours import is_grey, parse_colour, random_colour, shades_of
from .floors import FLOOR_NAMES, Floor, floor_textures

_SLOWEST_PACE_MPS = 0.2
_FLOOR_MARGIN_M = 40.0
_USUAL_COLOUR = "blue"
_LEAST_LINE_SHARE = 0.001  # of a mask
_USUAL_ROBOTS = {"drone": "bebop", "ground": "turtlebot4"}


class LineFollowing(Task, checked=False):
    """Follow a tube or tape on the floor to its end. `docs/line.md` is the reference.

    Observation space:
        The camera's RGB picture in `uint8`, 200 × 200 on the drone. Several cameras give a `Dict`.

    Action space:
        `Box(-1, 1)`, times `action_scale`. A drone takes forward, left and upward speed and yaw
        rate, and a ground robot forward speed and yaw rate. With `control="waypoint"`, it is the
        x, y and z of a point to head for.

    Reward:
        The metres gained along the line, less 1 for each metre-second away from the line or from
        the starting height, and 5 for losing the line.

    Episode end:
        Terminated near the line's end, with `info["is_success"]`, or on losing the line: 0.5 m to
        its side (0.3 m on the ground), or flying below 0.3 m or above 2 m. Truncated after 60 s,
        or later for a slow robot. On your own points, the limit follows the line's length.

    Args:
        line: `spline`, `paper`, `spiral`, or your own (x, y) points in metres.
        floor: `procedural`, `white`, `grid`, a folder of photos, or a list of RGB arrays.
        cue_color: the line's colour, as a name, `#rrggbb`, or RGB from 0 to 255.
        distractors: the most cables of other colours. By default 8, but 3 on `paper` lines and
            none on the white floor.
        start: at the line's `beginning`, or `anywhere` along it.
        vehicle: `drone` or `ground`. By default, the robot's.
        robot: a profile's name or file, or a `Robot`. By default `bebop`, or on the ground
            `turtlebot4`.
    """

    name = "line"
    classes = {"background": (0, 0, 0), "line": (255, 255, 255)}  # noqa: RUF012
    text_keywords = ("line", "floor", "cue_color", "start", "vehicle")
    asset_keywords = ("floor",)
    training = "sim2real_agents.training.tasks.line:LineTraining"
    mask_score = "sim2real_agents.evaluation.masks:LineScore"
    default_robot = "bebop"
    default_rate_hz = 10.0
    waypoint_reach_m = rules.WAYPOINT_REACH_M
    way, may_wait = "line", False
    flying_heights_m = (0.6, 1.5)

    def __init__(
        self,
        line: Any = "spline",
        floor: Floor = "procedural",
        cue_color: Any = _USUAL_COLOUR,
        distractors: int | None = None,
        start: str = "beginning",
        vehicle: str | None = None,
        robot: AnyRobot | None = None,
    ) -> None:
        usual = _USUAL_ROBOTS[check_choice("vehicle", vehicle or "drone", _USUAL_ROBOTS)]
        super().__init__(usual if robot is None else robot)
        if vehicle not in (None, self.robot.vehicle):
            raise UsageError(
                f"vehicle is {vehicle!r}, but {self.robot.name} is a {self.robot.vehicle} vehicle"
            )
        self._rules = rules.Rules.for_robot(self.robot)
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
            on_ground=not self.robot.flies,
            floor_count=len(textures),
            floor_is_white=is_white,
            strays=check_count("distractors", distractors, 0, 64),
            cue=cue,
            cue_shades=shades_of(cue, 512),
            stray_colours=np.array([random_colour(rng, 1, unlike=cue) for _ in range(256)]),
        )
        self._capacity = len(points) or round(routes.LONGEST_SHAPE_M / routes.SPACING_M)
        ground = Mesh.ground(_FLOOR_MARGIN_M + np.abs(points).max(initial=0), world.FLOOR_MATERIAL)
        self.scene = Scene([ground, *room.room_meshes()], textures)
        pace_mps = min(_SLOWEST_PACE_MPS, 0.6 * self.robot.speed_limits[0])
        self.time_limit_s = 5 + self._capacity * routes.SPACING_M / pace_mps

    @classmethod
    def way_in(cls, mask: np.ndarray, camera: Camera) -> Way:
        """At its end, a line comes in from below and stops short of the top and of the horizon."""
        rows, columns = np.nonzero(mask)
        if len(rows) < _LEAST_LINE_SHARE * mask.size:
            return "none"
        rows, columns = (rows + 0.5) / mask.shape[0], (columns + 0.5) / mask.shape[1]
        tilt = math.tan(math.radians(min(camera.mount.pitch_deg, 89)))
        horizon = max(0.5 - tilt / camera.tan_half_fov[1] / 2, 0)
        stops_short = rows.min() > horizon + 0.3 * (1 - horizon)
        leaves_aside = np.abs(columns - 0.5).max() > 0.48
        return "ends" if stops_short and rows.max() > 0.95 and not leaves_aside else "ahead"

    @classmethod
    def needs_colour(cls, keywords: Mapping[str, Any]) -> bool:
        return not is_grey(parse_colour(keywords.get("cue_color", _USUAL_COLOUR)))

    @classmethod
    def portable(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        kept = super().portable(keywords)
        floor = kept.pop("floor", None)
        return kept | ({"floor": floor} if isinstance(floor, str) and floor in FLOOR_NAMES else {})

    def allocate(self, count: int) -> Layout:
        size, strays = (count, self._capacity), self._design.strays
        self._courses = world.Courses(
            np.zeros(count, world.COURSE), np.zeros((*size, 2)), np.zeros(size)
        )
        tubes = self._capacity + strays * world.STRAY_PIECES
        materials = world.FIRST_STRAY_MATERIAL + strays + room.MATERIALS
        return Layout.empty(count, materials, 1 if self.robot.flies else 2 + room.FURNITURE, tubes)

    def reset(
        self, worlds: Worlds, which: np.ndarray, randomize: float, poses: np.ndarray | None
    ) -> None:
        world.lay_out(worlds, self._courses, self._design, which, randomize)

    def judge(self, worlds: Worlds, which: np.ndarray, step_s: float) -> None:
        rules.judge(worlds, self._courses, self._rules, which, step_s)

    def route(self, index: int = 0) -> np.ndarray:
        return self._courses.points[index, : self._courses.states["count"][index]].copy()


LineFollowingEnv, LineFollowingVectorEnv = env_types(LineFollowing)
