import socket
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import psutil
import pytest
from drives import SEED, actions_at, crashes, transcript
from gymnasium import spaces

from sim2real_agents import load_policy
from sim2real_bridges import UnityBridge, UnityError, UnityVectorBridge
from sim2real_bridges.unity import protocol
from sim2real_bridges.unity.connection import Connection
from sim2real_bridges.unity.sensors import Palette
from sim2real_envs import TASKS, UsageError
from sim2real_wrappers import SegmentationObservation

SMALL = "--set", "image_size=32,48"


def native(count, **keywords):
    return gym.make_vec(TASKS["campus"], count, maps=4, image_size=(32, 48), **keywords)


def test_unitys_own_client_sees_what_the_native_env_gives(build, reference):
    seen = reference("raw", build("--agents", 3, *SMALL), 200)
    envs, episodes = native(3, autoreset_mode="Disabled"), 0
    pictures, rewards = envs.reset(seed=SEED)[0], np.zeros(3)
    for step in range(199):
        assert np.array_equal(
            seen[f"{step} pictures"], pictures.transpose(0, 3, 1, 2) / np.float32(255)
        )
        assert np.array_equal(seen[f"{step} rewards"], rewards.astype("f4"))
        pictures, rewards, terminated, truncated, _ = envs.step(actions_at(step, 3))
        ended, after = terminated | truncated, step + 1
        assert seen[f"{after} ended"].tolist() == np.flatnonzero(ended).tolist()
        assert np.array_equal(seen[f"{after} interrupted"], truncated[ended])
        assert np.array_equal(seen[f"{after} last rewards"], rewards[ended].astype("f4"))
        last = np.rint(255 * seen[f"{after} last pictures"]).transpose(0, 2, 3, 1)
        assert np.array_equal(last, pictures[ended])
        pictures, rewards[ended] = envs.reset(options={"reset_mask": ended})[0], 0
        episodes += ended.sum()
    assert episodes >= 6


@pytest.mark.parametrize("scripted", [None, "staggered"])
def test_both_connections_give_the_same_steps(build, reference, scripted):
    scene = build("--agents", 3, *SMALL, "--set", "rate_hz=1", scripted=scripted)
    theirs, ours = (
        reference("bridged", scene, 150),
        transcript(UnityVectorBridge(scene, seed=SEED), 150),
    )
    assert theirs.keys() == ours.keys()
    assert all(np.array_equal(theirs[key], ours[key]) for key in ours)
    assert any(ours[f"{step} 2 "].any() for step in range(1, 151))


def test_a_policy_is_evaluated_through_a_users_own_unity_environment(build, reference):
    scene = build("--agents", 2, *SMALL, "--set", "rate_hz=1")
    ours = crashes(Connection(scene, seed=SEED))
    assert np.array_equal(reference("evaluated", scene)["returns"], ours)
    assert len(set(ours)) == 5


def test_side_channels_are_unitys_byte_for_byte(reference):
    theirs = reference("side_channels")["bytes"].tobytes()
    settings = zip(protocol.ENGINE_KEYS, [(84, 48), (2,), (12.5,), (-1,), (30,)], strict=True)
    ours = b"".join(protocol.engine_setting(name, *values) for name, values in settings)
    assert theirs.startswith(ours + protocol.parameter("randomize", 0.25))
    assert list(protocol.parameters_in(theirs)) == [("randomize", 0.25), ("mass", None)]


@pytest.mark.parametrize("layout", [[], ["--channels-last"]])
def test_the_registered_env_is_the_campus_with_its_masks(build, layout):
    scene = build(*SMALL, "--sensors", "camera", "segmentation", "--set", "rate_hz=1", *layout)
    theirs = gym.make(TASKS["campus"], maps=4, image_size=(32, 48), rate_hz=1, randomize=0.5)
    with gym.make(
        "Sim2Real/UnityCampusDriving-v0", file_name=scene, parameters={"randomize": 0.5}
    ) as ours:
        assert (ours.observation_space, ours.action_space) == (
            theirs.observation_space,
            theirs.action_space,
        )
        assert np.array_equal(ours.reset(seed=3)[0], theirs.reset(seed=3)[0])
        ours, theirs, endings = SegmentationObservation(ours), SegmentationObservation(theirs), []
        for action in (
            (1, 0.25),
            (0, 0),
            (1, 0.25),
        ):  # a crash, a time-out, and the episode after one
            assert np.array_equal(
                ours.reset(seed=None if endings else 3)[0],
                theirs.reset(seed=None if endings else 3)[0],
            )
            ending = False, False
            while not any(ending):
                (mask, reward, *ending, info), wanted = ours.step(action), theirs.step(action)
                assert np.array_equal(mask, wanted[0])
                assert (reward, *ending) == (np.float32(wanted[1]), *wanted[2:4])
            endings.append((*ending, info["is_success"]))
    assert endings == [(True, False, False), (False, True, False), (True, False, False)]


def test_agents_that_decide_at_different_times_each_get_their_action(build):
    envs = UnityVectorBridge(build(scripted="staggered"))
    assert envs.num_envs == 3
    assert envs.single_action_space == spaces.Dict(
        continuous=spaces.Box(-1, 1, (1,)), discrete=spaces.MultiDiscrete([2, 3])
    )
    seen, info = envs.reset()
    frames = np.random.default_rng([0, 0]).integers(256, size=(2, 16, 20, 3), dtype=np.uint8)
    assert np.array_equal(seen["chw"][0], frames[0])
    assert np.array_equal(seen["hwc"][0], frames[0])
    assert np.array_equal(seen["rgba"][0], np.dstack(frames)[..., :4])
    assert np.abs(seen["greys"][0] - frames.mean(axis=3).transpose(1, 2, 0)).max() < 0.5
    assert info["action_mask"][:, 2].tolist() == [True, False, True]

    endings = []
    for step in range(1, 8):
        action = {"continuous": np.c_[[1, 2, 3]] * step / 32, "discrete": [[step % 2, 2]] * 3}
        seen, rewards, terminated, truncated, _ = envs.step(action)
        assert np.array_equal(seen["state"][:, 1:], np.c_[action["continuous"], action["discrete"]])
        assert (rewards > 0).all()
        for slot in np.flatnonzero(ended := terminated | truncated):
            endings.append((slot, seen["state"][slot, 0], terminated[slot], truncated[slot]))
            assert envs.reset(options={"reset_mask": ended})[0]["state"][slot, 0] > endings[-1][1]
    assert endings == [(0, 10, True, False), (1, 20, False, True)]
    with pytest.raises(UsageError, match="whole numbers below"):
        envs.step(action | {"discrete": [[0, 3]] * 3})
    with pytest.raises(UsageError, match="2 continuous actions"):
        load_policy("campus").wrap(envs)
    envs.close()


def test_a_palette_takes_the_nearest_colour():
    picture = np.array([[(0, 0, 0), (1, 1, 1), (250, 3, 0), (0, 0, 200)]], np.uint8)
    palette = Palette([(0, 0, 0), (1, 1, 1), (255, 0, 0), (0, 0, 255)], 4)
    assert palette(picture).tolist() == [[0, 1, 2, 3]]


def test_the_shipped_policy_drives_on_a_scenes_segmentation_camera(build, cli):
    scene = build("--agents", 4, "--sensors", "segmentation", "--set", "image_size=64,96")
    results = cli(
        "eval", "campus", "--backend", "unity", "--set", f"file_name={scene}", "--episodes", 8
    )
    assert results["episodes"] == 8
    assert results["success_rate"] >= 5 / 8


def test_training_in_a_scene_gives_a_bundle_for_any_world(build, cli, tmp_path):
    scene = build("--agents", 8, "--sensors", "segmentation", *SMALL)
    options = (
        "--recipe",
        "steps=512",
        "--recipe",
        "worlds=16",
        "--recipe",
        "batch=64",
        "--episodes",
        2,
    )
    out = tmp_path / "run"
    cli(
        "train",
        "campus",
        "--backend",
        "unity",
        "--set",
        f"file_name={scene}",
        "--out",
        out,
        *options,
    )
    assert cli("eval", out, "--episodes", 1, "--set", "maps=4")["mean_progress_m"] > 1


@pytest.mark.parametrize(
    ("kind", "keywords", "cause"),
    [
        ("dying", {}, "exited with status 3. It last wrote out of memory"),
        ("hanging", {"timeout_s": 6}, "did not answer"),
        ("silent", {"timeout_s": 1}, "did not answer"),
        ("newer", {}, "speaks version '2.0.0'"),
        ("staggered", {"no_graphics": True}, "no_graphics"),
        ("blind", {}, "graphics on"),
        ("staggered", {"behavior": "Runner"}, "no agent of Runner.* Walker"),
    ],
)
def test_a_faulty_build_gets_a_prompt_error_and_is_ended(build, kind, keywords, cause):
    started_s = time.monotonic()
    with pytest.raises(UsageError if "no_graphics" in keywords else UnityError, match=cause):
        transcript(UnityVectorBridge(build(scripted=kind), **keywords), 30)
    assert time.monotonic() - started_s < 30


def test_a_camera_that_never_changes_is_warned_of(build):
    with pytest.warns(UserWarning, match="the same picture"):
        transcript(UnityVectorBridge(build(scripted="frozen")), 30)


def test_a_missing_build_and_a_wrong_keyword_are_named(cli_error, tmp_path):
    options = "eval", "campus", "--backend", "unity", "--set", f"file_name={tmp_path / 'none'}"
    assert "no Unity build" in cli_error(*options)
    assert "did you mean 'timeout_s'" in cli_error(*options, "--set", "timeout=3")
    assert "no expert" in cli_error("train", "campus", "--algo", "dagger", "--backend", "unity")


def test_it_listens_on_loopback_reopens_at_once_and_shares_no_port(build):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    scene = build(scripted="staggered")
    UnityBridge(scene, port=port).close()
    with UnityBridge(scene, port=port) as first, UnityBridge(scene) as second:
        assert first.reset()[0].keys() == second.reset()[0].keys()
        hosts = {c.laddr.ip for c in psutil.Process().net_connections() if c.laddr.port == port}
        assert hosts
        assert hosts <= {"127.0.0.1", "::ffff:127.0.0.1"}
        with pytest.raises(UsageError, match="in use"):
            UnityBridge(scene, port=port)


def test_a_program_that_never_closes_the_bridge_still_ends_with_its_build(build):
    program = "import sys, sim2real_bridges as b; env = b.UnityBridge(sys.argv[1]); env.reset()"
    subprocess.run(
        [sys.executable, "-c", program, build(scripted="staggered")], check=True, timeout=60
    )


def test_ros_pictures_decode_under_numpy_1_which_unitys_python_has(reference_python):
    program = """
import types, numpy
from sim2real_bridges.ros.pictures import decode
message = types.SimpleNamespace(height=2, width=1, step=4, encoding="bgr8", is_bigendian=0)
message.data = bytes([0, 0, 255, 9, 255, 0, 0, 9])
print(numpy.__version__[:2], decode(message).tolist())
"""
    printed = subprocess.check_output([reference_python, "-c", program], text=True)
    assert printed == "1. [[[255, 0, 0]], [[0, 0, 255]]]\n"
