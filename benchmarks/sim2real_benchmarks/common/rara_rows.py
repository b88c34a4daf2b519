"""The models in RARA's tables, as switches on one recipe, and the budgets that they train on."""

from functools import partial
from pathlib import Path
from typing import Any

from sim2real_agents.jobs.workers import Workers
from sim2real_agents.training.job import Job
from sim2real_agents.training.learners.recipes import PAPER_BUDGET
from sim2real_agents.training.run import checkpoint
from sim2real_envs.files import atomically

from .models import cue_learner

SMOKE = {"mask_steps": 2, "head_frames": 32, "head_steps": 2}
BUDGETS: dict[str, dict[str, Any]] = {
    "smoke": SMOKE | {"white_frames": 200},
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
    """One of the paper's models, with the paper's camera."""
    return Job("line", "rara", keywords={"cameras": "paper"}, changes=switches | BUDGETS[budget])


def trained(
    jobs: dict[str, Job], out: Path, workers: Workers, head: bool, masks_of: Path | None = None
) -> dict[str, Path]:
    """The folder of each, with its masks learnt and perhaps its head. Those under `out` are reused.

    Args:
        masks_of: the folder of a model whose masks these would only learn again.
    """
    folders = {name: out / "models" / name.lower().replace(" ", "-") for name in jobs}
    masks = checkpoint(masks_of, "masks").read_bytes() if masks_of else None
    workers.fill(
        "models", {folders[n]: partial(_learn, job, head, masks) for n, job in jobs.items()}
    )
    return folders


def _learn(job: Job, head: bool, masks: bytes | None, folder: Path) -> None:
    with cue_learner(job, folder) as learner:
        if masks:
            with atomically(checkpoint(folder, "masks")) as scratch:
                scratch.write_bytes(masks)
        learner.learn_masks()
        if head:
            learner.learn_head()
