"""The privileged expert. It aims for the gap beside the next obstacle, by the clearest way."""

import math

import numpy as np

from ..engine.kernels.geometry import clamp, put, turn, wrap_angle
from ..engine.kernels.jit import Record, compiled, inlined
from .actors import DRIVES, HUSKY_HALF_M, free_span, gap_to
from .atlas import Atlas, is_road
from .roads import ROOM_M, beside, distance_at, reach_by, walk

WAYPOINT_REACH_M = 2.0
_LOOK_M, _NOTICE_M, _MOUTH_M = 3.5, 9.0, 4.5
_PROBE_M, _PROBES, _SWEEP_RAD, _SWEEPS = 0.5, 6, 0.2, 8
_CLEARANCE_M = HUSKY_HALF_M[1] + 0.4


@compiled
def plan(
    atlas: Atlas, drive: Record, nodes: np.ndarray, body: Record, waypoint: np.ndarray
) -> None:
    """Write the expert's rates, and the waypoint, which draws in where the way is short."""
    x, y, yaw = body.position[0], body.position[1], body.angles[2]
    from_edge, from_m, back_m = _set_out_from(atlas, drive, nodes)
    for look_m in (
        _LOOK_M,
        2 * _LOOK_M,
        3 * _LOOK_M,
    ):  # inside a sharp bend, further along is nearer
        edge, along_m, direction = walk(
            atlas, drive.start, nodes, from_edge, from_m, back_m + look_m
        )
        goal_x, goal_y, _ = beside(
            atlas, edge, along_m, direction, _lane_m(atlas, drive, nodes, edge)
        )
        if math.hypot(goal_x - x, goal_y - y) > 0.85 * _LOOK_M:
            break
    wanted, best, heading, free_m = math.atan2(goal_y - y, goal_x - x), -math.inf, 0.0, 0.0
    near = 0 if drive.expert_is_blind else _nearby(drive, x, y)
    for sweep in range(2 * _SWEEPS + 1):
        swerve = _SWEEP_RAD * ((sweep + 1) // 2) * (1 if sweep % 2 else -1)
        if best >= _PROBES * _PROBE_M - abs(swerve):
            break
        clear_m = _clear_m(atlas, drive, near, x, y, wanted + swerve)
        merit = clear_m - abs(swerve) - 0.3 * abs(wrap_angle(wanted + swerve - yaw)) * (sweep > 0)
        if merit > best:
            best, heading, free_m = merit, wanted + swerve, clear_m
    error = wrap_angle(heading - yaw)
    speed = clamp(free_m - _PROBE_M, 0.0, 1.0) * clamp(1.3 - 1.5 * abs(error), 0.0, 1.0)
    put(drive.expert_rates, (speed, clamp(1.6 * error, -1.0, 1.0)))
    forward, left = turn(clamp(free_m - _PROBE_M, 0.3, WAYPOINT_REACH_M), 0.0, error)
    put(waypoint, (forward, left, 0.0))


@inlined
def _set_out_from(atlas: Atlas, drive: Record, nodes: np.ndarray) -> tuple[int, float, float]:
    """The robot's place, or one so many metres back if it is beside or just inside a dead end."""
    here_m, direction = distance_at(atlas, drive.start, nodes, drive.edge, drive.along_m)
    entrance = atlas.edges[drive.edge].nodes[int(direction < 0)]
    if here_m > 0 and reach_by(atlas, nodes, entrance, drive.edge) < ROOM_M:
        back_m = min(_MOUTH_M, here_m)
        edge, along_m, _ = walk(atlas, drive.start, nodes, drive.edge, drive.along_m, -back_m)
        return edge, along_m, back_m
    return drive.edge, drive.along_m, 0.0


@inlined
def _lane_m(atlas: Atlas, drive: Record, nodes: np.ndarray, edge: int) -> float:
    """How far left of the road's middle to be."""
    right_m, left_m = free_span(drive, atlas.edges[edge].width_m)
    lane_m, nearest_m = (right_m + left_m) / 2, _NOTICE_M
    here_m = distance_at(atlas, drive.start, nodes, drive.edge, drive.along_m)[0]
    for index in range(0 if drive.expert_is_blind else drive.count):
        actor = drive.actors[index]
        if actor.edge in (edge, drive.edge) and not math.isnan(actor.gate_m):
            ahead_m = distance_at(atlas, drive.start, nodes, actor.edge, actor.along_m)[0] - here_m
            if -actor.half_length < ahead_m < nearest_m:
                lane_m, nearest_m = actor.gate_m, ahead_m
    return lane_m


@inlined
def _nearby(drive: Record, x: float, y: float) -> int:
    """A bit for each actor that a probe might reach."""
    bits = 0
    for index in range(drive.count):
        actor = drive.actors[index]
        reach_m = _PROBES * _PROBE_M + _CLEARANCE_M + actor.half_length + (actor.habit == DRIVES)
        bits |= int((actor.x - x) ** 2 + (actor.y - y) ** 2 < reach_m**2) << index
    return bits


@compiled
def _clear_m(atlas: Atlas, drive: Record, near: int, x: float, y: float, heading: float) -> float:
    """How far the robot could go. It may always draw away from what it is already close to."""
    sheet, c, s = atlas.sheets[drive.start.sheet], math.cos(heading), math.sin(heading)
    probes = _PROBES
    for probe in range(_PROBES):
        ahead_m, side_m = (probe + 1) * _PROBE_M, min(0.35 + 0.1 * probe, 0.6)
        px, py = x + c * ahead_m, y + s * ahead_m
        if not (
            is_road(atlas, sheet, px - s * side_m, py + c * side_m)
            and is_road(atlas, sheet, px + s * side_m, py - c * side_m)
        ):
            probes = probe
            break
    for index in range(drive.count * (near > 0)):
        if near >> index & 1:
            actor = drive.actors[index]
            least_m = min(_CLEARANCE_M, gap_to(actor, x, y))
            for probe in range(probes):
                ahead_m = (probe + 1) * _PROBE_M
                if gap_to(actor, x + c * ahead_m, y + s * ahead_m) < least_m:
                    probes = probe
                    break
    return probes * _PROBE_M
