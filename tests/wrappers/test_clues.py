"""Reading boards, and the detective's bundle."""

import csv
import math

import cv2
import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sim2real_agents import evaluate, load_policy, load_reader
from sim2real_envs import TASKS, Camera, Mount, UsageError
from sim2real_envs.detective import plate
from sim2real_envs.files import find_pictures, read_picture
from sim2real_wrappers import ClueReader, vector

DETECTIVE = TASKS["detective"]
CLUES = ["MOON 00 OO", "B8 Q0 1I S5", "Z2", "L", "EXIT 8", "WWMMWWMMWWMM", "G6", "J"]


@pytest.fixture(scope="module")
def read():
    reader = load_reader()
    return lambda picture: (reading := reader(picture[None])[0]) and reading[:2]


def lettered_plate(context, clue):
    picture = plate.blank_plate()
    for (x, y), symbol in zip(
        plate.CELL_CORNERS_PX, plate.cell_symbols(context, clue), strict=True
    ):
        cell = picture[y : y + plate.CELL_HEIGHT_PX, x : x + plate.CELL_WIDTH_PX]
        cell[:] = plate.in_blue(plate.glyphs()[symbol])
    return picture


@given(
    st.sampled_from(plate.CONTEXTS),
    st.from_regex(r"[A-Z0-9]([A-Z0-9 ]{0,10}[A-Z0-9])?", fullmatch=True),
    st.integers(130, 900),
    st.floats(0.4, 1),
)
def test_a_picture_cropped_to_the_plate_is_read(read, context, clue, width_px, light):
    size = width_px, width_px * 2 // 3
    picture = cv2.resize(lettered_plate(context, clue), size, interpolation=cv2.INTER_AREA)
    assert read((picture * light).astype(np.uint8)) == (context, clue)


@pytest.mark.parametrize(
    ("camera", "pose"),
    [
        (((800, 800), 80), (5.5, 2.45, -1.57)),
        (((800, 800), 80), (5.55, 1.87, -0.7)),  # oblique
        (((800, 800), 80), (5.795, 1.86, -1.57)),  # the frame is clipped on both sides
        (((480, 720), 60), (5.7, 2.5, -1.5)),
        (((720, 1280), 135), (5.5, 2.05, -1.57)),
        (((120, 160), 50), (5.81, 2.05, -1.57)),
    ],
)
def test_a_board_is_read_through_any_lens(read, camera, pose):
    camera = Camera(*camera, Mount(x_m=0.1, z_m=0.07))
    env = gym.make(DETECTIVE, cameras=camera, clues=CLUES, randomize=0)
    assert read(env.reset(seed=0, options={"pose": pose})[0]) == ("SIZE", CLUES[0])


def test_a_cut_or_covered_clue_is_null_unless_it_is_all_there(read):
    def framed(clue):
        grey = lettered_plate("TIME", clue) // 2
        return cv2.copyMakeBorder(grey, 40, 80, 100, 100, cv2.BORDER_CONSTANT, value=(0, 0, 127))

    assert read(framed("CIRCUS")[:, :600]) == ("TIME", "CIRCUS")
    assert read(framed("CIRCUS CLOWN")[:, :600]) is None
    assert read(framed("CIRCUS")[:, 200:]) is None
    covered = cv2.circle(framed("CIRCUS CLOWN"), (650, 340), 50, (60, 90, 50), -1)
    assert read(covered) is None


def test_a_picture_with_no_board_is_null(read):
    rng = np.random.default_rng(0)
    env = gym.make(DETECTIVE, image_size=(400, 400))
    pictures = [np.full((side, side, 3), level, np.uint8) for side in (1, 99) for level in (0, 200)]
    pictures += [rng.integers(256, size=(300, 400, 3), dtype=np.uint8), plate.blank_plate()]
    poses = (5.8, 1.2, math.pi / 2), (-1.5, 1.5, 1.5), (5.5, 0, 0)
    pictures += [env.reset(seed=0, options={"pose": pose})[0] for pose in poses]
    assert not any(map(read, pictures))


def test_real_frames_are_read_and_real_photos_are_not(cli, read, shared_data):
    folder = shared_data / "enph353_boards"
    boards = cli("read-boards", folder)
    with (folder / "labels.csv").open() as file:
        clear = [row for row in csv.DictReader(file) if row["quality"] == "clear"]
    wrong = [r for r in clear if boards[r["file"]] != {"context": r["context"], "clue": r["clue"]}]
    assert len(clear) > 30
    assert len(wrong) <= 1
    assert not any(read(read_picture(p)) for p in find_pictures(shared_data / "backgrounds")[::4])


def test_read_boards_takes_files_as_users_save_them(cli, cli_error, tmp_path):
    picture, exif = Image.fromarray(lettered_plate("CRIME", "RAYO10")), Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90, expand=True).save(tmp_path / "a.JPG", exif=exif, quality=90)
    picture.convert("RGBA").save(tmp_path / "a.png")
    Image.new("RGB", (64, 64)).save(tmp_path / "dark.png")
    reading = {"context": "CRIME", "clue": "RAYO10"}
    assert cli("read-boards", tmp_path) == {"a.JPG": reading, "a.png": reading, "dark.png": None}
    assert "no clue reader" in cli_error("read-boards", tmp_path, "--policy", "line")


def test_votes_outweigh_a_misreading_and_the_last_board_stops_the_timer():
    script = iter(
        [("size", "M00N 00 OO"), None, {"context": "SIZE", "clue": CLUES[0]}, ("SlZE", CLUES[0])]
        + [("BANDIT", "J")] * 9
    )
    env = ClueReader(gym.make(DETECTIVE, clues=CLUES), lambda pictures: [next(script)])
    env.reset(seed=0)
    steps = [env.step([0, 0]) for _ in range(7)]
    assert [step[4]["score"] for step in steps] == [0, 0, 0, 6, 14, 14, 14]
    assert [step[2] for step in steps] == [False] * 6 + [True]


def test_a_batch_reads_for_each_world_and_forgets_at_a_reset():
    envs = gym.make_vec(DETECTIVE, 2, image_size=(800, 800), clues=CLUES, randomize=0)
    envs = vector.ClueReader(envs, load_reader())
    poses = [(5.5, 2.4, -1.57), (-1.6, -1.3, 0)]
    envs.reset(seed=0, options={"pose": poses})
    assert envs.step(np.zeros((2, 2)))[4]["score"].tolist() == [6, 8]
    envs.reset(seed=0, options={"pose": poses[::-1]})
    assert envs.stage.answers == [{8: CLUES[7]}, {1: CLUES[0]}]


def test_a_reader_that_cannot_work_is_refused():
    with pytest.raises(UsageError, match="score tracker"):
        ClueReader(gym.make(TASKS["line"]))
    with pytest.raises(UsageError, match="a context and a clue"):
        ClueReader(gym.make(DETECTIVE), lambda pictures: ["SIZE"]).reset()


@pytest.mark.parametrize("keywords", [{"edition": 2024, "npcs": False}, {"edition": 2025}])
def test_the_shipped_detective_scores_in_full_from_pictures(keywords):
    policy = load_policy("detective")
    assert not policy.uses_truth
    assert evaluate(policy, 2, **keywords)["success_rate"] == 1


def test_training_makes_a_driver_and_a_reader(cli, short_episodes, tmp_path):
    changes = {"rounds": 2, "frames": 2000, "steps": 120, "batch": 32, "longest_steps": 3}
    changes["letter_steps"] = 400
    words = [word for pair in changes.items() for word in ("--recipe", "{}={}".format(*pair))]
    brief = "--episodes", 1, "--set", "rate_hz=1", "--set", "time_limit_s=4"
    results = cli("train", "detective", "--out", tmp_path, *brief, *words)
    assert results["letter_accuracy"] > 0.95
    assert results["mean_clues_correct"] >= 1
    assert (tmp_path / "confusion.png").is_file()
    policy = load_policy(tmp_path)
    assert (policy.uses_truth, policy.env_keywords) == (False, {})
    envs = policy.make_vec(200, start="anywhere", image_size=(144, 200))
    turns, wanted = (
        policy.predict(envs.reset(seed=0)[0])[0][:, 1],
        envs.unwrapped.expert_action()[:, 1],
    )
    assert np.corrcoef(turns, wanted)[0, 1] > 0.4


def test_the_benchmark_runs(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("sim2real_benchmarks.detective.EDITIONS", [2025])
    tables = cli("bench", "detective", "--budget", "smoke", "--out", tmp_path)["tables"]
    assert [row["scores_57"] for row in tables[-1]["rows"]] == ["1 of 1 (21% to 100%)"] * 2
    assert (tmp_path / "detective.png").is_file()
