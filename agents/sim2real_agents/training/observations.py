"""What a learner looks at, as the stages that its bundle will hold."""

from typing import Any

from sim2real_envs.campus.surfaces import CLASSES
from sim2real_wrappers.mask_noise import Noise
from sim2real_wrappers.stage import attach

from ..bundle import build_stage

OBSERVATIONS = ("masks", "waypoints", "pixels")

_MASKS: dict[str, Any] = {"stage": "segmentation", "model": None, "encoding": "grey"}
# Road, then the rest of the ground and scenery, then what stands in the way: an average of two
# neighbours is never safer than both.
_CAMPUS_GREYS = [{"road": 0, "bike": 255, "car": 255, "person": 255}.get(n, 128) for n in CLASSES]
_TASK_MASKS: dict[str, dict[str, Any]] = {"campus": {"size": (32, 48), "greys": _CAMPUS_GREYS}}


def env_defaults(task: str, observation: str | None) -> dict[str, Any]:
    """Masks are drawn larger and shrunk, so that a segmenter can later supply them."""
    if observation == "pixels":
        return {"image_size": (64, 64)}
    return {"image_size": (64, 96)} if task == "campus" else {}


def observed(envs: Any, observation: str, mask_noise: float = 0) -> Any:
    masks = _MASKS | _TASK_MASKS.get(envs.unwrapped.task.name, {"size": (25, 25)})
    stages: Any = {
        "masks": [masks, {"stage": "stack", "frames": 2}],
        "waypoints": [{"stage": "waypoints", "model": None}, {"stage": "stack", "frames": 4}],
        "pixels": [],
    }
    for stage in stages[observation]:
        envs = attach(envs, build_stage(stage, {}))
    return attach(envs, Noise(mask_noise)) if mask_noise and observation == "masks" else envs
