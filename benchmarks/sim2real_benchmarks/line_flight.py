"""`bench line-flight`: RARA's Table II and its flights on a real drone, repeated in simulation."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sim2real_agents import Bundle
from sim2real_agents.evaluation.episodes import Episode, run_episodes, waypoint_error_m
from sim2real_agents.jobs.workers import Workers
from sim2real_agents.policies.loading import load_bundle
from sim2real_agents.training.job import Job
from sim2real_agents.training.learners.cue import CueLearner
from sim2real_envs.engine.vehicles.robot import find_robot
from sim2real_wrappers.stages.stage import stages_of

from .common.models import cue_learner
from .common.rara_rows import BASELINE, BEST, BUDGETS, DEEP, SMOKE, rara_job, rara_switches, trained
from .common.report import Results, Table, tally

_VELOCITIES, _SHIPPED, _OUR_VELOCITIES = (
    "DS with TL and velocities",
    "Ours, shipped",
    "Ours with velocities",
)
# Validation RMSE, online RMSE, then flights along the spiral that reached its end.
_PAPER = {
    BASELINE: (0.0123, 0.0148, "fails"),
    DEEP: (0.0126, 0.0192, "fails"),
    BEST: (0.0117, 0.0149, "5 of 5"),
    _VELOCITIES: (0.1077, 0.2946, "0 of 5"),
}
_BEBOP = find_robot("bebop")
_MISMATCHES = {
    "none": _BEBOP,
    "gains × 0.6, lags × 2, 0.25 s latency": replace(
        _BEBOP, gains=(2.29, 2.42, 0.58, 1.04), lags_s=(0.34, 0.43, 0.32, 0.61), latency_s=0.25
    ),
    "gains × 1.5, lags × 2, 0.4 s latency": replace(
        _BEBOP, gains=(5.72, 6.06, 1.46, 2.61), lags_s=(0.34, 0.43, 0.32, 0.61), latency_s=0.4
    ),
}


def measure(out: Path, workers: Workers, backgrounds: Path, budget: str = "cpu") -> Results:
    # The paper's network is twenty times as slow as ours, so it flies as often as in the paper.
    many, some, few = (2, 2, 1) if budget == "smoke" else (100, 10, 5)
    theirs, offline = _train_paper_models(out, workers, backgrounds, budget)
    shipped, short = load_bundle("line"), SMOKE if budget == "smoke" else {}
    on_photos = {
        "world": "white",
        "backgrounds": str(backgrounds / "photos"),
        "photographic": False,
    }
    job = Job("line", changes=on_photos | (BUDGETS["smoke"] if short else {}))
    with cue_learner(job, out / "never trained") as frame_source:
        offline[_SHIPPED] = _offline_rmse(shipped, frame_source)

    parabolas = []
    for name, policy in (theirs | {_SHIPPED: shipped}).items():
        flights = run_episodes(
            policy, many if policy is shipped else some, line="paper", randomize=0.0
        )
        paper = _PAPER.get(name, (None, None))
        errors = {
            "validation_rmse": offline[name],
            "paper's_validation": paper[0],
            "online_rmse": _online_rmse(flights),
        }
        parabolas.append(
            {"model": name} | errors | {"paper's_online": paper[1], "success": _tally(flights)}
        )
    flights = run_episodes(shipped, many, line="paper")
    parabolas.append(
        {
            "model": f"{_SHIPPED}, randomize=1",
            "online_rmse": _online_rmse(flights),
            "success": _tally(flights),
        }
    )

    spirals = {name: run_episodes(policy, few, line="spiral") for name, policy in theirs.items()}
    spirals[_SHIPPED] = run_episodes(shipped, many, line="spiral")

    # Both of ours look through the shipped segmenter, so only the head differs.
    jobs = {
        _OUR_VELOCITIES: Job("line", changes=short | {"head": "velocity", "mask_steps": 1}),
        "Red grid": Job("line", keywords={"cue_color": "red", "floor": "grid"}, changes=short),
    }
    folders = trained(jobs, out, workers, head=True)
    velocities, on_red = (_learnt(job, folders[name]) for name, job in jobs.items())
    pair = {
        "waypoints": shipped,
        "velocities": velocities.with_segmenter(shipped.networks["segmenter"]),
    }
    mismatches = [
        {"mismatch": name} | _slow_spirals(pair, robot, 3 * some)
        for name, robot in _MISMATCHES.items()
    ]

    red = run_episodes(on_red, many)
    tables = [
        Table(
            "The paper's 2 m lines (its Table II)",
            parabolas,
            "RMSE in metres against our look-ahead waypoint, with both rescaled to 0.5 m; for "
            "velocities, in m/s and rad/s against the expert's. The paper aims at one goal for "
            "each flight, and calls it a success to come within 0.5 m of x = 1.3 m; we fly to "
            "within 0.25 m of the end, over a wooden floor at randomize=0. All the paper's "
            "models succeed 10 times of 10.",
        ),
        Table(
            "The tightening spiral (the paper's Figure 8)",
            [
                {
                    "model": name,
                    "success": _tally(flights),
                    "mean_progress_m": float(np.mean([f.progress_m for f in flights])),
                    "paper's": _PAPER.get(name, [None])[-1],
                }
                for name, flights in spirals.items()
            ],
            "10 m over cluttered floors at randomize=1. The paper flew a real drone over one "
            "floor.",
        ),
        Table(
            "Waypoints against velocities, on the spiral at 8 frames a second",
            mismatches,
            "The controller believes in the nominal Bebop. Our velocities also pass through its "
            "30 Hz loop, where the paper's went to the drone as tilts, and failed 5 times of 5.",
        ),
        Table(
            "A red tube over a red grid",
            [
                {
                    "model": "Ours, trained over the grid",
                    "success": _tally(red),
                    "paper's": "about half",
                }
            ],
            "The paper's model never saw the grid in training, and flew a real drone.",
        ),
    ]
    return Results(tables, _plot(spirals, shipped))


def _train_paper_models(
    out: Path, workers: Workers, backgrounds: Path, budget: str
) -> tuple[dict[str, Bundle], dict[str, float]]:
    switches = rara_switches(backgrounds)
    jobs = {name: rara_job(switches[name], budget) for name in (BASELINE, DEEP, BEST)}
    folders, bundles, offline = trained(jobs, out, workers, head=True), {}, {}
    velocities = {_VELOCITIES: rara_job(switches[BEST] | {"head": "velocity"}, budget)}
    folders |= trained(velocities, out, workers, head=True, masks_of=folders[BEST])
    for name, job in (jobs | velocities).items():
        with cue_learner(job, folders[name]) as learner:
            bundles[name] = learner.learn()
            offline[name] = _offline_rmse(bundles[name], learner)
    return bundles, offline


def _learnt(job: Job, folder: Path) -> Bundle:
    with cue_learner(job, folder) as learner:
        return learner.learn()


def _offline_rmse(policy: Bundle, learner: CueLearner) -> float:
    frames = learner.frames.validation(100)
    batch = frames.observations
    for stage in stages_of(policy.make_env()):
        batch = stage(batch)
    predicted = policy.predict(batch)[0] * policy.action_scale
    if policy.control == "waypoint":
        return float(waypoint_error_m(predicted, frames.waypoints).mean())
    return float(np.sqrt(np.mean((predicted - frames.velocities) ** 2, axis=1)).mean())


def _online_rmse(flights: list[Episode]) -> float:
    errors = np.concatenate([flight.waypoint_errors_m for flight in flights])
    if np.isnan(errors).any():
        errors = np.concatenate([flight.action_errors for flight in flights])
    return float(errors.mean())


def _tally(flights: list[Episode]) -> str:
    return tally(sum(flight.success for flight in flights), len(flights))


def _slow_spirals(policies: dict[str, Bundle], robot: Any, count: int) -> dict[str, str]:
    keywords = {"line": "spiral", "rate_hz": 8, "actual_robot": robot}
    return {
        name: _tally(run_episodes(policy, count, **keywords)) for name, policy in policies.items()
    }


def _plot(spirals: dict[str, list[Episode]], policy: Bundle) -> Figure:
    """Five flights of each model. Those along a right-hand spiral are mirrored."""
    env: Any = policy.make_env(line="spiral")
    figure = Figure(figsize=(3 * len(spirals), 3.9), layout="constrained")
    for axes, (name, flights) in zip(
        figure.subplots(1, len(spirals), sharey=True), spirals.items(), strict=True
    ):
        for flight in flights[:5]:
            env.reset(seed=flight.seed)
            route = env.unwrapped.task.route()
            side = np.sign(route[-1, 1])
            axes.plot(flight.poses[:, 0], side * flight.poses[:, 1], linewidth=1)
            axes.plot(
                flight.poses[-1, 0], side * flight.poses[-1, 1], "go" if flight.success else "rx"
            )
        axes.plot(route[:, 0], side * route[:, 1], color="lightgrey", linewidth=5, zorder=0)
        axes.set(title=name, xlabel="x (m)", aspect="equal", xlim=(-2, 2.8), ylim=(-0.8, 4.2))
    figure.axes[0].set_ylabel("y (m)")
    return figure
