"""A real camera's calibration, and whether it can be believed."""

import numpy as np

from sim2real_envs.errors import UsageError
from sim2real_wrappers.stages.camera_match import Lens

from ..profile import DriverCamera

_TERMS = {"plumb_bob": (5,), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_SAME_SHAPE, _SQUARE_PIXELS = 0.02, 0.1  # as shares
_OFF_CENTRE = 0.08  # of the side. Real lenses stay within half of this


def calibrated_lens(size: tuple[int, int], k: np.ndarray, d: np.ndarray, model: str) -> Lens:
    """From ROS's values. An error goes on from the calibration's name."""
    if not (np.isfinite(np.r_[k, d]).all() and k[0] > 0 and k[4] > 0 and min(size) > 0):
        raise UsageError("is uncalibrated")
    d, is_fisheye = np.trim_zeros(d, "b"), model == "equidistant"  # drivers pad with zeros
    if not (len(d) or is_fisheye):
        return Lens(size, k.reshape(3, 3))
    counts = [count for count in _TERMS.get(model, ()) if count >= len(d)]
    if not counts:
        raise UsageError(f"has an unknown distortion model, {model!r} with {len(d)} terms")
    return Lens(size, k.reshape(3, 3), np.pad(d, (0, counts[0] - len(d))), is_fisheye)


def lens_for(size: tuple[int, ...], calibration: Lens | None, camera: DriverCamera) -> Lens:
    """For pictures of this size: the calibration if there is one, or else the profile's view."""
    described = Lens(camera.view.size, camera.view.matrix)
    lens = (calibration or described).resized(size)
    has_square_pixels = abs(_pixel_aspect(lens) - 1) < _SAME_SHAPE
    said = (calibration or described).size
    if abs(size[1] * said[0] / (size[0] * said[1]) - 1) > _SAME_SHAPE and not has_square_pixels:
        raise UsageError(
            f"the pictures are {size[1]} × {size[0]}, and "
            f"{'their calibration' if calibration else f'{camera.table} in the profile'} is for "
            f"{said[1]} × {said[0]}. They may have been cropped, so their view is unknown: "
            f"{'calibrate' if calibration else 'describe'} the camera at this size"
        )
    if calibration and not camera.trust_calibration and (doubt := _doubt(lens, described)):
        raise UsageError(
            f"the camera's calibration {doubt}, so it is probably another camera's or a driver's "
            "default. Calibrate this one (a Bebop 2 needs drone_type:=bebop2), or if it is right, "
            f"set trust_calibration = true under [{camera.table}] in the profile"
        )
    return lens


def _doubt(lens: Lens, described: Lens) -> str | None:
    (height, width), (column, row) = lens.size, lens.matrix[:2, 2]
    if (
        not lens.is_cropped
        and max(abs(column / width - 0.5), abs(row / height - 0.5)) > _OFF_CENTRE
    ):
        return f"puts the middle of a {width} × {height} picture at ({column:.0f}, {row:.0f})"
    usual = np.array([1, _pixel_aspect(described)])
    if np.abs(_pixel_aspect(lens) / usual - 1).min() > _SQUARE_PIXELS:
        return f"has focal lengths of {lens.matrix[0, 0]:.0f} and {lens.matrix[1, 1]:.0f} pixels"
    return None


def _pixel_aspect(lens: Lens) -> float:
    return lens.matrix[0, 0] / lens.matrix[1, 1]
