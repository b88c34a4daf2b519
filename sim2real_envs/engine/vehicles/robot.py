"""A robot's physical description: its cameras, and how it answers commands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ...errors import UsageError, check_choice, check_range
from ...profiles import Profile, read_profile
from ...settings import Table
from ..render.camera import Camera, Mount

MAX_LATENCY_S = 0.5
AXIS_NAMES = ("forward", "left", "up", "yaw")
VEHICLES = {"drone": (0, 1, 2, 3), "ground": (0, 3)}
"""The axes that each can move on."""
COMMANDS = ("tilt", "velocity")

Axes = tuple[float, float, float, float]
"""Forward, left, up and yaw."""


@dataclass(frozen=True)
class Robot:
    """The nominal robot, on which `randomize` centres. Change one with `dataclasses.replace`.

    Attributes:
        cameras: by name. The first is the default.
        speed_limits: the m/s and rad/s that a velocity action of 1 asks for.
        gains: the m/s or rad/s that a driver's command of 1 settles at. Where `commands` is
            `tilt`, forward and left are in m/s², and every command lies within ±1.
        lags_s: the time constant of each of those responses.
        drags_per_s: forward and left, where `commands` is `tilt`.
        latency_s: from taking a picture until the action that answers it reaches the robot.
        odometry_hz: how often the robot reports its pose and velocity.
        odometry_delay_s: how old each report is on arrival.
        skid: from 0 to 1, how far its turning strays as a four-wheeled skid steer's does in Gazebo.
    """

    name: str
    cameras: Mapping[str, Camera]
    speed_limits: Axes
    gains: Axes
    lags_s: Axes
    drags_per_s: tuple[float, float]
    latency_s: float
    odometry_hz: float
    odometry_delay_s: float
    vehicle: str = "drone"
    commands: str = "tilt"
    skid: float = 0.0

    def __post_init__(self) -> None:
        check_choice("vehicle", self.vehicle, VEHICLES)
        check_choice(
            f"commands of a {self.vehicle} vehicle",
            self.commands,
            COMMANDS if self.flies else ["velocity"],
        )
        if not self.cameras:
            raise UsageError("cameras is empty: a robot needs at least one")
        lowest = {"speed_limits": 1e-3, "gains": 1e-3, "lags_s": 0.01, "drags_per_s": 0}
        for name, low in lowest.items():
            values, count = getattr(self, name), 2 if name == "drags_per_s" else 4
            if np.shape(values) != (count,):
                raise UsageError(f"{name} needs {count} numbers, got {values!r}")
            for axis, value in zip(AXIS_NAMES, values, strict=False):
                check_range(f"{name}.{axis}", value, low, 50)
        check_range("latency_s", self.latency_s, 0, MAX_LATENCY_S)
        check_range("skid", self.skid, 0, 1)
        check_range("odometry_hz", self.odometry_hz, 1, 1000)
        check_range("odometry_delay_s", self.odometry_delay_s, 0, MAX_LATENCY_S)

    @property
    def flies(self) -> bool:
        """Whether it is a drone, and not on wheels."""
        return self.vehicle == "drone"

    @property
    def tilts(self) -> bool:
        """Whether its driver takes tilts, and not velocities."""
        return self.commands == "tilt"

    @property
    def axes(self) -> list[int]:
        """The indices of those that it can drive, among forward, left, up and yaw."""
        return list(VEHICLES[self.vehicle])

    @property
    def camera(self) -> Camera:
        """The first, which is the default."""
        return next(iter(self.cameras.values()))

    @property
    def command_limits(self) -> np.ndarray:
        """The largest driver's command on each of the four axes."""
        limits = np.ones(4) if self.tilts else np.divide(self.speed_limits, self.gains)
        return limits * np.isin(range(4), self.axes)

    def action_axes(self, control: str) -> list[int]:
        """The index of the axis that each number of an action drives."""
        return [0, 1, 2] if control == "waypoint" else self.axes

    def action_scale(
        self, control: str, reach_m: float, wanted: Sequence[float] | None = None
    ) -> np.ndarray:
        """The SI value of an action of 1: the most that the robot allows, or else `wanted`."""
        limits = {
            "waypoint": [reach_m] * 4,
            "velocity": self.speed_limits,
            "driver": self.command_limits,
        }
        widest = np.array(limits[control], float)[self.action_axes(control)]
        scale = widest if wanted is None else np.array(wanted, float)
        if scale.shape != widest.shape or (scale > widest * 1.001).any():
            raise UsageError(
                f"an action scale of {scale.tolist()} does not fit {self.name}'s {control} limits "
                f"of {widest.tolist()}"
            )
        return scale


AnyRobot = Profile | Robot | Mapping[str, Any]


def find_robot(robot: AnyRobot) -> Robot:
    """From a profile, or from what `dataclasses.asdict` gave."""
    if isinstance(robot, Robot):
        return robot
    if isinstance(robot, Mapping):
        values: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in robot.items()}
        values["cameras"] = {name: Camera(**camera) for name, camera in robot["cameras"].items()}
        return Robot(**values)
    with read_profile(robot) as profile:
        return _from_profile(profile)


def _from_profile(profile: Table) -> Robot:
    odometry = {"odometry_hz": 30, "odometry_delay_s": 0.0}  # for a robot that has none
    motion = profile.table("motion").allow(
        "commands", "speed_limits", "gains", "lags_s", "drags_per_s", "skid", "latency_s", *odometry
    )
    vehicle, commands = profile.choice("vehicle", VEHICLES), motion.choice("commands", COMMANDS)
    used = [AXIS_NAMES[axis] for axis in VEHICLES[vehicle]]

    def by_axis(key: str, names: Sequence[str]) -> Any:
        table = motion.table(key).allow(*names)
        return tuple(table.get(name) if name in names else 1.0 for name in AXIS_NAMES)

    cameras = profile.table("cameras")
    return Robot(
        name=profile.get("name", str),
        cameras={name: _camera(cameras.table(name)) for name in cameras.values},
        speed_limits=by_axis("speed_limits", used),
        gains=by_axis("gains", used),
        lags_s=by_axis("lags_s", used),
        drags_per_s=by_axis("drags_per_s", AXIS_NAMES[:2])[:2]
        if commands == "tilt"
        else (0.0, 0.0),
        vehicle=vehicle,
        commands=commands,
        skid=motion.get("skid", default=0.0),
        latency_s=motion.get("latency_s"),
        **{key: motion.get(key, default=usual) for key, usual in odometry.items()},
    )


def _camera(table: Table) -> Camera:
    mount = (
        table.allow("size", "fov_deg", "mount")
        .table("mount")
        .allow(*(f.name for f in fields(Mount)))
    )
    return Camera(table.get("size"), table.get("fov_deg"), mount.values)
