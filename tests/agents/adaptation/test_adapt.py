import json
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from sim2real_agents import load_policy, load_segmenter
from sim2real_agents.adaptation.adapt import open_source, sample_footage
from sim2real_agents.adaptation.backbones import Features
from sim2real_agents.adaptation.colour import gray_world, quantized
from sim2real_agents.adaptation.recipe import PICTURE_SIZE, AdaptRecipe
from sim2real_agents.adaptation.teacher import Teacher
from sim2real_agents.evaluation.masks import StreetScore
from sim2real_agents.training.run import Run
from sim2real_agents.videos import write_video
from sim2real_benchmarks import campus_segmentation
from sim2real_envs import UsageError
from sim2real_envs.campus.scenery import surfaces as s
from sim2real_envs.engine.render.camera import resized

TINY = {"teacher_rows": 6, "source_views": 12, "target_views": 3, "teacher_steps": 40}
OPTIONS = [
    word
    for key, value in (TINY | {"steps": 4, "batch": 2, "scales": 1}).items()
    if key != "target_views"
    for word in ("--recipe", f"{key}={value}")
]


@pytest.fixture(scope="module")
def source():
    return open_source(None, AdaptRecipe())


@pytest.fixture(scope="module")
def streets(source):
    rng = np.random.default_rng(0)
    return [source(rng) for _ in range(20)]


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


def test_the_source_shows_every_class_and_follows_its_generator(source, streets):
    assert set(np.unique([labels for _, labels in streets])) == {*range(9), 255}
    assert np.array_equal(source(np.random.default_rng(0))[0], streets[0][0])


def test_riders_are_bikes_or_people_as_asked(streets):
    as_people, rng = open_source(None, AdaptRecipe(riders="person")), np.random.default_rng(0)
    ours, theirs = np.array([(labels, as_people(rng)[1]) for _, labels in streets]).swapaxes(0, 1)
    assert set(ours[ours != theirs]) == {s.BIKE}
    assert set(theirs[ours != theirs]) == {s.PERSON}


def test_gray_world_balances_and_quantisation_leaves_16_near_colours(streets):
    picture = (streets[0][0] * (0.7, 0.5, 0.3)).astype(np.uint8)
    assert np.ptp(gray_world(picture).mean(axis=(0, 1))) < 1
    assert len(np.unique(quantized(picture).reshape(-1, 3), axis=0)) == 16
    assert np.abs(quantized(picture).astype(int) - picture).mean() < 5


def test_a_teacher_with_every_technique_learns_the_classes(source, streets, tmp_path):
    switches = dict.fromkeys(("consistency", "edges", "quantize", "gray_world"), True)
    recipe = AdaptRecipe(**TINY | switches | {"teacher_rows": 10})
    pictures, labels = map(np.array, zip(*streets[:5], strict=True))
    teacher, run = Teacher(Features(recipe.teacher), recipe), Run(tmp_path, {"seed": 0})
    teacher.learn(source, list(pictures), run)
    run.close()
    assert (teacher(pictures) == labels).mean() > 0.7


def test_adapting_resumes_and_gives_a_whole_bundle(cli, cli_error, streets, tmp_path, monkeypatch):
    footage, out = tmp_path / "footage", tmp_path / "out"
    for index, (picture, labels) in enumerate(streets):
        size = (60, 80) if index % 2 else (90, 160)
        save(footage / f"{index}.JPG", resized(picture, size))
        if index < 2:
            save(footage / "labels" / f"{index}.png", resized(labels, size))
    command = "adapt", footage, "--out", out, "--labels", footage / "labels", *OPTIONS

    def interrupt(*_):
        raise UsageError("interrupted")

    with monkeypatch.context() as patch:
        patch.setattr("sim2real_agents.adaptation.adapt.distil", interrupt)
        assert "interrupted" in cli_error(*command)
    assert "already exists" in cli_error(*command)
    monkeypatch.setattr(Teacher, "learn", interrupt)  # its labels are stored
    results = cli(*command, "--resume")

    assert results == json.loads((out / "results.json").read_text())
    assert results["pictures"] == 20  # and not the labels among them
    assert results["before"]["mean_iou"] > results["after"]["mean_iou"]  # after only four steps
    assert Image.open(results["contact_sheet"]).width == 1800
    ours, shipped = load_policy(results["bundle"]), load_policy("campus")
    assert not ours.uses_truth
    assert ours.networks["actor"].data == shipped.networks["actor"].data
    assert ours.networks["segmenter"].data != shipped.networks["segmenter"].data
    assert ours.predict(ours.make_env(maps=1).reset(seed=0)[0])[0].shape == (2,)
    (footage / "3.JPG").write_bytes((footage / "4.JPG").read_bytes())
    assert "footage was" in cli_error(*command, "--resume")


def test_ten_times_the_footage_takes_no_more_memory_and_all_of_it_is_sampled():
    def peak_bytes(count):
        frames = ((str(i), np.full((48, 64, 3), 255 * i // count, np.uint8)) for i in range(count))
        tracemalloc.start()
        kept = sample_footage(frames, 30, np.random.default_rng(0))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(kept) == 30
        assert 90 < np.mean([picture[0, 0, 0] for picture in kept]) < 165
        return peak

    assert peak_bytes(600) < 1.02 * peak_bytes(60)


@pytest.mark.parametrize(
    ("picture", "label"),
    [
        ("images/00001.png", "labels/00001.png"),
        (
            "leftImg8bit/train/ulm/ulm_0_1_leftImg8bit.png",
            "gtFine/train/ulm/ulm_0_1_gtFine_labelIds.png",
        ),
    ],
)
def test_gta5_and_cityscapes_folders_are_sources(tmp_path, picture, label):
    ids = np.array([[23, 7, 11, 33, 27, 22, 21, 8, 24, 25, 17, 0]], np.uint8).repeat(8, axis=0)
    save(tmp_path / picture, np.zeros((*ids.shape, 3), np.uint8))
    with pytest.raises(UsageError, match="has no label"):
        open_source(tmp_path, AdaptRecipe())
    stored = Image.fromarray(ids)
    stored.putpalette(np.random.default_rng(0).bytes(768))  # GTA5's indices are the ids
    (tmp_path / label).parent.mkdir(parents=True)
    stored.save(tmp_path / label)
    colour, labels = open_source(tmp_path, AdaptRecipe(riders="person"))(np.random.default_rng(0))
    assert colour.shape == (*PICTURE_SIZE, 3)
    assert labels[0, 21::42].tolist() == [*range(9), s.PERSON, 255, 255]


def test_bad_input_is_refused_before_anything_is_written(cli_error, streets, tmp_path):
    def error(*arguments):
        message = cli_error("adapt", *arguments, "--out", tmp_path / "out")
        assert not (tmp_path / "out").exists()
        return message

    for name, count in ("short.mp4", 5), ("long.mp4", 20):
        write_video(tmp_path / name, (resized(p, (64, 96)) for p, _ in streets[:count]), 5)
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    save(tmp_path / "labels" / "long_000001.png", np.full((64, 96), 30, np.uint8))
    video = tmp_path / "long.mp4"
    assert "has 5 pictures" in error(tmp_path / "short.mp4")
    assert "as a video" in error(tmp_path / "broken.mp4")
    assert "either INPUT" in error()
    assert "class ids" in error(video, "--labels", tmp_path / "labels")
    assert "campus policy" in error(video, "--policy", "line")
    assert "target_views would do nothing" in error(video, "--recipe", "target_views=3")
    assert "snap would do nothing" in error("--source-only", "--recipe", "snap=false")
    assert "--topic would do nothing" in error("--source-only", "--topic", "/camera")
    assert "neither GTA5" in error(video, "--source", tmp_path)
    for role in "teacher", "student":
        assert "cannot get the backbone" in error(video, "--recipe", f"{role}=local-dir:{tmp_path}")


def test_street_scores_are_over_all_pixels_and_the_classes_that_are_labelled(tmp_path):
    save(
        tmp_path / "a.png", np.array([[s.ROAD, s.ROAD, s.VEGETATION, s.VEGETATION, 255]], np.uint8)
    )
    score = StreetScore()
    score.add("a", np.array([[s.ROAD, s.CAR, s.TERRAIN, s.ROAD, s.ROAD]]), tmp_path / "a.png")
    assert score.result()["iou"] == pytest.approx({"road": 1 / 3, "vegetation": 1 / 2})


def test_the_shipped_segmenter_reads_real_streets(cli, shared_data):
    val = shared_data / "camvid" / "val"
    assert cli("segment", "campus", val / "images", "--labels", val / "masks")["mean_iou"] >= 0.58


def test_a_driver_of_true_masks_gets_the_camera_that_its_segmenter_needs():
    shipped = load_policy("campus")
    small = shipped.with_segmenter(None)
    assert (small.camera.size, small.uses_truth) == ((64, 96), True)
    seeing = small.with_segmenter(load_segmenter("campus").network)
    assert (seeing.camera, seeing.uses_truth) == (shipped.camera, False)
    assert seeing.make_env(maps=1).observation_space == small.make_env(maps=1).observation_space


def test_the_benchmark_runs(cli, streets, tmp_path, monkeypatch, one_process):
    monkeypatch.setattr(campus_segmentation, "_ROWS", campus_segmentation._ROWS[:2])
    for index, (picture, labels) in enumerate(streets):
        save(tmp_path / "images" / f"{index}.jpg", picture)
        save(tmp_path / "masks" / f"{index}.png", labels)
    folders = "--footage", tmp_path / "images", "--photos", tmp_path, "--out", tmp_path / "out"
    teachers, students = cli("bench", "campus-segmentation", "--budget", "smoke", *folders)[
        "tables"
    ]
    assert students["rows"][0]["mIoU"] > 60 > teachers["rows"][0]["mIoU"]
