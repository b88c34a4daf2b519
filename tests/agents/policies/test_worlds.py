"""A bundle is scored where it trained, and `--set` says where else."""

import json
import shlex
import shutil
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from PIL import Image

from sim2real_agents import load_policy, to_bundle
from sim2real_agents.policies.assets import copy_assets
from sim2real_cli.main import main
from sim2real_cli.options import parse_assignments
from sim2real_envs import UsageError
from sim2real_envs.campus.generator import generate_map
from sim2real_envs.registry import task_type
from sim2real_wrappers import WaypointObservation


def first_view(policy, **keywords):
    env = policy.make_env(**keywords)
    env.reset(seed=0)
    return env.unwrapped.draw("colour")


@pytest.fixture
def floors(tmp_path):
    (folder := tmp_path / "floors").mkdir()
    for name, photo in enumerate(np.random.default_rng(0).integers(256, size=(3, 60, 80, 3))):
        Image.fromarray(photo.astype(np.uint8)).save(folder / f"{name}.jpg")
    return folder


def test_a_run_keeps_its_map(cli, short_episodes, tmp_path):
    (path := tmp_path / "Mine.GeoJSON").write_text(json.dumps(generate_map(5)))
    options = "--algo", "bc", "--recipe", "frames=64", "--recipe", "steps=2", "--episodes", 2
    trained = cli("train", "campus", *options, "--set", f"map={path}", "--out", tmp_path / "run")
    path.unlink()
    moved = shutil.move(trained["bundle"], tmp_path / "moved")
    assert cli("eval", moved, "--episodes", 2)["mean_return"] == trained["mean_return"]
    generated = "eval", moved, "--episodes", 2, "--set", "maps=2"
    assert cli(*generated) == cli(*generated, "--set", "map=None")
    assert cli(*generated)["mean_return"] != trained["mean_return"]


def test_a_users_own_model_keeps_its_map(short_episodes, tmp_path):
    env = WaypointObservation(gym.make("Sim2Real/CampusDriving-v0", map=generate_map(5)))
    to_bundle(torch.nn.Linear(3, 2), env, out=tmp_path)
    env.reset(seed=0)
    np.testing.assert_array_equal(first_view(load_policy(tmp_path)), env.unwrapped.draw("colour"))


@pytest.mark.parametrize("as_arrays", [False, True])
def test_floors_are_kept(shipped, floors, tmp_path, as_arrays):
    floor = [np.array(Image.open(path)) for path in floors.iterdir()] if as_arrays else floors
    expected = first_view(shipped, floor=floor)
    folder = replace(shipped, assets=copy_assets(task_type("line"), {"floor": floor})).save(
        tmp_path / "bundle"
    )
    shutil.rmtree(floors)
    kept = load_policy(folder)
    np.testing.assert_array_equal(first_view(kept), expected)
    np.testing.assert_array_equal(first_view(kept, floor="procedural"), first_view(shipped))
    (folder / "floors.npy").symlink_to((folder / "floors.npy").rename(tmp_path / "floors.npy"))
    with pytest.raises(UsageError, match="leads out of the folder"):
        load_policy(folder)


def test_a_bundle_with_no_copy_of_its_world_asks_for_it(cli, cli_error, shipped, floors, tmp_path):
    origin = {"keywords": {"floor": str(floors)}}
    world = copy_assets(task_type("line"), {"floor": tmp_path / "removed"})
    folder = replace(shipped, origin=origin, assets=world).save(tmp_path / "bundle")
    assert f"--set floor={floors}" in cli_error("eval", folder)
    assert f"--set floor={floors}" in cli_error("play", folder, "--video", tmp_path / "a.mp4")
    given = "--set", f"floor={floors}", "--set", "line=[[0,0],[1,0]]"
    assert cli("eval", folder, "--episodes", 1, *given)["episodes"] == 1


def test_a_manifest_cannot_name_a_world_outside_its_bundle(shipped, floors, tmp_path):
    manifest = shipped.save(tmp_path / "bundle") / "policy.json"
    for world in ({"floor": str(floors)}, {"actual_robot": "bebop"}, {"map_center": [0, 0]}):
        manifest.write_text(json.dumps(shipped.manifest() | {"assets": world}))
        with pytest.raises(UsageError, match=r"no file .*floors\.npy|does not hold"):
            load_policy(manifest).make_env()


@pytest.mark.parametrize(("name", "value", "other"), [("randomize", 0, 1), ("floor", "a", "white")])
def test_eval_says_when_training_had_other_conditions(shipped, tmp_path, capfd, name, value, other):
    replace(shipped, origin={"keywords": {name: value}}).save(tmp_path)
    words = ["eval", str(tmp_path), "--episodes", "1", "--set", "line=[[0,0],[1,0]]"]
    for more, is_said in (([], True), (["--set", f"{name}={other}"], False)):
        assert main(words + more) == 0
        assert (f"add: --set {name}={value}" in capfd.readouterr().err) == is_said


def test_what_a_bundle_does_not_repeat_is_known(shipped):
    keywords = {"line": "spiral", "robot": "bebop", "threads": 2, "blur": 0.01}
    bundle = replace(shipped, env_keywords={"line": "spiral"}, origin={"keywords": keywords})
    assert bundle.training_conditions == {"blur": 0.01}


@pytest.mark.parametrize(("task", "wrong"), [("line", "line=0,0,1,0"), ("detective", "clues=A,B")])
def test_a_refused_list_comes_with_an_example_that_works(
    cli, cli_error, short_episodes, task, wrong
):
    words = "eval", "expert", "--task", task, "--episodes", 1
    example = cli_error(*words, "--set", wrong).partition("as in ")[2].partition(";")[0]
    assert example.startswith("--set")
    assert cli(*words, *shlex.split(example))["episodes"] == 1


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("A,BOOK 2,007", ["A", "BOOK 2", "007"]),
        ("[A, B]", ["A", "B"]),
        ("84,84", (84, 84)),
        ("'a,b'", "a,b"),
        ("rgb(1,2,3)", "rgb(1,2,3)"),
        ("Bath, UK.osm", "Bath, UK.osm"),
        ("{[]}", "{[]}"),
    ],
)
def test_values_may_have_bare_commas(tmp_path, monkeypatch, text, value):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Bath, UK.osm").touch()
    assert parse_assignments([f"key={text}"]) == {"key": value}
