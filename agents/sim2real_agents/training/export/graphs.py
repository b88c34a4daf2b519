"""Turns PyTorch modules into checked ONNX networks, and networks into a bundle."""

import copy
import json
import logging
import warnings
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from torch import nn

from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.engine.env import Simulated
from sim2real_envs.errors import UsageError
from sim2real_wrappers.stages.camera_match import CameraMatch
from sim2real_wrappers.stages.stage import stages_of

from ...policies.assets import copy_assets
from ...policies.bundle import Bundle
from ...policies.onnx_model import OnnxModel
from ...policies.stored_stages import describe_stage

TOLERANCE = 1e-4


class Function(nn.Module):
    """A function of tensors as a module, which owns the modules that the function uses."""

    def __init__(self, function: Callable[..., torch.Tensor], *modules: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(modules)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.function(inputs, *self.parts)


def to_onnx(
    module: nn.Module, samples: np.ndarray, name: str, expected: np.ndarray | None = None
) -> OnnxModel:
    """Export for any batch size, and refuse the result unless it matches on `samples`.

    Args:
        expected: the right outputs, if they have a better source than the module itself.
    """
    module = copy.deepcopy(module).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    inputs = torch.from_numpy(np.ascontiguousarray(samples))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the exporter's own deprecations
        expected = module(inputs).numpy() if expected is None else expected
        program: Any = torch.onnx.export(
            module,
            (inputs[:2],),
            dynamic_shapes=({0: "batch"},),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    proto = program.model_proto
    for part in (proto.graph, *proto.graph.node, *proto.graph.value_info):
        part.ClearField("metadata_props")  # stack traces, with this machine's paths
    proto.ir_version = 9  # what ONNX Runtime 1.18 reads
    network = OnnxModel(proto.SerializeToString(), f"{name}.onnx")
    gap = np.abs(network(inputs.numpy()) - expected).max() / max(1.0, np.abs(expected).max())
    if not gap <= TOLERANCE:
        raise UsageError(
            f"the exported {name} differs from the trained one by {gap:.2g}, over {TOLERANCE:g}"
        )
    return network


def bundle_for(env: Any, actor: OnnxModel) -> Bundle:
    """A bundle of the env under `env`, as that is now configured, and of the stages around it."""
    base, networks = camera_env(env), {"actor": actor}
    stages: list[dict[str, Any]] = []
    camera = base.camera
    for stage in stages_of(env):
        if isinstance(stage, CameraMatch) and not stages:
            camera = stage.camera
        elif stage.is_stored:
            description, named = describe_stage(stage)
            stages.append(description)
            networks |= named
    keywords = base.task_keywords if isinstance(base, Simulated) else {}
    return Bundle(
        task=base.task_type.name,
        robot=base.robot,
        camera=camera,
        control=base.control,
        rate_hz=base.rate_hz,
        action_scale=base.action_scale.tolist(),
        stages=stages,
        networks=networks,
        env_keywords=_as_json(base.task_type.portable(keywords)),
        origin={
            "versions": {name: version(name) for name in ("sim2real-envs", "torch", "gymnasium")}
        },
        assets=copy_assets(base.task_type, keywords),
    )


def _as_json(keywords: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(keywords, default=lambda array: array.tolist()))
