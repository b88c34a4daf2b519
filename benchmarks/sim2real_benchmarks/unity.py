"""`bench unity`: our connection against `mlagents_envs`, and a policy through the bridge."""

import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from sim2real_agents import evaluate, load_policy

from .common.report import Results, Table, bars, successes

_PLAYERS = ((16, 84), (1, 84), (16, 200))  # agents, and the pictures' side
_REPEATS = 3


def measure(
    python: Path, policy: str = "campus", seconds: float = 2.0, episodes: int = 32
) -> Results:
    with tempfile.TemporaryDirectory() as folder:
        build = Path(folder, "campus")
        timings = {player: _timings(build, python, *player, seconds) for player in _PLAYERS}
        drives = Table("The policy, on unseen campuses", _drives(build, policy, episodes))
    rows, samples = [], {}
    for (agents, side_px), both in timings.items():
        ours, theirs = map(statistics.median, both)
        row = {"agents": agents, "pictures": f"{side_px}×{side_px}"}
        rows.append(row | {"ours": ours, "mlagents-envs": theirs, "ratio": ours / theirs})
        for whose, speeds in zip(("ours", "mlagents-envs"), both, strict=True):
            samples[f"{agents} at {side_px}×{side_px}, {whose}"] = speeds
    notes = f"Medians of {_REPEATS}, with the time of the player, `serve-unity campus`."
    return Results(
        [Table("Agent steps a second", rows, notes), drives], bars(samples, "agent steps a second")
    )


def _write_build(path: Path, agents: int, size: tuple[int, int], *options: str) -> None:
    command = [sys.executable, "-m", "sim2real_cli", "serve-unity", "campus", *options]
    command += ["--agents", str(agents), "--set", f"image_size={size}"]
    path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)


def _timings(build: Path, python: Path, agents: int, side_px: int, seconds: float) -> list[Any]:
    """Our speeds, then theirs."""

    def once(interpreter: Any, whose: str) -> float:
        command = [
            interpreter,
            "-m",
            f"{__package__}.common.unity_client",
            build,
            whose,
            str(seconds),
        ]
        return float(subprocess.check_output(command).split()[-1])  # a build may print too

    _write_build(build, agents, (side_px, side_px))
    pairs = [(once(sys.executable, "ours"), once(python, "theirs")) for _ in range(_REPEATS)]
    return list(zip(*pairs, strict=True))


def _drives(build: Path, name: str, episodes: int) -> list[dict[str, Any]]:
    rows = []
    for sensor, segmenter, count in (
        ("camera", None, episodes),
        ("segmentation", "truth", 6 * episodes),
    ):
        policy: Any = load_policy(name, segmenter=segmenter)
        _write_build(build, 16, policy.camera.size, "--sensors", sensor, "--set", "unseen=True")
        bridged = evaluate(load_policy(name), count, backend="unity", file_name=build)
        native = successes(evaluate(policy, count))
        rows.append({"sensor": sensor, "through_the_bridge": successes(bridged), "native": native})
    return rows
