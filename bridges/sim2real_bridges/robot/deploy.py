"""Runs a policy on a robot until it is stopped."""

import math
import signal
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from rich.live import Live

from sim2real_agents import Policy
from sim2real_agents.progress import console
from sim2real_agents.video import annotate
from sim2real_envs.errors import UsageError
from sim2real_wrappers.clues import Clues
from sim2real_wrappers.segmentation import Segmentation
from sim2real_wrappers.stage import stages_of

from ..detective.course import Rescue
from .bridge import RosBridge
from .settings import DEBUG_TOPIC, MASK_TOPIC

_USUAL_HEIGHT_M = 1.0  # only for drawing a waypoint on the floor
_REMEMBERED_STEPS = 100_000
_LOG_EVERY_S = 5.0


def deploy(
    policy: Policy,
    bridge: RosBridge,
    seconds: float = math.inf,
    rate_hz: float | None = None,
    may_teleport: bool = True,
) -> dict[str, Any]:
    """Return a summary after a signal, a limit or the last board. A fault raises `RobotFault`."""
    if policy.uses_truth:
        raise UsageError(
            "this policy needs a simulator's truth, which a robot does not have. If it acts on "
            "masks, add --segmenter"
        )
    env = policy.wrap_at(bridge, rate_hz)
    masks = next((stage for stage in stages_of(env) if isinstance(stage, Segmentation)), None)
    clues = next((stage for stage in stages_of(env) if isinstance(stage, Clues)), None)
    rescue = None
    if clues:
        seconds = min(seconds, bridge.task.time_limit_s)
        if may_teleport and bridge.score_tracker.can_teleport:
            rescue = Rescue(bridge.score_tracker, clues)
    history: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED_STEPS)
    steps, reason = 0, "interrupted"
    info: dict[str, Any] = {}

    def show() -> None:
        if masks:
            bridge.show(MASK_TOPIC, lambda: masks.latest_ids[0])
        bridge.show(
            DEBUG_TOPIC,
            lambda: annotate(env, action, _USUAL_HEIGHT_M * bridge.robot.flies, _status(info))[1],
        )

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
                while reason == "interrupted":
                    action, _ = policy.predict(observation, episode_start=steps == 0)
                    observation, _, terminated, truncated, info = env.step(action)
                    if terminated:
                        reason = "timer stopped"
                        break
                    if rescue and bridge.score_tracker.is_running:
                        rescue.watch(observation, info)
                    steps += 1
                    history.append((info["frame_age_s"], info["overhead_s"]))
                    line.update(_status(info))
                    if not console.is_terminal and time.monotonic() - logged_s > _LOG_EVERY_S:
                        logged_s = time.monotonic()
                        console.print(_status(info))
                    if truncated or info["time_s"] - started_s >= seconds:
                        reason = "max distance" if truncated else "time limit"
        except KeyboardInterrupt:
            pass
    summary: dict[str, Any] = {"stopped_by": reason, "steps": steps}
    if clues:
        answers = dict(sorted(clues.answers[0].items()))
        summary |= {"answers": answers, "teleports": rescue.teleports if rescue else 0}
    if not history:
        return summary
    if info["overruns"]:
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


@contextmanager
def terminate_as_interrupt() -> Iterator[None]:
    """Make SIGTERM act as Ctrl-C, and SIGINT too where a launcher had it ignored."""
    previous = {
        number: signal.signal(number, signal.default_int_handler)
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _status(info: dict[str, Any]) -> str:
    command = " ".join(f"{value:+.2f}" for value in info["command"])
    state = "waiting for the hold" if info["held_back"] else f"command {command}"
    frame = f"frame {1000 * info['frame_age_s']:.0f} ms old"
    return f"{info['distance_m']:.1f} m, {frame}, {info['overruns']} late, {state}"
