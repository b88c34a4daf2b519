"""The real window under Xvfb, driven by xdotool, and the recordings that it makes."""

import json
import os
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pygame
import pytest

from sim2real_agents import load_policy
from sim2real_agents.recording import Recorder, demonstrations, describe
from sim2real_bridges.teleop.controls import Controls
from sim2real_bridges.teleop.window import PAD
from sim2real_envs import TASKS, UsageError


def episodes_of(folder):
    return list(minari.MinariDataset(folder / "data").iterate_episodes())


@pytest.fixture
def teleop(desktop, tmp_path):
    processes = []

    def start(*arguments):
        command = [
            sys.executable,
            "-m",
            "sim2real_cli",
            "teleop",
            "--json",
            "--out",
            tmp_path / "r",
        ]
        processes.append(
            subprocess.Popen(
                [*command, *arguments], env=os.environ | desktop.variables, stdout=subprocess.PIPE
            )
        )
        desktop.focus()
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_a_person_records_discards_waits_and_saves(teleop, desktop, tmp_path):
    process = teleop("detective")
    desktop.do("key f key r keydown Down sleep 0.4 keyup Down key BackSpace sleep 0.2 key n")
    desktop.do("key r sleep 0.5 keydown Up sleep 0.6 keyup Up sleep 0.7")
    desktop.do(f"mousemove --window {desktop.window} {PAD.centerx - PAD.width // 4} {PAD.top}")
    desktop.do("mousedown 1 sleep 0.4 keydown space mouseup 1 sleep 0.4 key Return keyup space")
    desktop.do("sleep 0.2 keydown Up sleep 0.3 keyup Up key Escape")
    result = json.loads(process.communicate(timeout=60)[0])
    (episode,) = episodes_of(tmp_path / "r")
    stretches = [action for action, _ in groupby(episode.actions.tolist())]
    keys, pad, wait = (0.5, 0), (1, 0.4 / 2 + 0.6 / 8), (0, 0)
    np.testing.assert_allclose(stretches, [keys, wait, pad, wait], atol=0.01)
    assert episode.observations.shape == (len(episode) + 1, 200, 200, 3)
    assert result["frames"] == len(episode)


def test_only_corrections_to_a_policy_are_recorded_and_they_survive_a_kill(
    teleop, desktop, cli, tmp_path
):
    process = teleop("line", "--policy", "line")
    desktop.do("key r sleep 0.7 keydown q sleep 0.6 keyup q sleep 0.5")
    process.kill()
    process.wait()
    frames = cli("inspect", tmp_path / "r")["frames"]
    assert 2 <= frames <= 8
    process = teleop("line", "--policy", "line")
    desktop.do("key Escape")
    assert json.loads(process.communicate(timeout=60)[0])["frames"] == frames
    np.testing.assert_array_equal(episodes_of(tmp_path / "r")[0].actions, [[0, 0.5, 0]] * frames)


def test_no_display_is_named(tmp_path):
    blind = {k: v for k, v in os.environ.items() if "DISPLAY" not in k and not k.startswith("SDL")}
    command = [sys.executable, "-m", "sim2real_cli", "teleop", "line"]
    result = subprocess.run(
        command, env=blind, cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert "needs a display" in result.stderr
    assert not list(tmp_path.iterdir())


def test_sticks_have_a_dead_zone_and_spring_back():
    controls, event = Controls(PAD, expo=0), pygame.event.Event
    controls.handle(
        event(pygame.CONTROLLERAXISMOTION, axis=pygame.CONTROLLER_AXIS_LEFTX, value=2000)
    )
    assert not controls.is_touched
    for release in (pygame.CONTROLLERDEVICEREMOVED, pygame.WINDOWFOCUSLOST):
        controls.handle(
            event(pygame.CONTROLLERAXISMOTION, axis=pygame.CONTROLLER_AXIS_LEFTY, value=-32768)
        )
        controls.handle(event(pygame.KEYDOWN, key=pygame.K_LEFT))
        assert controls.axes.tolist() == [1, 0, 0, 0.5]
        controls.handle(event(release))
        assert not controls.is_touched


def record(folder, task, steps, seeds=(0,), **keywords):
    env = gym.make(TASKS[task], **keywords)
    recorder, rng = Recorder(folder, env), np.random.default_rng(0)
    for seed in seeds:
        picture, _ = env.reset(seed=seed)
        for _ in range(steps):
            action = env.expert_action()
            after, reward, terminated, *_ = env.step(action + rng.normal(0, 0.2, action.shape))
            recorder.add(picture, action, reward, terminated, after, 1 / env.rate_hz)
            picture = after
        recorder.skip()
    return recorder


def test_a_recording_feeds_behaviour_cloning(cli, short_episodes, tmp_path):
    record(tmp_path / "r", "detective", 24, range(12)).close()
    recipe = "--recipe", "steps=120", "--recipe", "letter_steps=1", "--recipe", "batch=16"
    options = "--algo", "bc", "--recording", tmp_path / "r", "--episodes", 1
    options += "--set", "rate_hz=1", "--set", "time_limit_s=2"
    policy = load_policy(
        cli("train", "detective", *options, *recipe, "--out", tmp_path / "run")["bundle"]
    )
    env = policy.make_env(image_size=(144, 200))
    pictures, actions = demonstrations(tmp_path / "r", env)
    assert pictures.shape == (288, 150, 200, 3)
    assert (
        np.abs(policy.predict(pictures)[0] - actions).mean()
        < 0.5 * np.abs(actions - actions.mean(0)).mean()
    )


def test_a_journal_that_was_cut_short_keeps_its_whole_frames(tmp_path):
    recorder = record(tmp_path / "r", "line", 5)
    shutil.copytree(tmp_path / "r", tmp_path / "crashed")
    with pytest.raises(UsageError, match="another teleop"):
        record(tmp_path / "r", "line", 1)
    recorder.close()
    (journal,) = (tmp_path / "crashed").glob("*.journal")
    journal.write_bytes(journal.read_bytes()[:-999])
    assert describe(tmp_path / "crashed")["frames"] == 4
    record(tmp_path / "crashed", "line", 3).close()
    assert list(map(len, episodes_of(tmp_path / "crashed"))) == [4, 3]


def test_a_recording_keeps_red_and_the_measured_times(tmp_path):
    recorder = Recorder(tmp_path / "r", gym.make(TASKS["line"]))
    red = np.full((200, 200, 3), (255, 0, 0), np.uint8)
    for step_s in (0.1, 0.25):
        recorder.add(red, np.ones(4), 0.0, False, red, step_s)
    recorder.close()
    (episode,) = episodes_of(tmp_path / "r")
    np.testing.assert_allclose(episode.observations[:, 0, 0], [(255, 0, 0)] * 3, atol=2)
    np.testing.assert_allclose(episode.infos["time_s"][:, 0], [0, 0.1, 0.35])


def test_a_save_that_fails_is_tried_again_with_the_next(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recorder = record(Path("runs/r"), "line", 5)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(shutil, "copy", lambda *_: Path("/dev/full").write_text("x"))
        recorder.save()
        with pytest.raises(UsageError, match="frames are kept"):
            recorder.close()
    record(Path("runs/r"), "line", 3).close()
    assert list(map(len, episodes_of(tmp_path / "runs/r"))) == [5, 3]


def test_a_recording_of_something_else_is_refused(cli_error, tmp_path):
    record(tmp_path / "r", "line", 2, control="waypoint").close()
    with pytest.raises(UsageError, match="another control"):
        record(tmp_path / "r", "line", 2)
    options = "--algo", "bc", "--out", tmp_path / "run", "--recording"
    assert "--set control=waypoint" in cli_error("train", "line", *options, tmp_path / "r")
    assert "the task line" in cli_error("train", "detective", *options, tmp_path / "r")
    assert "not a recording" in cli_error("train", "line", *options, tmp_path)
