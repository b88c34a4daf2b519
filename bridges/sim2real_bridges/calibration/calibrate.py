"""From a bag of a short drive to a profile that describes that robot."""

from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from matplotlib.figure import Figure

from sim2real_envs.engine.robot import AXIS_NAMES, MAX_LATENCY_S
from sim2real_envs.errors import UsageError
from sim2real_envs.files import atomically, require_unused
from sim2real_envs.profiles import read_profile

from ..profile import RobotProfile, load_profile
from ..recordings.bags import Bag, open_bag
from ..ros import messages
from ..supervision.autopilot import turned
from .camera import describe_camera
from .fitting import Fit, Log, fit_dynamics

_LONGEST_S = 600
_FEWEST_REPORTS = 20
_COMMAND_TYPES = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"


def calibrate(bag_path: Path, profile: RobotProfile, out: Path) -> dict[str, Any]:
    """Write the profile `out`, and a plot of the fit beside it."""
    plot = out.with_suffix(".png")
    if out.suffix.lower() != ".toml":
        raise UsageError(f"the profile's name must end in .toml, got {out}")
    require_unused(out)
    require_unused(plot)
    with open_bag(bag_path) as bag:
        log, odometry_delay_s = _read_log(bag, profile)
        camera, view_deg, picture_delay_s = _read_camera(bag, profile)
    fit = fit_dynamics(log, profile.robot)
    latency_s = fit.delay_s + picture_delay_s
    if latency_s > 0.99 * MAX_LATENCY_S:
        raise UsageError(
            f"the robot's latency is {MAX_LATENCY_S} s or more, which is too slow to train for: "
            "check that the clocks agree"
        )

    fitted: dict[str, Any] = {
        key: {AXIS_NAMES[axis]: round(getattr(fit.robot, key)[axis], 4) for axis in axes}
        for key, axes in [
            ("gains", fit.axes),
            ("lags_s", fit.axes),
            ("drags_per_s", [a for a in fit.axes if a < 2 and fit.robot.tilts]),
        ]
        if axes
    }
    timing = {
        "latency_s": round(latency_s, 4),
        "odometry_hz": round(
            float(np.clip(1 / np.median(np.diff(log.odometry_times)), 1, 1000)), 1
        ),
        "odometry_delay_s": round(odometry_delay_s, 4),
    }
    with read_profile(profile.source) as source:
        values = source.values
    values["motion"] |= timing | {
        key: values["motion"][key] | by_axis for key, by_axis in fitted.items()
    }
    if camera:
        values["ros"]["camera"] |= camera
        next(iter(values["cameras"].values()))["fov_deg"] = view_deg
    with atomically(out) as scratch:
        scratch.write_text(tomli_w.dumps(values), encoding="utf-8")
        load_profile(scratch)  # what is written must load
        _plot(log, fit, plot)
    return (
        {"profile": str(out), "plot": str(plot)}
        | fitted
        | timing
        | {
            "command_delay_s": fit.delay_s,
            "picture_delay_s": picture_delay_s,
            "camera": camera,
            "unfitted_axes": [
                AXIS_NAMES[axis] for axis in profile.robot.axes if axis not in fit.axes
            ],
        }
    )


def _topic(bag: Bag, wanted: str | None, key: str, type_names: tuple[str, ...]) -> str:
    found, candidates = bag.find(wanted), bag.of_types(type_names)
    if found is None or found not in candidates:
        raise UsageError(
            f"{bag.path} has no {type_names[0].replace('/msg', '')} on "
            f"{wanted or 'a topic that the profile names'}: record it, or set ros.{key}. Topics "
            f"of that type: {', '.join(candidates) or 'none'}"
        )
    return found


def _delay_s(recorded: np.ndarray, stamped: np.ndarray) -> float | None:
    """From stamps to their recording, unless the two are on different clocks."""
    delay_s = float(np.median(recorded - stamped))
    return max(delay_s, 0.0) if -0.005 < delay_s < MAX_LATENCY_S else None


def _read_log(bag: Bag, profile: RobotProfile) -> tuple[Log, float]:
    command_topic = _topic(
        bag, profile.recorded_topics.command_topic, "command_topic", _COMMAND_TYPES
    )
    odometry_topic = _topic(
        bag, profile.recorded_topics.odometry_topic, "odometry_topic", ("nav_msgs/msg/Odometry",)
    )
    if bag.describe()["seconds"] > _LONGEST_S:
        raise UsageError(f"{bag.path} is over {_LONGEST_S} s long: a minute of driving is enough")
    commands = np.array(
        [np.r_[time_s, messages.read_twist(message)] for time_s, message in bag.read(command_topic)]
    )
    reports = np.array(
        [
            np.r_[(time_s, messages.seconds(m.header.stamp), *messages.read_odometry(m))]
            for time_s, m in bag.read(odometry_topic)
        ]
    )
    commands, reports = (rows[np.isfinite(rows).all(axis=1)] for rows in (commands, reports))
    if len(reports) < _FEWEST_REPORTS or len(commands) < 2:
        raise UsageError(
            f"the bag has too little motion to fit: {len(commands)} commands and {len(reports)} "
            "odometry reports"
        )
    delay_s, origin_s = _delay_s(reports[:, 0], reports[:, 1]), reports[0, 0]
    times, rows = np.unique(reports[:, 0 if delay_s is None else 1] - origin_s, return_index=True)
    commands[:, 0] -= origin_s
    yaws = reports[rows, 5]
    if profile.command_frame == "odometry":
        headings = np.interp(commands[:, 0], times, np.unwrap(yaws))
        commands[:, 1:] = [
            turned(command, -yaw) for command, yaw in zip(commands[:, 1:], headings, strict=True)
        ]
    if profile.recorded_topics.command_timeout_s:  # after a silence, the robot stopped by itself
        silences = commands[
            np.diff(commands[:, 0], append=np.inf) > profile.recorded_topics.command_timeout_s, 0
        ]
        commands = np.r_[
            commands,
            np.c_[
                silences + profile.recorded_topics.command_timeout_s, np.zeros((len(silences), 4))
            ],
        ]
        commands = commands[np.argsort(commands[:, 0], kind="stable")]
    return Log(commands[:, 0], commands[:, 1:], times, reports[rows, 6:], yaws), delay_s or 0.0


def _read_camera(bag: Bag, profile: RobotProfile) -> tuple[dict[str, Any], list[int], float]:
    """What the driver publishes, if the bag has its CameraInfo, and how late its pictures come."""
    info_topic, image_topic = (
        bag.find(profile.recorded_topics.camera_info_topic),
        bag.find(profile.recorded_topics.image_topic),
    )
    camera: dict[str, Any] = {}
    view_deg: list[int] = []
    delay_s = None
    if timed := image_topic or info_topic:
        delay_s = _delay_s(
            *np.array([(t, messages.seconds(m.header.stamp)) for t, m in bag.read(timed)]).T
        )
    if info_topic:
        first = next(bag.read(image_topic))[1] if image_topic else None
        camera, view_deg = describe_camera(next(bag.read(info_topic))[1], first, profile)
    return camera, view_deg, delay_s or 0.0


def _plot(log: Log, fit: Fit, path: Path) -> None:
    figure = Figure(figsize=(9, 2.2 * len(fit.axes)), layout="constrained")
    for axes, axis in zip(
        figure.subplots(len(fit.axes), sharex=True, squeeze=False)[:, 0], fit.axes, strict=True
    ):
        axes.step(
            log.command_times,
            log.commands[:, axis],
            where="post",
            color="lightgrey",
            label="command",
        )
        axes.plot(log.odometry_times, fit.measured[:, axis], ".", markersize=3, label="odometry")
        axes.plot(log.odometry_times, fit.modelled[:, axis], linewidth=1.2, label="fitted model")
        axes.set_ylabel(f"{AXIS_NAMES[axis]} ({'rad' if axis == 3 else 'm'}/s)")
    axes.set_xlabel("time (s)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    with atomically(path) as scratch:
        figure.savefig(scratch)
