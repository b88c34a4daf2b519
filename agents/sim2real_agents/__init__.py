"""Policies behind one interface, and the learners that make them. Only `training` needs PyTorch."""

from typing import Any

from sim2real_envs.errors import import_extra

from .evaluation.episodes import evaluate
from .policies.bundle import Bundle
from .policies.loading import load_policy, load_reader, load_segmenter
from .policies.onnx_model import OnnxModel
from .policies.policy import Policy

__all__ = [
    "Bundle",
    "OnnxModel",
    "Policy",
    "evaluate",
    "load_policy",
    "load_reader",
    "load_segmenter",
]


def __getattr__(name: str) -> Any:
    if name == "to_bundle":  # on first use, because it brings in PyTorch
        return import_extra("sim2real_agents.training.export.convert", "train").to_bundle
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
