"""The campus: its maps, rules, wrappers and learners."""

import json

import gymnasium as gym
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely.geometry import shape
from stable_baselines3 import PPO

from sim2real_agents import evaluate, load_policy
from sim2real_agents.policies.policy import Controller
from sim2real_envs import TASKS, UsageError
from sim2real_envs.campus.generator import generate_map
from sim2real_wrappers import (
    DiscreteSteering,
    FrameStack,
    MaskNoise,
    SB3VecEnv,
    SegmentationObservation,
    vector,
)

CAMPUS = TASKS["campus"]
BLIND = {"image_size": (16, 16)}


def feature(kind, coordinates, geometry=None, **properties):
    geometry = geometry or ("LineString" if kind == "road" else "Polygon")
    described = {"type": geometry, "coordinates": coordinates}
    return {"type": "Feature", "geometry": described, "properties": {"kind": kind} | properties}


def collection(*features):
    return {"type": "FeatureCollection", "features": list(features)}


TEE = collection(
    feature("road", [(-40, 0), (30, 0)], width=6),
    feature("road", [(30, -70), (30, 70)], width=8),
    feature("building", [[(0, 8), (12, 8), (12, 20), (0, 20), (0, 8)]], height=12),
)


def started(pose=(0, 0, 0), **keywords):
    env = gym.make(CAMPUS, **{"map": TEE, "obstacles": 0, "randomize": 0} | BLIND | keywords)
    env.reset(seed=0, options={"pose": pose})
    return env


def drive(env, policy, steps=600):
    total = 0
    for _ in range(steps):
        _, reward, terminated, _, info = env.step(policy() if callable(policy) else policy)
        total += reward
        if terminated:
            break
    return info | {"return": total, "terminated": terminated}


@pytest.mark.slow
def test_the_expert_succeeds_on_unseen_maps_and_blind_drivers_do_not():
    assert evaluate(load_policy("expert", "campus"), 100, **BLIND)["success_rate"] >= 0.97
    assert evaluate(Controller("campus", lambda _: (1, 0)), 50, **BLIND)["success_rate"] < 0.1


@pytest.mark.slow
def test_evaluation_sees_a_new_map_for_each_seed_and_none_from_training():
    envs = load_policy("expert", "campus").make_vec(200, **BLIND)
    assert len(set(envs.reset(seed=1_000_000)[1]["map"])) == 200
    seen, unseen = (
        {tuple(origin) for origin in env.unwrapped.task._atlas.sheets["origin"]}
        for env in (gym.make(CAMPUS), envs)
    )
    assert not seen & unseen


def test_all_nine_classes_appear_and_small_pictures_keep_the_scene():
    large, small = (gym.make_vec(CAMPUS, 24, image_size=(side, side)) for side in (336, 84))
    large.reset(seed=0), small.reset(seed=0)
    fine, coarse = large.draw("labels"), small.draw("labels")
    assert np.unique(fine).tolist() == np.unique(coarse).tolist() == list(range(9))
    assert (fine[:, 2::4, 2::4] == coarse).mean() > 0.92


def test_nobody_runs_into_a_robot_that_stands_still():
    envs = gym.make_vec(CAMPUS, 64, **BLIND)
    envs.observe("waypoint")
    envs.reset(seed=0)
    for step in range(400):
        moving = step < 120 and step % 40 < 30
        assert not envs.step(envs.expert_action() * moving)[4]["collided"].any()


@pytest.mark.parametrize("turn", [1, -1])
def test_either_branch_reaches_the_goal(turn):
    env = started()
    drive(env, (1, 0), 147)
    drive(env, (0.6, turn), 8)
    info = drive(env, env.expert_action)
    assert info["is_success"]
    assert info["pose"][1] * turn == pytest.approx(30, abs=2)


def test_only_progress_pays():
    assert drive(started(), (0, 0))["return"] == 0
    assert abs(drive(started((0, -0.6, 0)), (0.6, 1))["return"]) < 0.7
    assert drive(started(), (-1, 0), 50)["return"] == pytest.approx(-9.6, abs=0.3)
    env = started()
    there, back = drive(env, (1, 0), 50), drive(env, (-1, 0), 53)
    assert there["return"] + back["return"] == pytest.approx(0, abs=0.3)


def test_coaching_charges_for_idling_and_ends_a_run_that_turns_back():
    assert drive(started(reward="coached"), (0, 0), 10)["return"] == pytest.approx(-2)
    info = drive(started(reward="coached"), (-1, 0))
    assert (info["terminated"], info["progress"]) == (True, pytest.approx(-2.1, abs=0.11))


def test_a_wheel_off_the_road_ends_the_run():
    info = drive(started((0, 0, np.pi / 2)), (0.2, 0))
    assert (info["terminated"], info["left_road"], info["is_success"]) == (True, True, False)
    assert info["pose"][1] == pytest.approx(3 - 0.256, abs=0.15)


def test_the_papers_reward_and_actions():
    env = DiscreteSteering(started(reward="nthu"))
    assert [env.step(action)[1] for action in (1, 0, 2)] == [0.015, 0.01, 0.01]
    for _ in range(5):
        step = env.step(2)
    while not step[2]:
        step = env.step(1)
    assert (step[1], step[4]["pose"][1] < 0) == (-5, True)
    with pytest.raises(UsageError, match="straight"):
        env.step(3)
    with pytest.raises(UsageError, match="ground robot"):
        DiscreteSteering(gym.make(TASKS["line"]))
    envs = vector.DiscreteSteering(vector.WaypointObservation(gym.make_vec(CAMPUS, 2)))
    assert PPO("MlpPolicy", SB3VecEnv(envs), n_steps=32).learn(64).num_timesteps == 64


def test_a_generated_map_is_geojson_that_drives_the_same(tmp_path):
    path = tmp_path / "campus.geojson"
    path.write_text(json.dumps(generate_map(0), indent=1), encoding="utf-8-sig", newline="\r\n")
    read, generated = (
        gym.make(CAMPUS, **how).reset(seed=0)[0] for how in ({"map": path}, {"maps": 1})
    )
    np.testing.assert_array_equal(read, generated)


_spots = st.tuples(*[st.integers(-3, 3).map(lambda n: 25 * n) | st.floats(-90, 90)] * 2)
_features = st.builds(
    lambda kind, points, size: {
        "geometry": {"type": "LineString", "coordinates": points}
        if kind == "road"
        else {"type": "Polygon", "coordinates": [points + points[:1]]},
        "properties": {"kind": kind, "width": size, "hedge": True},
    },
    st.sampled_from(["road", "road", "building", "green"]),
    st.lists(_spots, min_size=3, max_size=4),
    st.sampled_from([None, 2, 6, 30]),
)


@given(st.lists(_features, min_size=1, max_size=4))
def test_any_map_drives_or_is_refused_with_a_cause(features):
    try:
        env = gym.make(CAMPUS, map=collection(*features), image_size=(16, 16))
    except UsageError as error:
        assert "map" in str(error)
        return
    env.reset(seed=0)
    for _ in range(10):
        _, reward, _, _, info = env.step(env.expert_action())
        assert np.isfinite([reward, *info["pose"], *info["waypoint"]]).all()


@pytest.mark.parametrize(
    "to_file",
    [
        lambda points: points / (111_320 * np.cos(np.radians(24.8)), 111_320) + (121, 24.8),
        lambda points: points + np.array([298_000, 2_743_000]),
    ],
    ids=["longitude and latitude", "UTM"],
)
def test_a_map_from_a_gis_is_brought_to_metres(to_file):
    tags = [{"highway": "service", "width": "6 m"}, {"HIGHWAY": "service"}, {"building": "yes"}]
    features = [
        {
            "geometry": shapely.transform(shape(f["geometry"]), to_file).__geo_interface__,
            "properties": p,
        }
        for f, p in zip(TEE["features"], tags, strict=True)
    ]
    features.append({"geometry": {"type": "Point", "coordinates": (0, 0)}, "properties": None})
    env = started((0, 0, 0), map=collection(*features))
    info = drive(env, env.expert_action)
    assert info["is_success"]
    assert np.abs(info["pose"][:2]) == pytest.approx((35, 28), abs=2.5)  # a cut corner pays less


@pytest.mark.parametrize(
    "roads",
    [
        [[(0, 0), (50, 0), (50, 50), (0, 50), (0, 0)]],
        [[(0, 0), (45, 0)], [(46, -45), (46, 45)]],
        [[(-45, 0), (45, 0)], [(0, -45), (0, 45)], [(200, 0), (210, 0)]],
        [[(0, 0), (66, 0)], *([(x, 30), (x, 38)] for x in range(0, 900, 9))],
    ],
    ids=["a ring", "a near miss", "a crossing and an island", "a short road among stubs"],
)
def test_the_expert_drives_roads_as_people_draw_them(roads):
    campus = collection(*(feature("road", road) for road in roads))
    assert (
        evaluate(load_policy("expert", "campus"), 8, map=campus, **BLIND)["success_rate"] >= 7 / 8
    )


@pytest.mark.parametrize(
    ("campus", "cause"),
    [
        (collection(TEE["features"][2]), "no road"),
        (collection(feature("road", [(0, 0), (40, 0)])), "needs 65 m"),
        (
            collection(
                TEE["features"][1],
                feature("building", [[(0, 0), (9, 9), (9, 0), (0, 9), (0, 0)]], name="Gym"),
            ),
            r"feature 1 \('Gym'\).*Self-intersection",
        ),
        (collection(feature("road", [(0, 0), (90, 0)], width="wide")), "feature 0: width"),
        (collection(feature("road", (0, 0), "Point")), "feature 0: a road is a LineString"),
        (collection(feature("lake", [])), "road, building or green"),
        (collection(feature("road", [(0, 0), (0, float("nan"))])), "feature 0"),
        (collection(7), "feature 0 is not a GeoJSON feature"),
        ({"type": "Point"}, "FeatureCollection"),
        ("nowhere.geojson", "nowhere.geojson"),
    ],
)
def test_a_bad_map_is_named(campus, cause):
    with pytest.raises(UsageError, match=cause):
        gym.make(CAMPUS, map=campus)


def test_render_shows_the_camera_the_mask_and_the_map():
    env = started(render_mode="rgb_array", image_size=(84, 84))
    frame, road = env.render(), env.task.classes["road"]
    assert frame.shape == (288, 2 * 512 + 288, 3)
    assert tuple(frame[-1, 768]) == tuple(frame[100, -144]) == road != tuple(frame[-1, 256])


def test_mask_noise_has_a_segmenters_faults_and_follows_the_seed():
    def masks(strength):
        envs = vector.SegmentationObservation(
            gym.make_vec(CAMPUS, 64, image_size=(96, 128)), encoding="ids"
        )
        envs = vector.MaskNoise(envs, strength)
        envs.reset(seed=0)
        return np.array([envs.step(np.zeros((64, 2)))[0] for _ in range(4)]), envs.unwrapped

    (true, world), (noisy, _) = masks(0), masks(1)
    np.testing.assert_array_equal(true[-1], world.draw("labels"))
    assert 0.02 < (noisy != true).mean() < 0.15
    assert (noisy[true == 7] == 1).mean() > 0.08
    people, kept = ((m == 8).sum(axis=(2, 3)) for m in (true, np.where(true == 8, noisy, 0)))
    assert 0.04 < (kept < 0.1 * people)[people > 30].mean() < 0.3
    assert (noisy[0] != noisy[1]).mean() > 5 * (true[0] != true[1]).mean()

    env = MaskNoise(
        FrameStack(SegmentationObservation(gym.make(CAMPUS, image_size=(96, 128)), encoding="ids"))
    )
    env.reset(seed=3)
    np.testing.assert_array_equal(env.step([0, 0])[0][..., 1], noisy[0, 3])
    with pytest.raises(UsageError, match="SegmentationObservation first"):
        MaskNoise(gym.make(CAMPUS))


@pytest.mark.slow
def test_ppo_learns_to_drive(cli, tmp_path):
    options = "--recipe", "steps=150000", "--episodes", 32, "--set", "maps=64"
    results = cli("train", "campus", "--out", tmp_path, *options)
    assert results["mean_progress_m"] > 25
    assert load_policy(tmp_path).env_keywords == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("segmenter", "keywords", "episodes"),
    [
        (None, {}, 3),
        ("truth", {"mask_noise": 1}, 32),
        ("truth", {"backend": "pybullet"}, 1),
    ],
)
def test_the_shipped_policy_drives(segmenter, keywords, episodes):
    policy = load_policy("campus", segmenter=segmenter)
    assert evaluate(policy, episodes, **keywords)["success_rate"] >= 2 / 3


@pytest.mark.slow
def test_the_benchmark_runs(cli, tmp_path, one_process, monkeypatch):
    from sim2real_benchmarks import campus_driving  # which brings in PyTorch

    train_stock = campus_driving._train_stock
    monkeypatch.setattr(campus_driving, "_train_stock", lambda stock, _: train_stock(stock, 1))
    drivers, learners = cli("bench", "campus-driving", "--budget", "smoke", "--out", tmp_path)[
        "tables"
    ]
    assert drivers["rows"][0]["success"].startswith("2 of 2")
    assert [row["steps"] > 0 for row in learners["rows"]] == [True] * 4
    assert (tmp_path / "campus-driving.png").is_file()
