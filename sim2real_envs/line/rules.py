"""Progress, reward, endings and the waypoint."""

import numpy as np

from ..engine.geometry import clamp, turn
from ..engine.jit import kernel
from ..engine.task import Worlds
from .routes import SPACING_M, locate, point_at
from .world import Courses

LOOK_AHEAD_M = 0.5
WAYPOINT_REACH_M = 1.0
FINISH_WITHIN_M = 0.25
LOST_BEYOND_M = 0.5
LOWEST_M, HIGHEST_M = 0.3, 2.0
_OFFSET_COST_PER_METRE_SECOND = 0.5
_LOSS_COST = 1.0


@kernel
def judge(worlds: Worlds, courses: Courses, which: np.ndarray, step_s: float) -> None:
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

        lost = offset_m > LOST_BEYOND_M or not LOWEST_M < z < HIGHEST_M
        episode.success = (
            not lost and episode.steps > 0 and distance_m >= along_m[-1] - FINISH_WITHIN_M
        )
        episode.terminated = lost or episode.success
        progress_m = distance_m - course.start_m
        astray_m = offset_m + abs(z - course.height_m)
        penalty = _OFFSET_COST_PER_METRE_SECOND * astray_m * step_s + _LOSS_COST * lost
        episode.reward, episode.progress_m = progress_m - episode.progress_m - penalty, progress_m

        ahead_x, ahead_y, _ = point_at(points, along_m, distance_m + LOOK_AHEAD_M)
        forward, left = turn(ahead_x - x, ahead_y - y, -body.angles[2])
        for axis, metres in enumerate((forward, left, course.height_m - z)):
            episode.waypoint[axis] = clamp(metres, -WAYPOINT_REACH_M, WAYPOINT_REACH_M)
