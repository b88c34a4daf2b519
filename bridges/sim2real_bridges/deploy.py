"""Runs a policy on a robot until it is stopped."""

import math
import time
from collections import deque
from typing import Any

import numpy as np
from rich.live import Live

from sim2real_agents import Policy
from sim2real_agents.evaluation.overlay import annotate
from sim2real_agents.jobs.progress import console
from sim2real_envs.errors import UsageError
from sim2real_wrappers.stages.clues import Clues
from sim2real_wrappers.stages.stage import find_stage

from .robot.bridge import RobotBridge
from .view.server import View
from .waiting import terminate_as_interrupt

_USUAL_HEIGHT_M = 1.0  # only for drawing a waypoint on the floor
_REMEMBERED_STEPS = 100_000
_LOG_EVERY_S = 5.0
_LATE_SHARE = 0.05  # of the steps, below which a warning would only be noise


def deploy(
    policy: Policy,
    bridge: RobotBridge,
    seconds: float = math.inf,
    rate_hz: float | None = None,
    view: View | None = None,
) -> dict[str, Any]:
    """Drive until a signal, a limit or the task's end. Then close the bridge, and return a summary.

    A fault stops the robot, and raises `RobotFault`.
    """
    if policy.uses_truth:
        raise UsageError(
            "this policy needs a simulator's truth, which a robot does not have. If it acts on "
            "masks, add --segmenter"
        )
    env = policy.wrap_at(bridge, rate_hz)
    bridge.follow(env)
    clues = find_stage(env, Clues)
    if clues:
        seconds = min(seconds, bridge.task_type.time_limit_s)
    history: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED_STEPS)
    steps, reason = 0, ""
    info: dict[str, Any] = {}

    def pictures(caption: str) -> tuple[np.ndarray, np.ndarray]:
        return annotate(env, action, _USUAL_HEIGHT_M * bridge.robot.flies, caption)

    def show() -> None:
        bridge.show("mask", bridge.mask)
        bridge.show("debug_image", lambda: pictures(_status(info, bridge))[1])
        if view:
            view.show(_state(info, bridge), info, lambda: pictures(""))

    bridge.after_action = show
    with (
        terminate_as_interrupt(),
        Live(console=console, refresh_per_second=4, transient=True) as line,
    ):
        try:
            with env:
                console.print(f"checking {bridge.robot.name}")
                observation, info = env.reset()
                started_s, logged_s = info["time_s"], -math.inf
                while not reason:
                    action, _ = policy.predict(observation, episode_start=steps == 0)
                    observation, _, terminated, truncated, info = env.step(action)
                    if terminated:
                        reason = info["finished"]
                        break
                    steps += 1
                    history.append((info["frame_age_s"], info["overhead_s"]))
                    line.update(_status(info, bridge))
                    if not console.is_terminal and time.monotonic() - logged_s > _LOG_EVERY_S:
                        logged_s = time.monotonic()
                        console.print(_status(info, bridge))
                    if truncated or info["time_s"] - started_s >= seconds:
                        reason = "max distance" if truncated else "time limit"
        except KeyboardInterrupt:
            pass
    summary: dict[str, Any] = {"stopped_by": reason or "interrupted", "steps": steps}
    if clues:
        answers = dict(sorted(clues.answers[0].items()))
        summary |= {"answers": answers, "teleports": info.get("teleports", 0)}
    if not history:
        return summary
    if info["overruns"] > max(1, _LATE_SHARE * steps):
        console.print(
            f"warning: {info['overruns']} of {steps} steps were late, so the policy ran below "
            f"{bridge.rate_hz:g} Hz"
        )
    ages_ms, overheads_ms = 1000 * np.array(history).T
    return summary | {
        "distance_m": info["distance_m"],
        "overruns": info["overruns"],
        "frame_age_ms": {"median": float(np.median(ages_ms)), "max": float(ages_ms.max())},
        "median_overhead_ms": float(np.median(overheads_ms)),
    }


def _state(info: dict[str, Any], bridge: RobotBridge) -> str:
    if info["waiting_for"]:
        return f"waiting for {info['waiting_for']}"
    return "running" if info["sees_way"] else f"no {bridge.task_type.way} in view"


def _status(info: dict[str, Any], bridge: RobotBridge) -> str:
    command = " ".join(f"{value:+.2f}" for value in info["command"])
    return (
        f"{info['distance_m']:.1f} m, frame {1000 * info['frame_age_s']:.0f} ms old, "
        f"{info['overruns']} late, {_state(info, bridge)}, command {command}"
    )
