"""The one table of the stages that a bundle can hold, and how each is written in its manifest."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from sim2real_envs.errors import UsageError, check_choice
from sim2real_wrappers.boards.letters import BoardReader
from sim2real_wrappers.stages.camera_match import CameraMatch
from sim2real_wrappers.stages.clues import Clues
from sim2real_wrappers.stages.segmentation import Segmentation
from sim2real_wrappers.stages.stack import Stack
from sim2real_wrappers.stages.stage import Stage
from sim2real_wrappers.stages.waypoints import Waypoints

from .onnx_model import OnnxModel, Segmenter

Description = dict[str, Any]
"""`{"stage": kind}` and that stage's settings. A `model` names a network, or is None for truth."""


class StoredStage(NamedTuple):
    """One row of the table."""

    type: type[Stage]
    network: str = ""
    """What the bundle calls the network of its model."""
    model: Callable[[OnnxModel], Any] = lambda network: network
    """Makes its model from that network."""


STAGES = {
    "segmentation": StoredStage(Segmentation, "segmenter", Segmenter),
    "waypoints": StoredStage(Waypoints, "waypoint"),
    "stack": StoredStage(Stack),
    "clues": StoredStage(Clues, "letters", BoardReader),
    "camera": StoredStage(CameraMatch),
}


def build_stage(description: Description, networks: Mapping[str, OnnxModel]) -> Stage:
    """A new stage, from a manifest's entry."""
    settings = dict(description)
    stored = STAGES[check_choice("a stage", settings.pop("stage"), STAGES)]
    if (name := settings.get("model")) is not None:
        settings["model"] = stored.model(networks[check_choice("a stage's model", name, networks)])
    return stored.type(**settings)


def describe_stage(stage: Stage) -> tuple[Description, dict[str, OnnxModel]]:
    """Its entry in a manifest, and the network that the entry names, if any."""
    kind = next((kind for kind, stored in STAGES.items() if type(stage) is stored.type), None)
    if kind is None:
        raise UsageError(f"a bundle cannot hold a stage of type {type(stage).__name__}")
    description, name, model = {"stage": kind} | stage.settings(), STAGES[kind].network, stage.model
    if model is None:
        return description, {}
    network = model.network if isinstance(model, Segmenter | BoardReader) else model
    if not isinstance(network, OnnxModel):
        raise UsageError(
            f"a bundle can only hold a {name} that is ONNX: load yours with load_segmenter or "
            "OnnxModel.from_file"
        )
    return description | {"model": name}, {name: network}
