"""What a detective's bundle needs besides a driver: its cameras, and a reader."""

from dataclasses import asdict, replace
from typing import Any

from sim2real_envs import Camera, Robot

from ...policies.bundle import Bundle
from ..run import Run
from .letters import learn_letters

_READER_PX, _DRIVER_PX, _DRIVER_ROWS = 800, 100, 72
_PAPER_SIZE = (150, 200)


def _cropped(camera: Camera, width_px: int) -> Camera:
    """With square pixels, and no taller than fits in a 4:3 picture. Above and below tell little."""
    rows = min(_DRIVER_ROWS, int(_DRIVER_PX / camera.aspect_ratio + 1e-6))
    return Camera((rows * width_px // _DRIVER_PX, width_px), camera.fov_deg[0], camera.mount)


def driver_cameras(robot: Robot, network: str) -> tuple[Camera, Camera]:
    """What training draws, and what it shrinks that to, which is as smooth as a robot's picture."""
    drawn = _cropped(robot.camera, 2 * _DRIVER_PX)
    if network == "paper":
        return drawn.resized(_PAPER_SIZE), drawn.resized(_PAPER_SIZE)
    return drawn, _cropped(robot.camera, _DRIVER_PX)


def with_reader(driver: Bundle, run: Run, letter_steps: int) -> Bundle:
    """A driver that needs the truth is given the true clues, too."""
    if driver.uses_truth:
        return replace(driver, stages=[*driver.stages, {"stage": "clues", "model": None}])
    letters, figures = learn_letters(run, letter_steps)
    view = driver.camera
    shape = view.tan_half_fov[1] / view.tan_half_fov[0]
    stages: list[dict[str, Any]] = [
        {"stage": "clues", "model": "letters"},
        {"stage": "camera", "camera": asdict(view)},
    ]
    return replace(
        driver,
        camera=view.resized((round(_READER_PX * shape), _READER_PX)),
        stages=stages + driver.stages,
        networks=driver.networks | {"letters": letters},
        origin=driver.origin | figures,
    )
