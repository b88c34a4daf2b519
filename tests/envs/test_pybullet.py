import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

from sim2real_agents.evaluation.masks import iou
from sim2real_envs import TASKS, Camera, Mount

pytest.importorskip("pybullet")


@pytest.mark.parametrize(
    "camera", ["down", Camera((120, 160), 90, Mount(z_m=-0.6, pitch_deg=25, roll_deg=10))]
)
def test_pictures_agree_with_ours_from_the_same_pose(camera):
    ours, theirs = (
        gym.make(TASKS["line"], cameras=camera, backend=name) for name in ("native", "pybullet")
    )
    for seed in range(4):
        a, b = (
            env.reset(seed=seed, options={"pose": (0.3, 0.1, 0.2)})[0].astype(float)
            for env in (ours, theirs)
        )
        assert iou(ours.draw("labels") == 1, theirs.draw("labels") == 1) > 0.93
        assert np.median(np.abs(ours.draw("depth") - theirs.draw("depth"))) < 1e-3
        assert np.median(np.abs(a - b)) < 20


def test_its_own_physics_flies_close_to_ours_but_not_the_same():
    def path(backend):
        with gym.make(TASKS["line"], backend=backend, image_size=(16, 16), randomize=0) as env:
            env.reset(seed=0)
            return np.array([env.step([0.6, -0.2, 0.4, 0.5])[4]["pose"] for _ in range(20)])

    ours, theirs = path("native"), path("pybullet")
    assert np.abs(ours[-1] - (0, 0, 1, 0)).min() > 0.05
    assert 1e-4 < np.abs(ours - theirs).max() < 0.08


def test_a_batch_equals_its_single_worlds():
    keywords = {"backend": "pybullet", "image_size": (32, 32)}
    batch, single = gym.make_vec(TASKS["line"], 2, **keywords), gym.make(TASKS["line"], **keywords)
    batch.reset(seed=0)
    single.reset(seed=1)
    for _ in range(5):
        np.testing.assert_array_equal(batch.step(np.ones((2, 4)))[0][1], single.step(np.ones(4))[0])
    batch.close()
    batch.close()


@pytest.mark.slow
def test_the_shipped_policy_transfers_and_stdout_stays_json():
    command = ["eval", "line", "--backend", "pybullet", "--episodes", "3", "--json"]
    out = subprocess.run(
        [sys.executable, "-m", "sim2real_cli", *command], capture_output=True, check=True
    ).stdout
    assert json.loads(out)["success_rate"] == 1
