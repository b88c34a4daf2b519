"""Films a policy: the camera with the mask and waypoint drawn in, and the path from above."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryFile
from typing import Any

import cv2
import imageio_ffmpeg
import numpy as np

from sim2real_envs import Camera
from sim2real_envs.engine.backends import is_simulated
from sim2real_envs.engine.camera_env import camera_env, simulator_of
from sim2real_envs.engine.env import checked_actions
from sim2real_envs.engine.vehicles.robot import AXIS_NAMES
from sim2real_envs.errors import UsageError
from sim2real_envs.files import atomically, check_pixels
from sim2real_wrappers.stages.camera_match import CameraMatch
from sim2real_wrappers.stages.clues import Clues
from sim2real_wrappers.stages.segmentation import Segmentation
from sim2real_wrappers.stages.stage import stages_of
from sim2real_wrappers.stages.waypoints import Waypoints

from ..policies.policy import Policy

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".webm", ".gif", ".m4v")
# FFmpeg gets the open file and no name, so that it goes by the contents and can open nothing else.
_READ_ARGUMENTS = (
    "-nostdin -loglevel level+warning -protocol_whitelist fd -fflags +discardcorrupt -i fd: "
    "-fps_mode passthrough -vf setpts=N/TB -pix_fmt rgb24 -codec:v ppm -f image2pipe pipe:"
)
_MP4_BOXES = b"ftyp", b"moov", b"mdat", b"wide"
_COMPLAINT = re.compile(r"\[(?:error|fatal|warning(?=.*corrupt))\] (?!.*monotonic)(.*)")
_HEIF_BRANDS = b"ftypheic", b"ftypheix", b"ftypmif1"
_HEIGHT_PX = 288
_MASK = np.array([255, 0, 200], np.uint8)
_WAYPOINT, _PATH, _TEXT = (255, 230, 0), (230, 90, 20), (255, 255, 255)


def env_to_film(policy: Policy, **keywords: Any) -> Any:
    """A policy that looks at tiny pictures gets a sharper camera, which its first stage shrinks."""
    if not is_simulated(keywords):
        raise UsageError("play films our simulators. To watch a scene, use eval --backend unity")
    camera = policy.trained_camera
    if camera and camera.size[1] < 100 and not keywords.keys() & {"cameras", "image_size"}:
        keywords["image_size"] = 5 * camera.size[0], 5 * camera.size[1]
    return policy.make_env(**keywords)


def film(policy: Policy, env: Any, seeds: Iterable[int]) -> Iterator[np.ndarray]:
    """RGB frames of one episode for each seed, in the policy's wrapped `env`."""
    for seed in seeds:
        observation, info = env.reset(seed=seed)
        path, ended = [info["pose"]], False
        while not ended:
            action, _ = policy.predict(observation, episode_start=len(path) == 1)
            action = checked_actions(action, env.action_space.shape)
            yield _frame(env, action, path, f"seed {seed}  {info['progress']:.1f} m")
            observation, _, terminated, truncated, info = env.step(action)
            path.append(info["pose"])
            ended = terminated or truncated
        verdict = "success" if info["is_success"] else "out of time" if truncated else "failed"
        verdict += f"  score {info['score']}" if "score" in info else ""
        yield from [_frame(env, action, path, f"seed {seed}  {verdict}")] * round(
            env.unwrapped.rate_hz
        )


def write_video(path: Path, frames: Iterator[np.ndarray], rate_hz: float) -> None:
    """Encode RGB frames as the file's suffix says, whole or not at all."""
    suffix = path.suffix.lower()
    if suffix not in VIDEO_SUFFIXES:
        raise UsageError(
            f"a video's name must end in one of {', '.join(VIDEO_SUFFIXES)}; got {path}"
        )
    codec, pixels = {".gif": ("gif", "rgb8"), ".webm": ("libvpx", "yuv420p")}.get(
        suffix, ("libx264", "yuv420p")
    )
    first = next(frames)
    with atomically(path) as scratch:
        writer = imageio_ffmpeg.write_frames(
            str(scratch),
            first.shape[1::-1],
            fps=rate_hz,
            codec=codec,
            pix_fmt_out=pixels,
            ffmpeg_log_level="error",
        )
        written = 0
        try:
            with closing(writer):
                writer.send(None)
                for frame in chain([first], frames):
                    writer.send(frame)
                    written += 1
            # The writer does not look at how FFmpeg ended.
            is_whole = imageio_ffmpeg.count_frames_and_secs(str(scratch))[0] == written
        except (OSError, RuntimeError) as error:
            if "ffmpeg" not in str(error).lower():
                raise
            is_whole = False
        if not is_whole:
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


def _frame(env: Any, action: np.ndarray, path: list[np.ndarray], caption: str) -> np.ndarray:
    simulator = simulator_of(env, "a map")
    from_above = simulator.task.from_above(simulator.worlds, 0)
    if from_above is None:
        from_above = _map(np.asarray(simulator.task.route(0))[:, :2], np.array(path))
    return np.hstack([*annotate(env, action, path[-1][2], caption), from_above])


def annotate(
    env: Any, action: np.ndarray, height_m: float, caption: str
) -> tuple[np.ndarray, np.ndarray]:
    """What the policy last saw, plain and with its mask, waypoint and action drawn in."""
    base = camera_env(env)
    picture, camera, ids, waypoint = base.draw("colour"), base.camera, None, None
    whole = picture
    for stage in stages_of(env):
        if isinstance(stage, Clues):
            answers = stage.answers[0]
            caption += "".join(f", {board} {answers[board]}" for board in sorted(answers))
        elif isinstance(stage, CameraMatch):
            picture, camera = stage(picture[None])[0], stage.camera
        elif isinstance(stage, Segmentation):
            ids = stage.latest_ids[0]
        elif isinstance(stage, Waypoints):
            waypoint = stage.latest[0]
    fx, fy, _ = np.diag(camera.matrix)
    true_aspect = camera.size[1] / fx / (camera.size[0] / fy)
    camera = camera.resized((_HEIGHT_PX, 16 * max(1, round(_HEIGHT_PX * true_aspect / 16))))
    marked = cv2.resize(picture, camera.size[::-1]) // 2
    plain = cv2.resize(
        whole if np.allclose(camera.fov_deg, base.camera.fov_deg) else picture, camera.size[::-1]
    )
    if ids is not None:
        ids = cv2.resize(ids, camera.size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        palette = base.task_type.palette()
        marked = palette[ids] if len(palette) > 2 else np.where(ids[..., None], _MASK, marked)
    if waypoint is not None:
        _draw_waypoint(marked, camera, waypoint, height_m)
    for row, text in enumerate(caption.split(", "), 1):
        cv2.putText(
            marked, text, (8, 18 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _TEXT, 1, cv2.LINE_AA
        )
    _draw_action(marked, action, base.robot.action_axes(base.control))
    return plain, marked


def _draw_action(picture: np.ndarray, action: np.ndarray, axes: list[int]) -> None:
    """A bar from -1 to 1 for each axis."""
    for index, (axis, value) in enumerate(zip(axes, np.clip(action, -1, 1), strict=True)):
        y = picture.shape[0] - 14 * (len(axes) - index)
        cv2.putText(
            picture,
            AXIS_NAMES[axis],
            (8, y + 4),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.4,
            _TEXT,
            1,
            cv2.LINE_AA,
        )
        cv2.line(picture, (64, y), (124, y), _TEXT, 1)
        cv2.line(picture, (94, y), (94 + round(30 * value), y), _WAYPOINT, 5)


def _draw_waypoint(
    picture: np.ndarray, camera: Camera, waypoint: np.ndarray, height_m: float
) -> None:
    """An arrow to the spot on the floor beneath the waypoint."""
    spot = np.array([waypoint[0], waypoint[1], -height_m])
    if (camera.optical_from_body @ (spot - camera.mount.position_m))[2] > 0.05:
        tip = camera.project(spot).round().astype(int).tolist()
        tail = (picture.shape[1] // 2, picture.shape[0] * 5 // 6)
        cv2.arrowedLine(picture, tail, tip, _WAYPOINT, 2, cv2.LINE_AA, tipLength=0.08)
        cv2.circle(picture, tip, 7, _WAYPOINT, 2, cv2.LINE_AA)


def _map(route: np.ndarray, path: np.ndarray) -> np.ndarray:
    picture = np.full((_HEIGHT_PX, _HEIGHT_PX, 3), 245, np.uint8)
    centre, side_m = (route.min(0) + route.max(0)) / 2, np.ptp(route, axis=0).max() + 1.2
    for points, colour, width in ((route, (150, 150, 160), 4), (path[:, :2], _PATH, 2)):
        pixels = (
            (((points - centre) * (1, -1) / side_m + 0.5) * _HEIGHT_PX).round().astype(np.int32)
        )
        cv2.polylines(picture, [pixels], False, colour, width, cv2.LINE_AA)
    cv2.circle(picture, pixels[-1].tolist(), 5, _PATH, -1, cv2.LINE_AA)
    return picture
