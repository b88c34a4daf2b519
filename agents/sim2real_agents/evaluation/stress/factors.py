"""The ways in which a robot can differ from the one that a policy trained on."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from sim2real_envs import Camera, Robot
from sim2real_envs.engine.render.camera import tan_half
from sim2real_envs.engine.vehicles.robot import MAX_LATENCY_S

from ...policies.bundle import Bundle
from ...policies.policy import Policy


class Factor(NamedTuple):
    """One way in which a robot may differ, and the values to try."""

    name: str
    unit: str
    nominal: float
    ladders: list[list[float]]
    """Each leads away from the nominal value."""
    keywords: Callable[[float], dict[str, Any]]
    """For the env, at one value."""
    of_robot: Callable[[Robot], float] | None = None

    def text(self, value: float) -> str:
        return f"{value:.3g}{self.unit}"


def factors_for(policy: Policy, robot: Robot, rate_hz: float) -> list[Factor]:
    """Each ladder starts at about the edge of what training randomises."""
    name, camera = next(iter(robot.cameras.items()))
    mount, latency_s = camera.mount, robot.latency_s

    def actual(**changes: Any) -> dict[str, Any]:
        return {"actual_robot": replace(robot, **changes)}

    def seen_by(other: Camera) -> dict[str, Any]:
        return actual(cameras={**robot.cameras, name: other})

    def mounted(**changes: float) -> dict[str, Any]:
        return seen_by(replace(camera, mount=replace(mount, **changes)))

    rise_m = 0.3 if robot.flies else 0.3 * mount.z_m
    factors = [
        Factor(
            "latency",
            " s",
            latency_s,
            [
                [0] * (latency_s > 0),
                [s for s in (0.1, 0.2, 0.35, MAX_LATENCY_S) if s > 1.3 * latency_s],
            ],
            lambda value: actual(latency_s=value),
            lambda other: other.latency_s,
        ),
        Factor(
            "frame rate",
            " Hz",
            rate_hz,
            [[rate_hz * share for share in (0.6, 0.3) if rate_hz * share >= 1]],
            lambda value: {"rate_hz": value},
        ),
        Factor(
            "gains",
            "×",
            1,
            [[0.75, 0.55], [1.35, 1.8]],
            lambda value: actual(gains=tuple(value * gain for gain in robot.gains)),
        ),
        Factor(
            "camera tilt",
            "°",
            mount.pitch_deg,
            [[mount.pitch_deg + sign * step for step in (4, 10)] for sign in (-1, 1)],
            lambda value: mounted(pitch_deg=value),
            lambda other: other.camera.mount.pitch_deg,
        ),
        Factor(
            "camera height",
            " m",
            mount.z_m,
            [[mount.z_m + sign * step * rise_m for step in (0.5, 1.5)] for sign in (-1, 1)],
            lambda value: mounted(z_m=value),
            lambda other: other.camera.mount.z_m,
        ),
        Factor(
            "field of view",
            "°",
            camera.fov_deg[0],
            [[camera.zoomed(z).fov_deg[0] for z in zooms] for zooms in ((0.87, 0.7), (1.15, 1.4))],
            lambda value: seen_by(camera.zoomed(tan_half(value) / camera.tan_half_fov[0])),
            lambda other: other.camera.fov_deg[0],
        ),
    ]
    if not policy.uses_truth:
        factors += [
            Factor("lighting", "×", 1, [[0.5, 0.2], [1.6, 2.5]], lambda value: {"exposure": value}),
            Factor("blur", "% of the width", 0, [[1.5, 4]], lambda value: {"blur": value / 100}),
        ]
    if isinstance(policy, Bundle) and policy.acts_on_masks:
        factors.append(Factor("mask noise", "×", 0, [[1, 3]], lambda value: {"mask_noise": value}))
    return [factor for factor in factors if any(factor.ladders)]
