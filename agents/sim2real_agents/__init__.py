"""Policies behind one interface, and the learners that make them. Only `training` needs PyTorch."""

from .bundle import Bundle
from .evaluation import evaluate
from .loading import load_policy
from .policy import Policy

__all__ = ["Bundle", "Policy", "evaluate", "load_policy"]
