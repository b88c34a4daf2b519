"""ONNX networks as plain callables on batches."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, as ONNX Runtime is imported
import onnxruntime

from sim2real_envs.engine.kernels.threads import thread_pool, usable_cores
from sim2real_envs.engine.render.camera import resized
from sim2real_envs.errors import UsageError, check_choice
from sim2real_envs.files import read_limited

from .layouts import as_planes

if os.environ["ORT_DISABLE_TELEMETRY"] == "1":
    onnxruntime.disable_telemetry_events()  # for Windows, and for a program that imported it first

MAX_NETWORK_BYTES = 10**9
# ONNX Runtime would read whatever file a tensor names. This is that key, after its length.
_EXTERNAL_WEIGHTS = b"\x08location", b"\x00location"
_VALUES_PER_RUN = 100_000  # more at once leaves the cache, and is slower
_ROUNDING = 1e-3  # by which a fast sigmoid, or resizing, takes a probability past 0 or 1


class OnnxModel:
    """A network with one input. Large batches are split over the cores."""

    def __init__(self, data: bytes, name: str) -> None:
        self.data, self.name = data, name
        if any(key in data for key in _EXTERNAL_WEIGHTS):
            raise UsageError(
                f"{name} keeps weights in other files: save it as one file, which "
                "torch.onnx.export does with external_data=False"
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        providers = _providers()
        self._is_on_cpu = len(providers) == 1
        try:
            self._session = onnxruntime.InferenceSession(data, options, providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise UsageError(f"{name} is not a usable ONNX model: {_first_line(error)}") from error
        if len(self._session.get_inputs()) != 1:
            raise UsageError(f"{name} must have exactly one input")
        self.input = self._session.get_inputs()[0]

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "OnnxModel":
        return cls(read_limited(Path(path), MAX_NETWORK_BYTES), str(path))

    def __reduce__(self) -> tuple[type, tuple[bytes, str]]:
        return type(self), (self.data, self.name)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        rows = max(1, _VALUES_PER_RUN // batch[0].size) if self._is_on_cpu else len(batch)
        rows = 1 if self.input.shape[0] == 1 else rows
        if len(batch) <= rows:
            return self._run(batch)
        parts = [batch[start : start + rows] for start in range(0, len(batch), rows)]
        run_all = thread_pool().map if usable_cores() > 1 else map
        return np.concatenate(list(run_all(self._run, parts)))

    def _run(self, batch: np.ndarray) -> np.ndarray:
        try:
            return self._session.run(None, {self.input.name: batch})[0]
        except Exception as error:
            raise UsageError(
                f"{self.name} takes {self.input.type} of shape {self.input.shape}, "
                f"and failed on {batch.dtype} of shape {batch.shape}: {_first_line(error)}"
            ) from error


class Segmenter:
    """Class ids for RGB `uint8` pictures of any size, from an ONNX network.

    The network takes `uint8` N × H × W × 3, or `float32` N × 3 × H × W from 0 to 1. It gives class
    ids, or scores with the classes first or last. One score alone is the logit or probability of
    class 1. Scores are enlarged before they are compared, which keeps edges smooth.
    """

    def __init__(self, network: OnnxModel) -> None:
        self.network, shape = network, network.input.shape
        self._channels_first = network.input.type == "tensor(float)"
        if len(shape) != 4 or shape[1 if self._channels_first else 3] != 3:
            raise UsageError(
                f"{network.name} must take uint8 N×H×W×3 or float32 N×3×H×W, "
                f"not {network.input.type} of shape {shape}"
            )
        size = shape[2:] if self._channels_first else shape[1:3]
        self.size: Any = tuple(size) if all(isinstance(side, int) for side in size) else None

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        size, outputs = pictures.shape[1:3], np.asarray(self.outputs(pictures))
        planes = as_planes(outputs, (len(pictures), *(self.size or size)), self.network.name)
        return np.stack([self._ids(each, size) for each in planes])

    def outputs(self, pictures: np.ndarray) -> np.ndarray:
        """What the network itself gives."""
        if self.size not in (None, pictures.shape[1:3]):
            pictures = np.stack([resized(p, self.size) for p in pictures])
        if self._channels_first:
            pictures = pictures.transpose(0, 3, 1, 2) / np.float32(255)
        return self.network(pictures)

    def _ids(self, planes: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
        low, high, is_single = planes.min(), planes.max(), len(planes) == 1
        are_scores = planes.dtype.kind == "f"
        if are_scores and is_single and low >= 0 and high > 1:  # ids that were cast to floats
            are_scores = not np.array_equal(planes, planes.round())
        if is_single and not are_scores and 0 <= low <= high <= 255:
            return resized(planes[0].astype(np.uint8), size)
        if not are_scores or np.isnan(low):
            raise UsageError(
                f"{self.network.name} gave {len(planes)} planes of {planes.dtype} from {low} to "
                f"{high}, which are neither one plane of class ids nor float scores"
            )
        scores = (cv2.resize(np.ascontiguousarray(p, np.float32), size[::-1]) for p in planes)
        if not is_single:
            return _best_of(scores)
        is_probability = low >= -_ROUNDING and high <= 1 + _ROUNDING
        return (next(scores) > (0.5 if is_probability else 0)).view(np.uint8)


def _providers() -> list[str]:
    """Those that SIM2REAL_PROVIDERS names, then the CPU for whatever they cannot run."""
    names = (
        name.removesuffix("ExecutionProvider") for name in onnxruntime.get_available_providers()
    )
    present = {name.lower(): f"{name}ExecutionProvider" for name in names if name != "Azure"}
    wanted = os.environ.get("SIM2REAL_PROVIDERS", "").lower().replace(",", " ").split()
    chosen = (
        check_choice("each of SIM2REAL_PROVIDERS", name, present) for name in [*wanted, "cpu"]
    )
    return [present[name] for name in dict.fromkeys(chosen)]


def _best_of(scores: Iterator[np.ndarray]) -> np.ndarray:
    """As `argmax` over the first axis, which would take as long as a network."""
    best = next(scores)
    ids = np.zeros(best.shape, np.uint8)
    for index, score in enumerate(scores, 1):
        np.maximum(ids, (score > best).view(np.uint8) * np.uint8(index), out=ids)
        np.maximum(best, score, out=best)
    return ids


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
