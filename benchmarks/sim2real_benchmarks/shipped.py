"""`bench shipped`: the line and campus policies from colour pictures, as users run them."""

from pathlib import Path
from typing import Any

from sim2real_agents import load_policy, load_segmenter
from sim2real_agents.evaluation.episodes import EVALUATION_SEED, evaluate_on
from sim2real_agents.jobs.workers import Workers
from sim2real_envs.command_line import command_line

from .common.models import photo_iou
from .common.report import Results, Table, bars, successes

# The episodes of each budget.
_RUNS = {
    ("line", "native"): {"smoke": 1, "cpu": 200, "paper": 1000},
    ("line", "pybullet"): {"smoke": 1, "cpu": 40, "paper": 200},
    ("campus", "native"): {"smoke": 1, "cpu": 200, "paper": 1000},
    ("campus", "pybullet"): {"smoke": 0, "cpu": 5, "paper": 40},
}


def measure(workers: Workers, photos: Path | None = None, budget: str = "cpu") -> Results:
    rows: list[dict[str, Any]] = []
    intervals = {}
    for (name, backend), counts in _RUNS.items():
        if episodes := counts[budget]:
            keywords = {"backend": backend}
            results = evaluate_on(workers, load_policy(name), episodes, EVALUATION_SEED, keywords)
            command = command_line("eval", name, backend=backend, episodes=episodes)
            rows.append({"as_by": f"`{command}`", "result": successes(results)})
            intervals[f"{name}, {backend}"] = [
                results["success_rate"],
                *results["success_interval"],
            ]
    if photos:
        iou = photo_iou(load_segmenter("line"), photos)
        command = "segment line PHOTOS/images --labels PHOTOS/masks"
        rows.append({"as_by": f"`{command}`", "result": f"IoU {iou:.1f}"})
    notes = "On unseen lines and campuses. Neither policy trained in PyBullet."
    return Results([Table("From colour pictures", rows, notes)], bars(intervals, "success"))
