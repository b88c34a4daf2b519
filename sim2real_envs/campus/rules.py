"""Progress, collisions, rewards and endings."""

import math

import numpy as np

from ..engine.geometry import boxes_overlap, turn
from ..engine.jit import Record, compiled, inlined, kernel
from ..engine.task import Worlds
from .actors import HUSKY_HALF_M, gap_to, move
from .atlas import Atlas, is_road
from .expert import plan
from .roads import GOAL_M, NO_EDGE, distance_at, find
from .world import Drives, show_actors

REWARDS = ("progress", "nthu")
TIME_LIMIT_S = 120.0
_HALF_WHEELBASE_M, _HALF_TRACK_M = 0.256, 0.278
_GOAL_PAY = _CRASH_COST = 5.0
_CROWDING_M, _CROWDING_COST_PER_S = 0.9, 1.0  # from the robot's centre
_NTHU_STRAIGHT_PAY, _NTHU_TURN_PAY, _STRAIGHT_RAD_PER_S = 0.015, 0.01, 0.1


@kernel
def judge(
    worlds: Worlds, drives: Drives, atlas: Atlas, is_nthu: bool, which: np.ndarray, step_s: float
) -> None:
    for world in which:
        episode, body = worlds.episodes[world], worlds.bodies[world]
        run, nodes = drives.runs[world], drives.nodes[world]
        sheet, x, y = atlas.sheets[run.start.sheet], body.position[0], body.position[1]
        run.edge, run.along_m = find(atlas, sheet, run.edge if episode.steps else NO_EDGE, x, y)
        # A road that the start does not lead to is infinitely far.
        distance_m = distance_at(atlas, run.start, nodes, run.edge, run.along_m)[0]
        if episode.steps == 0:
            run.origin_m, episode.progress_m = distance_m, 0.0
        gained_m = (
            distance_m - run.origin_m - episode.progress_m if math.isfinite(distance_m) else 0.0
        )
        if abs(gained_m) > 20:  # round a loop, to where forwards and backwards meet
            run.origin_m, gained_m = run.origin_m + gained_m, 0.0
        episode.progress_m += gained_m

        run.collided, nearest_m = _contact(run, body)
        run.left_road = not _wheels_on_road(atlas, sheet, body)
        has_failed = run.collided or run.left_road
        episode.success = episode.progress_m >= GOAL_M and not has_failed
        episode.terminated = has_failed or episode.success
        pay = gained_m - _CROWDING_COST_PER_S * step_s * _crowding(atlas, sheet, body, nearest_m)
        if is_nthu:
            is_straight = abs(episode.action[3]) < _STRAIGHT_RAD_PER_S
            pay = (
                0.0 if episode.terminated else _NTHU_STRAIGHT_PAY if is_straight else _NTHU_TURN_PAY
            )
        episode.reward = pay + _GOAL_PAY * episode.success - _CRASH_COST * has_failed

        if step_s > 0:
            move(episode.stream, atlas, run, nodes, body, step_s)
        show_actors(run, worlds.layout.instances[world], body)
        plan(atlas, run, nodes, body, episode.waypoint)


@compiled
def _contact(run: Record, body: Record) -> tuple[bool, float]:
    """Whether the robot touches anybody, and how far its centre is from the nearest."""
    x, y, touches, nearest_m = body.position[0], body.position[1], False, math.inf
    for index in range(run.count):
        actor = run.actors[index]
        if (actor.x - x) ** 2 + (actor.y - y) ** 2 < (actor.half_length + 1.5) ** 2:
            nearest_m, theirs = (
                min(nearest_m, gap_to(actor, x, y)),
                (actor.half_length, actor.half_width),
            )
            touches |= boxes_overlap(
                actor.x - x, actor.y - y, body.angles[2], HUSKY_HALF_M, actor.yaw, theirs
            )
    return touches, nearest_m


@compiled
def _wheels_on_road(atlas: Atlas, sheet: Record, body: Record) -> bool:
    for ahead in (-_HALF_WHEELBASE_M, _HALF_WHEELBASE_M):
        for left in (-_HALF_TRACK_M, _HALF_TRACK_M):
            dx, dy = turn(ahead, left, body.angles[2])
            if not is_road(atlas, sheet, body.position[0] + dx, body.position[1] + dy):
                return False
    return True


@inlined
def _crowding(atlas: Atlas, sheet: Record, body: Record, nearest_m: float) -> float:
    """From 0 when clear of obstacles and kerbs, to about 1 when touching."""
    crowding = max(0.0, _CROWDING_M - nearest_m) / (_CROWDING_M - HUSKY_HALF_M[1])
    for left in (-0.75, -0.5, 0.5, 0.75):
        dx, dy = turn(0.0, left, body.angles[2])
        crowding += 0.4 * (not is_road(atlas, sheet, body.position[0] + dx, body.position[1] + dy))
    return crowding
