"""Progress, reward, endings and the waypoint."""

import math
from typing import NamedTuple

import numpy as np

from ..engine.kernels.geometry import clamp, put, turn
from ..engine.kernels.jit import kernel
from ..engine.scene.paths import locate, paced, point_at
from ..engine.task import Worlds
from ..engine.vehicles.robot import Robot
from ..errors import UsageError
from .routes import SPACING_M
from .world import Courses

WAYPOINT_REACH_M = 1.0
_FARTHEST_BLIND_M = 0.65
_OFFSET_COST_PER_METRE_SECOND = 1.0
_LOSS_COST = 5.0


class Rules(NamedTuple):
    look_ahead_m: float = 0.5
    finish_within_m: float = 0.25
    lost_beyond_m: float = 0.5
    lowest_m: float = 0.3
    highest_m: float = 2.0

    @staticmethod
    def for_robot(robot: Robot) -> "Rules":
        """A forward camera cannot see the floor at the wheels, so it aims and stops further off."""
        if robot.flies:
            return Rules()
        mount = robot.camera.mount
        dip = math.radians(min(mount.pitch_deg + robot.camera.fov_deg[1] / 2, 90))
        blind_m = mount.x_m + mount.z_m / math.tan(max(dip, 1e-3))
        if blind_m > _FARTHEST_BLIND_M or mount.z_m <= 0:
            raise UsageError(
                f"{robot.name}'s camera must be above the floor, and see it within "
                f"{_FARTHEST_BLIND_M} m to follow a line; it is {mount.z_m:g} m up and sees from "
                f"{blind_m:.2f} m. Tilt it down, and say so in a profile"
            )
        return Rules(max(0.4, blind_m + 0.2), max(0.25, 1.2 * blind_m + 0.15), 0.3, -0.1, 0.1)


@kernel
def judge(worlds: Worlds, courses: Courses, rules: Rules, which: np.ndarray, step_s: float) -> None:
    for world in which:
        episode, body, course = worlds.episodes[world], worlds.bodies[world], courses.states[world]
        points, along_m = (
            courses.points[world, : course.count],
            courses.along_m[world, : course.count],
        )
        x, y, z = body.position[0], body.position[1], body.position[2]

        # Only nearby pieces count, so neither a crossing nor a short cut moves progress on.
        reach = int((0.3 + 1.5 * step_s) / SPACING_M)
        first, last = course.piece - reach, course.piece + reach
        if episode.steps == 0:
            first, last = 0, course.count
            if locate(points, along_m, x, y, 0, 0)[2] < 0.2:  # a loop's start, and not its end
                last = reach
        course.piece, distance_m, offset_m = locate(points, along_m, x, y, first, last)

        lost = offset_m > rules.lost_beyond_m or not rules.lowest_m < z < rules.highest_m
        episode.success = (
            not lost and episode.steps > 0 and distance_m >= along_m[-1] - rules.finish_within_m
        )
        episode.terminated = lost or episode.success
        progress_m = distance_m - course.start_m
        if episode.steps > 0:
            due_m, was = progress_m - episode.progress_m, course.last_position
            progress_m -= due_m - paced(due_m, x - was[0], y - was[1])
        put(course.last_position, (x, y))
        astray_m = offset_m + abs(z - course.height_m)
        penalty = _OFFSET_COST_PER_METRE_SECOND * astray_m * step_s + _LOSS_COST * lost
        episode.reward, episode.progress_m = progress_m - episode.progress_m - penalty, progress_m

        ahead_x, ahead_y, _ = point_at(points, along_m, distance_m + rules.look_ahead_m)
        forward, left = turn(ahead_x - x, ahead_y - y, -body.angles[2])
        for axis, metres in enumerate((forward, left, course.height_m - z)):
            episode.waypoint[axis] = clamp(metres, -WAYPOINT_REACH_M, WAYPOINT_REACH_M)
