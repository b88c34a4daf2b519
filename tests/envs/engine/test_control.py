"""Dynamics, the Kalman filter and the controller."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from numba import njit

from sim2real_envs import TASKS
from sim2real_envs.engine.vehicles import kalman
from sim2real_envs.engine.vehicles.dynamics import MOTION, advance, nominal_model
from sim2real_envs.engine.vehicles.robot import find_robot

BEBOP = find_robot("bebop")


def make(**keywords):
    env = gym.make(
        TASKS["line"],
        **{"randomize": 0, "image_size": (16, 16), "line": [(-20, 0), (20, 0)]} | keywords,
    )
    env.reset(seed=0, options={"pose": (0, 0, 0)})
    return env


def poses(env, action, steps):
    return np.array([env.step(np.array(action))[4]["pose"] for _ in range(steps)])


@njit
def hold(motions, models, command, steps):
    for _ in range(steps):
        advance(motions[0], models[0], command, 1 / 120)


@pytest.mark.parametrize(
    ("axis", "gain", "denominator"),
    [
        (0, 22.51, [1, 6.167, 1.523]),
        (1, 18.96, [1, 5.147, 2.116]),
        (2, 6.066, [1, 6.26]),
        (3, 5.66, [1, 3.262]),
    ],
)
@pytest.mark.parametrize("seconds", [0.25, 1.5])
def test_step_responses_match_the_bebops_transfer_functions(axis, gain, denominator, seconds):
    poles = np.roots([*denominator, 0])
    residues = gain / np.polyval(np.polyder([*denominator, 0]), poles)
    motions = np.zeros(1, MOTION)
    hold(motions, nominal_model(BEBOP), 0.5 * np.eye(4)[axis], round(seconds * 120))
    assert motions["rates"][0, axis] == pytest.approx(
        0.5 * residues @ np.exp(poles * seconds), rel=0.04
    )


@pytest.mark.parametrize("axis", range(4))
def test_a_velocity_action_settles_at_its_scale(axis):
    env = make()
    path = np.unwrap(poses(env, 0.5 * np.eye(4)[axis], 60), axis=0)
    np.testing.assert_allclose(
        (path[-1] - path[-11]), 0.5 * np.eye(4)[axis] * env.action_scale, atol=0.04
    )


def test_actions_beyond_one_are_limited():
    np.testing.assert_array_equal(
        poses(make(), [1e9, 0, 0, 0], 20), poses(make(), [1, 0, 0, 0], 20)
    )


@pytest.mark.parametrize("latency_s", [0, 0.1, 0.4])
def test_nothing_moves_until_the_latency_has_passed(latency_s):
    path = poses(make(robot=replace(BEBOP, latency_s=latency_s), rate_hz=30), [1, 0, 0, 0], 20)
    assert np.flatnonzero(path[:, 0])[0] == round(latency_s * 30)


def test_the_controller_is_not_told_of_the_actual_robot():
    weak = replace(BEBOP, gains=(3.81, 4.04, 0.485, 1.74))
    known, unknown = (
        poses(make(**{key: weak}), [0, 0, 0.4, 0], 30)[-1, 2] - 1
        for key in ("robot", "actual_robot")
    )
    assert unknown == pytest.approx(known / 2, rel=0.02)


def test_the_camera_tilts_with_the_drone():
    env = make(image_size=(64, 64), cameras="paper")
    level = env.draw("depth")
    poses(env, [1, 0, 0, 0], 5)
    tilted = env.draw("depth")
    assert level[0, 32] == pytest.approx(level[-1, 32])
    assert tilted[-1, 32] > 1.15 * tilted[0, 32]  # nose down, so the camera looks back


@pytest.mark.parametrize("start", [(0, 0, 0), (15, 0, 3.1), (-15, 0, -3.1)])
def test_waypoints_lead_to_a_goal_far_from_the_origin_and_across_half_a_turn(start):
    env = make(control="waypoint", randomize=1, rate_hz=4)
    pose = env.reset(seed=3, options={"pose": start})[1]["pose"]
    goal = pose[:3] + np.array([0.8 * np.cos(pose[3] * 1.2), 0.8 * np.sin(pose[3] * 1.2), 0.3])
    for _ in range(32):
        ahead = complex(*(goal - pose[:3])[:2]) * np.exp(-1j * pose[3])
        pose = env.step(np.array([ahead.real, ahead.imag, goal[2] - pose[2]]))[4]["pose"]
    assert np.linalg.norm(pose[:3] - goal) < 0.06


@njit
def track(estimators, truths, reports, nominal, actual, report_every):
    """The largest errors while circling, with reports that come four ticks late."""
    estimator, truth, command = estimators[0], truths[0], np.array([0.15, 0.0, 0.0, 0.6])
    kalman.start_filter(estimator, truth)
    worst_m = worst_rad = 0.0
    for tick in range(600):
        if tick % report_every == 0:
            reports[0] = truths[0]
        if tick % report_every == 4:
            kalman.correct(estimator, nominal[0], reports[0], 4)
        kalman.predict(estimator, nominal[0], command)
        advance(truth, actual[0], command, kalman.TICK_S)
        gap = estimator.now.pose - truth.pose
        worst_m, worst_rad = (
            max(worst_m, np.hypot(gap[0], gap[1])),
            max(worst_rad, abs(np.angle(np.exp(1j * gap[3])))),
        )
    return worst_m, worst_rad


@pytest.mark.slow
def test_the_filter_tracks_a_mismatched_drone_that_circles_far_from_the_origin():
    def errors(report_every):
        truths = np.zeros(1, MOTION)
        truths["pose"] = 100, -50, 1, 3
        actual = nominal_model(replace(BEBOP, gains=(4.8, 4.8, 1, 2.1)))
        return track(
            np.zeros(1, kalman.FILTER),
            truths,
            truths.copy(),
            nominal_model(BEBOP),
            actual,
            report_every,
        )

    assert errors(report_every=6) < (0.03, 0.12)
    assert errors(report_every=6)[1] < 0.12
    assert errors(report_every=10_000)[0] > 0.5  # the model alone is not enough
