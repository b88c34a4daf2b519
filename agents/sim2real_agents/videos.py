"""Reads and writes video files, through FFmpeg."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryFile
from typing import Any

import imageio_ffmpeg
import numpy as np

from sim2real_envs.errors import UsageError
from sim2real_envs.files import atomically, check_pixels

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".webm", ".gif", ".m4v")
# Players want sides that are multiples of 16.
_WRITE_ARGUMENTS = (
    "-y -xerror -loglevel error -f rawvideo -s {1}x{0} -pix_fmt rgb24 -r {rate_hz} -i - "
    "-vf scale=16*ceil(iw/16):16*ceil(ih/16)"
)
_H264 = "-codec:v libx264 -pix_fmt yuv420p -crf 25"
_CODECS = {".gif": "-pix_fmt rgb8", ".webm": "-codec:v libvpx -pix_fmt yuv420p -q:v 16"}
# FFmpeg gets the open file and no name, so that it goes by the contents and can open nothing else.
_READ_ARGUMENTS = (
    "-nostdin -loglevel level+warning -protocol_whitelist fd -fflags +discardcorrupt -i fd: "
    "-fps_mode passthrough -vf setpts=N/TB -pix_fmt rgb24 -codec:v ppm -f image2pipe pipe:"
)
_MP4_BOXES = b"ftyp", b"moov", b"mdat", b"wide"
_COMPLAINT = re.compile(r"\[(?:error|fatal|warning(?=.*corrupt))\] (?!.*monotonic)(.*)")
_HEIF_BRANDS = b"ftypheic", b"ftypheix", b"ftypmif1"


def write_video(path: Path, frames: Iterator[np.ndarray], rate_hz: float) -> None:
    """Encode RGB frames as the file's suffix says, whole or not at all."""
    suffix = path.suffix.lower()
    if suffix not in VIDEO_SUFFIXES:
        raise UsageError(
            f"a video's name must end in one of {', '.join(VIDEO_SUFFIXES)}; got {path}"
        )
    first = next(frames)
    arguments = _WRITE_ARGUMENTS.format(*first.shape, rate_hz=rate_hz).split()
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *arguments, *_CODECS.get(suffix, _H264).split()]
    with atomically(path) as scratch:
        is_whole = False
        with suppress(BrokenPipeError), Popen([*command, scratch.resolve()], stdin=PIPE) as ffmpeg:
            assert ffmpeg.stdin is not None
            ffmpeg.stdin.writelines(frame.tobytes() for frame in chain([first], frames))
            is_whole = True
        if ffmpeg.returncode or not is_whole:
            raise UsageError(f"FFmpeg could not write all of {path}: is the disk full?")


def read_video(
    path: Path, on_damage: Callable[[str], None] = warnings.warn
) -> Iterator[np.ndarray]:
    """Each stored frame once, upright, from any container that FFmpeg knows by its contents."""
    count = 0
    with path.open("rb", buffering=0) as video, TemporaryFile() as log:
        start = video.read(12)
        video.seek(0)
        if start[4:] in _HEIF_BRANDS:  # of which FFmpeg may give a single tile
            raise UsageError(f"cannot read {path}, which is a HEIC photo: save it as a JPEG")
        # An MP4's edit list hides stored frames, often the last of an uneven video.
        whole = ["-ignore_editlist", "1"] if start[4:8] in _MP4_BOXES else []
        command = [imageio_ffmpeg.get_ffmpeg_exe(), *whole, *_READ_ARGUMENTS.split()]
        with Popen(command, stdin=video, stdout=PIPE, stderr=log) as ffmpeg:
            try:
                for frame in _ppm_frames(ffmpeg.stdout):
                    count += 1
                    yield frame
                ffmpeg.wait()
            finally:
                ffmpeg.kill()
        log.seek(0)
        complaint = _COMPLAINT.search(log.read(2**20).decode(errors="replace"))
    # Only its stated size tells that an AVI ends early, if it does so between two frames.
    is_cut = start[:4] == b"RIFF" and int.from_bytes(start[4:8], "little") > path.stat().st_size
    said = f" (FFmpeg: {complaint[1].strip()})" if complaint else ""
    if not count:
        raise UsageError(f"cannot read {path} as a video{said}")
    if complaint or is_cut or ffmpeg.returncode:
        on_damage(f"the video is cut short or damaged, and gave {count} frames{said}")


def _ppm_frames(stream: Any) -> Iterator[np.ndarray]:
    while stream.readline():
        width, height = map(int, stream.readline().split())
        check_pixels(height, width)
        stream.readline()
        frame = np.empty((height, width, 3), np.uint8)
        if stream.readinto(frame) == frame.size:
            yield frame
