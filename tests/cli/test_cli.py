import gymnasium as gym
import numpy as np
import pytest
import torch
from PIL import Image

from checkout import ROOT
from sim2real_agents.evaluation.masks import iou
from sim2real_agents.videos import read_video
from sim2real_envs import TASKS


@pytest.fixture(scope="module")
def frame():
    env = gym.make(TASKS["line"], image_size=(225, 400))
    return env.reset(seed=0)[0], env.draw("labels")


@pytest.mark.slow
def test_play_films_the_mask_and_the_waypoint(cli, cli_error, tmp_path):
    video = tmp_path / "flight.mp4"
    cli("play", "line", "--video", video, "--set", "line=paper")
    frames = np.stack(list(read_video(video))).astype(int)
    assert cli("inspect", video)["frames"] == len(frames) > 30
    for colour in ((255, 0, 200), (255, 230, 0)):
        assert np.count_nonzero(np.abs(frames[10] - colour).max(axis=2) < 60) > 50
    assert "already exists" in cli_error("play", "line", "--video", video)


def test_segment_writes_ids_at_each_pictures_size_however_it_was_saved(cli, frame, tmp_path):
    picture, photos = Image.fromarray(frame[0]), tmp_path / "photos"
    (photos / "day 2").mkdir(parents=True)
    picture.save(photos / "plain.png")
    picture.convert("RGBA").save(photos / "day 2" / "alpha.v1.PNG")
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90, expand=True).save(photos / "phone.JPG", exif=exif, quality=95)
    (photos / "notes.txt").write_text("not a picture")

    assert cli("segment", "line", photos, "--out", tmp_path / "masks")["frames"] == 3
    for name in ("plain.png", "day 2/alpha.v1.png", "phone.png"):
        ids = np.array(Image.open(tmp_path / "masks" / name))
        assert set(np.unique(ids)) == {0, 1}
        assert iou(ids == 1, frame[1] == 1) > 0.8


def test_segment_leaves_nothing_behind_when_it_cannot_begin(cli_error, frame, tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    (photos / "b.jpg").write_text("cut short")
    assert "b.jpg" in cli_error("segment", "line", photos, "--out", tmp_path / "masks")
    assert list(tmp_path.iterdir()) == [photos]
    for name in ("a.png", "A.jpg"):
        Image.fromarray(frame[0]).save(photos / name)
    assert "already exists" in cli_error("segment", "line", photos / "a.png", "--out", photos)
    assert "share the name" in cli_error("segment", "line", photos, "--out", tmp_path / "masks")


@pytest.mark.slow
@pytest.mark.parametrize("scores", ["two classes", "logit", "probability"])
def test_a_users_own_segmenter_is_scored_and_flown(cli, tmp_path, scores):
    blueness = torch.nn.Conv2d(3, 2 if scores == "two classes" else 1, 1).requires_grad_(False)
    blueness.weight[:], blueness.bias[:] = 0, 0
    blueness.weight[-1, :, 0, 0], blueness.bias[-1] = torch.tensor([-50.0, 0, 50]), -3
    network = torch.nn.Sequential(
        blueness, torch.nn.Sigmoid() if scores == "probability" else torch.nn.Identity()
    )
    onnx = tmp_path / "mine.onnx"
    torch.onnx.export(
        network.eval(), (torch.zeros(1, 3, 200, 200),), onnx, external_data=False, verbose=False
    )
    env = gym.make(TASKS["line"], floor="white", randomize=0, line="paper")
    Image.fromarray(env.reset(seed=0)[0]).save(tmp_path / "a.png")
    (tmp_path / "labels").mkdir()
    Image.fromarray(env.draw("labels")).save(tmp_path / "labels" / "a.png")

    assert (
        cli(
            "segment",
            "line",
            tmp_path / "a.png",
            "--segmenter",
            onnx,
            "--labels",
            tmp_path / "labels",
        )["mean_iou"]
        > 0.95
    )
    flight = (
        "eval",
        "line",
        "--segmenter",
        onnx,
        "--episodes",
        2,
        "--set",
        "line=paper",
        "--set",
        "floor=white",
    )
    assert cli(*flight)["success_rate"] == 1
    assert cli(*flight, "--set", "cue_color=red", "--set", "rate_hz=2")["success_rate"] == 0


def test_inspect_gives_a_profile_to_start_from_and_checks_it(cli, cli_error, tmp_path):
    text, path = cli("inspect", "template")["report"], tmp_path / "mine.toml"
    path.write_text(text, encoding="utf-8")
    assert cli("inspect", path)["name"] == "my-robot"
    path.write_text(text.replace("latency_s", "latency"), encoding="utf-8")
    assert "did you mean latency_s" in cli_error("inspect", path)


def test_inspect_describes_the_shipped_bundle(cli):
    described = cli("inspect", "line")
    assert (described["task"], described["control"], described["uses_truth"]) == (
        "line",
        "waypoint",
        False,
    )
    assert described["origin"]["command"] in (ROOT / "docs" / "models.md").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["eval", "lime"], "no policy 'lime'"),
        (["eval", "line", "--episodes", 0], "episodes"),
        (["eval", "line", "--set", "spiral"], "KEY=VALUE"),
        (["eval", "line", "--set", "lines=spiral"], "did you mean 'line'"),
        (["eval", "missing.py:act"], "no Python file"),
        (["play", "line", "--video", "flight.txt"], ".mp4"),
        (["segment", "line", "nowhere", "--out", "masks"], "nowhere"),
        (["eval", "line", "--task", "campus"], "--task campus would do nothing"),
        (["deploy", "line", "--robot", "bebop", "--view-port", 9], "without --view"),
        (["train", "line", "--recipe", "white_frames=200"], "would do nothing"),
        (["train", "maze"], "task"),
        (["train", "line", "--algo", "dqn"], "algo"),
        (["train", "line", "--recipe", "mask_steps=many"], "mask_steps"),
        (
            ["train", "line", "--algo", "sac", "--recipe", "buffer_size=1000000000"],
            "replay buffer would take",
        ),
        (["train", "line", "--resume", "--out", "nowhere"], "no run to resume"),
        (["bench", "line-masks"], "needs --photos"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_files(
    cli_error, tmp_path, monkeypatch, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    assert cause in cli_error(*arguments)
    assert not list(tmp_path.iterdir())
