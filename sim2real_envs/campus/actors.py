"""Cars, bikes and people: where they are put, and how they move.

Traffic keeps to a lane of its own. What stands or crosses in the rest always leaves a gap, and
nobody ever moves into the robot. So every collision is the robot's doing, and a way on stays open.
"""

import math

import numpy as np

from ..engine.kernels.geometry import clamp, turn, wrap_angle
from ..engine.kernels.jit import Record, compiled, inlined
from ..engine.kernels.rng import jitter, pick, uniform
from ..engine.scene.layout import record
from .atlas import Atlas
from .roads import ROOM_M, START, beside, distance_at, margin_at, walk
from .scenery.models import BIKE_M, BIKES, CAR_M, CARS, CYCLISTS, PEOPLE, PERSON_M

MOST_ACTORS = 56
STANDS, CROSSES, STROLLS, DRIVES = range(4)
HUSKY_HALF_M = (0.495, 0.335)

# `gate_m` is the middle of the gap beside it. Both that and `left_m` are from the road's middle.
ACTOR = record(
    x="f8", y="f8", yaw="f8", half_length="f8", half_width="f8", speed="f8", pause_s="f8",
    along_m="f8", left_m="f8", gate_m="f8", walked_m="f8",
    edge="i8", direction="i8", mesh="i8", habit="i8", is_traffic="?",
)  # fmt: skip
DRIVE = record(
    start=START, actors=(ACTOR, MOST_ACTORS), count="i8", traffic_side="f8",
    edge="i8", along_m="f8", last_position=("f8", 2), expert_rates=("f8", 2),
    origin_m="f8", road_m="f8", skipped_m="f8", furthest_m="f8",
    collided="?", left_road="?", expert_is_blind="?",
)  # fmt: skip

_CAR_LANE_M, _BIKE_LANE_M, _GAP_M = 2.5, 1.1, 1.9
_CARS_FROM_M, _BIKES_FROM_M = 6.6, 5.4
_FIRST_OBSTACLE_M, _APART_M = 7.0, (9.0, 11.5)
_MOVERS, _STROLLERS = 5, 14
_PERSONAL_M = 0.7


@inlined
def _lane_m(width_m: float) -> float:
    return _CAR_LANE_M if width_m >= _CARS_FROM_M else _BIKE_LANE_M * (width_m >= _BIKES_FROM_M)


@inlined
def free_span(drive: Record, width_m: float) -> tuple[float, float]:
    """From right to left, the part of a road that traffic does not use."""
    lane_m = _lane_m(width_m)
    return -width_m / 2 + lane_m * (drive.traffic_side < 0), width_m / 2 - lane_m * (
        drive.traffic_side > 0
    )


@compiled
def _add(
    stream: np.ndarray,
    atlas: Atlas,
    drive: Record,
    kind: tuple[int, int],
    habit: int,
    place: tuple[int, float, int],
    left_m: float,
) -> Record:
    actor = drive.actors[min(drive.count, MOST_ACTORS - 1)]
    drive.count = min(drive.count + 1, MOST_ACTORS)
    length_m, width_m = CAR_M if kind == CARS else PERSON_M if kind == PEOPLE else BIKE_M
    actor.half_length, actor.half_width = length_m / 2, width_m / 2
    actor.mesh, actor.habit = kind[0] + pick(stream, kind[1]), habit
    actor.edge, actor.along_m, actor.direction = place
    actor.x, actor.y, actor.yaw = beside(atlas, place[0], place[1], place[2], left_m)
    actor.left_m, actor.gate_m, actor.is_traffic = left_m, math.nan, habit == DRIVES
    actor.speed = actor.pause_s = actor.walked_m = 0.0
    if habit in (CROSSES, STROLLS):
        actor.mesh = PEOPLE[0] + 2 * pick(stream, 2)
        actor.speed = math.copysign(uniform(stream, 0.6, 1.4), jitter(stream, 1.0))
    return actor


@compiled
def populate(
    stream: np.ndarray, atlas: Atlas, drive: Record, nodes: np.ndarray, busy: float
) -> None:
    """Obstacles on every branch within the goal, then traffic, then people on the sidewalks."""
    sheet, drive.count = atlas.sheets[drive.start.sheet], 0
    drive.traffic_side = math.copysign(1.0, jitter(stream, 1.0))
    for index in range(sheet.first_edge, sheet.end_edge * (busy > 0)):
        edge = atlas.edges[index]
        along_m = margin_at(atlas, sheet, edge.nodes[0]) + uniform(stream, 0.0, 2.0)
        while along_m < edge.length_m - margin_at(atlas, sheet, edge.nodes[1]):
            distance_m, direction = distance_at(atlas, drive.start, nodes, index, along_m)
            is_ahead = _FIRST_OBSTACLE_M < distance_m < ROOM_M
            if (
                is_ahead
                and drive.count < MOST_ACTORS - _MOVERS - 3
                and uniform(stream, 0.0, 1.0) < busy
            ):
                _obstruct(stream, atlas, drive, (index, along_m, direction))
            along_m += uniform(stream, _APART_M[0], _APART_M[1])
    for _ in range(round(_MOVERS * busy)):
        place = walk(
            atlas,
            drive.start,
            nodes,
            drive.start.edge,
            drive.start.along_m,
            uniform(stream, 18.0, 110.0),
        )
        width_m = atlas.edges[place[0]].width_m
        if _lane_m(width_m) > 0:
            is_car = width_m >= _CARS_FROM_M and pick(stream, 3) > 0
            left_m = drive.traffic_side * (width_m - (_CAR_LANE_M if is_car else _BIKE_LANE_M)) / 2
            mover = _add(stream, atlas, drive, CARS if is_car else CYCLISTS, DRIVES, place, left_m)
            mover.yaw, mover.speed = mover.yaw + math.pi, uniform(stream, 1.5, 3.5)
            for other in range(drive.count - 1):
                if drive.actors[other].habit == DRIVES and _apart_m(mover, drive.actors[other]) < 8:
                    drive.count -= 1
                    break
    for _ in range(min(_STROLLERS, MOST_ACTORS - drive.count)):
        place = walk(
            atlas,
            drive.start,
            nodes,
            drive.start.edge,
            drive.start.along_m,
            uniform(stream, 0.0, 80.0),
        )
        edge = atlas.edges[place[0]]
        if 10 < place[1] < edge.length_m - 10:
            left_m = math.copysign(
                edge.width_m / 2 + uniform(stream, 0.6, 1.3), jitter(stream, 1.0)
            )
            _add(stream, atlas, drive, PEOPLE, STROLLS, place, left_m)


@compiled
def _obstruct(
    stream: np.ndarray, atlas: Atlas, drive: Record, place: tuple[int, float, int]
) -> None:
    """A parked car, some people, a bike, or someone who crosses."""
    width_m, choice = atlas.edges[place[0]].width_m, uniform(stream, 0.0, 1.0)
    if choice < 0.18:
        _add(stream, atlas, drive, PEOPLE, CROSSES, place, jitter(stream, width_m / 2))
        return
    right_m, left_m = free_span(drive, width_m)
    people = 1 + pick(stream, 3)
    across_m = CAR_M[1] if choice < 0.65 else BIKE_M[0] if choice < 0.75 else 0.65 * people
    slack_m = left_m - right_m - across_m
    if slack_m < _GAP_M:
        return
    # It is often at the kerb, and never so far out that neither gap will do.
    near_gap_m = clamp(uniform(stream, -0.2, 0.6) * slack_m, 0.05, slack_m - _GAP_M)
    middle_m = right_m + near_gap_m + across_m / 2
    middle_m = right_m + left_m - middle_m if pick(stream, 2) else middle_m
    is_left_wider = middle_m < (right_m + left_m) / 2
    gate_m = (middle_m + (left_m + across_m / 2 if is_left_wider else right_m - across_m / 2)) / 2
    for index in range(people if choice >= 0.75 else 1):
        if choice >= 0.75:
            actor = _add(
                stream,
                atlas,
                drive,
                PEOPLE,
                STANDS,
                place,
                middle_m + 0.65 * (index - (people - 1) / 2),
            )
            actor.yaw += jitter(stream, math.pi)
        else:
            actor = _add(
                stream, atlas, drive, CARS if choice < 0.65 else BIKES, STANDS, place, middle_m
            )
            actor.yaw += math.pi * pick(stream, 2) + (choice >= 0.65) * uniform(stream, 0.6, 2.5)
        actor.gate_m = gate_m


@inlined
def _apart_m(a: Record, b: Record) -> float:
    return math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2)


@inlined
def gap_to(actor: Record, x: float, y: float) -> float:
    """From its box to a point."""
    ahead, left = turn(x - actor.x, y - actor.y, -actor.yaw)
    dx, dy = max(abs(ahead) - actor.half_length, 0.0), max(abs(left) - actor.half_width, 0.0)
    return math.sqrt(dx * dx + dy * dy)


@compiled
def move(
    stream: np.ndarray, atlas: Atlas, drive: Record, nodes: np.ndarray, body: Record, dt_s: float
) -> None:
    x, y = body.position[0], body.position[1]
    for index in range(drive.count):
        actor = drive.actors[index]
        if actor.pause_s > 0:
            actor.pause_s -= dt_s
        elif actor.habit == DRIVES:
            _drive(atlas, drive, nodes, index, x, y, dt_s)
        elif actor.habit != STANDS and abs(actor.x - x) + abs(actor.y - y) < 60:
            _walk(stream, atlas, actor, x, y, dt_s)


@compiled
def _walk(stream: np.ndarray, atlas: Atlas, actor: Record, x: float, y: float, dt_s: float) -> None:
    """To and fro, across the road or along the sidewalk. The robot turns a walker back."""
    edge, step_m, crosses = atlas.edges[actor.edge], actor.speed * dt_s, actor.habit == CROSSES
    left_m = actor.left_m + step_m * crosses
    along_m = actor.along_m + step_m * actor.direction * (not crosses)
    new_x, new_y, heading = beside(atlas, actor.edge, along_m, actor.direction, left_m)
    gap_m = math.hypot(new_x - x, new_y - y)
    is_blocked = gap_m < min(
        HUSKY_HALF_M[0] + 2 * _PERSONAL_M, math.hypot(actor.x - x, actor.y - y)
    )
    is_done = abs(left_m) > edge.width_m / 2 + 1.4 or not (
        crosses or 9 < along_m < edge.length_m - 9
    )
    if is_blocked or is_done:
        actor.speed, actor.pause_s = -actor.speed, uniform(stream, 0.5, 3.0)
        return
    actor.x, actor.y, actor.left_m, actor.along_m = new_x, new_y, left_m, along_m
    actor.yaw = heading + math.pi / 2 * crosses + math.pi * (step_m < 0)
    actor.walked_m += abs(step_m)


@compiled
def _drive(
    atlas: Atlas, drive: Record, nodes: np.ndarray, index: int, x: float, y: float, dt_s: float
) -> None:
    """Towards the start, and past it. It stops for whoever is ahead, and where its lane ends."""
    actor, step_m = drive.actors[index], drive.actors[index].speed * dt_s
    ahead = walk(atlas, drive.start, nodes, actor.edge, actor.along_m, -9.0)
    width_m, lane_m = (
        atlas.edges[ahead[0]].width_m,
        _CAR_LANE_M if actor.half_width > 0.5 else _BIKE_LANE_M,
    )
    if _lane_m(width_m) < lane_m or ahead[1] in (0.0, atlas.edges[ahead[0]].length_m):
        actor.habit = STANDS
        return
    edge, along_m, direction = walk(atlas, drive.start, nodes, actor.edge, actor.along_m, -step_m)
    actor.left_m = drive.traffic_side * (atlas.edges[edge].width_m - lane_m) / 2
    goal_x, goal_y, _ = beside(atlas, edge, along_m, direction, actor.left_m)
    dx, dy = goal_x - actor.x, goal_y - actor.y
    # The lane jumps at a junction. A vehicle cuts across to it, at its own pace.
    share = min(1.0, 1.3 * step_m / max(math.hypot(dx, dy), 1e-9))
    for other in range(drive.count + 1):
        is_robot = other == drive.count
        near_x, near_y = (x, y) if is_robot else (drive.actors[other].x, drive.actors[other].y)
        forward, left = (
            turn(near_x - actor.x, near_y - actor.y, -actor.yaw)
            if abs(near_x - actor.x) < 8
            else (-9.0, 0.0)
        )
        wide_m = actor.half_width + (0.75 if is_robot else 0.2)
        if not is_robot and drive.actors[other].is_traffic:  # it may be round a bend
            wide_m += 0.5 * forward
        if other != index and 0 < forward < actor.half_length + 4.5 and abs(left) < wide_m:
            return
    before = actor.x, actor.y, actor.yaw
    clear_m = gap_to(actor, x, y)
    actor.x, actor.y = actor.x + share * dx, actor.y + share * dy
    actor.yaw += clamp(wrap_angle(math.atan2(dy, dx) - actor.yaw), -step_m / 2, step_m / 2)
    if gap_to(actor, x, y) < min(HUSKY_HALF_M[0] + 0.3, clear_m):
        actor.x, actor.y, actor.yaw = before
    elif share == 1:
        actor.edge, actor.along_m, actor.direction = edge, along_m, direction
