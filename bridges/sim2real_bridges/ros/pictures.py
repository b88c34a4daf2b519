"""Image messages to RGB and back, without `cv_bridge`."""

import re
from typing import Any

import cv2
import numpy as np

from sim2real_envs.errors import UsageError, check_choice

from .clients.transport import Fields

# An encoding without its depth: its channels, and how they become RGB.
_WITH_DEPTH = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGRBG2RGB),
}
_ENCODINGS = {
    f"{name}{bits}": (*how, bits // 8) for name, how in _WITH_DEPTH.items() for bits in (8, 16)
} | {
    "8uc1": (1, cv2.COLOR_GRAY2RGB, 1),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY, 1),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY, 1),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUYV, 1),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUYV, 1),
}
_HALF_CHROMA = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
_OPENCV_TYPE = re.compile(r"(8|16|32|64)([usf])c([1-4])")
_FROM_RGB = {
    "rgb8": None,
    "bgr8": cv2.COLOR_RGB2BGR,
    "rgba8": cv2.COLOR_RGB2RGBA,
    "bgra8": cv2.COLOR_RGB2BGRA,
    "mono8": cv2.COLOR_RGB2GRAY,
}


def encoding_of(message: Any) -> str:
    """A compressed picture's is the one that it had before compression, if it says."""
    return message.encoding if hasattr(message, "encoding") else message.format.partition(";")[0]


def is_colour(message: Any) -> bool:
    """Whether this is a camera's encoding that holds colour."""
    encoding = encoding_of(message).lower()
    return not (encoding.startswith("mono") or _OPENCV_TYPE.fullmatch(encoding))


def decode(message: Any) -> np.ndarray:
    """An Image or CompressedImage as RGB `uint8`."""
    data, encoding = np.frombuffer(message.data, np.uint8), encoding_of(message).lower()
    if _OPENCV_TYPE.fullmatch(encoding) and encoding != "8uc1":
        raise UsageError(
            f"the encoding {encoding_of(message)!r} is depth or has no colour order: use a colour "
            "topic, or have the driver publish rgb8 or bgr8"
        )
    if not hasattr(message, "encoding"):
        return _decompress(data, message.format, encoding)
    height, width, step = message.height, message.width, message.step
    if height == 0 or width == 0:
        raise UsageError("the picture is empty")
    try:
        if encoding in _HALF_CHROMA:
            return cv2.cvtColor(_rows(data, height * 3 // 2, step, width), _HALF_CHROMA[encoding])
        if encoding == "nv24":
            return _nv24(data, height, width, step)
        if encoding not in _ENCODINGS:
            raise UsageError(f"unknown image encoding {message.encoding!r}")
        channels, conversion, depth = _ENCODINGS[encoding]
        samples = _rows(data, height, step, width * channels * depth).reshape(
            height, width, channels, depth
        )
        picture = samples[..., 0 if message.is_bigendian else -1]  # each sample's high byte
        return picture if conversion is None else cv2.cvtColor(picture, conversion)
    except cv2.error as error:
        raise UsageError(f"a {width}×{height} picture cannot be {message.encoding}") from error


def _rows(data: np.ndarray, count: int, step: int, used: int) -> np.ndarray:
    """Without the padding that `step` may include."""
    if step < used or len(data) != count * step:
        raise UsageError(
            f"the picture is {'longer than it says' if len(data) > count * step else 'cut short'}: "
            f"{len(data)} bytes, where {count} rows of {used} bytes with a step of {step} make "
            f"{count * step}"
        )
    return data.reshape(count, step)[:, :used]


def _nv24(data: np.ndarray, height: int, width: int, step: int) -> np.ndarray:
    """OpenCV has no 4:4:4 planes, so each pixel is doubled into a pair that shares its chroma."""
    luma, chroma = (
        _rows(data[: height * step], height, step, width),
        _rows(data[height * step :], height, 2 * step, 2 * width),
    )
    pairs = np.stack([luma.repeat(2, axis=1), chroma], axis=2)
    return cv2.cvtColor(pairs, cv2.COLOR_YUV2RGB_YUYV)[:, ::2]


def _decompress(data: np.ndarray, description: str, encoding: str) -> np.ndarray:
    """The data's own magic bytes name the codec, whatever the description says."""
    picture = (
        cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION) if len(data) else None
    )
    if picture is None:
        raise UsageError(f"cannot decode a compressed picture of format {description!r}")
    if (
        encoding.startswith("bayer")
        and encoding in _ENCODINGS
        and "bgr" not in description.partition(";")[2]
    ):
        return cv2.cvtColor(picture[..., 0], _ENCODINGS[encoding][1])
    # The format names the order in which the channels were handed to the codec.
    is_rgb = "compressed rgb" in description.lower()
    return picture if is_rgb else cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)


def encode(picture: np.ndarray, encoding: str, stamp_s: float, compressed: bool = False) -> Fields:
    """From RGB, or from one channel for `mono8`."""
    header = {"header": {"stamp": stamp_s}}
    if compressed:
        data = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1]
        return header | {"format": "rgb8; jpeg compressed bgr8", "data": data.tobytes()}
    conversion = _FROM_RGB[check_choice("an encoding to publish", encoding, _FROM_RGB)]
    if conversion is not None and picture.ndim == 3:
        picture = cv2.cvtColor(picture, conversion)
    height, width = picture.shape[:2]
    return header | {
        "height": height,
        "width": width,
        "encoding": encoding,
        "step": picture[0].size,
        "data": picture.tobytes(),
    }
