"""The paper's method, piece by piece, and the benchmarks built on it."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from PIL import Image

from sim2real_agents.evaluation.masks import iou
from sim2real_agents.policies.onnx_model import Segmenter
from sim2real_agents.training.job import Job
from sim2real_agents.training.learners.cue import mask_loss
from sim2real_agents.training.learners.rara import RaraMaskNetwork, rara_head
from sim2real_agents.training.learners.recipes import RARA
from sim2real_agents.training.learners.samples import Sampler, shuffled_frames
from sim2real_benchmarks import line_flight
from sim2real_benchmarks.common.models import cue_learner
from sim2real_envs import TASKS


def learner_in(folder, **changes):
    return cue_learner(Job("line", "rara", changes={"white_frames": 400} | changes), folder)


@pytest.fixture(scope="module")
def white(tmp_path_factory):
    with learner_in(tmp_path_factory.mktemp("white")) as learner:
        return learner.frames.white


def test_the_network_has_the_papers_size():
    network = RaraMaskNetwork(deep_supervision=True)
    sizes = [
        sum(p.numel() for p in part.parameters())
        for part in (network, network.embed, rara_head(network, 3))
    ]
    assert (sizes[0] - sizes[1], sizes[1], sizes[2] - sizes[1]) == (78_856, 10_936_320, 526_339)


@pytest.mark.parametrize(("deep_supervision", "outputs"), [(True, 5), (False, 1)])
def test_without_deep_supervision_the_mask_is_eight_times_coarser(deep_supervision, outputs):
    logits, _ = RaraMaskNetwork(deep_supervision)(torch.rand(1, 3, 200, 200))
    blocks = logits[-1].reshape(25, 8, 25, 8)
    assert len(logits) == outputs
    assert bool((blocks == blocks[:, :1, :, :1]).all()) != deep_supervision


def test_cross_entropy_weighs_the_line_nine_to_one():
    logits, true = (
        torch.tensor([0.5, -1.0]).reshape(1, 1, 1, 2),
        torch.tensor([1.0, 0]).reshape(1, 1, 1, 2),
    )
    chance = logits.sigmoid().ravel()
    assert mask_loss(logits, true, RARA) == pytest.approx(
        -(0.9 * chance[0].log() + 0.1 * (1 - chance[1]).log()) / 2
    )


def test_the_white_world_holds_pictures_masks_waypoints_and_velocities(white):
    training, validation = white
    assert not set(training.episode) & set(validation.episode)
    np.testing.assert_array_equal((training.observations < 255).any(axis=3), training.masks)
    assert np.median(np.linalg.norm(training.waypoints, axis=1)) == pytest.approx(0.5, abs=0.02)
    assert np.corrcoef(training.waypoints[:, 1], training.velocities[:, 3])[0, 1] > 0.9


def test_a_triplet_shares_a_line_with_its_positive_and_a_background_with_its_negative(white):
    rng = np.random.default_rng(0)
    backgrounds = [np.full((8, 8, 3), level, np.uint8) for level in range(200)]
    recipe = replace(RARA, foreground_brightness=False, crop_px=0, mask_batch=4)
    pictures, masks = (
        a.reshape(3, 4, *a.shape[1:])
        for a in Sampler(recipe, backgrounds, rng).batch(shuffled_frames(white[0], rng))
    )
    behind = np.median(pictures, axis=(2, 3, 4))
    np.testing.assert_array_equal(pictures[0][masks[0] > 0], pictures[1][masks[1] > 0])
    np.testing.assert_array_equal(behind[0], behind[2])
    assert (behind[0] != behind[1]).any()
    assert (masks[0] != masks[2]).any(axis=(1, 2)).all()


@pytest.mark.parametrize("switch", ["foreground_brightness", "foreground_hue", "foreground_blur"])
def test_each_foreground_switch_changes_the_line(white, switch):
    picture, mask = white[0].observations[0], white[0].masks[0]

    def dressed(**changes):
        sampler = Sampler(
            replace(RARA, **{"foreground_brightness": False} | changes),
            [],
            np.random.default_rng(0),
        )
        return sampler.dress(picture, mask.astype(np.float32), np.zeros_like(picture)).astype(int)

    np.testing.assert_array_equal(dressed(), picture * mask[..., None])
    assert np.abs(dressed(**{switch: True}) - dressed())[mask > 0].mean() > 5


def test_the_papers_network_learns_masks_and_is_deployed_with_even_brightness(tmp_path):
    # Speckled greys about the brightness of 140 that deployment scales pictures to.
    speckles = np.random.default_rng(0).integers(80, 200, (32, 32), np.uint8)
    Image.fromarray(speckles).save(tmp_path / "floor.png")
    changes = {"mask_steps": 300, "crop_px": 48, "triplet_weight": 0, "backgrounds": str(tmp_path)}
    with learner_in(tmp_path / "run", **changes) as learner:
        learner.learn_masks()
        segmenter, frames = Segmenter(learner.segmenter()), learner.frames.validation(8)
    pairs = zip(segmenter(frames.observations), frames.masks, strict=True)
    assert np.median([iou(found == 1, true == 1) for found, true in pairs]) > 0.6
    even = frames.observations // 2 * 2
    np.testing.assert_allclose(segmenter.outputs(even // 2), segmenter.outputs(even), atol=1e-2)


@pytest.mark.parametrize(
    ("contents", "cause"), [(None, "holds no pictures"), (b"junk", "cannot read")]
)
def test_a_bad_background_folder_is_named(cli_error, tmp_path, contents, cause):
    if contents:
        (tmp_path / "a.jpg").write_bytes(contents)
    error = cli_error(
        "train",
        "line",
        "--algo",
        "rara",
        "--recipe",
        f"backgrounds={tmp_path}",
        "--out",
        tmp_path / "run",
    )
    assert cause in error
    assert not (tmp_path / "run").exists()


def test_both_tables_run_from_start_to_finish(
    cli, tmp_path, monkeypatch, one_process, short_episodes
):
    monkeypatch.setattr("sim2real_benchmarks.line_masks._VALIDATION_FRAMES", 4)
    smaller = {"mask_batch": 2, "crop_px": 48, "head_frames": 4, "head_batch": 2}
    monkeypatch.setitem(line_flight.BUDGETS, "smoke", line_flight.BUDGETS["smoke"] | smaller)
    env = gym.make(TASKS["line"])
    for folder in ("images", "masks", "photos", "textures"):
        picture = env.reset(seed=0)[0] if folder != "masks" else env.draw("labels") * 255
        (tmp_path / folder).mkdir()
        Image.fromarray(picture).save(tmp_path / folder / "a.png")
    options = "--budget", "smoke", "--backgrounds", tmp_path, "--out", tmp_path / "out"

    rows = cli("bench", "line-masks", "--photos", tmp_path, *options)["tables"][0]["rows"]
    assert len(rows) == 12
    assert rows[0]["photo_iou"] < 50 < 80 < rows[-1]["photo_iou"]  # two steps teach nothing
    rows = {row["model"]: row for row in cli("bench", "line-flight", *options)["tables"][0]["rows"]}
    assert rows["Ours, shipped"]["online_rmse"] < 0.015 < rows["DS"]["online_rmse"]
    assert len(list((tmp_path / "out").glob("*.png"))) == 2
    first, second = (
        (tmp_path / "out" / "models" / name / "checkpoints" / "masks.safetensors").read_bytes()
        for name in ("ds-with-tl", "ds-with-tl-and-velocities")
    )
    assert first == second
