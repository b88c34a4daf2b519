"""`bench detective`: scores in our engine, PyBullet and Gazebo, and how well boards are read."""

import csv
import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from sim2real_agents import Bundle, evaluate, load_policy, load_reader
from sim2real_agents.evaluation.episodes import EVALUATION_SEED
from sim2real_agents.jobs.progress import progress_bar
from sim2real_agents.policies.loading import load_bundle
from sim2real_agents.training.tasks import letters
from sim2real_envs import TASKS
from sim2real_envs.detective.course import EDITIONS
from sim2real_envs.detective.rules import FULL_SCORE
from sim2real_envs.errors import UsageError
from sim2real_envs.files import read_picture
from sim2real_wrappers.boards.letters import BoardReader
from sim2real_wrappers.stages.stage import stages_of

from .common.report import Results, Table, successes

# Episodes natively, in PyBullet and in Gazebo for each edition, then letters.
_BUDGETS = {"smoke": (1, 0, 1, 500), "cpu": (100, 2, 5, 50_000), "paper": (500, 20, 20, 200_000)}
_GAZEBO_RATE_HZ = 15


def measure(
    policy: str = "detective",
    boards: Path | None = None,
    rig: Path | None = None,
    budget: str = "cpu",
) -> Results:
    bundle, reader = load_bundle(policy), load_reader(policy)
    native, bullet, gazebo, letter_count = _BUDGETS[budget]
    if rig and not (rig / "run").is_file():
        raise UsageError(f"{rig} is not a Gazebo rig: it has no script called run")
    tables = [_boards(reader, boards)] if boards else []
    letter_table, confusion = _letters(bundle, letter_count)
    tables += [letter_table, _timing(bundle)]
    rows = [
        _scores(name, policy, backend, edition, episodes)
        for name, policy, backend, episodes in (
            ("expert", load_policy("expert", "detective"), "native", native),
            ("policy", bundle, "native", native),
            ("policy", bundle, "pybullet", bullet),
        )
        for edition in EDITIONS
        if episodes
    ]
    tables.append(Table("Scores in our simulators", rows, "Unseen seeds, at randomize=1."))
    return Results([*tables, _gazebo(policy, rig, gazebo)] if rig else tables, confusion)


def _scores(name: str, policy: Any, backend: str, edition: int, episodes: int) -> dict[str, Any]:
    blind: dict[str, Any] = {"image_size": (16, 16)} if name == "expert" else {}
    results = evaluate(policy, episodes, edition=edition, backend=backend, **blind)
    figures = "score", "seconds", "clues_correct", "collisions", "off_road"
    described = {
        "driver": name,
        "simulator": backend,
        "edition": edition,
        f"scores_{FULL_SCORE}": successes(results),
    }
    return described | {f"mean_{key}": results[f"mean_{key}"] for key in figures}


def _gazebo(policy: str, rig: Path, seeds: int) -> Table:
    rows, runs = [], [(edition, seed) for edition in EDITIONS for seed in range(1, seeds + 1)]
    deploy = [sys.executable, "-m", "sim2real_cli", "deploy", policy, "--robot", "enph353"]
    with progress_bar("Gazebo", len(runs)) as show:
        for edition, seed in runs:
            options = "--edition", edition, "--seed", seed, "--rate", _GAZEBO_RATE_HZ
            command = [str(part) for part in (rig.resolve() / "run", *options, "--", *deploy)]
            run = subprocess.run(command, capture_output=True, text=True, check=False)
            if run.returncode:
                raise UsageError(f"the rig failed: {(run.stderr + run.stdout)[-300:]}")
            verdict = json.loads(run.stdout.splitlines()[-1])
            keys = (
                "score",
                "sim_time_s",
                "clues_correct",
                "collisions",
                "off_road",
                "teleports",
                "fair",
            )
            rows.append({"edition": edition, "seed": seed} | {key: verdict[key] for key in keys})
            show(len(rows))
    notes = f"`deploy --robot enph353` at 800 × 800 and {_GAZEBO_RATE_HZ} Hz, by the rig's judge."
    return Table("Scores in Gazebo", rows, notes)


def _letters(bundle: Bundle, count: int) -> tuple[Table, Figure]:
    rng, rows = np.random.default_rng(EVALUATION_SEED), []
    for name, cell_px in (
        ("100 px or wider", letters.LEGIBLE_CELL_PX),
        ("68 to 100 px", letters.SMEARED_CELL_PX),
    ):
        counts = letters.confusion(bundle.networks["letters"], rng, count, cell_px)
        wrong = int(count - counts.trace())
        percent = f"{100 - 100 * wrong / count:.3f}"
        rows.append({"board": name, "letters": count, "wrong": wrong, "percent_right": percent})
        if len(rows) == 1:
            plot = letters.plot_confusion(counts)
    return Table("Synthetic letters", rows, "The paper reports 99.80% on its own."), plot


def _boards(reader: BoardReader, folder: Path) -> Table:
    outcomes: dict[str, Counter[str]] = {}
    with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        labels = list(csv.DictReader(file))
    if not labels or not labels[0].keys() >= {"file", "clue", "quality"}:
        raise UsageError(
            f"{folder / 'labels.csv'} needs rows of file, clue and quality, with commas"
        )
    for label in labels:
        reading = reader(read_picture(folder / label["file"])[None])[0]
        outcome = "null" if not reading else "exact" if reading.clue == label["clue"] else "wrong"
        outcomes.setdefault(label["quality"], Counter())[outcome] += 1
    rows = [
        {"pictures": quality} | {key: counts[key] for key in ("exact", "null", "wrong")}
        for quality, counts in outcomes.items()
    ]
    return Table("Boards in real frames", rows, "Exact means the whole clue, spaces included.")


def _timing(bundle: Bundle) -> Table:
    """Over a lap of the expert's, so that every board passes."""
    env: Any = bundle.wrap(gym.make(TASKS["detective"], robot=bundle.robot, image_size=(800, 800)))
    base, stages, times_ms, threads = env.unwrapped, stages_of(env), [], cv2.getNumThreads()
    env.reset(seed=EVALUATION_SEED)
    cv2.setNumThreads(1)
    while not any((step := base.step(base.expert_action()))[2:4]):
        batch, started_s = step[0][None], time.process_time()
        for stage in stages:
            batch = stage(batch)
        bundle.predict(batch)
        times_ms.append(1000 * (time.process_time() - started_s))
    cv2.setNumThreads(threads)
    quantiles = np.percentile(times_ms, [50, 99]).tolist()
    row = dict(zip(("median_ms", "99th_percentile_ms"), quantiles, strict=True))
    return Table("Driver and reader on an 800 × 800 frame", [row], "CPU time, on one thread.")
