"""What a recorded CameraInfo says of a robot's camera."""

import math
from typing import Any

from ..ros import messages, pictures
from ..ros.profile import RosProfile


def describe_camera(info: Any, image: Any, profile: RosProfile) -> tuple[dict[str, Any], list[int]]:
    """The keys of the driver's camera, and the widest view that a policy may train on."""
    lens = messages.read_lens(info, profile.image_topic)
    size = pictures.decode(image).shape[:2] if image else lens.size
    fov_deg = [round(angle, 1) for angle in lens.widest_fov_deg()]
    return {"size": list(size), "fov_deg": fov_deg}, [math.floor(angle) - 1 for angle in fov_deg]
