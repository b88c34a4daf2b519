"""Progress, collisions, rewards and endings."""

import math
from typing import NamedTuple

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
_GOAL_PAY, _CRASH_COST, _NTHU_CRASH_COST = 5.0, 8.0, 5.0
_WARY_M, _WARY_AHEAD_M, _THREAT_COST_PER_S = 1.1, 4, 2.0
_NTHU_STRAIGHT_PAY, _NTHU_TURN_PAY, _STRAIGHT_RAD_PER_S = 0.015, 0.01, 0.1


class Rules(NamedTuple):
    is_nthu: bool
    turn_back_m: float


@kernel
def judge(
    worlds: Worlds, drives: Drives, atlas: Atlas, rules: Rules, which: np.ndarray, step_s: float
) -> None:
    for world in which:
        episode, body = worlds.episodes[world], worlds.bodies[world]
        run, nodes = drives.runs[world], drives.nodes[world]
        sheet, x, y = atlas.sheets[run.start.sheet], body.position[0], body.position[1]
        run.edge, run.along_m = find(atlas, sheet, run.edge if episode.steps else NO_EDGE, x, y)
        # A road that the start does not lead to is infinitely far.
        distance_m = distance_at(atlas, run.start, nodes, run.edge, run.along_m)[0]
        if episode.steps == 0:
            run.origin_m, run.furthest_m, episode.progress_m = distance_m, 0.0, 0.0
        gained_m = (
            distance_m - run.origin_m - episode.progress_m if math.isfinite(distance_m) else 0.0
        )
        if abs(gained_m) > 20:  # round a loop, to where forwards and backwards meet
            run.origin_m, gained_m = run.origin_m + gained_m, 0.0
        episode.progress_m += gained_m
        run.furthest_m = max(run.furthest_m, episode.progress_m)

        run.collided, threat = _contact(run, body)
        run.left_road = not _wheels_on_road(atlas, sheet, body)
        has_failed = (
            run.collided or run.left_road or run.furthest_m - episode.progress_m > rules.turn_back_m
        )
        episode.success = episode.progress_m >= GOAL_M and not has_failed
        episode.terminated = has_failed or episode.success
        pay = gained_m - _THREAT_COST_PER_S * step_s * (threat + _kerb_threat(atlas, sheet, body))
        if rules.is_nthu:
            is_straight = abs(episode.action[3]) < _STRAIGHT_RAD_PER_S
            pay = (
                0.0 if episode.terminated else _NTHU_STRAIGHT_PAY if is_straight else _NTHU_TURN_PAY
            )
        crash_cost = _NTHU_CRASH_COST if rules.is_nthu else _CRASH_COST
        episode.reward = pay + _GOAL_PAY * episode.success - crash_cost * has_failed

        if step_s > 0:
            move(episode.stream, atlas, run, nodes, body, step_s)
        show_actors(run, worlds.layout.instances[world], body)
        plan(atlas, run, nodes, body, episode.waypoint)


@compiled
def _contact(run: Record, body: Record) -> tuple[bool, float]:
    """Whether the robot touches anybody, and from 0 to 1 how near it is heading to that."""
    x, y, yaw, touches, threat = body.position[0], body.position[1], body.angles[2], False, 0.0
    for index in range(run.count):
        actor = run.actors[index]
        if (actor.x - x) ** 2 + (actor.y - y) ** 2 < (actor.half_length + _WARY_AHEAD_M + 1) ** 2:
            theirs = actor.half_length, actor.half_width
            touches |= boxes_overlap(actor.x - x, actor.y - y, yaw, HUSKY_HALF_M, actor.yaw, theirs)
            for ahead_m in range(_WARY_AHEAD_M + 1):
                gap_m = gap_to(actor, x + ahead_m * math.cos(yaw), y + ahead_m * math.sin(yaw))
                nearness = min(1.0, (_WARY_M - gap_m) / (_WARY_M - HUSKY_HALF_M[1]))
                threat = max(threat, nearness * (1 - ahead_m / (_WARY_AHEAD_M + 1)))
    return touches, threat


@compiled
def _wheels_on_road(atlas: Atlas, sheet: Record, body: Record) -> bool:
    for ahead in (-_HALF_WHEELBASE_M, _HALF_WHEELBASE_M):
        for left in (-_HALF_TRACK_M, _HALF_TRACK_M):
            dx, dy = turn(ahead, left, body.angles[2])
            if not is_road(atlas, sheet, body.position[0] + dx, body.position[1] + dy):
                return False
    return True


@inlined
def _kerb_threat(atlas: Atlas, sheet: Record, body: Record) -> float:
    threat = 0.0
    for ahead, left in ((0.0, -0.5), (0.0, 0.5), (0.8, -0.6), (0.8, 0.6), (1.8, 0.0)):
        dx, dy = turn(ahead, left, body.angles[2])
        threat += 0.25 * (not is_road(atlas, sheet, body.position[0] + dx, body.position[1] + dy))
    return threat
