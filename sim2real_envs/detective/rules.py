"""Points, penalties, progress and endings."""

import math

import numpy as np

from ..engine.kernels.geometry import put, turn
from ..engine.kernels.jit import Record, compiled, inlined, kernel
from ..engine.scene.paths import locate, paced
from ..engine.task import Worlds
from ..engine.vehicles.terrain import has_tipped
from . import npcs
from .course import CHASSIS, HALF_SIZE_M, SUMMIT_M, TUNNEL_X, TUNNEL_Y
from .expert import Line, plan
from .ground import ROAD_MAP_PX_PER_M
from .world import ROUTE_SPACING_M, Site, show_npcs

TIME_LIMIT_S = 240.0
CLUE_POINTS, TUNNEL_POINTS = (6, 6, 6, 6, 6, 6, 8, 8), 5
FULL_SCORE = sum(CLUE_POINTS) + TUNNEL_POINTS
_COLLISION_COST, _OFF_ROAD_COST, _TELEPORT_COST = 5, 2, 2
_FALL_COST = 5.0  # of reward, and not of score
_APART_S, _BACK_ON_ROAD_S = 2.0, 1.0  # before the same fault counts again
_END_WITHIN_M, _END_WAIT_S = 0.25, 2.0
_SUNK_M = -0.1
_FIELD_X = -3.1  # beyond it, any way across is as good as the route


@kernel
def judge(
    worlds: Worlds, games: np.ndarray, site: Site, line: Line, which: np.ndarray, step_s: float
) -> None:
    for world in which:
        episode, body, game = worlds.episodes[world], worlds.bodies[world], games[world]
        if episode.steps == 0:
            game.has_jumped, game.on_road_s = True, math.inf
            game.due_m = episode.progress_m = 0.0
        if game.has_jumped:
            put(game.last_position, (body.position[0], body.position[1]))
        is_on_road, gained_m, has_fallen = _is_on_road(site.road_map, body), 0.0, False
        if not game.is_stopped:
            game.time_s += step_s
            _move_npcs(episode.stream, game, body, step_s)
            _watch_road(game, body, is_on_road, step_s)
            gained_m = _follow_route(site, game, body, is_on_road, step_s)
            has_fallen = has_tipped(body) or body.position[2] < _SUNK_M
        show_npcs(game, worlds.layout.instances[world], site.terrain)
        plan(line, game, body, episode.waypoint, game.has_jumped)
        put(game.last_position, (body.position[0], body.position[1]))
        game.has_jumped = False

        before, game.score = game.score, _score(game)
        episode.progress_m += gained_m
        episode.reward = gained_m + game.score - before - _FALL_COST * has_fallen
        episode.success = game.score == FULL_SCORE
        episode.terminated = game.is_stopped or has_fallen or game.at_end_s >= _END_WAIT_S - 1e-9


@inlined
def _score(game: Record) -> int:
    points = TUNNEL_POINTS * game.reached_tunnel - _COLLISION_COST * game.collisions
    for board in range(len(CLUE_POINTS)):
        points += CLUE_POINTS[board] * int(game.is_right[board])
    return points - _OFF_ROAD_COST * game.off_road - _TELEPORT_COST * game.teleports


@compiled
def _move_npcs(stream: np.ndarray, game: Record, body: Record, step_s: float) -> None:
    """Contact is checked at each of their ticks, along the robot's way."""
    ticks, start = math.ceil(step_s / npcs.TICK_S), game.last_position
    for kind in range(npcs.COUNT):
        npc = game.npcs[kind]
        for tick in range(ticks * npc.is_present):
            if not game.npcs_are_frozen:
                npcs.walk(stream, npc, kind, step_s / ticks)
            x = start[0] + (body.position[0] - start[0]) * (tick + 1) / ticks
            y = start[1] + (body.position[1] - start[1]) * (tick + 1) / ticks
            npc.apart_s += step_s / ticks
            if npcs.touches(npc, kind, x, y, body.angles[2]):
                game.collisions += npc.apart_s > _APART_S
                npc.apart_s = 0.0


@compiled
def _is_on_road(road_map: np.ndarray, body: Record) -> bool:
    """With no more than two wheels off it."""
    wheels_on = 0
    for ahead in (-CHASSIS.half_wheelbase_m, CHASSIS.half_wheelbase_m):
        for left in (-CHASSIS.half_track_m, CHASSIS.half_track_m):
            dx, dy = turn(ahead, left, body.angles[2])
            column = (body.position[0] + dx + HALF_SIZE_M[0]) * ROAD_MAP_PX_PER_M
            row = (body.position[1] + dy + HALF_SIZE_M[1]) * ROAD_MAP_PX_PER_M
            if 0 <= column < road_map.shape[0] and 0 <= row < road_map.shape[1]:
                wheels_on += int(road_map[int(column), int(row)])
    return wheels_on >= 2 or body.position[2] > SUMMIT_M


@inlined
def _watch_road(game: Record, body: Record, is_on_road: bool, step_s: float) -> None:
    if step_s > 0:
        game.off_road += not is_on_road and game.on_road_s > _BACK_ON_ROAD_S
        game.on_road_s = game.on_road_s + step_s if is_on_road else 0.0
    x, y = body.position[0], body.position[1]
    game.reached_tunnel |= TUNNEL_X[0] <= x <= TUNNEL_X[1] and TUNNEL_Y[0] <= y <= TUNNEL_Y[1]


@compiled
def _follow_route(site: Site, game: Record, body: Record, is_on_road: bool, step_s: float) -> float:
    """The metres gained. Only the road earns them, and going back undoes short cuts first."""
    points, along_m = site.route
    x, y, was_placed = body.position[0], body.position[1], game.has_jumped
    reach = int((0.8 + 2 * step_s) / ROUTE_SPACING_M)
    piece, route_m, gap_m = locate(
        points, along_m, x, y, game.route_piece - reach, game.route_piece + reach
    )
    if was_placed or (gap_m > 0.4 and x > _FIELD_X):
        anywhere = locate(points, along_m, x, y, 0, len(points))
        if was_placed or anywhere[2] < gap_m - 0.2:
            piece, route_m, gap_m = anywhere
            game.has_jumped = True
    gained_m = route_m - game.route_m
    game.route_piece, game.route_m = piece, route_m
    is_at_end = route_m > along_m[-1] - _END_WITHIN_M and body.position[2] > SUMMIT_M
    game.at_end_s = game.at_end_s + step_s if is_at_end else 0.0
    if was_placed and game.time_s == 0:
        return 0.0
    if not is_on_road or game.has_jumped:
        skipped_m = max(gained_m, -game.skipped_m)
        game.skipped_m += skipped_m
        gained_m -= skipped_m
    if game.has_jumped:  # a teleport or a loop back returns all its metres at once
        return gained_m
    due_m = game.due_m + gained_m
    gained_m = paced(due_m, x - game.last_position[0], y - game.last_position[1])
    game.due_m = due_m - gained_m
    return gained_m
