"""Bags as recorders and robots leave them. Picture N has 8 N of red, so that it can be told."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from sim2real_envs import UsageError

ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.LATEST)
TYPE, START_NS = "sensor_msgs/msg/CompressedImage", 1_700_000_000 * 10**9
ALL = list(range(10))


def png(number):
    pixels = np.full((24, 32, 3), (160, 90, 8 * number), np.uint8)
    pixels[:8] = np.random.default_rng(number).integers(0, 256, (8, 32, 3))  # so that it has bulk
    return cv2.imencode(".png", pixels)[1].tobytes()


def serialised(data, store):
    header = [store.types["builtin_interfaces/msg/Time"](0, 0), ""]
    header = store.types["std_msgs/msg/Header"](*([0] if store is ROS1 else []), *header)
    message = store.types[TYPE](header, "png", np.frombuffer(data, np.uint8))
    return bytes((store.serialize_ros1 if store is ROS1 else store.serialize_cdr)(message, TYPE))


def write(path, kind, numbers=ALL, compression=None, spoil=None):
    """Give the file that holds the messages. `spoil` has other bytes for some numbers."""
    path.parent.mkdir(exist_ok=True)
    if kind == "bag":
        store, writer = ROS1, rosbag1.Writer(path)
        writer.chunk_threshold = 3000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if kind == "mcap" else "SQLITE3"]
        store, writer = ROS2, rosbag2.Writer(path, version=9, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        camera = writer.add_connection("/camera", TYPE, typestore=store)
        # A service's definition is no message's, and cannot be parsed as one.
        digest = {"md5sum" if kind == "bag" else "rihs01": "0"}
        writer.add_connection("/lamp", "lamp/msg/Switch_Event", msgdef="bool on\n---\n?", **digest)
        for number in numbers:
            data = (spoil or {}).get(number, serialised(png(number), store))
            writer.write(camera, START_NS + number * 10**8, data)
    return path if kind == "bag" else next(path.glob(f"*.{kind}*"))


@pytest.mark.parametrize(
    ("kind", "compression"),
    [
        *(("bag", compression) for compression in (None, "BZ2", "LZ4")),
        *(("db3", compression) for compression in (None, "MESSAGE", "FILE")),
        *(("mcap", compression) for compression in (None, "MESSAGE", "FILE", "STORAGE")),
    ],
)
def test_a_bag_is_known_by_its_contents(read, cli, tmp_path, kind, compression):
    bag = tmp_path / "drive #1.bag"
    file = write(tmp_path / "drive", kind, compression=compression)
    file = (tmp_path / "drive").rename(bag) / ("" if kind == "bag" else file.name)
    assert read(bag)[1:] == read(file)[1:] == (ALL, "")
    if kind != "bag":
        (bag / "metadata.yaml").write_text("rosbag2_bagfile_information: {")
        assert read(bag)[1:] == (ALL, "")
        (bag / "metadata.yaml").unlink()
        assert read(bag)[1:] == (ALL, "")
    for name in ("UP.BAG", "download"):
        described = cli("inspect", shutil.copy(file, tmp_path / name))
        assert (described["frames"], round(described["seconds"], 3)) == (10, 0.9)


@pytest.mark.parametrize("kind", ["bag", "mcap"])
def test_a_file_cut_at_any_byte_gives_every_picture_that_is_whole(read, tmp_path, kind):
    whole, cut = write(tmp_path / "drive", kind).read_bytes(), tmp_path / f"cut.{kind}"
    ends = np.array([whole.index(png(number)) + len(png(number)) for number in ALL])
    for size in (*range(0, len(whole), 97), *ends, *(ends - 1)):
        cut.write_bytes(whole[:size])
        if size < ends[0]:
            with pytest.raises(UsageError, match=r"cannot read .* as a bag") as refusal:
                read(cut)
            assert not size or re.search("rosbag reindex|mcap recover", str(refusal.value))
        else:
            _, shown, warning = read(cut)
            assert shown == ALL[: np.count_nonzero(ends <= size)]
            assert "cut short" in warning or shown == ALL


@pytest.mark.parametrize(("kind", "compression"), [("bag", "BZ2"), ("bag", "LZ4"), ("db3", None)])
def test_a_cut_in_packed_data_costs_only_what_is_near_it(read, tmp_path, kind, compression):
    file = write(tmp_path / "drive", kind, range(30), compression)
    file.write_bytes(file.read_bytes()[:-9000])
    _, shown, warning = read(tmp_path / "drive")
    assert shown == list(range(len(shown)))
    assert 15 <= len(shown) < 30
    assert f"has {len(shown)} whole messages" in warning


def test_damage_in_the_middle_costs_only_the_messages_there(read, tmp_path):
    bag = write(tmp_path / "drive.bag", "bag")
    data = bytearray(bag.read_bytes())
    start = data.index(png(4))
    data[start - 70 : start] = bytes(70)
    bag.write_bytes(data)
    _, shown, warning = read(bag)
    assert shown == [number for number in ALL if number != 4]
    assert "passed over 1 lost message" in warning


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
def test_bad_messages_are_counted_and_the_others_keep_their_numbers(read, tmp_path, kind):
    spoil = {0: b"\0\1\0\0junk", 4: serialised(b"", ROS1 if kind == "bag" else ROS2)}
    names, shown, warning = read(write(tmp_path / "a", kind, spoil=spoil))
    assert shown == [1, 2, 3, 5, 6, 7, 8, 9]
    assert names == [f"a_{number:06d}" for number in shown]
    assert "passed over 2 unreadable messages" in warning
    with pytest.raises(UsageError, match="nothing on /camera"):
        read(write(tmp_path / "b", kind, [0, 4], spoil=spoil))


def test_grey_pictures_draw_a_warning(read, tmp_path):
    grey = serialised(cv2.imencode(".jpg", np.eye(16, dtype=np.uint8) * 200)[1].tobytes(), ROS1)
    assert "no colour" in read(write(tmp_path / "a.bag", "bag", [0], spoil={0: grey}))[2]


def test_a_split_ros1_bag_is_read_in_order_from_its_folder(read, tmp_path):
    for index in range(11):
        write(tmp_path / f"run_{index}.bag", "bag", [index])
    assert read(tmp_path)[1:] == ([*ALL, 10], "")
    _, shown, warning = read(tmp_path / "run_3.bag")
    assert shown == [3]
    assert "not the 10 numbered like it" in warning
    shutil.copy(tmp_path / "run_3.bag", tmp_path / "run_3.orig.bag")
    (tmp_path / "run_11.bag.active").touch()
    _, shown, warning = read(tmp_path)
    assert shown == [*ALL, 10]
    assert "passed over 2 files" in warning


def test_split_files_go_by_their_numbers_and_other_bags_by_time(read, tmp_path):
    for folder, names in (("split", ("run_9.bag", "run_10.bag")), ("loose", ("a.bag", "b.bag"))):
        write(tmp_path / folder / names[0], "bag", ALL[5:])
        write(tmp_path / folder / names[1], "bag", ALL[:5])
    assert read(tmp_path / "split")[1:] == (ALL[5:] + ALL[:5], "")
    _, shown, warning = read(tmp_path / "loose")
    assert shown == ALL
    assert "2 files are not named as one bag's" in warning


@pytest.mark.parametrize("kind", ["db3", "mcap"])
def test_a_split_ros2_bag_is_read_whole_from_any_of_its_files(read, tmp_path, kind):
    (bag := tmp_path / "run").mkdir()
    names = [f"run_{index}.{kind}" for index in range(3)]
    for index, numbers in enumerate((ALL[:3], ALL[3:7], ALL[7:])):
        write(tmp_path / str(index), kind, numbers).rename(bag / names[index])
    cv2.imwrite(str(bag / "plot.png"), np.zeros((4, 4), np.uint8))
    assert read(bag)[1:] == (ALL, "")
    (bag / "metadata.yaml").write_text(
        f"rosbag2_bagfile_information:\n  relative_file_paths: {names}"
    )
    _, shown, warning = read(bag / names[1])
    assert shown == ALL
    assert "3 files, which were all read" in warning
    (bag / names[2]).unlink()
    _, shown, warning = read(bag)
    assert shown == ALL[:7]
    assert f"{names[2]} is missing" in warning


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_killed_database_gives_all_that_was_committed(read, tmp_path, journal):
    file = write(tmp_path / "run", "db3")
    (file.parent / "metadata.yaml").unlink()
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("CREATE TABLE later AS SELECT * FROM messages WHERE id > 3")
        database.execute("DELETE FROM messages WHERE id > 3")
    recorder = f"""
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.executescript("PRAGMA journal_mode = {journal}; PRAGMA cache_size = 1")
database.executescript("INSERT INTO messages SELECT * FROM later")
for _ in range(30):
    database.execute("INSERT INTO messages SELECT NULL, topic_id, timestamp, data FROM later")
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", recorder, file]).returncode == -9
    before = {path: path.read_bytes() for path in file.parent.iterdir()}
    _, shown, warning = read(file.parent)
    assert shown == ALL
    assert "never closed" in warning
    assert {path: path.read_bytes() for path in file.parent.iterdir()} == before


@pytest.mark.parametrize(("compression", "least"), [("none", 10), ("bz2", 8), ("lz4", 8)])
def test_ros1s_own_recorder_is_read_after_a_kill(read, tmp_path, compression, least):
    if not shutil.which("rosbag"):
        give_up = pytest.fail if os.environ.get("SIM2REAL_REQUIRE_ALL") else pytest.skip
        give_up("ROS 1 is not installed")
    recorder = f"""
import os, genpy, rosbag, sensor_msgs.msg
bag = rosbag.Bag("run.bag.active", "w", {compression!r}, chunk_threshold=3000)
for number, data in enumerate({[png(number) for number in ALL]}):
    bag.write("/camera", sensor_msgs.msg.CompressedImage(data=data), genpy.Time(1 + number))
bag._file.flush()
os.kill(os.getpid(), 9)
"""
    assert subprocess.run(["/usr/bin/python3", "-c", recorder], cwd=tmp_path).returncode == -9
    _, shown, warning = read(tmp_path / "run.bag.active")
    assert shown == ALL[: max(least, len(shown))]
    assert "never closed" in warning


@pytest.mark.parametrize("name", ["run.bag", "run"])
def test_our_own_recorder_is_read_after_a_kill(read, tmp_path, name):
    recorder = """
import os, pathlib, sys
import numpy as np
from sim2real_bridges.driver import Frame
from sim2real_bridges.profile import load_profile
from sim2real_bridges.recordings.recorder import Recorder
recorder = Recorder(pathlib.Path(sys.argv[1]), load_profile("turtlebot4"))
recorder.open()
for number in range(10):
    recorder.add_frame(Frame(np.full((24, 32, 3), (8 * number, 90, 160), np.uint8)), 1 + number)
recorder._thread.submit(os.kill, os.getpid(), 9).result()
"""
    assert subprocess.run([sys.executable, "-c", recorder, tmp_path / name]).returncode == -9
    assert read(tmp_path / name)[1] == ALL


def test_a_cut_bag_is_read_though_reindexing_wrote_over_its_first_chunk(read, tmp_path):
    """ROS 1's own header is 8 bytes longer than that of rosbags, which many tools write with."""
    data = bytearray((bag := write(tmp_path / "a.bag", "bag")).read_bytes())
    padding = data.index(b"  " * 99) - 4
    data[padding : padding + 4] = (4109 + 8 - padding - 4).to_bytes(4, "little")
    data[4109 : 4109 + 8] = b" " * 8
    bag.write_bytes(data[: data.index(png(9))])
    assert read(bag)[1] == ALL[:9]


def test_what_is_only_named_as_a_bag_is_refused(cli_error, tmp_path):
    (tmp_path / "x.bag").write_bytes(png(0))
    assert "x.bag as a bag" in cli_error("inspect", tmp_path / "x.bag")


def test_a_bundle_with_a_bag_in_its_folder_is_still_a_bundle(cli, shipped, tmp_path):
    write(shipped.save(tmp_path / "policy") / "drive.bag", "bag")
    assert cli("inspect", tmp_path / "policy")["kind"] == "bundle"
