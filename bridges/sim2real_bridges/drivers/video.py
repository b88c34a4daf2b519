"""A webcam, a stream or a video file, as a driver's camera."""

import os
import time
from pathlib import Path

import cv2
import numpy as np
import yaml

from sim2real_envs.errors import UsageError
from sim2real_envs.files import read_limited
from sim2real_wrappers.stages.camera_match import Lens

from ..driver import Frame
from ..faults import RobotFault
from ..robot.lenses import calibrated_lens

_MAX_CALIBRATION_BYTES = 100_000


class VideoCamera:
    """A webcam, a stream or a video file, to `read` from a driver's `read_frame`.

    A file plays at its own speed, and then sets `has_ended`.

    Args:
        source: a webcam's number or device, a stream's URL, or a video file.
        calibration: the YAML file that ROS's `camera_calibration` writes.
        size: the height and width to ask a webcam for. The default is the calibration's.
    """

    def __init__(
        self,
        source: int | str | os.PathLike[str] = 0,
        calibration: str | os.PathLike[str] | None = None,
        size: tuple[int, int] | None = None,
    ) -> None:
        self._lens = None if calibration is None else load_lens(Path(calibration).expanduser())
        text = os.path.expanduser(str(source))  # noqa: PTH111 (a Path would spoil a URL)
        self._source, self._size = int(text) if text.isdigit() else text, size
        self._is_file = Path(text).is_file()
        self._capture: cv2.VideoCapture | None = None
        self.has_ended = False

    def read(self) -> Frame | None:
        """The device opens at the first call, so that it cannot hold up a stop."""
        capture = self._capture = self._capture or self._open()
        is_read, picture = capture.read()
        if not is_read:
            self.has_ended = self._is_file
            return None
        if self._is_file:
            due_s = self._started_s + capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            time.sleep(max(due_s - time.monotonic(), 0))
        return Frame(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB), lens=self._lens)

    def close(self) -> None:
        if self._capture:
            self._capture.release()

    def _open(self) -> cv2.VideoCapture:
        capture = cv2.VideoCapture(self._source)
        if not capture.isOpened():
            name = str(self._source).rpartition("@")[2]  # without a URL's password
            raise RobotFault(f"cannot open the camera or video {name}")
        if size := self._size or (self._lens and self._lens.size):
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[0])
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[1])
        self._started_s = time.monotonic()
        return capture


def load_lens(path: Path) -> Lens:
    """Read the YAML file that ROS's `camera_calibration` writes."""
    data = read_limited(path, _MAX_CALIBRATION_BYTES)
    try:
        values = yaml.safe_load(data)
        k, d = (
            np.fromiter(values[key]["data"], float)
            for key in ("camera_matrix", "distortion_coefficients")
        )
        size = int(values["image_height"]), int(values["image_width"])
        model = str(values.get("distortion_model", "plumb_bob")).lower()
        return calibrated_lens(size, k.reshape(9), d, model)
    except UsageError as error:
        raise UsageError(f"the calibration {path} {error}") from error
    except KeyError as error:
        raise UsageError(f"the calibration {path} lacks {error}") from error
    except (yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a calibration as ROS writes it: {error}") from error
