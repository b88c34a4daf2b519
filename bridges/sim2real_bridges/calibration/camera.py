"""What a recorded CameraInfo says of a robot's camera."""

import math
from typing import Any

from ..profile import RobotProfile
from ..robot.lenses import lens_for
from ..ros import messages, pictures


def describe_camera(
    info: Any, image: Any, profile: RobotProfile
) -> tuple[dict[str, Any], list[int]]:
    """The keys of the driver's camera, and the widest view that a policy may train on."""
    lens = messages.read_lens(info, profile.recorded_topics.image_topic, profile.camera)
    size = pictures.decode(image).shape[:2] if image else lens.size
    fov_deg = [round(a, 1) for a in lens_for(size, lens, profile.camera).widest_fov_deg()]
    return {"size": list(size), "fov_deg": fov_deg}, [math.floor(angle) - 1 for angle in fov_deg]
