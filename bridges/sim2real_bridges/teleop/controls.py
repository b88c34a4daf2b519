"""Turns the mouse pad, the keys and a gamepad into four axes: forward, left, up and yaw."""

import numpy as np
import pygame

LOSSES_OF_CONTROL = pygame.WINDOWFOCUSLOST, pygame.CONTROLLERDEVICEREMOVED
_FORWARD, _LEFT, _UP, _YAW = range(4)
_KEYS = {
    (pygame.K_UP, pygame.K_w): (_FORWARD, 1),
    (pygame.K_DOWN, pygame.K_s): (_FORWARD, -1),
    (pygame.K_LEFT, pygame.K_a): (_YAW, 1),
    (pygame.K_RIGHT, pygame.K_d): (_YAW, -1),
    (pygame.K_q,): (_LEFT, 1),
    (pygame.K_e,): (_LEFT, -1),
    (pygame.K_PAGEUP,): (_UP, 1),
    (pygame.K_PAGEDOWN,): (_UP, -1),
}
_KEY_SHARE = 0.5  # of the top speed, or all of it with Shift
# SDL numbers every known gamepad's sticks alike. Left and up are negative.
_STICKS = {
    pygame.CONTROLLER_AXIS_LEFTX: _YAW,
    pygame.CONTROLLER_AXIS_LEFTY: _FORWARD,
    pygame.CONTROLLER_AXIS_RIGHTX: _LEFT,
    pygame.CONTROLLER_AXIS_RIGHTY: _UP,
}
_STICK_RANGE, _DEAD_ZONE = 32768, 0.12


def with_expo(deflection: np.ndarray, expo: float) -> np.ndarray:
    """Fine near the middle, and still full at the edge."""
    return (1 - expo) * deflection + expo * deflection**3


class Controls:
    """Everything springs back to zero: on release, on losing the focus, and on unplugging."""

    def __init__(self, pad: pygame.Rect, expo: float) -> None:
        self._pad, self._expo = pad, expo
        self._release()

    def _release(self) -> None:
        self._held: set[int] = set()
        self._sticks, self._is_wait_pressed = np.zeros(4), False
        self.pointer: tuple[int, int] | None = None

    def handle(self, event: pygame.event.Event) -> None:
        if event.type in LOSSES_OF_CONTROL:
            self._release()
        elif event.type == pygame.KEYDOWN:
            self._held.add(event.key)
        elif event.type == pygame.KEYUP:
            self._held.discard(event.key)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self.pointer = event.pos if self._pad.collidepoint(event.pos) else None
        elif event.type == pygame.MOUSEMOTION and self.pointer:
            self.pointer = event.pos
        elif event.type == pygame.MOUSEBUTTONUP:
            self.pointer = None
        elif event.type == pygame.CONTROLLERAXISMOTION and event.axis in _STICKS:
            self._sticks[_STICKS[event.axis]] = -event.value / _STICK_RANGE
        elif event.type in (pygame.CONTROLLERBUTTONDOWN, pygame.CONTROLLERBUTTONUP):
            is_down = event.type == pygame.CONTROLLERBUTTONDOWN
            self._is_wait_pressed = is_down and event.button == pygame.CONTROLLER_BUTTON_A

    @property
    def is_waiting(self) -> bool:
        """Whether the person stands still on purpose."""
        return pygame.K_SPACE in self._held or self._is_wait_pressed

    @property
    def is_touched(self) -> bool:
        return bool(self.is_waiting or self.pointer or self.axes.any())

    @property
    def axes(self) -> np.ndarray:
        if self.is_waiting:
            return np.zeros(4)
        beyond = (np.abs(self._sticks) - _DEAD_ZONE).clip(0) / (1 - _DEAD_ZONE)
        deflection = np.sign(self._sticks) * beyond
        if self.pointer:
            offset = np.subtract(self._pad.center, self.pointer) / self._pad.size * 2
            deflection[[_YAW, _FORWARD]] = offset.clip(-1, 1)
        axes = with_expo(deflection, self._expo)
        share = 1 if self._held & {pygame.K_LSHIFT, pygame.K_RSHIFT} else _KEY_SHARE
        for keys, (axis, sign) in _KEYS.items():
            axes[axis] += sign * share * bool(self._held.intersection(keys))
        return axes.clip(-1, 1)
