"""From a bag of a short drive to a profile that describes that robot."""

from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from matplotlib.figure import Figure

from sim2real_envs.engine.vehicles.robot import AXIS_NAMES, MAX_LATENCY_S
from sim2real_envs.errors import UsageError
from sim2real_envs.files import atomically, require_unused
from sim2real_envs.profiles import read_profile

from ..profile import RobotProfile, load_profile
from ..recordings.bags import Bag, open_bag
from ..recordings.omissions import Omissions
from ..ros import messages
from .camera import describe_camera
from .drive import read_log, stamp_delay_s
from .fitting import Fit, Log, fit_dynamics


def calibrate(bag_path: Path, profile: RobotProfile, out: Path) -> dict[str, Any]:
    """Write the profile `out`, and a plot of the fit beside it."""
    plot = out.with_suffix(".png")
    if out.suffix.lower() != ".toml":
        raise UsageError(f"the profile's name must end in .toml, got {out}")
    require_unused(out)
    require_unused(plot)
    omissions = Omissions(bag_path)
    with open_bag(bag_path, omissions) as bag:
        log, odometry_delay_s = read_log(bag, profile)
        camera, view_deg, picture_delay_s = _read_camera(bag, profile)
    omissions.warn()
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
            float(np.clip(1 / np.median(np.diff(log.odometry.times)), 1, 1000)), 1
        ),
        "odometry_delay_s": round(odometry_delay_s, 4),
    }
    with read_profile(profile.source) as source:
        values = source.values
    values["motion"] |= timing | {
        key: values["motion"][key] | by_axis for key, by_axis in fitted.items()
    }
    if camera:
        table = values.setdefault("ros" if profile.ros else "driver", {})
        table["camera"] = table.get("camera", {}) | camera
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


def _read_camera(bag: Bag, profile: RobotProfile) -> tuple[dict[str, Any], list[int], float]:
    """What the driver publishes, if the bag has its CameraInfo, and how late its pictures come."""
    topics = profile.recorded_topics
    info_topic, image_topic = bag.find(topics.camera_info_topic), bag.find(topics.image_topic)
    camera: dict[str, Any] = {}
    view_deg: list[int] = []
    delay_s = None
    if timed := image_topic or info_topic:
        delay_s = stamp_delay_s(
            *np.array([(t, messages.seconds(m.header.stamp)) for t, m in bag.read(timed)]).T
        )
    if info_topic:
        first = next(bag.pictures(image_topic))[1] if image_topic else None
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
        axes.plot(fit.times, fit.measured[:, axis], ".", markersize=3, label="odometry")
        axes.plot(fit.times, fit.modelled[:, axis], linewidth=1.2, label="fitted model")
        axes.set_ylabel(f"{AXIS_NAMES[axis]} ({'rad' if axis == 3 else 'm'}/s)")
    axes.set_xlabel("time (s)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    with atomically(path) as scratch:
        figure.savefig(scratch)
