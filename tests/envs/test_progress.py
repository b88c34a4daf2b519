"""Progress is paid for metres that the robot really covers."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2real_envs import TASKS
from sim2real_envs.registry import find_task
from tasks import SOURCES


def roads(*lines, width=8):
    geometry = {"type": "MultiLineString", "coordinates": lines}
    return {"features": [{"geometry": geometry, "properties": {"kind": "road", "width": width}}]}


CROSSROADS = roads([(-40, 0), (90, 0)], [(10, -70), (10, 70)])
LATTICE = roads(
    *([(-40, y), (40, y + 9)] for y in range(-40, 40, 11)),
    *([(x, -40), (x - 7, 40)] for x in range(-33, 40, 9)),
    width=3,
)
ZIGZAG = [(0, 0), (1.5, 0), (1.5, 2), (-1.5, 2), (-1.5, 4)]
BEND_GAIN_M = 0.05


@pytest.mark.parametrize(
    ("task", "keywords"),
    [
        *((task, {"maps": 8} if task == "campus" else {}) for task in SOURCES),
        ("campus", {"map": LATTICE, "obstacles": 0}),
        ("line", {"line": ZIGZAG}),
    ],
)
def test_no_progress_outruns_its_robot(task, keywords):
    envs = gym.make_vec(TASKS[find_task(SOURCES[task])], 32, **keywords)
    axes = 3 if task == "gates" else 2  # which also pays for climbing
    slack_m = 1e-5 + BEND_GAIN_M * (task != "campus")
    envs.observe("waypoint")

    @settings(max_examples=4)
    @given(st.integers(0, 2**32))
    def drive(seed):
        rng, before = np.random.default_rng(seed), envs.reset(seed=seed)[1]
        wildness, ended, furthest_m = np.linspace(0, 1, 32)[:, None] ** 2, np.zeros(32, bool), 0
        for step in range(300):
            if step % 8 == 0:
                swerves = wildness * rng.normal(0, 1, envs.action_space.shape)
            *_, terminated, truncated, info = envs.step(envs.expert_action() + swerves)
            moved_m = np.linalg.norm((info["pose"] - before["pose"])[:, :axes], axis=1)
            gained_m = info["progress"] - before["progress"]
            if task != "detective":  # which takes back the metres of a loop at once
                gained_m = abs(gained_m)
            assert (gained_m <= moved_m + slack_m)[~ended].all()
            before, ended = info, terminated | truncated
            furthest_m = max(furthest_m, info["progress"].max())
        assert furthest_m > 3

    drive()


def test_a_line_with_corners_pays_its_whole_length_in_the_end():
    envs = gym.make_vec(TASKS["line"], 1, line=ZIGZAG)
    envs.observe("waypoint")
    info = envs.reset(seed=0)[1]
    for _ in range(400):
        *_, terminated, _, info = envs.step(envs.expert_action())
        if terminated[0]:
            break
    assert info["progress"][0] == pytest.approx(8.5 - 0.25, abs=0.1)


def follow(campus, *stops):
    """The pay and the metres moved at each step, from the first stop by way of the others."""
    env = gym.make(TASKS["campus"], map=campus, obstacles=0, randomize=0, image_size=(16, 16))
    pose, steps = env.reset(seed=0, options={"pose": (*stops[0], 0)})[1]["pose"], []
    for stop in stops[1:]:
        while np.linalg.norm(way := stop - pose[:2]) > 0.15:
            error = np.angle(complex(*way) * np.exp(-1j * pose[3]))
            speed = min(1, np.linalg.norm(way)) * (abs(error) < 0.2)
            _, pay, terminated, truncated, info = env.step((speed, 1.5 * error))
            assert not terminated and not truncated
            steps.append((pay, np.linalg.norm((info["pose"] - pose)[:2])))
            pose = info["pose"]
    return np.transpose(steps)


def test_passing_a_side_road_by_the_kerb_pays_every_metre():
    pay, moved_m = follow(CROSSROADS, (0, 3), (20, 3))
    np.testing.assert_allclose(pay, moved_m, atol=0.01)


def test_the_expert_is_not_drawn_into_a_dead_end_that_it_passes():
    campus = roads([(-40, 0), (90, 0)], [(10, 0), (10, 20)])
    env = gym.make(TASKS["campus"], map=campus, obstacles=0, randomize=0, image_size=(16, 16))
    env.reset(seed=0, options={"pose": (5, 3, 0)})
    poses = [
        env.step(env.expert_action() if step > 20 else (1, 0))[4]["pose"] for step in range(80)
    ]
    assert poses[-1][0] > 18


def test_a_cut_corner_pays_only_what_is_driven_and_going_back_returns_it():
    out = [(0, 3), (7, 3), (7, 12)]
    pay, _ = follow(CROSSROADS, *out)
    assert pay.sum() == pytest.approx(16, abs=0.6)  # of the 22 m along the middle
    assert follow(CROSSROADS, *out, (7, 8))[0].sum() == pytest.approx(pay.sum() - 4, abs=0.4)
    assert follow(CROSSROADS, *out, *out[1::-1])[0].sum() == pytest.approx(0, abs=0.6)


@pytest.mark.parametrize(
    ("campus", "lap"),
    [
        (CROSSROADS, [(10, 0), (10, 6), (7, 6), (7, 3), (4, 0)]),
        (CROSSROADS, [(7, 3), (7, 6), (10, 6), (10, 0), (4, 0)]),
        (
            roads([(0, 0), (90, 0)], [(9, 0), (9, 7), (0, 7), (0, 0)], width=4),
            [(9, 0), (9, 7), (0, 7), (0, 0), (4, 0)],
        ),
    ],
    ids=["out by the middle", "back by the middle", "round a small block"],
)
def test_more_laps_earn_nothing_more(campus, lap):
    once, twice = (follow(campus, (4, 0), *lap * laps)[0].sum() for laps in (1, 2))
    assert twice < once + 0.5
