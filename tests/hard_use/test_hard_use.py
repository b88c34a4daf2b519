"""Crashes, limits, odd files and odd installs."""

import configparser
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from checkout import ROOT
from sim2real_cli.main import main
from sim2real_envs.files import read_picture

HERE = Path(__file__).parent
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's limits")


def python(*arguments, before=(), **variables):
    command = [*before, sys.executable, *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def test_wild_faces_and_tubes_stay_within_bounds():
    python(HERE / "wild_scenes.py", NUMBA_BOUNDSCHECK="1")


@needs_linux
def test_a_kill_or_a_full_disk_leaves_checkpoints_and_recordings_whole(tmp_path):
    python(HERE / "mishaps.py", tmp_path, OMP_NUM_THREADS="1")


def test_workers_end_when_their_command_is_killed(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\ndef act(picture):\n    print('thinking', flush=True)\n    time.sleep(600)\n"
    )
    words = "-m", "sim2real_cli", "stress", f"{tmp_path}/slow.py:act", "--out", tmp_path / "a.html"
    with subprocess.Popen([sys.executable, *words], stderr=subprocess.PIPE, text=True) as command:
        next(line for line in command.stderr if "thinking" in line)
        workers = psutil.Process(command.pid).children()
        command.kill()
        command.communicate(timeout=30)  # they share its stderr, which ends when they all have
    assert len(workers) > 1


@needs_linux
def test_what_is_past_a_limit_is_refused_under_a_memory_cap(shipped, tmp_path):
    Image.new("1", (10_000, 8_100)).save(tmp_path / "wide.png")
    Image.new("1", (30_000, 30_000)).save(tmp_path / "vast.png")
    bundle = shipped.save(tmp_path / "bundle")
    for name in ("map.json", "robot.toml", "walk.demo", "mine.onnx", "bundle/actor.onnx"):
        with (tmp_path / name).open("wb") as sparse:
            sparse.truncate(3 * 10**9)
    commands = [
        ["segment", "line", tmp_path / "wide.png", "--out", tmp_path / "out"],
        ["read-boards", tmp_path / "vast.png"],
        ["eval", "campus", "--set", f"map={tmp_path / 'map.json'}"],
        ["eval", "line", "--robot", tmp_path / "robot.toml"],
        ["eval", "line", "--segmenter", tmp_path / "mine.onnx"],
        ["inspect", tmp_path / "walk.demo"],
        ["inspect", bundle],
        ["serve-unity", "line", "--agents", 16_000, "--set", "image_size=4096,4096"],
    ]
    script = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
from sim2real_cli.main import main
assert all(main(command) == 1 for command in json.loads(sys.argv[1]))
"""
    words = json.dumps([list(map(str, command)) for command in commands])
    errors = python("-c", script, words, OMP_NUM_THREADS="1").stderr.splitlines()
    assert len(errors) == len(commands)
    assert all(line.startswith("error: ") and "limit" in line for line in errors), errors


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("grey.png", lambda grey: Image.fromarray(grey)),
        ("sixteen bits.png", lambda grey: Image.fromarray(grey * np.uint16(257))),
        ("seize bits, café.v2.TIF", lambda grey: Image.fromarray(grey * np.uint16(257))),
        ("grey and alpha.PNG", lambda grey: Image.fromarray(grey).convert("LA")),
        ("palette.png", lambda grey: Image.fromarray(grey).convert("P")),
    ],
)
def test_grey_pictures_read_alike_however_they_were_saved(cli, tmp_path, name, saved):
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    saved(grey).save(tmp_path / name)
    np.testing.assert_array_equal(read_picture(tmp_path / name), np.dstack([grey] * 3))
    for stray in (".DS_Store", f"._{name}", "Thumbs.db"):
        (tmp_path / stray).write_bytes(b"\0\5\26\7")
    assert cli("segment", "line", tmp_path, "--out", tmp_path / "résultats")["frames"] == 1
    assert (tmp_path / "résultats" / name).with_suffix(".png").is_file()


def test_a_read_only_install_runs_with_nowhere_to_cache():
    """All that it could write to is mounted read-only, which also stops root."""
    mounts = 'for d in "$0" "$HOME"; do mount --bind -o ro "$d" "$d" || exit; done; cd "$0"; "$@"'
    read_only = "unshare", "--mount", "sh", "-c", mounts, str(ROOT)
    if not shutil.which("unshare") or subprocess.run([*read_only, "true"]).returncode:
        pytest.skip("a mount namespace needs Linux and root")
    words = "-m", "sim2real_cli", "eval", "line", "--episodes", 1, "--set", "line=paper", "--json"
    result = python(*words, before=read_only, NUMBA_CACHE_DIR="", XDG_CACHE_HOME="")
    assert json.loads(result.stdout)["success_rate"] == 1


def test_requirements_have_lower_bounds_alone():
    (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg")
    lists = setup["options"]["install_requires"], *setup["options.extras_require"].values()
    requirements = "\n".join(lists).split()
    assert len(requirements) > 30
    assert all(
        ">=" in each and not set(each) & set("<,~") and "==" not in each for each in requirements
    )


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def act(picture)\n", "mine.py, line 1"),
        ("import nonesuch\n", "mine.py, line 1: ModuleNotFoundError"),
        ("def act(picture):\n    return picture.turn\n", "mine.py, line 2: AttributeError"),
        ("def act(picture):\n    return 'left'\n", "must return numbers"),
        ("def act(picture):\n    return 1, 0\n", "shape"),
        ("def act(picture):\n    pass\n", "NaN"),
        ("def act():\n    return 1, 0, 0, 0\n", "one observation"),
    ],
)
def test_a_mistake_in_a_users_code_is_placed(cli_error, tmp_path, code, cause):
    (tmp_path / "mine.py").write_text(code)
    assert cause in cli_error("play", f"{tmp_path}/mine.py:act", "--video", tmp_path / "a.mp4")
    assert cause in cli_error("eval", f"{tmp_path}/mine.py:act", "--episodes", 1)


def test_an_unforeseen_error_is_one_line_unless_more_is_asked_for(capfd, monkeypatch):
    assert main(["eval", "line", "--set", "actual_robot={}"]) == 1
    assert capfd.readouterr().err.startswith("error: KeyError('cameras')")
    monkeypatch.setenv("SIM2REAL_TRACEBACK", "1")
    with pytest.raises(KeyError):
        main(["eval", "line", "--set", "actual_robot={}"])
