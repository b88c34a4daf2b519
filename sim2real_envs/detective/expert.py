"""The privileged expert. It follows a racing line, and yields to the NPCs.

What it does depends only on where things are, and not on their speeds or timers, so that a policy
can learn it from single pictures.
"""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from ..engine.kernels.geometry import clamp, put, turn, wrap_angle
from ..engine.kernels.jit import Record, compiled, inlined
from ..engine.scene.paths import evenly_spaced, locate, point_at
from . import course, npcs
from .world import ROUTE_SPACING_M, Path, build

WAYPOINT_REACH_M = 0.5
TOP_SPEED_MPS, _TOP_YAW_RATE = 1.5, 4.0
_CORNERING_MPS2, _TURNING_RATE, _BRAKING_MPS2 = 3.2, 3.0, 2.6
_SMOOTHING_M, _PREVIEW_S = 0.11, 0.15
_HEADING_GAIN_PER_S, _REJOIN_M, _REJOIN_S = 3.2, 0.1, 0.33
_APPROACH_PER_S = 3.0

# The x, y and top speed from there on. The line swings wide before a board on the inside of a
# bend, and turns towards it, because from the middle of the road the camera would miss it. It
# keeps between the mound and Baby Yoda's loop, which it never crosses.
_TO_LAKE = [
    (5.5, 2.5, 1.5), (5.52, 1.85, 1.5), (5.43, 1.6, 1.5), (5.2, 1.45, 1.5),
    (4.72, 1.45, 1.3), (4.47, 1.38, 1.5), (4.455, 0.9, 1.5), (4.47, 0.0, 1.5),
    (4.62, -0.27, 1.5), (4.9, -0.4, 1.5), (5.25, -0.38, 1.5), (5.5, -0.52, 0.9),
    (5.47, -0.9, 1.2), (5.55, -1.35, 1.5), (5.5, -1.9, 1.5), (5.35, -2.18, 1.5),
    (5.05, -2.28, 1.5), (4.75, -2.2, 1.0), (4.58, -1.95, 1.2), (4.62, -1.46, 0.8),
    (4.35, -1.35, 0.9), (4.05, -1.31, 1.3), (3.8, -1.35, 1.5), (3.56, -1.6, 1.5),
    (3.48, -1.9, 1.5), (3.3, -2.17, 1.5), (3.0, -2.29, 1.5), (2.0, -2.29, 1.5),
    (1.7, -2.17, 1.5), (1.52, -1.9, 1.5), (1.42, -1.62, 1.5), (1.15, -1.45, 1.5),
    (0.75, -1.46, 1.5), (0.5, -1.36, 0.9), (0.53, -1.0, 1.2), (0.45, -0.55, 1.5),
    (0.5, 0.0, 1.5), (0.64, 0.3, 1.5), (0.95, 0.45, 1.5), (1.95, 0.45, 1.5),
    (2.3, 0.62, 1.5), (2.48, 0.95, 1.5), (2.48, 1.8, 1.5), (2.3, 2.14, 1.5),
    (1.95, 2.31, 1.5), (0.8, 2.39, 1.5), (0.5, 2.3, 0.9), (0.52, 1.95, 1.0),
    (0.38, 1.56, 1.5), (0.15, 1.4, 1.5),
]  # fmt: skip
_CAUSEWAYS = {
    2024: [(-0.3, 1.4, 1.5), (-2.6, 1.41, 1.2)],
    2025: [
        (-0.24, 1.41, 0.9), (-0.72, 1.565, 0.9), (-1.2, 1.935, 0.9), (-1.68, 1.79, 1.0),
        (-2.16, 1.56, 1.0), (-2.64, 1.4, 1.0),
    ],
}  # fmt: skip
_TO_SUMMIT = [
    (-3.05, 1.42, 1.5), (-3.36, 1.25, 1.5), (-3.52, 0.9, 1.5), (-3.7, 0.58, 1.5),
    (-4.0, 0.38, 1.1), (-4.27, 0.04, 1.0), (-4.57, -0.45, 0.9), (-4.58, -0.8, 0.9),
    (-4.4, -1.05, 1.0), (-4.15, -1.33, 0.9), (-4.08, -1.75, 0.9), (-4.1, -2.1, 0.8),
    (-4.04, -2.33, 0.8), (-3.6, -2.31, 0.9), (-2.9, -2.3, 1.5), (-1.0, -2.28, 1.1),
    (-0.66, -2.2, 1.1), (-0.5, -1.9, 1.4), (-0.48, 0.0, 1.1), (-0.62, 0.32, 1.1),
    (-0.95, 0.44, 1.2), (-2.0, 0.44, 1.1), (-2.34, 0.32, 1.1), (-2.48, 0.0, 1.2),
    (-2.48, -0.8, 0.9), (-2.4, -1.17, 1.1), (-2.1, -1.33, 1.1), (-1.7, -1.32, 0.8),
    (-1.3, -1.27, 0.5),
]  # fmt: skip

# Where the robot keeps a board in view: its number, then from and to in x, then in y.
_GLANCES = (
    (2, 5.36, 5.8, -0.88, -0.54),
    (3, 4.48, 4.8, -1.54, -1.1),
    (4, 0.2, 0.64, -1.34, -1.0),
    (5, 0.2, 0.64, 1.97, 2.28),
    (7, -4.4, -3.98, -1.69, -1.48),
)
_GLANCE_MARGIN_M, _GLANCE_MPS = 0.27, 0.8

# Where the robot's centre waits at the crosswalk: first where it sees both kerbs, then closer.
_WATCH_Y, _CLOSE_Y = 1.14, 0.86
_PASSING_M = (0.0, 0.2, 0.17)  # how near each NPC's path may come to the line
_FOLLOWING_M, _WAITING_M, _LEAD_M = 0.3, 0.3, 0.8


class Line(NamedTuple):
    path: Path
    headings: np.ndarray  # unwrapped, for each piece
    speeds_mps: np.ndarray
    half_view_rad: float


@cache
def racing_line(edition: int, fov_deg: float = 80.0) -> Line:
    plan = np.array(_TO_LAKE + _CAUSEWAYS[edition] + _TO_SUMMIT)
    points = evenly_spaced(plan[:, :2], ROUTE_SPACING_M)
    points = np.pad(points, [(10, 10), (0, 0)], "reflect", reflect_type="odd")
    points = cv2.GaussianBlur(points, (1, 21), _SMOOTHING_M / ROUTE_SPACING_M)[10:-10]
    path = Path.through(points, build(edition)[1].terrain)
    points = path.points
    headings = np.unwrap(np.arctan2(*np.gradient(path.points, axis=0).T[::-1]))
    curvatures = np.abs(np.gradient(headings, ROUTE_SPACING_M)) + 1e-9
    starts = np.linalg.norm(points - plan[:, None, :2], axis=2).argmin(axis=1)
    caps = plan[np.searchsorted(starts, np.arange(len(points)), "right") - 1, 2]
    for _, left, right, bottom, top in _GLANCES:
        caps[((points > (left, bottom)) & (points < (right, top))).all(axis=1)] = _GLANCE_MPS
    speeds = np.minimum.reduce(
        [caps, (_CORNERING_MPS2 / curvatures) ** 0.5, _TURNING_RATE / curvatures]
    )
    speeds[-2:] = 0
    # No faster than it can brake from for what is ahead, or has reached from what is behind.
    gaps_m = np.abs(path.along_m - path.along_m[:, None])
    speeds = np.sqrt(speeds**2 + 2 * _BRAKING_MPS2 * gaps_m).min(axis=1)
    return Line(path, headings, speeds, math.radians(fov_deg / 2))


@compiled
def plan(line: Line, game: Record, body: Record, waypoint: np.ndarray, is_lost: bool) -> None:
    """Write the expert's rates, and the waypoint, which draws in as the expert yields."""
    points, along_m = line.path
    x, y, yaw = body.position[0], body.position[1], body.angles[2]
    first, last = (0, len(points)) if is_lost else (game.line_piece - 35, game.line_piece + 35)
    piece, distance_m, _ = locate(points, along_m, x, y, first, last)
    game.line_piece = piece
    near_x, near_y, heading = point_at(points, along_m, distance_m)
    left_m = turn(x - near_x, y - near_y, -heading)[1]
    usual_mps = line.speeds_mps[min(piece + 2, len(points) - 3)]
    heading -= math.atan(left_m / (_REJOIN_M + _REJOIN_S * usual_mps))
    is_glancing = False
    for number, left, right, bottom, top in _GLANCES:
        if left < x < right and bottom < y < top:
            dx, dy = course.BOARDS[number - 1, 0] - x, course.BOARDS[number - 1, 1] - y
            bearing, is_glancing = math.atan2(dy, dx), True
            aside = max(line.half_view_rad - _GLANCE_MARGIN_M / math.hypot(dx, dy), 0.0)
            heading = bearing + clamp(wrap_angle(heading - bearing), -aside, aside)
    error = wrap_angle(heading - yaw)

    room_m = min(
        _room_at_crosswalk(game.npcs[npcs.PEDESTRIAN], x, y), along_m[-1] - distance_m - 0.05
    )
    for kind in (npcs.TRUCK, npcs.YODA):
        room_m = min(room_m, _room_before(game.npcs[kind], kind, points, piece))
    allowed_mps = clamp(_APPROACH_PER_S * room_m, 0.0, TOP_SPEED_MPS)
    # A policy that averages two ways of standing still would stand for ever, so keep rolling.
    creep = 0.15 * (abs(error) < 1)
    caution = 4.5 if is_glancing else clamp(4.0 - 2.2 * usual_mps, 1.2, 2.5)
    speed = min(usual_mps, allowed_mps) * clamp(1.15 - caution * abs(error), creep, 1.0)
    ahead = min(piece + round(speed * _PREVIEW_S / ROUTE_SPACING_M), len(points) - 3)
    bend = (line.headings[ahead + 2] - line.headings[max(ahead - 1, 0)]) / (3 * ROUTE_SPACING_M)
    bend *= not is_glancing
    turning = speed * bend / (1 + 0.12 * speed * speed * abs(bend))  # it skids round faster
    yaw_rate = clamp(turning + _HEADING_GAIN_PER_S * error, -_TOP_YAW_RATE, _TOP_YAW_RATE)
    put(game.expert_rates, (speed, yaw_rate))

    goal_x, goal_y, _ = point_at(points, along_m, distance_m + 0.35)
    forward, leftward = turn(goal_x - x, goal_y - y, -yaw)
    share = min(1.0, allowed_mps / 0.5, WAYPOINT_REACH_M / max(math.hypot(forward, leftward), 1e-9))
    put(waypoint, (share * forward, share * leftward, 0.0))


@inlined
def _room_at_crosswalk(pedestrian: Record, x: float, y: float) -> float:
    """He may leave a kerb at any moment but just after crossing, so wait until he crosses."""
    if not pedestrian.is_present or abs(x - course.CROSSWALK[0]) > 0.9 or not 0.55 < y < 1.7:
        return math.inf
    if abs(pedestrian.x - min(x, 4.5)) < 0.19:
        return y - _CLOSE_Y + max(x - 4.55, 0.0)
    return y - _WATCH_Y + max(x - 4.55, 0.0) if y > _WATCH_Y - 0.13 else math.inf


@compiled
def _room_before(npc: Record, kind: int, points: np.ndarray, piece: int) -> float:
    """How far the robot may go: to behind the NPC, or to short of where it may be about to pass."""
    here_x, here_y = points[piece, 0], points[piece, 1]
    if not npc.is_present or math.hypot(npc.x - here_x, npc.y - here_y) > 1.6:
        return math.inf
    room_m, may_wait = math.inf, True
    for step in range(min(20, len(points) - piece)):
        x, y, ahead_m = points[piece + step, 0], points[piece + step, 1], step * ROUTE_SPACING_M
        if step > 1 and math.hypot(npc.x - x, npc.y - y) < _PASSING_M[kind]:
            is_ahead = turn(npc.x - here_x, npc.y - here_y, -_heading(points, piece))[0] > 0
            return min(room_m, ahead_m - _FOLLOWING_M) if is_ahead else room_m
        if may_wait and _gap_to_path(npc, kind, x, y) < _PASSING_M[kind]:
            may_wait = False
            if step > 2:  # nearer than that, it is safer to drive on
                room_m = ahead_m - _WAITING_M
    return room_m


@inlined
def _heading(points: np.ndarray, piece: int) -> float:
    return math.atan2(
        points[piece + 1, 1] - points[piece, 1], points[piece + 1, 0] - points[piece, 0]
    )


@compiled
def _gap_to_path(npc: Record, kind: int, x: float, y: float) -> float:
    """From a point to the next `_LEAD_M` of the NPC's loop."""
    from_x, from_y, goal, left_m, gap_m = npc.x, npc.y, npc.goal, _LEAD_M, math.inf
    while left_m > 0:
        dx, dy = npcs.GOALS[kind, goal, 0] - from_x, npcs.GOALS[kind, goal, 1] - from_y
        leg_m = math.hypot(dx, dy) + 1e-9
        share = (
            clamp(((x - from_x) * dx + (y - from_y) * dy) / leg_m, 0.0, min(leg_m, left_m)) / leg_m
        )
        gap_m = min(gap_m, math.hypot(from_x + share * dx - x, from_y + share * dy - y))
        from_x, from_y, goal, left_m = from_x + dx, from_y + dy, (goal + 1) % 12, left_m - leg_m
    return gap_m
