"""What a learner looks at, as the stages that its bundle will hold."""

from typing import Any

from sim2real_wrappers.stage import attach

from ..bundle import build_stage

OBSERVATIONS: dict[str, list[dict[str, Any]]] = {
    "masks": [
        {"stage": "segmentation", "model": None, "encoding": "grey", "size": (25, 25)},
        {"stage": "stack", "frames": 2},
    ],
    "waypoints": [{"stage": "waypoints", "model": None}, {"stage": "stack", "frames": 4}],
    "pixels": [],
}
# Masks are drawn at the camera's size and shrunk, so that a segmenter can later supply them.
ENV_DEFAULTS: dict[str, dict[str, Any]] = {"pixels": {"image_size": (64, 64)}}


def observed(envs: Any, observation: str) -> Any:
    for stage in OBSERVATIONS[observation]:
        envs = attach(envs, build_stage(stage, {}))
    return envs
