"""Reads messages of either ROS, live or from a bag, and describes ones to send."""

import math
import re
from typing import Any

import numpy as np

from sim2real_envs.errors import UsageError
from sim2real_wrappers.stages.camera_match import Lens

from ..profile import DriverCamera
from ..robot.lenses import calibrated_lens
from .clients.transport import Fields

_RECTIFIED = re.compile(r"(?<![a-z])(rect(ified)?|undistorted)(?![a-z])", re.IGNORECASE)


def seconds(stamp: Any) -> float:
    """A time stamp of either ROS."""
    return stamp.sec + stamp.nanosec * 1e-9 if hasattr(stamp, "nanosec") else stamp.to_sec()


def read_twist(message: Any) -> np.ndarray:
    """x, y, z and yaw of a Twist or TwistStamped."""
    twist = getattr(message, "twist", message)
    return np.array([twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z])


def read_odometry(message: Any) -> tuple[np.ndarray, np.ndarray]:
    """The pose as x, y, z and yaw, and its rates in the body frame."""
    return read_pose(message.pose.pose), read_twist(message.twist)


def read_pose(pose: Any) -> np.ndarray:
    """x, y, z and yaw of a Pose."""
    point, q = pose.position, pose.orientation
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)
    return np.array([point.x, point.y, point.z, yaw])


def read_lens(info: Any, image_topic: str, camera: DriverCamera) -> Lens:
    """From a CameraInfo. By ROS's convention, a topic with `rect` in its name is rectified."""
    k, d, p = (np.array(getattr(info, n if hasattr(info, n) else n.upper()), float) for n in "kdp")
    size, roi = (int(info.height), int(info.width)), info.roi
    is_rectified = _RECTIFIED.search(image_topic) if camera.rectified is None else camera.rectified
    try:
        lens = calibrated_lens(size, k, d, info.distortion_model)
    except UsageError as error:
        raise UsageError(
            f"the CameraInfo of {image_topic} {error}: calibrate the camera, or remove "
            f"camera_info_topic from the profile to trust its {camera.table}.fov_deg"
        ) from error
    if is_rectified:
        lens = Lens(size, p.reshape(3, 4)[:, :3] if p[0] > 0 else lens.matrix)
    if roi.height and roi.width:
        return lens.cropped(roi.y_offset, roi.x_offset, (int(roi.height), int(roi.width)))
    return lens


def twist(rates: np.ndarray, type_name: str = "Twist", stamp_s: float = 0.0) -> Fields:
    """The fields of a Twist or TwistStamped, from x, y, z and yaw."""
    plain = {"linear": dict(zip("xyz", rates, strict=False)), "angular": {"z": rates[3]}}
    return (
        {"header": {"stamp": stamp_s}, "twist": plain} if type_name.endswith("Stamped") else plain
    )


def pose(values: Any) -> Fields:
    """From x, y, z and yaw."""
    orientation = {"z": math.sin(values[3] / 2), "w": math.cos(values[3] / 2)}
    return {"position": dict(zip("xyz", values, strict=False)), "orientation": orientation}


def odometry(place: np.ndarray, body_rates: np.ndarray, stamp_s: float) -> Fields:
    """The fields of an Odometry message, from a pose and its rates in the body frame."""
    return {
        "header": {"stamp": stamp_s, "frame_id": "odom"},
        "child_frame_id": "base_link",
        "pose": {"pose": pose(place)},
        "twist": {"twist": twist(body_rates)},
    }


def camera_info(lens: Lens, stamp_s: float) -> Fields:
    """The fields of the CameraInfo that describes a lens."""
    terms = [0.0] * 5 if lens.distortion is None else lens.distortion.tolist()
    pinhole = "plumb_bob" if len(terms) <= 5 else "rational_polynomial"
    return {
        "header": {"stamp": stamp_s},
        "height": lens.size[0],
        "width": lens.size[1],
        "distortion_model": "equidistant" if lens.is_fisheye else pinhole,
        "d": terms,
        "k": lens.matrix.ravel().tolist(),
        "r": np.eye(3).ravel().tolist(),
        "p": np.c_[lens.matrix, np.zeros(3)].ravel().tolist(),
    }
