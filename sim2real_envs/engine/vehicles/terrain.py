"""Ground that a four-wheeled robot pitches and rolls on, is stopped by, and falls from."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.geometry import clamp, put, turn
from ..kernels.jit import Record, compiled, inlined, kernel
from ..scene.layout import Mesh, normals_of, record
from .vehicle import run_substep

TIPPED_RAD = 0.85
"""A robot that leans further has fallen, and moves no more."""
VOID_M = -1.0
"""The height where there is no floor."""

_CELL_M = 0.125
_STEEPEST_CLIMB = 1.0  # rise over run
_HEADROOM_M = 0.3  # a floor further above a wheel is an overhang

# The height is plane · (x, y, 1), wherever each edge · (x, y, 1) is positive.
_FLOOR = record(plane=("f8", 3), edges=("f8", (4, 3)))
WALL = record(start=("f8", 2), end=("f8", 2), radius="f8", bottom="f8", top="f8")


class Chassis(NamedTuple):
    """Where a ground robot's wheels and sides are, from its middle."""

    half_wheelbase_m: float
    half_track_m: float
    half_length_m: float
    half_width_m: float


class Terrain(NamedTuple):
    """Cell c of the grid has the floors that `members[first[c] : first[c + 1]]` lists."""

    floors: np.ndarray
    first: np.ndarray
    members: np.ndarray
    origin: tuple[float, float]
    columns: int
    walls: np.ndarray
    chassis: Chassis

    @staticmethod
    def of(ground: Mesh, walls: np.ndarray, chassis: Chassis) -> "Terrain":
        """The floors are the faces that look up. Nothing is beneath the lowest but solid rock."""
        corners = ground.corners[normals_of(ground.corners)[:, 2] > 1e-9]
        normals, plans = normals_of(corners), corners[..., :2]
        floors = np.zeros(len(corners), _FLOOR)
        floors["plane"] = np.c_[-normals[:, :2], (normals * corners[:, 0]).sum(1)] / normals[:, 2:]
        inwards = (np.roll(plans, -1, axis=1) - plans)[..., ::-1] * (-1, 1)
        floors["edges"] = np.dstack([inwards, 1e-9 - (inwards * plans).sum(axis=2)])
        origin = plans.min(axis=(0, 1))
        low, high = (((p - origin) // _CELL_M).astype(int) for p in (plans.min(1), plans.max(1)))
        ys, xs = np.mgrid[: high[:, 1].max() + 1, : high[:, 0].max() + 1]
        cells = np.c_[xs.ravel(), ys.ravel()][:, None]
        cell, members = np.nonzero(((low <= cells) & (cells <= high)).all(axis=2))
        first = np.searchsorted(cell, np.arange(xs.size + 1))
        members = np.ascontiguousarray(members)
        return Terrain(floors, first, members, tuple(origin.tolist()), xs.shape[1], walls, chassis)


@compiled
def floor_at(terrain: Terrain, x: float, y: float, from_z: float) -> float:
    """The highest floor within reach from that height, or else the lowest of all."""
    column, row = (x - terrain.origin[0]) / _CELL_M, (y - terrain.origin[1]) / _CELL_M
    if not (0 <= column < terrain.columns and 0 <= row < len(terrain.first) // terrain.columns):
        return VOID_M
    cell, reached, lowest = int(row) * terrain.columns + int(column), -math.inf, math.inf
    for slot in range(terrain.first[cell], terrain.first[cell + 1]):
        floor, is_inside = terrain.floors[terrain.members[slot]], True
        for i in range(4):
            is_inside &= floor.edges[i, 0] * x + floor.edges[i, 1] * y + floor.edges[i, 2] >= 0
        if is_inside:
            z = floor.plane[0] * x + floor.plane[1] * y + floor.plane[2]
            lowest = min(lowest, z)
            reached = max(reached, z) if z < from_z + _HEADROOM_M else reached
    return reached if reached > -math.inf else lowest if lowest < math.inf else VOID_M


@compiled
def _rest(
    terrain: Terrain, x: float, y: float, yaw: float, from_z: float
) -> tuple[float, float, float, float]:
    """The height, roll and pitch on the plane that fits the wheels, and the highest wheel's."""
    chassis, c, s = terrain.chassis, math.cos(yaw), math.sin(yaw)
    mean = forward_slope = left_slope = 0.0
    highest = -math.inf
    for ahead in (-chassis.half_wheelbase_m, chassis.half_wheelbase_m):
        for left in (-chassis.half_track_m, chassis.half_track_m):
            z = floor_at(terrain, x + c * ahead - s * left, y + s * ahead + c * left, from_z)
            mean, highest = mean + z / 4, max(highest, z)
            forward_slope += z / (4 * ahead)
            left_slope += z / (4 * left)
    roll = math.atan(left_slope / math.hypot(1.0, forward_slope))
    return mean, roll, -math.atan(forward_slope), highest


@inlined
def has_tipped(body: Record) -> bool:
    """Whether the body leans further than `TIPPED_RAD`."""
    return math.cos(body.angles[0]) * math.cos(body.angles[1]) < math.cos(TIPPED_RAD)


@compiled
def _clear_of_walls(
    terrain: Terrain, x: float, y: float, z: float, yaw: float
) -> tuple[float, float]:
    """The robot is two discs, which slide along what they touch."""
    chassis = terrain.chassis
    dx, dy = turn(chassis.half_length_m - 0.6 * chassis.half_width_m, 0.0, yaw)
    for index in range(len(terrain.walls)):
        wall = terrain.walls[index]
        if not wall.bottom <= z <= wall.top:
            continue
        wx, wy = wall.end[0] - wall.start[0], wall.end[1] - wall.start[1]
        reach = wall.radius + chassis.half_width_m
        for side in (-1, 1):
            px, py = x + side * dx - wall.start[0], y + side * dy - wall.start[1]
            share = clamp((px * wx + py * wy) / (wx * wx + wy * wy + 1e-18), 0.0, 1.0)
            px, py = px - share * wx, py - share * wy
            if px * px + py * py < reach * reach:
                push = reach / max(math.hypot(px, py), 1e-9) - 1
                x, y = x + push * px, y + push * py
    return x, y


@compiled
def ride(terrain: Terrain, vehicle: Record, body: Record) -> None:
    """As `drive`, on the terrain."""
    pose, position, angles = vehicle.motion.pose, body.position, body.angles
    highest = _rest(terrain, position[0], position[1], angles[2], position[2])[3]
    for substep in range(vehicle.due_substep - vehicle.substep):
        run_substep(vehicle, substep == 0)
        level = math.cos(angles[1])
        dx, dy = level * (pose[0] - position[0]), level * (pose[1] - position[1])
        x, y = _clear_of_walls(terrain, position[0] + dx, position[1] + dy, position[2], pose[3])
        z, roll, pitch, top = _rest(terrain, x, y, pose[3], position[2])
        run_m = math.hypot(dx, dy) + terrain.chassis.half_width_m * abs(pose[3] - angles[2])
        if not has_tipped(body) and top - highest <= _STEEPEST_CLIMB * run_m + 1e-6:
            put(position, (x, y, z))
            put(angles, (roll, pitch, pose[3]))
            highest = top
        put(pose, (position[0], position[1], position[2], angles[2]))


@kernel
def set_down(terrain: Terrain, bodies: np.ndarray, which: np.ndarray) -> None:
    """Rest these bodies on the lowest floor at their x and y."""
    for world in which:
        position, angles = bodies[world].position, bodies[world].angles
        rest = _rest(terrain, position[0], position[1], angles[2], -math.inf)
        position[2], angles[0], angles[1] = rest[:3]


@kernel
def heights_at(terrain: Terrain, points: np.ndarray, heights: np.ndarray) -> None:
    """Write the lowest floor's height at each x and y."""
    for index in range(len(points)):
        heights[index] = floor_at(terrain, points[index, 0], points[index, 1], -math.inf)
