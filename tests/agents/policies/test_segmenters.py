"""A user's ONNX segmenter is read right or refused, whatever its layout."""

import os
import subprocess
import sys

import numpy as np
import pytest
from onnx import helper, numpy_helper

from sim2real_agents.policies.onnx_model import OnnxModel, Segmenter
from sim2real_envs import UsageError


def network(output):
    """Gives this for any one picture."""
    kind = helper.np_dtype_to_tensor_dtype
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["out"], value=numpy_helper.from_array(output))],
        "segmenter",
        [helper.make_tensor_value_info("in", kind(np.dtype("u1")), [1, "H", "W", 3])],
        [helper.make_tensor_value_info("out", kind(output.dtype), None)],
    )
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])


def segment(output, size):
    segmenter = Segmenter(OnnxModel(network(output).SerializeToString(), "mine.onnx"))
    return segmenter(np.zeros((2, *size, 3), np.uint8))


def corner(size, value=1):
    ids = np.zeros(size, int)
    ids[: size[0] // 2, size[1] // 4 :] = value
    return ids


def scores(ids, classes):
    return np.eye(classes, dtype=np.float32)[ids]


LAYOUTS = {
    "ids": (8, lambda ids: ids),
    "ids, first": (8, lambda ids: ids[None].astype(np.uint8)),
    "ids, last": (8, lambda ids: ids[..., None].astype(np.int32)),
    "ids as floats": (8, lambda ids: ids.astype(np.float32)),
    "truth values": (1, lambda ids: ids[..., None] > 0),
    "probability, first": (1, lambda ids: np.float32(0.1 + 0.8 * ids[None])),
    "probability, last": (1, lambda ids: np.float32(0.1 + 0.8 * ids[..., None])),
    "probability, rounded past 1": (1, lambda ids: np.float32(1.0001 * ids + 1e-4)),
    "logit": (1, lambda ids: np.float64(6 * ids - 3)),
    "two scores, last": (1, lambda ids: scores(ids, 2)),
    "scores, first": (8, lambda ids: scores(ids, 9).transpose(2, 0, 1)),
    "scores, last": (8, lambda ids: scores(ids, 9).astype(np.float16)),
}


@pytest.mark.parametrize(
    ("size", "own_size"),
    [((64, 64), (64, 64)), ((48, 96), (48, 96)), ((96, 64), (24, 16)), ((128, 128), (8, 8)),
     ((48, 64), (32, 32))],
)  # fmt: skip
def test_every_usual_layout_gives_the_same_mask(size, own_size):
    for name, (value, lay_out) in LAYOUTS.items():
        masks = segment(lay_out(corner(own_size, value))[None], size)
        assert masks.shape == (2, *size)
        assert (masks == corner(size, value)).mean() > 0.99, name


@pytest.mark.parametrize(
    "output",
    [
        np.zeros((1, 9, 9, 9), np.float32),
        np.zeros((1, 2, 96, 48), np.float32),
        np.zeros((1, 48 * 96, 2), np.float32),
        np.zeros((2, 48, 96), np.float32),
        np.zeros((1, 9), np.float32),
        np.zeros((1, 48, 96, 3), np.uint8),
        np.full((1, 48, 96), 256),
        np.full((1, 2, 48, 96), np.nan, np.float32),
    ],
    ids=["cube", "transposed", "flattened", "no batch", "classifier", "colours", "256", "NaN"],
)
def test_an_output_that_cannot_be_told_is_refused(output):
    with pytest.raises(UsageError, match=r"mine\.onnx gave"):
        segment(output, (48, 96))


def test_weights_in_another_file_are_refused_with_the_cure():
    model = network(np.zeros(1))
    model.graph.node[0].attribute[0].t.external_data.add(key="location", value="mine.data")
    with pytest.raises(UsageError, match="external_data=False"):
        OnnxModel(model.SerializeToString(), "mine.onnx")


def test_onnx_runtime_starts_with_its_telemetry_off():
    script = """
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
import sim2real_agents
"""
    variables = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert subprocess.check_output([sys.executable, "-c", script], env=variables) == b"1\n"
