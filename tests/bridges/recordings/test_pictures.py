"""ROS's image encodings, and real bags."""

import contextlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2real_bridges.recordings.inputs import named_pictures
from sim2real_bridges.ros.pictures import decode
from sim2real_envs import UsageError

HEIGHT, WIDTH = 6, 8
ORANGE = np.array([255, 100, 20])
Y, U, V = 134, 68, 197  # the same colour, in BT.601's video range


def image(rows, encoding, padding=0, is_bigendian=0):
    rows = np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), -1)
    padded = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    return SimpleNamespace(
        height=HEIGHT,
        width=WIDTH,
        encoding=encoding,
        is_bigendian=is_bigendian,
        step=padded.shape[1],
        data=padded.tobytes(),
    )


@given(
    order=st.sampled_from(["rgb", "bgr", "rgba", "bgra", "mono"]),
    dtype=st.sampled_from(["u1", "<u2", ">u2"]),
    padding=st.integers(0, 7),
    seed=st.integers(0, 99),
)
def test_channels_depths_byte_orders_and_padded_rows_decode_exactly(order, dtype, padding, seed):
    rgba = np.random.default_rng(seed).integers(0, 256, (HEIGHT, WIDTH, 4))
    channels = [0] if order == "mono" else ["rgba".index(letter) for letter in order]
    stored = rgba[..., channels] if dtype == "u1" else rgba[..., channels] * 256 + 9
    # Real drivers also mark 8-bit pictures as big-endian.
    message = image(
        stored.astype(dtype), order + ("8" if dtype == "u1" else "16"), padding, dtype != "<u2"
    )
    np.testing.assert_array_equal(
        decode(message), rgba[..., [0, 0, 0] if order == "mono" else [0, 1, 2]]
    )


def planar(*parts):
    return np.concatenate([np.resize(np.uint8(values), (rows, WIDTH)) for values, rows in parts])


@pytest.mark.parametrize(
    ("encoding", "rows"),
    [
        *(
            (f"bayer_{p}8", np.tile(ORANGE[["rgb".index(c) for c in p]].reshape(2, 2), (3, 4)))
            for p in ("rggb", "bggr", "gbrg", "grbg")
        ),
        *((name, np.tile([U, Y, V, Y], (HEIGHT, 4))) for name in ("uyvy", "yuv422")),
        *((name, np.tile([Y, U, Y, V], (HEIGHT, 4))) for name in ("yuyv", "yuv422_yuy2")),
        ("nv12", planar(([Y], HEIGHT), ([U, V], HEIGHT // 2))),
        ("nv21", planar(([Y], HEIGHT), ([V, U], HEIGHT // 2))),
        ("nv24", planar(([Y], HEIGHT), ([U, V], 2 * HEIGHT))),
    ],
)
def test_bayer_and_yuv_give_the_colour(encoding, rows):
    picture = decode(image(rows.astype(np.uint8), encoding))
    assert picture.shape == (HEIGHT, WIDTH, 3)
    assert np.abs(picture - ORANGE).max() <= 10


@pytest.mark.parametrize(
    "description",
    [
        "rgb8; jpeg compressed bgr8",
        "bgr8; png compressed bgr8",
        "rgb8; jpeg compressed rgb8",
        "jpeg",
        "",
    ],
)
def test_compressed_pictures_go_by_their_data(description):
    handed = ORANGE if description.endswith("rgb8") else ORANGE[::-1]
    data = cv2.imencode(
        ".png" if "png" in description else ".jpg",
        np.tile(handed, (16, 16, 1)).astype(np.uint8),
    )[1]
    assert (
        np.abs(decode(SimpleNamespace(format=description, data=data.tobytes())) - ORANGE).max() <= 3
    )


@pytest.mark.parametrize(("encoding", "rows"), [("rgb8", 6), ("nv12", 9), ("nv24", 18)])
def test_more_bytes_than_the_message_states_are_refused(encoding, rows):
    message = image(np.zeros((rows, WIDTH, 3 if encoding == "rgb8" else 1), np.uint8), encoding)
    assert decode(message).shape == (HEIGHT, WIDTH, 3)
    message.data += bytes(rows)
    with pytest.raises(UsageError, match=r"longer than it says: \d+ bytes.* make \d+"):
        decode(message)


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("xyz9", "unknown"), ("8UC3", "no colour order"), ("16UC1", "depth"), ("rgba8", "cut short")],
)
def test_what_cannot_be_decoded_is_named(encoding, cause):
    with pytest.raises(UsageError, match=cause):
        decode(image(np.zeros((HEIGHT, WIDTH, 3), np.uint8), encoding))


@pytest.mark.parametrize(
    ("name", "means"), [("raw", (122.8, 123.3, 119.2)), ("compressed", (123.4, 123.2, 119.3))]
)
def test_real_bags_read_in_the_right_channel_order(
    cli, cli_error, shared_data, tmp_path, name, means
):
    bag, ending = shared_data / "bags" / f"{name}.bag", "/compressed" * (name == "compressed")
    [(_, picture)] = named_pictures(bag)
    np.testing.assert_allclose(picture.mean(axis=(0, 1)), means, atol=0.1)
    assert next(named_pictures(bag, f"/spot/camera/hand_mono/image{ending}"))[1].shape == (
        171,
        224,
        3,
    )
    assert cli("inspect", bag)["frames"] == 4
    assert "/spot/camera/frontleft/image" in cli_error(
        "segment", "line", bag, "--topic", "/x", "--out", tmp_path / "masks"
    )
    (tmp_path / "cut.bag").write_bytes(bag.read_bytes()[:9000])
    assert "cannot read" in cli_error("inspect", tmp_path / "cut.bag")


@settings(max_examples=400)
@given(
    encoding=st.sampled_from(
        [
            "rgb8",
            "bgra16",
            "mono8",
            "bayer_rggb8",
            "bayer_gbrg16",
            "yuyv",
            "nv12",
            "nv21",
            "nv24",
            "32FC1",
            "",
        ]
    ),
    sides=st.tuples(*[st.integers(0, 9) | st.just(2**32 - 1)] * 2),
    step=st.integers(0, 80),
    planes=st.sampled_from([1, 1.5, 3]),
    spare=st.sampled_from([0, 0, 0, -1, 1]),
)
def test_any_message_gives_a_picture_of_its_stated_size_or_a_clear_error(
    encoding, sides, step, planes, spare
):
    length = int(np.clip(sides[0] * step * planes + spare, 0, 3000))
    message = SimpleNamespace(encoding=encoding, step=step, data=bytes(length), is_bigendian=0)
    message.height, message.width = sides
    with contextlib.suppress(UsageError):
        picture = decode(message)
        assert (picture.shape, picture.dtype) == ((*sides, 3), np.uint8)
