"""The window: the camera, the pad, the buttons and some lines of status."""

import contextlib
from collections.abc import Collection, Sequence
from typing import Any

import cv2
import numpy as np
import pygame
from pygame._sdl2 import controller

from sim2real_envs import Camera
from sim2real_envs.errors import UsageError

from .controls import LOSSES_OF_CONTROL, Controls

_VIEW, PAD = pygame.Rect(0, 0, 640, 640), pygame.Rect(660, 20, 300, 300)
_SIZE = (980, 640)
_BACK, _PANEL, _TEXT, _DIM = (24, 26, 30), (52, 56, 64), (235, 235, 235), (150, 154, 162)
_ACCENT, _RED = (255, 200, 0), (215, 45, 45)
COMMANDS = {
    "record": (pygame.K_r, "R  record"),
    "save": (pygame.K_RETURN, "Enter  save"),
    "discard": (pygame.K_BACKSPACE, "Bksp  discard"),
    "restart": (pygame.K_n, "N  new episode"),
    "freeze": (pygame.K_f, "F  freeze NPCs"),
    "policy": (pygame.K_p, "P  policy drives"),
}
_HELP = "Drag on the pad, or use the arrows.", "Hold Space to stand still. Esc quits."


class Window:
    """Shows the camera, with a button for each of `commands`. Nothing appears until `open`."""

    def __init__(self, title: str, camera: Camera, commands: Collection[str], expo: float) -> None:
        with contextlib.suppress(pygame.error):
            pygame.display.init()
        if not pygame.display.get_init() or pygame.display.get_driver() == "offscreen":
            raise UsageError("teleop needs a display: run it on a desktop, or over ssh -X")
        pygame.font.init()
        controller.init()
        pygame.display.set_caption(title)
        self._font = pygame.font.Font(size=21)
        shape = camera.tan_half_fov
        self._view = pygame.Rect(0, 0, *(1000 * shape).astype(int).tolist()).fit(_VIEW)
        self._buttons = {
            name: pygame.Rect(PAD.left + 153 * (i % 2), PAD.bottom + 12 + 32 * (i // 2), 147, 27)
            for i, name in enumerate(name for name in COMMANDS if name in commands)
        }
        self._gamepads: list[Any] = []  # each sends events only while it is kept open
        self.controls = Controls(PAD, expo)

    def open(self) -> None:
        self._screen = pygame.display.set_mode(_SIZE)

    def commands(self) -> list[str]:
        """Take in the events since the last call, and return the commands among them."""
        given = []
        for event in pygame.event.get():
            self.controls.handle(event)
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                given.append("quit")
            elif event.type in LOSSES_OF_CONTROL:
                given.append("let go")
            elif event.type == pygame.CONTROLLERDEVICEADDED:
                self._gamepads.append(controller.Controller(event.device_index))
            is_click = event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT
            given += [
                name
                for name, button in self._buttons.items()
                if key == COMMANDS[name][0] or (is_click and button.collidepoint(event.pos))
            ]
        return given

    def draw(
        self, picture: np.ndarray, stick: np.ndarray, lit: Collection[str], lines: Sequence[str]
    ) -> None:
        """`stick` is the action's leftward and forward share."""
        screen = self._screen
        screen.fill(_BACK)
        shown = cv2.resize(picture, self._view.size)
        screen.blit(pygame.image.frombuffer(shown.tobytes(), self._view.size, "RGB"), self._view)
        if "record" in lit:
            pygame.draw.rect(screen, _RED, self._view, 4)
        pygame.draw.rect(screen, _PANEL, PAD, border_radius=6)
        pygame.draw.line(screen, _DIM, PAD.midtop, PAD.midbottom)
        pygame.draw.line(screen, _DIM, PAD.midleft, PAD.midright)
        pygame.draw.circle(screen, _ACCENT, (PAD.center - stick * PAD.size / 2).tolist(), 8)
        for name, button in self._buttons.items():
            pygame.draw.rect(screen, _RED if name in lit else _PANEL, button, border_radius=4)
            self._write(COMMANDS[name][1], button.left + 7, button.top + 7, _TEXT)
        for row, line in enumerate(lines):
            self._write(line, PAD.left, PAD.bottom + 114 + 17 * row, _TEXT)
        for row, line in enumerate(_HELP):
            self._write(line, PAD.left, _SIZE[1] - 36 + 17 * row, _DIM)
        pygame.display.flip()

    def _write(self, text: str, x: int, y: int, colour: tuple[int, int, int]) -> None:
        self._screen.blit(self._font.render(text, True, colour), (x, y))

    def close(self) -> None:
        pygame.quit()
