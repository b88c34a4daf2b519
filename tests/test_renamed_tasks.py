"""A built-in task under a user's name keeps all that its parent has.

`bridges/ros/test_rehearsal.py` serves them on ROS.
"""

import json
import shlex
from dataclasses import replace

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import data_equivalence
from PIL import Image

from sim2real_agents import load_policy
from sim2real_agents.videos import read_video
from sim2real_envs import TASKS
from sim2real_envs.registry import find_task, task_type
from tasks import BUILT_IN, forgotten_afterwards, shipped_for, write_renamed

pytestmark = pytest.mark.parametrize("parent", BUILT_IN)

# Each task's default learner, and a recipe for it that learns nothing.
LEARNERS = {
    "line": ("cue", "mask_steps=2 mask_batch=2 crop_px=64 head_steps=2 head_frames=500"),
    "campus": ("ppo", "steps=32 worlds=4 rollout_steps=8 batch=16"),
    "detective": ("dagger", "rounds=1 frames=256 steps=2 batch=4 letter_steps=2"),
}
FEW_MAPS = {"campus": ["--set", "maps=2"]}


@pytest.fixture
def mine(parent, tmp_path):
    return write_renamed(parent, tmp_path)


@pytest.fixture
def sim2real(cli):
    """Each command must find the user's task for itself."""
    return forgotten_afterwards()(cli)


def outline(bundle):
    return bundle.control, [(stage["stage"], stage.get("size")) for stage in bundle.stages]


def test_it_plays_renders_and_keeps_score_as_its_parent_does(parent, mine):
    def played(task):
        with gym.make(TASKS[task], render_mode="rgb_array", image_size=(24, 36)) as env:
            steps = [env.reset(seed=3), *(env.step(env.expert_action()) for _ in range(9))]
            return [*steps, env.render(), type(env.score_tracker).__name__]

    assert data_equivalence(played(find_task(str(mine))), played(parent), exact=True)


@pytest.mark.slow
def test_it_is_trained_evaluated_and_stressed_as_its_parent_is(
    sim2real, one_process, short_episodes, parent, mine, tmp_path
):
    algo, recipe = LEARNERS[parent]
    options = [word for each in recipe.split() for word in ("--recipe", each)]
    brief = "--set", "time_limit_s=0.2", *FEW_MAPS.get(parent, [])
    run = tmp_path / "run"
    sim2real("train", mine, "--out", run, "--episodes", 1, *options, *brief)
    assert json.loads((run / "run.json").read_bytes())["settings"]["algo"] == algo
    with forgotten_afterwards():
        trained = load_policy(run, str(mine))
        theirs = replace(trained, task=parent).save(tmp_path / "theirs")
    assert outline(trained) == outline(load_policy(parent))

    sim2real("play", theirs, "--video", tmp_path / "theirs.mp4", *brief)
    assert len({next(read_video(path)).shape for path in tmp_path.rglob("*.mp4")}) == 1

    scores = sim2real("eval", run, "--task", mine, "--episodes", 2, *brief)
    assert scores == sim2real("eval", theirs, "--episodes", 2, *brief)
    assert {f"mean_{name}" for name in task_type(parent).figures} <= scores.keys()

    report = sim2real("stress", run, "--task", mine, "--out", tmp_path, *brief)
    assert report["nominal"] == f"0 of {task_type(parent).stress_episodes}"
    assert len(report["factors"]) >= 7


def test_its_masks_are_scored_as_its_parents_are(sim2real, cli_error, parent, mine, tmp_path):
    (tmp_path / "labels").mkdir()
    with gym.make(TASKS[parent], image_size=(200, 200)) as env:
        Image.fromarray(env.reset(seed=0)[0]).save(tmp_path / "a.png")
        Image.fromarray(env.draw("labels")).save(tmp_path / "labels" / "a.png")
    options = tmp_path / "a.png", "--labels", tmp_path / "labels", "--task", mine
    if not task_type(parent).mask_score:
        load_policy("line").save(tmp_path / "line")
        assert "cannot score" in cli_error("segment", tmp_path / "line/segmenter.onnx", *options)
        return
    scores = sim2real("segment", shipped_for(mine, parent), *options)
    assert scores == sim2real("segment", parent, *options[:3])
    assert scores["mean_iou"] > 0.2


@pytest.mark.timed
def test_it_is_deployed_with_its_parents_referee(sim2real, parent, mine):
    robot, options = {
        "line": ("bebop", "--set 'line=[(0, 0), (1.2, 0)]' --set speed=3"),
        "campus": ("husky", "--set maps=1 --max-seconds 2"),
        "detective": ("enph353", "--set npcs=False --set speed=3 --max-seconds 3"),
    }[parent]
    words = shlex.split(f"--robot {robot} --driver simulated --set randomize=0 {options}")
    summary = sim2real("deploy", shipped_for(mine, parent), "--task", mine, *words)
    ending = "success in the simulator" if parent == "line" else "time limit"
    assert summary["stopped_by"] == ending
    assert summary["distance_m"] > 0.3
    assert bool(summary.get("answers")) == task_type(parent).keeps_score
