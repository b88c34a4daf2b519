"""Finding the way on one world's road graph.

Every point has a signed distance from the start, by the shortest way: positive if that way sets off
forwards. Progress is that distance, so any branch counts and no circling does. A place is an edge
and the metres along it. Onwards is wherever the distance grows.
"""

import math

import numpy as np

from ..engine.kernels.geometry import clamp
from ..engine.kernels.jit import Record, compiled, inlined
from ..engine.scene.layout import record
from ..engine.scene.paths import locate, point_at
from .atlas import Atlas

GOAL_M = 60.0
ROOM_M = GOAL_M + 5
"""How much road must lie ahead of a start."""
_HORIZON_M = 140.0
NO_EDGE = -1

# `parent` leads back to the start, and `onward` on. `reach_m` is the most that lies beyond.
NODE = record(distance_m="f8", reach_m="f8", parent="i8", onward="i8")
START = record(sheet="i8", edge="i8", along_m="f8", direction="i8")


@compiled
def survey(atlas: Atlas, start: Record, nodes: np.ndarray) -> float:
    """Fill in the nodes, and return how far the road reaches from the start."""
    sheet, first = atlas.sheets[start.sheet], atlas.edges[start.edge]
    for index in range(sheet.nodes):
        node = nodes[index]
        node.distance_m, node.parent, node.onward = math.inf, NO_EDGE, NO_EDGE
    for end in range(2):
        node = nodes[first.nodes[end]]
        node.distance_m = start.direction * (end * first.length_m - start.along_m)
        node.parent = start.edge
    is_changing = True
    while is_changing:
        is_changing = False
        for index in range(sheet.first_edge, sheet.end_edge):
            edge = atlas.edges[index]
            for end in range(2 * (index != start.edge)):
                near, far = nodes[edge.nodes[end]], nodes[edge.nodes[1 - end]]
                further_m = abs(near.distance_m) + edge.length_m
                if abs(near.distance_m) < _HORIZON_M and further_m < abs(far.distance_m) - 1e-9:
                    far.distance_m, far.parent = math.copysign(further_m, near.distance_m), index
                    is_changing = True
    _choose_branches(atlas, start, nodes)
    return nodes[first.nodes[int(start.direction > 0)]].reach_m


@compiled
def _choose_branches(atlas: Atlas, start: Record, nodes: np.ndarray) -> None:
    """Of those that reach the goal, the straightest. Behind the start, the way back to it."""
    sheet = atlas.sheets[start.sheet]
    for index in range(sheet.nodes):
        node = nodes[index]
        node.reach_m = node.distance_m
        node.onward = node.parent if node.distance_m < 0 else NO_EDGE
    is_changing = True
    while is_changing:
        is_changing = False
        for index in range(sheet.nodes):
            node, best, slots = nodes[index], -math.inf, sheet.first_node + index
            if not 0 <= node.distance_m < _HORIZON_M:
                continue
            for slot in range(atlas.first[slots], atlas.first[slots + 1]):
                branch = atlas.touching[slot]
                if branch == node.parent:
                    continue
                reach_m = reach_by(atlas, nodes, index, branch)
                bend = _leaving(atlas, branch, index) - _leaving(atlas, node.parent, index)
                merit = min(reach_m, ROOM_M) - 0.5 * math.cos(bend)
                if merit > best:
                    best, node.onward = merit, branch
                if reach_m > node.reach_m:
                    node.reach_m, is_changing = reach_m, True


@inlined
def reach_by(atlas: Atlas, nodes: np.ndarray, node: int, branch: int) -> float:
    """The greatest distance that lies along an edge from a node, or beyond it."""
    edge = atlas.edges[branch]
    far = nodes[edge.nodes[int(edge.nodes[0] == node)]]
    crest_m = (nodes[node].distance_m + abs(far.distance_m) + edge.length_m) / 2
    return far.reach_m if far.parent == branch else crest_m


@compiled
def _leaving(atlas: Atlas, index: int, node: int) -> float:
    """The heading of an edge as it leaves a node."""
    edge = atlas.edges[index]
    a = edge.first_point if edge.nodes[0] == node else edge.end_point - 1
    b = a + 1 if edge.nodes[0] == node else a - 1
    return math.atan2(
        atlas.points[b, 1] - atlas.points[a, 1], atlas.points[b, 0] - atlas.points[a, 0]
    )


@compiled
def distance_at(
    atlas: Atlas, start: Record, nodes: np.ndarray, index: int, along_m: float
) -> tuple[float, int]:
    """The signed distance of a place, and which way along its edge is onwards."""
    if index == start.edge:
        return start.direction * (along_m - start.along_m), start.direction
    edge = atlas.edges[index]
    a, b = nodes[edge.nodes[0]].distance_m, nodes[edge.nodes[1]].distance_m
    by_a, by_b = abs(a) + along_m, abs(b) + edge.length_m - along_m
    if by_a <= by_b:
        return math.copysign(by_a, a), 1 if a >= 0 else -1
    return math.copysign(by_b, b), -1 if b >= 0 else 1


@compiled
def walk(
    atlas: Atlas, start: Record, nodes: np.ndarray, index: int, along_m: float, metres: float
) -> tuple[int, float, int]:
    """The place so far onwards, or back if negative, and its onward direction. It stops at ends."""
    direction = distance_at(atlas, start, nodes, index, along_m)[1]
    sense, left_m = 1 if metres >= 0 else -1, abs(metres)
    for _ in range(64):
        edge = atlas.edges[index]
        wanted_m = along_m + sense * direction * left_m
        along_m = clamp(wanted_m, 0.0, edge.length_m)
        left_m, reached = abs(wanted_m - along_m), edge.nodes[int(sense * direction > 0)]
        following = nodes[reached].onward if sense > 0 else nodes[reached].parent
        if left_m == 0 or following in (NO_EDGE, index):
            break
        index, is_first = following, atlas.edges[following].nodes[0] == reached
        along_m = 0.0 if is_first else atlas.edges[index].length_m
        direction = sense if is_first else -sense
    return index, along_m, direction


@compiled
def beside(
    atlas: Atlas, index: int, along_m: float, direction: int, left_m: float
) -> tuple[float, float, float]:
    """The x, y and heading at so far to the left of a place, facing in a direction."""
    span = slice(atlas.edges[index].first_point, atlas.edges[index].end_point)
    x, y, heading = point_at(atlas.points[span], atlas.along_m[span], along_m)
    heading += math.pi * (direction < 0)
    return x - left_m * math.sin(heading), y + left_m * math.cos(heading), heading


@inlined
def _nearest_on(atlas: Atlas, index: int, x: float, y: float) -> tuple[float, int, float]:
    span = slice(atlas.edges[index].first_point, atlas.edges[index].end_point)
    _, along_m, gap_m = locate(atlas.points[span], atlas.along_m[span], x, y, 0, len(atlas.points))
    return gap_m, index, along_m


@compiled
def find(atlas: Atlas, sheet: Record, index: int, x: float, y: float) -> tuple[int, float]:
    """The nearest place, which is on the last known edge unless an end or a kerb is near."""
    best = math.inf, sheet.first_edge, 0.0
    if index != NO_EDGE:
        best, edge = _nearest_on(atlas, index, x, y), atlas.edges[index]
        if 8 < best[2] < edge.length_m - 8 and best[0] < edge.width_m / 2:
            return best[1], best[2]
    for other in range(sheet.first_edge, sheet.end_edge):
        edge = atlas.edges[other]
        dx, dy = atlas.points[edge.first_point, 0] - x, atlas.points[edge.first_point, 1] - y
        if dx * dx + dy * dy < (edge.length_m + best[0]) ** 2:
            nearest = _nearest_on(atlas, other, x, y)
            best = nearest if nearest[0] < best[0] else best
    return best[1], best[2]


@inlined
def margin_at(atlas: Atlas, sheet: Record, node: int) -> float:
    """How much road to keep clear at a node: more where the robot may have to turn."""
    slot = atlas.first[sheet.first_node + node]
    if atlas.first[sheet.first_node + node + 1] - slot != 2:
        return 8.0
    bend = _leaving(atlas, atlas.touching[slot], node) - _leaving(
        atlas, atlas.touching[slot + 1], node
    )
    return 4.5 if math.cos(bend) < -0.85 else 8.0
