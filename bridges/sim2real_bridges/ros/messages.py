"""Reads messages of either ROS, live or from a bag, and describes ones to send."""

import math
from typing import Any

import numpy as np

from sim2real_envs import Camera
from sim2real_envs.errors import UsageError
from sim2real_wrappers.camera_match import Lens

from .transport import Fields


def seconds(stamp: Any) -> float:
    return stamp.sec + stamp.nanosec * 1e-9 if hasattr(stamp, "nanosec") else stamp.to_sec()


def turned(rates: np.ndarray, yaw: float) -> np.ndarray:
    """Four rates with x and y turned anticlockwise."""
    level = complex(rates[0], rates[1]) * np.exp(1j * yaw)
    return np.array([level.real, level.imag, rates[2], rates[3]])


def read_twist(message: Any) -> np.ndarray:
    """x, y, z and yaw of a Twist or TwistStamped."""
    twist = getattr(message, "twist", message)
    return np.array([twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z])


def read_odometry(message: Any) -> tuple[np.ndarray, np.ndarray]:
    """The pose as x, y, z and yaw, and its rates in the body frame."""
    return read_pose(message.pose.pose), read_twist(message.twist)


def read_pose(pose: Any) -> np.ndarray:
    point, q = pose.position, pose.orientation
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)
    return np.array([point.x, point.y, point.z, yaw])


def read_lens(info: Any, image_topic: str) -> Lens:
    """From a CameraInfo. By ROS's convention, a topic with `rect` in its name is rectified."""
    k, d, p = (np.array(getattr(info, n if hasattr(info, n) else n.upper()), float) for n in "kdp")
    size = int(info.height), int(info.width)
    if not (np.isfinite(np.r_[k, d, p]).all() and k[0] > 0 and k[4] > 0 and min(size) > 0):
        raise UsageError(
            f"the CameraInfo of {image_topic} is uncalibrated: calibrate the camera, or remove "
            "camera_info_topic from the profile to trust its ros.camera.fov_deg"
        )
    if "rect" in image_topic.replace("-", "_").replace("/", "_").split("_") and p[0] > 0:
        return Lens(size, p.reshape(3, 4)[:, :3])
    if not d.any() and info.distortion_model != "equidistant":
        return Lens(size, k.reshape(3, 3))
    terms = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
    if len(d) not in terms.get(info.distortion_model, ()):
        raise UsageError(
            f"unknown distortion model {info.distortion_model!r} with {len(d)} terms for "
            f"{image_topic}"
        )
    return Lens(size, k.reshape(3, 3), d, is_fisheye=info.distortion_model == "equidistant")


def twist(rates: np.ndarray, type_name: str = "Twist", stamp_s: float = 0.0) -> Fields:
    plain = {"linear": dict(zip("xyz", rates, strict=False)), "angular": {"z": rates[3]}}
    return (
        {"header": {"stamp": stamp_s}, "twist": plain} if type_name.endswith("Stamped") else plain
    )


def odometry(pose: np.ndarray, body_rates: np.ndarray, stamp_s: float) -> Fields:
    orientation = {"z": math.sin(pose[3] / 2), "w": math.cos(pose[3] / 2)}
    return {
        "header": {"stamp": stamp_s, "frame_id": "odom"},
        "child_frame_id": "base_link",
        "pose": {
            "pose": {"position": dict(zip("xyz", pose, strict=False)), "orientation": orientation}
        },
        "twist": {"twist": twist(body_rates)},
    }


def camera_info(camera: Camera, stamp_s: float) -> Fields:
    return {
        "header": {"stamp": stamp_s},
        "height": camera.size[0],
        "width": camera.size[1],
        "distortion_model": "plumb_bob",
        "d": [0.0] * 5,
        "k": camera.matrix.ravel().tolist(),
        "r": np.eye(3).ravel().tolist(),
        "p": np.c_[camera.matrix, np.zeros(3)].ravel().tolist(),
    }
