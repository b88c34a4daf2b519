"""The models in RARA's tables, as switches on one recipe, and the budgets that they train on."""

from functools import partial
from pathlib import Path
from typing import Any

from sim2real_agents.jobs.workers import Workers
from sim2real_agents.training.job import Job
from sim2real_agents.training.learners.cue import CueLearner
from sim2real_agents.training.learners.recipes import PAPER_BUDGET
from sim2real_agents.training.run import SETTINGS

BUDGETS: dict[str, dict[str, Any]] = {
    "smoke": {"white_frames": 200, "mask_steps": 2, "head_frames": 32, "head_steps": 2},
    "cpu": {},
    "paper": PAPER_BUDGET,
}
BASELINE, DEEP, BEST = "Brightness FG", "DS", "DS with TL"


def rara_switches(backgrounds: Path) -> dict[str, dict[str, Any]]:
    """Table I's rows. Each is a change to the paper's best model."""
    places, dtd = (str(backgrounds / name) for name in ("photos", "textures"))
    plain = {"foreground_brightness": False, "deep_supervision": False, "triplet_weight": 0.0}
    on_places = plain | {"backgrounds": (places,)}
    return {
        "Vanilla": plain | {"backgrounds": ()},
        "Places BG": on_places,
        "DTD BG": plain | {"backgrounds": (dtd,)},
        "DTD and Places BG": plain | {"backgrounds": (dtd, places)},
        BASELINE: on_places | {"foreground_brightness": True},
        "Hue FG": on_places | {"foreground_hue": True},
        "Blur FG": on_places | {"foreground_blur": True},
        DEEP: {"backgrounds": (places,), "triplet_weight": 0.0},
        BEST: {"backgrounds": (places,)},
    }


def rara_job(switches: dict[str, Any], budget: str) -> Job:
    return Job("line", "rara", keywords={"cameras": "paper"}, changes=switches | BUDGETS[budget])


def trained(jobs: dict[str, Job], out: Path, workers: Workers, head: bool) -> dict[str, CueLearner]:
    """Each with its masks learnt, and perhaps its head. Models already under `out` are reused."""
    folders = {name: out / "models" / name.lower().replace(" ", "-") for name in jobs}
    workers.fill("models", {folders[name]: partial(_learn, jobs[name], head) for name in jobs})
    return {name: _learn(job, False, folders[name]) for name, job in jobs.items()}


def _learn(job: Job, head: bool, folder: Path) -> CueLearner:
    run = job.open_run(folder, resume=(folder / SETTINGS).exists())
    learner = CueLearner(job.make_envs, job.recipe, run)
    learner.learn() if head else learner.learn_masks()
    run.close()
    return learner
