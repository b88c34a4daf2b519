"""Draws what a policy saw and did over its picture."""

from typing import Any

import cv2
import numpy as np

from sim2real_envs import Camera
from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.engine.vehicles.robot import AXIS_NAMES
from sim2real_wrappers.stages.camera_match import CameraMatch
from sim2real_wrappers.stages.clues import Clues
from sim2real_wrappers.stages.segmentation import Segmentation
from sim2real_wrappers.stages.stage import stages_of
from sim2real_wrappers.stages.waypoints import Waypoints

HEIGHT_PX = 288
_MASK = np.array([255, 0, 200], np.uint8)
_WAYPOINT, _TEXT = (255, 230, 0), (255, 255, 255)


def annotate(
    env: Any, action: np.ndarray, height_m: float, caption: str
) -> tuple[np.ndarray, np.ndarray]:
    """What the policy last saw, plain and with its mask, waypoint and action drawn in."""
    base = camera_env(env)
    picture, camera, ids, waypoint = base.draw("colour"), base.camera, None, None
    whole = picture
    for stage in stages_of(env):
        if isinstance(stage, Clues):
            answers = stage.answers[0]
            caption += "".join(f", {board} {answers[board]}" for board in sorted(answers))
        elif isinstance(stage, CameraMatch):
            picture, camera = stage(picture[None])[0], stage.camera
        elif isinstance(stage, Segmentation):
            ids = stage.latest_ids[0]
        elif isinstance(stage, Waypoints):
            waypoint = stage.latest[0]
    fx, fy, _ = np.diag(camera.matrix)
    true_aspect = camera.size[1] / fx / (camera.size[0] / fy)
    camera = camera.resized((HEIGHT_PX, 16 * max(1, round(HEIGHT_PX * true_aspect / 16))))
    marked = cv2.resize(picture, camera.size[::-1]) // 2
    plain = cv2.resize(
        whole if np.allclose(camera.fov_deg, base.camera.fov_deg) else picture, camera.size[::-1]
    )
    if ids is not None:
        ids = cv2.resize(ids, camera.size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        palette = base.task_type.palette()
        marked = palette[ids] if len(palette) > 2 else np.where(ids[..., None], _MASK, marked)
    if waypoint is not None:
        _draw_waypoint(marked, camera, waypoint, height_m)
    for row, text in enumerate(caption.split(", "), 1):
        cv2.putText(
            marked, text, (8, 18 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _TEXT, 1, cv2.LINE_AA
        )
    _draw_action(marked, action, base.robot.action_axes(base.control))
    return plain, marked


def _draw_action(picture: np.ndarray, action: np.ndarray, axes: list[int]) -> None:
    """A bar from -1 to 1 for each axis."""
    for index, (axis, value) in enumerate(zip(axes, np.clip(action, -1, 1), strict=True)):
        y = picture.shape[0] - 14 * (len(axes) - index)
        cv2.putText(
            picture,
            AXIS_NAMES[axis],
            (8, y + 4),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.4,
            _TEXT,
            1,
            cv2.LINE_AA,
        )
        cv2.line(picture, (64, y), (124, y), _TEXT, 1)
        cv2.line(picture, (94, y), (94 + round(30 * value), y), _WAYPOINT, 5)


def _draw_waypoint(
    picture: np.ndarray, camera: Camera, waypoint: np.ndarray, height_m: float
) -> None:
    """An arrow to the spot on the floor beneath the waypoint."""
    spot = np.array([waypoint[0], waypoint[1], -height_m])
    if (camera.optical_from_body @ (spot - camera.mount.position_m))[2] > 0.05:
        tip = camera.project(spot).round().astype(int).tolist()
        tail = (picture.shape[1] // 2, picture.shape[0] * 5 // 6)
        cv2.arrowedLine(picture, tail, tip, _WAYPOINT, 2, cv2.LINE_AA, tipLength=0.08)
        cv2.circle(picture, tip, 7, _WAYPOINT, 2, cv2.LINE_AA)
