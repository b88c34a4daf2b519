"""The pedestrian, the truck and Baby Yoda. Each turns on the spot, then heads for its next goal."""

import math

import numpy as np

from ..engine.kernels.geometry import boxes_overlap, turn, wrap_angle
from ..engine.kernels.jit import Record, compiled, inlined
from ..engine.kernels.rng import pick, uniform
from ..engine.scene.layout import record
from .course import CHASSIS

PEDESTRIAN, TRUCK, YODA = range(3)
COUNT = 3
TICK_S = 0.01
FASTEST_MPS = 0.9

NPC = record(
    x="f8", y="f8", yaw="f8", speed="f8", rest_s="f8", apart_s="f8", goal="i8", is_present="?"
)

# Each loop starts at its spawn point.
_LOOPS = (
    [(4.85, 0.47), (4.06, 0.47)],
    [
        (3.5, -0.9), (3.5, -1.38), (3.5, -1.85), (3.1, -2.3), (2.5, -2.3), (1.85, -2.3),
        (1.49, -1.85), (1.49, -1.38), (1.49, -0.9), (1.85, -0.45), (2.5, -0.45), (3.1, -0.45),
    ],
    [(-4.35, 0.42), (-5.5, -0.42), (-4.35, -1.5), (-4.35, -2.3), (-5.0, -2.5), (-5.7, -2.0)],
)  # fmt: skip
GOALS = np.array([np.resize(loop, (12, 2)) for loop in _LOOPS])
"""Twelve for each, by repeating the shorter loops."""
_SPAWN_YAWS = (0.0, -1.57, -1.57)
_HALF_SIZES_M = ((0.02, 0.02), (0.09, 0.035), (0.02, 0.02))
_TURN_RATE, _ARRIVED_M = 2.0, 0.015


@compiled
def spawn(stream: np.ndarray, npc: Record, kind: int) -> None:
    npc.x, npc.y, npc.yaw = GOALS[kind, 0, 0], GOALS[kind, 0, 1], _SPAWN_YAWS[kind]
    npc.speed = uniform(stream, 0.2, 0.8) if kind == PEDESTRIAN else uniform(stream, 0.3, 0.6)
    npc.goal, npc.rest_s, npc.apart_s = 1, 0.0, math.inf


@compiled
def scatter(stream: np.ndarray, npc: Record, kind: int) -> None:
    """Put it anywhere on its loop."""
    leg, share = pick(stream, 12), uniform(stream, 0.0, 1.0)
    npc.goal = (leg + 1) % 12
    dx = GOALS[kind, npc.goal, 0] - GOALS[kind, leg, 0]
    dy = GOALS[kind, npc.goal, 1] - GOALS[kind, leg, 1]
    npc.x, npc.y = GOALS[kind, leg, 0] + share * dx, GOALS[kind, leg, 1] + share * dy
    npc.yaw = math.atan2(dy, dx)


@compiled
def walk(stream: np.ndarray, npc: Record, kind: int, dt_s: float) -> None:
    if npc.rest_s > 0:
        npc.rest_s -= dt_s
        return
    dx, dy = GOALS[kind, npc.goal, 0] - npc.x, GOALS[kind, npc.goal, 1] - npc.y
    error = wrap_angle(math.atan2(dy, dx) - npc.yaw)
    if dx * dx + dy * dy <= _ARRIVED_M**2:
        npc.goal = (npc.goal + 1) % 12
        if kind == PEDESTRIAN:
            npc.rest_s, npc.speed = uniform(stream, 1.0, 2.5), uniform(stream, 0.5, 1.0)
    elif abs(error) <= (0.2 if kind == PEDESTRIAN else 0.15):
        dx, dy = turn(npc.speed * dt_s, 0.0, npc.yaw)
        npc.x, npc.y = npc.x + dx, npc.y + dy
    else:
        npc.yaw += math.copysign(_TURN_RATE * dt_s, error)
        if kind != PEDESTRIAN:
            npc.speed = uniform(stream, 0.3, FASTEST_MPS)


@inlined
def touches(npc: Record, kind: int, x: float, y: float, yaw: float) -> bool:
    dx, dy, ours = npc.x - x, npc.y - y, (CHASSIS.half_length_m, CHASSIS.half_width_m)
    return dx * dx + dy * dy < 0.09 and boxes_overlap(
        dx, dy, yaw, ours, npc.yaw, _HALF_SIZES_M[kind]
    )
