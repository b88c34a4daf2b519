"""A robot that misbehaves on request. It uses none of the project, and any clock."""

import numpy as np

LEVELS = {"black": 0, "captioned": 9, "covered": 11, "static": 120, "grey": 128, "white": 255}
BEBOP_GAINS, BEBOP_DRAGS = np.array([3.81, 4.04, 0.97, 1.74]), np.array([0.258, 0.451])


class Puppet:
    """`settings` may change at any time. Its picture has noise, and does not follow its motion."""

    def __init__(self, **settings):
        self.settings = {
            "size": [480, 640],
            "frames": "live",
            "noise": True,
            "poses": "live",
            "tilts": False,
            "world_commands": False,
            "gains": [1, 1, 1, 1],
            "yaw": 0.0,
            "height_m": 0.0,
            "late_s": 0.0,
            "clock_offset_s": 0.0,
        } | settings
        self.command, self.rates, self.distance_m = np.zeros(4), np.zeros(4), 0.0
        self.pose = np.array([0, 0, self.settings["height_m"], self.settings["yaw"]], float)
        self._pictures, self._count, self._stamp_s = {}, 0, 0.0
        self._reported = self.pose.copy()

    def move(self, step_s):
        settings, wanted = self.settings, self.command * self.settings["gains"]
        if settings["world_commands"]:
            wanted = turned(wanted, -self.pose[3])
        change = (wanted - self.rates) / 0.2
        if settings["tilts"] and self.command.any():  # otherwise it brakes by itself
            change = (self.command * BEBOP_GAINS - self.rates) / 0.2
            change[:2] = self.command[:2] * BEBOP_GAINS[:2] - BEBOP_DRAGS * self.rates[:2]
        self.rates = (self.rates + step_s * change) * (settings["poses"] != "blocked")
        sign = -1 if settings["poses"] == "reversed" else 1
        self.pose += sign * turned(self.rates, self.pose[3]) * step_s
        self.pose[2] += np.clip(settings["height_m"] - self.pose[2], -3 * step_s, 3 * step_s)
        self.distance_m += np.linalg.norm(self.rates[:2]) * step_s

    def frame(self, now_s):
        """The RGB picture and its stamp, or None."""
        settings, state = self.settings, self.settings["frames"]
        if state != "repeated":
            self._stamp_s = now_s + settings["clock_offset_s"] - settings["late_s"]
        self._count += settings["noise"] and state not in ("frozen", "repeated")
        key = LEVELS.get(state, "mono" if state == "mono" else None), self._count % 7
        if key not in self._pictures:
            self._pictures[key] = self._draw(*key)
        return None if state == "stopped" else (self._pictures[key], self._stamp_s)

    def odometry(self, now_s):
        """The pose, the body's rates and their stamp, or None."""
        state, stamp_s = self.settings["poses"], now_s + self.settings["clock_offset_s"]
        if state == "stuck":
            return self._reported, np.zeros(4), stamp_s
        self._reported = self.pose + {"jumped": [5, 0, 0, 0], "nan": np.nan}.get(state, 0)
        rates = turned(self.rates, self.pose[3]) if state == "world twist" else self.rates
        return None if state == "silent" else (self._reported, rates.copy(), stamp_s)

    def _draw(self, level, seed):
        """Red in the middle of a green ramp, above a white patch."""
        height, width = self.settings["size"]
        pixels = np.zeros((height, width, 3), np.int16)
        pixels[..., 1] = np.linspace(10, 200, width)
        pixels[height * 3 // 4 : height * 7 // 8, width // 4 : width // 2] = 230
        pixels[height * 5 // 12 : height * 7 // 12, width * 7 // 16 : width * 9 // 16] = 255, 0, 0
        if level is not None:
            pixels[:] = pixels[..., 1:2].copy() if level == "mono" else level
        grain = 100 if level == LEVELS["static"] else 2
        pixels += np.random.default_rng(seed).integers(-grain, grain + 1, (height, width, 1))
        if level == LEVELS["captioned"]:
            pixels[: height // 16, : width // 4] = 255
        return pixels.clip(0, 255).astype(np.uint8)


def turned(rates, yaw):
    level = complex(*rates[:2]) * np.exp(1j * yaw)
    return np.array([level.real, level.imag, *rates[2:]])
