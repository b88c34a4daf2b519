"""Real commands of the base install and its extras, at setup.cfg's lower bounds."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from test_calibrate import noisy, write_drive

from checkout import ROOT
from ray_nodes import deadly_evaluation, on_two_nodes

PYTHON, UNITY_PYTHON = (ROOT / f".venv-oldest{end}/bin/python" for end in ("", "-unity"))


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    if not UNITY_PYTHON.exists():
        (pytest.fail if os.environ.get("SIM2REAL_REQUIRE_ALL") else pytest.skip)(
            "the oldest requirements are not installed: run make oldest-test-venv"
        )
    monkeypatch.chdir(tmp_path)


def command(words, python=PYTHON):
    return [str(python), "-m", "sim2real_cli", *words.split()]


def sim2real(words, python=PYTHON):
    return json.loads(subprocess.check_output(command(f"{words} --json", python), timeout=600))


def test_a_segmenter_is_trained_exported_filmed_and_run():
    changes = "mask_steps=2", "mask_batch=2", "crop_px=64", "head_steps=2", "head_frames=500"
    recipe, brief = " --recipe ".join(changes), "--set line=paper --set time_limit_s=2"
    run = sim2real(f"train line {brief} --episodes 1 --out run --recipe {recipe}")
    assert sim2real(f"segment {run['bundle']} {run['video']} --out masks")["frames"] > 10


def test_stable_baselines_learns_from_our_batch():
    words = "train line --algo ppo --observation waypoints --set line=paper --recipe steps=2000"
    assert Path(sim2real(f"{words} --episodes 1 --out run")["bundle"]).is_dir()


def test_the_expert_drives_a_projected_map():
    corners = [[1e6 + x, 6e6 + y] for x, y in ((0, 0), (220, 0), (220, 180), (0, 180), (0, 0))]
    road = {"type": "LineString", "coordinates": corners}
    ring = {
        "type": "FeatureCollection",
        "crs": {"type": "name", "properties": {"name": "EPSG:3857"}},
        "features": [{"type": "Feature", "properties": {"highway": "service"}, "geometry": road}],
    }
    Path("ring.geojson").write_text(json.dumps(ring))
    results = sim2real("eval expert --task campus --set map=ring.geojson --episodes 2")
    assert results["success_rate"] == 1


def test_the_expert_flies_in_pybullet():
    words = "eval expert --task line --backend pybullet --set line=paper --set image_size=16,16"
    assert sim2real(f"{words} --episodes 1")["success_rate"] == 1


def test_the_tests_of_videos_and_bags_pass():
    words = "-m", "pytest", "-p", "no:cacheprovider", "--basetemp", "inner"
    subprocess.run([PYTHON, *words, ROOT / "tests/bridges/recordings"], check=True, timeout=600)


def test_ray_outlives_a_killed_worker(tmp_path):
    (scores,) = on_two_nodes(tmp_path, deadly_evaluation(tmp_path), python=PYTHON)
    assert (tmp_path / "died").exists()
    assert scores["episodes"] == 40


def test_a_drive_is_calibrated():
    write_drive(Path("drive.bag"), noisy)
    fitted = sim2real("calibrate drive.bag --robot turtlebot4 --out mine.toml")
    assert fitted["gains"] == pytest.approx({"forward": 0.8, "yaw": 0.9}, rel=0.01)


def test_teleop_records(desktop):
    words = command("teleop line --out drives/first --json")
    process = subprocess.Popen(words, env=os.environ | desktop.variables, stdout=subprocess.PIPE)
    try:
        desktop.focus()
        desktop.do("key r keydown Up sleep 1 keyup Up key Escape")
        assert json.loads(process.communicate(timeout=120)[0])["frames"] > 0
    finally:
        process.kill()


def test_the_unity_extra_plays_both_sides():
    words = shlex.join(command("serve-unity line --set line=paper", UNITY_PYTHON))
    Path("scene.x86_64").write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    Path("scene.x86_64").chmod(0o755)
    Path("ahead.py").write_text("def act(picture):\n    return 1, 0, 0, 0\n")
    words = "eval ahead.py:act --backend unity --set file_name=scene --episodes 2"
    words += " --set success_reward=0.5"
    assert sim2real(words, UNITY_PYTHON)["episodes"] == 2
