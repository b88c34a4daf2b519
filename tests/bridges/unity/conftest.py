import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from checkout import ROOT

HERE = Path(__file__).parent


@pytest.fixture
def build(tmp_path):
    """Makes a program that starts as a build does: `serve-unity`, or a scripted kind."""

    def make(*options, scripted=None):
        ours = ["-m", "sim2real_cli", "serve-unity", "campus", "--set", "maps=4", *options]
        words = [sys.executable, *([HERE / "scripted.py", scripted] if scripted else ours)]
        path = tmp_path / "My Scene.x86_64"
        path.write_text(f'#!/bin/sh\n{shlex.join(map(str, words))} "$@"\n')
        path.chmod(0o755)
        return tmp_path / "My Scene"

    yield make
    started = [p for p in psutil.process_iter(["cmdline", "environ"]) if _is_from(p, tmp_path)]
    assert not started


def _is_from(process, folder):
    return (process.info["environ"] or {}).get("TEST_FOLDER") == str(folder)


@pytest.fixture(autouse=True)
def mark_children(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_FOLDER", str(tmp_path))


@pytest.fixture
def reference_python():
    python = ROOT / ".venv-unity" / "bin" / "python"
    if not python.exists():
        (pytest.fail if os.environ.get("SIM2REAL_REQUIRE_ALL") else pytest.skip)(
            "mlagents-envs is not installed: run make unity-test-venv"
        )
    return python


@pytest.fixture
def reference(reference_python, tmp_path):
    """The arrays that a job of `reference.py` gives."""

    def run(job, *arguments):
        out = tmp_path / "reference.npz"
        command = [reference_python, HERE / "reference.py", job, out, *map(str, arguments)]
        subprocess.run(command, check=True, timeout=200)
        return dict(np.load(out))

    return run
