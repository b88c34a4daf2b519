"""Wrappers that take their input from a simulator's truth or from a model, with the same space."""

from typing import Any

from sim2real_envs.errors import import_extra

from . import vector
from .single import (
    ClueReader,
    DiscreteSteering,
    FrameStack,
    MaskNoise,
    SegmentationObservation,
    WaypointObservation,
)
from .stages.stage import Stage, StageWrapper, VectorStageWrapper

__all__ = [
    "ClueReader",
    "DiscreteSteering",
    "FrameStack",
    "MaskNoise",
    "SegmentationObservation",
    "Stage",
    "StageWrapper",
    "VectorStageWrapper",
    "WaypointObservation",
    "vector",
]


def __getattr__(name: str) -> Any:
    if name == "SB3VecEnv":  # on first use, because it brings in PyTorch
        return import_extra("sim2real_wrappers.sb3", "train").SB3VecEnv
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
