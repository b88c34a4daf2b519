"""Progress, collisions, rewards and endings."""

import math

import numpy as np

from ..engine.kernels.geometry import boxes_overlap, clamp, put, turn
from ..engine.kernels.jit import Record, compiled, kernel
from ..engine.task import Worlds
from .actors import HUSKY_HALF_M, free_span, gap_to, move
from .atlas import Atlas, is_road
from .expert import plan
from .roads import GOAL_M, NO_EDGE, beside, distance_at, find
from .world import Drives, show_actors

REWARDS = ("progress", "coached", "nthu")
_PROGRESS, _COACHED, _NTHU = range(3)
TIME_LIMIT_S = 120.0
_HALF_WHEELBASE_M, _HALF_TRACK_M = 0.256, 0.278
_GOAL_PAY, _CRASH_COSTS = 5.0, (5.0, 10.0, 5.0)
_NTHU_STRAIGHT_PAY, _NTHU_TURN_PAY, _STRAIGHT_RAD_PER_S = 0.015, 0.01, 0.1
_WARY_M, _WARY_AHEAD_M, _TURN_BACK_M, _IDLE_MPS, _LINE_UP_M = 1.1, 3, 2.0, 0.4, 6.0


@kernel
def judge(
    worlds: Worlds, drives: Drives, atlas: Atlas, reward: int, which: np.ndarray, step_s: float
) -> None:
    for world in which:
        episode, body = worlds.episodes[world], worlds.bodies[world]
        drive, nodes = drives.states[world], drives.nodes[world]
        pay = _advance(atlas, drive, nodes, episode, body)
        drive.collided = _touches(drive, body)
        drive.left_road = not _wheels_on_road(atlas, atlas.sheets[drive.start.sheet], body)
        has_failed = drive.collided or drive.left_road
        if reward == _COACHED:
            has_failed |= drive.furthest_m - episode.progress_m > _TURN_BACK_M
            idleness = max(0.0, 1 - abs(episode.action[0]) / _IDLE_MPS)
            pay -= step_s * (
                idleness + 2 * _threat(drive, body) + _straying(atlas, drive, nodes, body)
            )
        episode.success = episode.progress_m >= GOAL_M and not has_failed
        episode.terminated = has_failed or episode.success
        if reward == _NTHU:
            is_straight = abs(episode.action[3]) < _STRAIGHT_RAD_PER_S
            pay = (_NTHU_STRAIGHT_PAY if is_straight else _NTHU_TURN_PAY) * (not episode.terminated)
        episode.reward = pay + _GOAL_PAY * episode.success - _CRASH_COSTS[reward] * has_failed

        if step_s > 0:
            move(episode.stream, atlas, drive, nodes, body, step_s)
        show_actors(drive, worlds.layout.instances[world], body)
        plan(atlas, drive, nodes, body, episode.waypoint)


@compiled
def _advance(
    atlas: Atlas, drive: Record, nodes: np.ndarray, episode: Record, body: Record
) -> float:
    """Find the robot on the road, and return the metres that it has gained.

    Its place on the road's middle leaps ahead inside a corner, and leaps onto a side road that it
    only passes. So progress follows that place no faster than the robot moves. What is still unpaid
    once it drives along a road again was a short cut, and earns nothing.
    """
    sheet, last_edge = atlas.sheets[drive.start.sheet], drive.edge if episode.steps else NO_EDGE
    x, y = body.position[0], body.position[1]
    moved_m = math.sqrt((x - drive.last_position[0]) ** 2 + (y - drive.last_position[1]) ** 2)
    put(drive.last_position, (x, y))
    drive.edge, drive.along_m = find(atlas, sheet, last_edge, x, y)
    distance_m = distance_at(atlas, drive.start, nodes, drive.edge, drive.along_m)[0]
    if episode.steps == 0:
        drive.origin_m = distance_m
        drive.road_m = drive.skipped_m = drive.furthest_m = episode.progress_m = 0.0
    road_m = distance_m - drive.origin_m
    if not math.isfinite(road_m):  # the start does not lead to this road
        return 0.0
    if moved_m / 2 < abs(road_m - drive.road_m) < 2 * moved_m:
        drive.skipped_m = max(drive.road_m - episode.progress_m, 0.0)
    drive.road_m = road_m
    gained_m = clamp(road_m - drive.skipped_m - episode.progress_m, -moved_m, moved_m)
    episode.progress_m += gained_m
    drive.furthest_m = max(drive.furthest_m, episode.progress_m)
    return gained_m


@compiled
def _touches(drive: Record, body: Record) -> bool:
    for index in range(drive.count):
        actor = drive.actors[index]
        dx, dy = actor.x - body.position[0], actor.y - body.position[1]
        if dx * dx + dy * dy < (actor.half_length + 1.5) ** 2 and boxes_overlap(
            dx, dy, body.angles[2], HUSKY_HALF_M, actor.yaw, (actor.half_length, actor.half_width)
        ):
            return True
    return False


@compiled
def _threat(drive: Record, body: Record) -> float:
    """From 0 to 1, how near the robot is to anybody, or to heading for them."""
    x, y, yaw, threat = body.position[0], body.position[1], body.angles[2], 0.0
    for index in range(drive.count):
        actor = drive.actors[index]
        if (actor.x - x) ** 2 + (actor.y - y) ** 2 < (actor.half_length + _WARY_AHEAD_M + 2) ** 2:
            for ahead_m in range(_WARY_AHEAD_M + 1):
                gap_m = gap_to(actor, x + ahead_m * math.cos(yaw), y + ahead_m * math.sin(yaw))
                nearness = min(1.0, (_WARY_M - gap_m) / (_WARY_M - HUSKY_HALF_M[1]))
                threat = max(threat, nearness * (1 - ahead_m / (_WARY_AHEAD_M + 1)))
    return threat


@compiled
def _wheels_on_road(atlas: Atlas, sheet: Record, body: Record) -> bool:
    for ahead in (-_HALF_WHEELBASE_M, _HALF_WHEELBASE_M):
        for left in (-_HALF_TRACK_M, _HALF_TRACK_M):
            dx, dy = turn(ahead, left, body.angles[2])
            if not is_road(atlas, sheet, body.position[0] + dx, body.position[1] + dy):
                return False
    return True


@compiled
def _straying(atlas: Atlas, drive: Record, nodes: np.ndarray, body: Record) -> float:
    """It grows as the robot nears a kerb, misses a gap, or turns to face the way that it came."""
    sheet, straying = atlas.sheets[drive.start.sheet], 0.0
    for ahead, left in ((0.0, -0.5), (0.0, 0.5), (0.8, -0.5), (0.8, 0.5)):
        dx, dy = turn(ahead, left, body.angles[2])
        straying += 0.6 * (not is_road(atlas, sheet, body.position[0] + dx, body.position[1] + dy))
    direction = distance_at(atlas, drive.start, nodes, drive.edge, drive.along_m)[1]
    x, y, onwards = beside(atlas, drive.edge, drive.along_m, direction, 0.0)
    aside_m = turn(body.position[0] - x, body.position[1] - y, -onwards)[1]
    aside_m += math.sin(body.angles[2] - onwards)  # where it will be in a metre
    straying += _wrong_side_m(atlas, drive, direction, aside_m)
    return straying + 4 * max(0.0, 0.1 - math.cos(body.angles[2] - onwards))


@compiled
def _wrong_side_m(atlas: Atlas, drive: Record, direction: int, aside_m: float) -> float:
    """How far the robot is from lining up with the gap beside what it is coming to."""
    right_m, left_m = free_span(drive, atlas.edges[drive.edge].width_m)
    worst_m = 0.0
    for index in range(drive.count):
        actor = drive.actors[index]
        ahead_m = direction * (actor.along_m - drive.along_m) - actor.half_length
        if actor.edge != drive.edge or not -actor.half_length < ahead_m < _LINE_UP_M:
            continue
        if not math.isnan(actor.gate_m):
            towards = math.copysign(1.0, actor.gate_m - actor.left_m)
            astray_m = min(towards * (actor.gate_m - aside_m) - 0.3, 2.0)
        elif actor.is_traffic:
            astray_m = (aside_m - left_m if drive.traffic_side > 0 else right_m - aside_m) + 0.5
        else:
            continue
        worst_m = max(worst_m, astray_m * min(1.0, 1.5 * (1 - ahead_m / _LINE_UP_M)))
    return worst_m
