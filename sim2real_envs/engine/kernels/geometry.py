"""Vectors as 3-tuples and matrices as tuples of rows, which compiled code keeps in registers."""

import math
from typing import Any, TypeAlias

from .jit import inlined

Vector: TypeAlias = Any
"""Three numbers, or three `simd.Lanes`. Arguments may also be arrays."""
Matrix: TypeAlias = Any


@inlined
def put(target: Any, values: Any) -> None:
    """`target[:] = values`, without the temporary that Numba would allocate."""
    for i in range(len(values)):
        target[i] = values[i]


@inlined
def add(a: Vector, b: Vector) -> Vector:
    """`a + b`."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def subtract(a: Vector, b: Vector) -> Vector:
    """`a - b`."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scale(a: Vector, factor: float) -> Vector:
    """The vector times a number."""
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def multiply(a: Vector, b: Vector) -> Vector:
    """Component by component, as for a colour under a light."""
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def mix(a: Vector, b: Vector, share_of_b: float) -> Vector:
    """The point that lies that share of the way from `a` to `b`."""
    return add(a, scale(subtract(b, a), share_of_b))


@inlined
def dot(a: Vector, b: Vector) -> float:
    """The scalar product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    """The vector product, by the right-hand rule."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def length(a: Vector) -> float:
    """The Euclidean norm."""
    return math.sqrt(dot(a, a))


@inlined
def unit(a: Vector) -> Vector:
    """The same direction with a length of 1. A zero vector stays zero."""
    return scale(a, 1 / max(length(a), 1e-12))


@inlined
def apply(m: Matrix, a: Vector) -> Vector:
    """`m @ a`."""
    return dot(m[0], a), dot(m[1], a), dot(m[2], a)


@inlined
def transpose(m: Matrix) -> Matrix:
    """Rows for columns, which undoes a rotation."""
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@inlined
def compose(a: Matrix, b: Matrix) -> Matrix:
    """`a @ b`: the rotation `b`, and then `a`."""
    columns = transpose(b)
    return apply(columns, a[0]), apply(columns, a[1]), apply(columns, a[2])


def rotation_matrix(angles: Vector) -> Matrix:
    """Parent-from-child rotation for roll, pitch and yaw in radians, as in ROS and URDF."""
    cr, sr = math.cos(angles[0]), math.sin(angles[0])
    cp, sp = math.cos(angles[1]), math.sin(angles[1])
    cy, sy = math.cos(angles[2]), math.sin(angles[2])
    return (
        (cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr),
        (sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr),
        (-sp, cp * sr, cp * cr),
    )


rotation = inlined(rotation_matrix)


@inlined
def turn(x: float, y: float, angle: float) -> tuple[float, float]:
    """The point turned anticlockwise about the origin."""
    c, s = math.cos(angle), math.sin(angle)
    return c * x - s * y, s * x + c * y


@inlined
def wrap_angle(angle: float) -> float:
    """The same direction, from -π up to π."""
    return angle - math.tau * math.floor(angle / math.tau + 0.5)


@inlined
def clamp(value: float, low: float, high: float) -> float:
    """The nearest number from `low` to `high`."""
    return min(max(value, low), high)


@inlined
def boxes_overlap(
    dx: float, dy: float, yaw: float, halves: Vector, other_yaw: float, other_halves: Vector
) -> bool:
    """Two rectangles, by half their length and width, overlap if no side of either parts them."""
    c, s = abs(math.cos(other_yaw - yaw)), abs(math.sin(other_yaw - yaw))
    for heading, a, b in ((yaw, halves, other_halves), (other_yaw, other_halves, halves)):
        ahead, left = turn(dx, dy, -heading)
        if abs(ahead) > a[0] + c * b[0] + s * b[1] or abs(left) > a[1] + s * b[0] + c * b[1]:
            return False
    return True
