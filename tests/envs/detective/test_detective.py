"""The course and its rules."""

import csv
import json
import math

import cv2
import gymnasium as gym
import numpy as np
import pytest

from sim2real_agents import evaluate, load_policy
from sim2real_envs import TASKS, UsageError
from sim2real_envs.detective import npcs
from sim2real_envs.files import read_picture
from sim2real_wrappers import ClueReader, SegmentationObservation

DETECTIVE = TASKS["detective"]
CLUES = ["A", "BOOK 2", "C", "D", "E", "F", "G", "QUANTUM WAND"]
STOP = np.zeros(2)


def started(pose=None, **keywords):
    keywords = {"randomize": 0, "npcs": False, "image_size": (16, 16), "clues": CLUES} | keywords
    env = gym.make(DETECTIVE, **keywords)
    env.reset(seed=0, options={"pose": pose})
    return env


def drive(env, action, seconds):
    """The last step's result, and the rewards' sum."""
    total = 0
    for _ in range(round(seconds * env.rate_hz)):
        _, reward, terminated, _, info = env.step(np.divide(action, env.action_scale))
        total += reward
        if terminated:
            break
    return info | {"terminated": terminated, "return": total}


@pytest.mark.slow
@pytest.mark.parametrize("edition", [2024, 2025])
def test_the_expert_scores_in_full_and_a_blind_driver_does_not(edition):
    results = evaluate(load_policy("expert", "detective"), 32, edition=edition, image_size=(16, 16))
    assert results["success_rate"] >= 31 / 32
    assert 38 < results["mean_progress_m"] < 42
    assert drive(started(edition=edition), (1, 0), 20)["score"] < 0


def test_frames_and_heights_match_gazebos_at_the_same_poses(shared_data):
    envs = {e: started(edition=e, image_size=(100, 100)) for e in ("2024", "2025")}
    folder, gaps, others, previous = shared_data / "enph353_frames", [], [], None
    with (folder / "frames.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["camera"] == "front"]
    for row in rows:
        pose = [float(row[key]) for key in ("x", "y", "yaw")]
        ours, info = envs[row["edition"]].reset(options={"pose": pose})
        assert info["pose"][2] == pytest.approx(float(row["z"]) - 0.04, abs=0.04), row["file"]
        ours, theirs = (
            cv2.resize(picture, (25, 25), interpolation=cv2.INTER_AREA).astype(float)
            for picture in (ours, read_picture(folder / row["file"]))
        )
        gaps.append(np.abs(ours - theirs).mean())
        others += [] if previous is None else [np.abs(previous - theirs).mean()]
        previous = ours
    assert np.median(gaps) < min(10, np.median(others) / 2)


@pytest.mark.parametrize("edition", [2024, 2025])
def test_the_official_route_is_on_our_road(shared_data, edition):
    route = json.loads((shared_data / "enph353_world" / f"route_{edition}.json").read_text())
    env = started(edition=edition)
    for x, y, _ in route["waypoints"][::10]:
        env.reset(options={"pose": (x, y, 0)})
        assert env.step(STOP)[4]["off_road"] == 0, (x, y)


def test_actions_are_in_true_units():
    env = started()
    assert env.action_scale.tolist() == [1.5, 4]
    assert drive(env, (1.5, 0), 0.6)["pose"][1] == pytest.approx(2.5 - 1.5 * 0.5, abs=0.06)
    turned = drive(started((-5, -0.5, 0)), (0, 1), 3)["pose"][3]
    assert turned == pytest.approx(3, rel=0.1)


def test_the_latest_answer_counts_and_spaces_do_not():
    env = started()
    tracker = env.unwrapped.score_tracker
    for location, text, score in [(2, "BOOK2", 6), (8, "QUANTUM WAND", 14), (2, "book2", 8)]:
        tracker.submit(location, text)
        assert env.step(STOP)[4]["score"] == score
    tracker.stop()
    tracker.submit(1, "A")
    _, _, terminated, _, info = env.step(STOP)
    assert (terminated, info["score"], info["is_success"]) == (True, 8, False)
    assert info["sim_time"] == pytest.approx(3 / 15)


def test_a_batch_keeps_its_worlds_scores_apart():
    envs = gym.make_vec(DETECTIVE, 3, image_size=(16, 16))
    envs.reset(seed=0)
    envs.score_tracker.submit(1, envs.task.clues(1)[0], world=1)
    envs.score_tracker.teleport(2, world=2)
    assert envs.step(np.zeros((3, 2)))[4]["score"].tolist() == [0, 6, -2]
    with pytest.raises(UsageError, match="world="):
        envs.score_tracker.stop()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda tracker: tracker.submit(1, "A,B"), "comma"),
        (lambda tracker: tracker.submit(1, "A\n"), "line break"),
        (lambda tracker: tracker.submit(9, "A"), "location"),
        (lambda tracker: tracker.teleport(4), "pink line"),
        (lambda tracker: tracker.teleport((-1.3, -1.3, 0)), "pink line"),
    ],
)
def test_the_tracker_refuses_what_the_course_would(call, cause):
    with pytest.raises(UsageError, match=cause):
        call(started().score_tracker)


def test_leaving_the_road_costs_once_earns_no_progress_and_does_not_end_the_run():
    env = started((5.5, 2.0, math.pi))
    info = drive(env, (0.5, 0), 3)
    assert (info["score"], info["off_road"], info["terminated"]) == (-2, 1, False)
    short_cut = drive(started((3.5, -0.3, math.pi / 2 + 0.9)), (0.5, 0), 2.4)
    assert short_cut["pose"][1] > 0.3
    assert short_cut["progress"] < 0.5


def test_laps_of_the_loop_earn_nothing_more():
    env, laps = started((3.5, -1.38, -math.pi / 2)), []
    info = drive(env, STOP, 0.1)
    for _ in range(3):
        for goal in np.roll(npcs.GOALS[npcs.TRUCK], -2, axis=0):
            while math.dist(goal, info["pose"][:2]) > 0.12:
                bearing = math.atan2(*(goal - info["pose"][:2])[::-1]) - info["pose"][3]
                info = drive(env, (0.4, 4 * math.remainder(bearing, math.tau)), 1 / 15)
        laps.append(info["progress"])
    assert info["off_road"] == 0
    assert max(laps) < 0.5


def test_teleports_cost_two_and_the_tunnel_pays_five_once():
    env = started()
    drive(env, STOP, 0.1)
    env.score_tracker.teleport(3)
    info = drive(env, (0.8, 0), 2.5)
    assert (info["score"], info["teleports"]) == (3, 1)
    assert info["progress"] == pytest.approx(1.9, abs=0.15)
    assert info["pose"][2] > 0.5
    assert env.simulator.worlds.bodies["angles"][0, 1] < -0.25  # nose up
    assert drive(env, (-0.8, 0), 2)["score"] == 3


@pytest.mark.parametrize("pose", [(-1.5, 1.4, math.pi / 2), (-0.5, 0.0, 0), (-2.5, -1.3, math.pi)])
def test_driving_over_an_edge_ends_the_run(pose):
    info = drive(started(pose), (0.7, 0), 3)
    assert info["terminated"]
    assert info["return"] < -4


@pytest.mark.parametrize(
    ("pose", "axis", "limit"),
    [((5.5, 2.0, 0), 0, 5.9), ((0.5, -0.9, math.pi), 0, -0.1), ((5.81, 2.2, -math.pi / 2), 1, 1.7)],
    ids=["fence", "cliff", "board"],
)
def test_solid_things_stop_the_robot(pose, axis, limit):
    info = drive(started(pose), (1.5, 0), 2)
    assert info["pose"][axis] == pytest.approx(limit, abs=0.09)
    assert not info["terminated"]


def test_the_road_runs_under_the_overhang_and_the_run_ends_after_a_wait_at_the_top():
    assert drive(started((-0.5, -1.6, math.pi / 2)), (1, 0), 1.2)["pose"][2] < 1.3
    info = drive(started((-1.35, -1.38, 0)), STOP, 5)
    assert info["terminated"]
    assert info["sim_time"] == pytest.approx(2, abs=0.1)


def test_the_pedestrian_hits_a_robot_on_the_crosswalk_unless_frozen_or_absent():
    pose = (4.5, 0.47, -math.pi / 2)
    assert drive(started(pose, npcs=True), STOP, 4)["score"] == -5
    assert drive(started(pose), STOP, 4)["score"] == 0
    frozen = started(pose, npcs=True)
    frozen.task.freeze_npcs()
    assert drive(frozen, STOP, 4)["score"] == 0


def test_clues_follow_the_seed():
    env, clues = gym.make(DETECTIVE, image_size=(16, 16)), []
    for seed in (0, 1, 0):
        env.reset(seed=seed)
        clues.append(env.task.clues())
    assert clues[0] == clues[2] != clues[1]


@pytest.mark.parametrize(
    ("pose", "is_read"),
    [
        ((5.5, 2.4, -math.pi / 2), True),
        ((-2.3, 1.45, math.pi), False),  # 95 pixels
        ((5.5, 2.1, -math.pi / 2), False),  # half out of the picture
        ((5.8, 1.0, math.pi / 2), False),  # its back
    ],
)
def test_the_true_reader_needs_a_board_that_the_stock_camera_could_read(pose, is_read):
    env = SegmentationObservation(ClueReader(started()))
    env.reset(options={"pose": pose})
    observation, *_, info = env.step(STOP)
    assert observation in env.observation_space
    assert info["score"] == 6 * is_read - 2 * info["off_road"]


def test_the_true_reader_does_not_see_through_a_tree():
    env = started()
    env.reset(options={"pose": (5.5, 2.4, -math.pi / 2)})
    wanted = np.ones((1, 8), bool)
    assert env.score_tracker.sight.legible(wanted)[0, 0]
    env.simulator.worlds.layout.instances["position"][0, -4] = 5.72, 1.85, 0
    assert not env.score_tracker.sight.legible(wanted).any()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"edition": 2023}, "edition"),
        ({"npcs": "no"}, "npcs"),
        ({"robot": "bebop"}, "drone"),
        ({"clues": ["A"] * 7}, "list of 8"),
        ({"clues": ["THIRTEEN LONG"] * 8}, "1 to 12"),
    ],
)
def test_a_wrong_keyword_is_named(keywords, cause):
    with pytest.raises(UsageError, match=cause):
        gym.make(DETECTIVE, **keywords)
