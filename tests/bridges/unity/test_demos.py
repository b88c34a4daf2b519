import contextlib
import io

import gymnasium as gym
import numpy as np
import pytest
from google.protobuf import proto
from hypothesis import given
from hypothesis import strategies as st
from scripted import png

from sim2real_bridges.recordings.inputs import demonstrations
from sim2real_bridges.unity.demo import read_demo
from sim2real_bridges.unity.protocol import Behavior, DemoHeader, DemoStep
from sim2real_envs import TASKS, UsageError

PICTURES = np.random.default_rng(0).integers(256, size=(6, 16, 24, 3), dtype=np.uint8)
ACTIONS = np.linspace(-1, 1, 12, dtype=np.float32).reshape(6, 2)


def recording():
    """Six records, of which the third is an ending. The layout shows only in the PNG's size."""
    stream = io.BytesIO()
    proto.serialize_length_prefixed(DemoHeader(version=1, name="drive", steps=6), stream)
    stream.seek(33)
    proto.serialize_length_prefixed(Behavior(name="Husky", actions={"continuous": 2}), stream)
    for index, (picture, action) in enumerate(zip(PICTURES, ACTIONS, strict=True)):
        camera = {"shape": (3, 16, 24), "is_png": 1, "pngs": png(picture)}
        agent = {"observations": [camera], "done": index == 2, "reward": 0.5}
        proto.serialize_length_prefixed(
            DemoStep(agent=agent, action={"continuous": action.tolist()}), stream
        )
    return stream.getvalue()


def test_real_recordings_decode_as_unitys_own_code_has_them(shared_data, reference):
    theirs = reference("demos", shared_data / "unity_demos")
    paths = sorted((shared_data / "unity_demos").glob("*.demo"))
    assert len(paths) == 7
    for path in paths:
        demo, rows = read_demo(path), []
        for index, record in enumerate(demo.records):
            steps = demo.step(index)
            row = np.r_[steps.reward, record.agent.done, np.resize(demo.action(index), 4)]
            rows.append(
                [row, *(a[0] / np.float32(255 if a.dtype == "u1" else 1) for a in steps.obs)]
            )
        axes, branches = demo.spec.action_spec
        assert theirs[f"{path.name} actions"].tolist() == [axes, *branches]
        for index, column in enumerate(zip(*rows, strict=True)):
            assert np.array_equal(theirs[f"{path.name} {index}"], column), path


def test_a_recording_is_described_and_cloned(cli, tmp_path):
    (path := tmp_path / "Drive.DEMO").write_bytes(recording())
    described = cli("inspect", path)
    assert (described["frames"], described["episodes"], described["total_reward"]) == (6, 2, 3)
    pictures, actions = demonstrations(
        [str(path)], gym.make(TASKS["campus"], maps=1, image_size=(16, 24))
    )
    assert np.array_equal(pictures, PICTURES[[0, 1, 3, 4]])
    assert np.array_equal(actions, ACTIONS[[1, 2, 4, 5]])  # a record holds the action before it
    options = "--recipe", "steps=5", "--episodes", 1, "--set", "maps=1", "--set", "rate_hz=1"
    cli("train", "campus", "--algo", "bc", "--recording", path, "--out", tmp_path / "run", *options)
    assert cli("inspect", tmp_path / "run")["uses_truth"] is False
    with pytest.raises(
        UsageError, match="2 continuous and 0 discrete actions, and this task has 4"
    ):
        demonstrations([str(path)], gym.make(TASKS["line"]))


@pytest.mark.parametrize("kept", [0, 5, 33, 40, 2000, -1])
def test_a_truncated_recording_is_refused(cli_error, tmp_path, kept):
    (path := tmp_path / "cut.demo").write_bytes(recording()[:kept])
    assert "truncated" in cli_error("inspect", path)


@given(st.lists(st.tuples(st.integers(0, 140), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_recording_gives_its_stated_shapes_or_a_clear_error(tmp_path_factory, damage):
    data, path = bytearray(recording()), tmp_path_factory.getbasetemp() / "damaged.demo"
    for at, value in damage:
        data[at] = value
    path.write_bytes(data)
    with contextlib.suppress(UsageError):
        demo = read_demo(path)
        for index in range(len(demo.records)):
            shapes = [each.shape[1:] for each in demo.step(index).obs]
            assert shapes == [spec.shape for spec in demo.spec.observation_specs]
