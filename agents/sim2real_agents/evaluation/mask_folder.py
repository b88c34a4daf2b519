"""The folder that `segment` writes. It keeps each mask at once, and can be taken up again."""

import hashlib
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from sim2real_envs.errors import UsageError
from sim2real_envs.files import atomically, require_unused, write_json

from ..jobs.folders import claimed, remove_scratch
from ..jobs.progress import console
from ..policies.onnx_model import Segmenter

_UNFINISHED = "UNFINISHED.json"
_CHECKSUM = "picture_crc32"


@contextmanager
def mask_folder(
    folder: Path, segmenter: Segmenter, source_name: str
) -> Iterator[Callable[[str, np.ndarray], np.ndarray]]:
    """Give a function from a picture's name and pixels to its mask, which is then on the disk."""
    mark = folder / _UNFINISHED
    job = {"input": source_name, "segmenter": hashlib.sha256(segmenter.network.data).hexdigest()}

    def mask_of(name: str, picture: np.ndarray) -> np.ndarray:
        path, checksum = folder / f"{name}.png", str(zlib.crc32(picture.tobytes()))
        with suppress(OSError, SyntaxError), Image.open(path) as stored:
            if stored.info.get(_CHECKSUM) == checksum:  # and so the picture has not changed since
                return np.array(stored)
        ids, notes = segmenter(picture[None])[0], PngImagePlugin.PngInfo()
        notes.add_text(_CHECKSUM, checksum)
        if not mark.exists():
            write_json(mark, job)
        with atomically(path) as scratch:
            Image.fromarray(ids).save(scratch, pnginfo=notes)
        return ids

    with claimed(folder):
        if mark.exists():
            _require_same(mark, job)
            remove_scratch(folder)
        else:
            require_unused(folder)
        try:
            yield mask_of
        except BaseException:
            if mark.exists():
                console.print(f"The masks so far are in {folder}. To go on, repeat the command.")
            raise
        mark.unlink(missing_ok=True)


def _require_same(mark: Path, job: dict[str, str]) -> None:
    with suppress(ValueError):
        if json.loads(mark.read_bytes()) == job:
            return
    raise UsageError(
        f"{mark.parent} holds unfinished masks of another input or segmenter: choose another "
        "name, or remove it"
    )
