"""Videos and folders as people have them. Picture N has 8 N of red, so that it can be told."""

import shutil
import subprocess

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from sim2real_agents.videos import read_video

ALL = list(range(30))


def picture(number):
    pixels = np.full((48, 64, 3), (8 * number, 90, 160), np.uint8)
    pixels[:8] = np.random.default_rng(number).integers(0, 256, (8, 64, 3))  # so that it has bulk
    return Image.fromarray(pixels)


def ffmpeg(*arguments, **keywords):
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-loglevel", "error", *arguments]
    subprocess.run(command, check=True, **keywords)


def film(path, options):
    source = "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "64x48", "-i", "-"
    frames = b"".join(picture(number).tobytes() for number in ALL)
    ffmpeg(*source, *options.split(), path, input=frames)
    return path


UNEVEN = "-vf setpts=N+N*N/9 -fps_mode passthrough"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("phone.mp4", UNEVEN),
        ("screen.MKV", UNEVEN),
        ("same stamps.mkv", "-c:v mjpeg -bsf:v setts=ts=80*floor(N/2)"),
        ("camcorder.MTS", "-f mpegts -c:v libx264"),
        ("old.mpg", "-q:v 2"),
        ("pi.h264", ""),
        ("pi.mjpeg", "-q:v 2"),
        ("stream", "-f mjpeg -q:v 2"),
        ("stream.jpg", "-f mjpeg -q:v 2"),
        ("stream.ppm", "-f image2pipe -c:v ppm"),
        ("stream.png", "-f image2pipe -c:v png"),
        ("animation.png", "-f apng"),
        ("100%d: café.dat", "-f flv -q:v 2"),
        ("sound.avi", "-f lavfi -i sine=d=2 -q:v 2"),
        ("loop.gif", "-vf split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"),
    ],
)
def test_each_stored_frame_comes_out_once_and_in_order(read, tmp_path, name, options):
    video = film(tmp_path / name, options)
    assert read(video) == ([f"{video.stem}_{number:06d}" for number in ALL], ALL, "")


def test_frames_that_an_edit_list_hides_come_out_too(read, tmp_path):
    ffmpeg("-ss", "0.5", "-i", film(tmp_path / "a.mp4", ""), "-c", "copy", tmp_path / "b.mov")
    assert read(tmp_path / "b.mov")[1:] == (ALL, "")


def test_a_phones_video_is_turned_upright(tmp_path):
    ffmpeg(
        "-display_rotation",
        "90",
        "-i",
        film(tmp_path / "a.mp4", ""),
        "-c",
        "copy",
        "b.mp4",
        cwd=tmp_path,
    )
    stored, turned = (next(read_video(tmp_path / name)) for name in ("a.mp4", "b.mp4"))
    np.testing.assert_allclose(turned, np.rot90(stored), atol=4)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mkv", "-bf 0"), ("a.mp4", "-bf 0 -movflags faststart"), ("a.avi", "-q:v 2")],
)
def test_a_cut_video_gives_its_whole_frames_and_says_so(read, tmp_path, name, options):
    video = film(tmp_path / name, options)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    _, shown, warning = read(video)
    assert 5 < len(shown) < 30
    assert shown == ALL[: len(shown)]
    assert f"cut short or damaged, and gave {len(shown)} frames" in warning


def test_an_avi_that_ends_between_two_frames_says_so(read, tmp_path):
    video = film(tmp_path / "a.avi", "-q:v 2")
    video.write_bytes(b"00dc".join(video.read_bytes().split(b"idx1")[0].split(b"00dc")[:-10]))
    assert "gave 20 frames" in read(video)[2]


@pytest.mark.parametrize(("name", "kind"), [("photo", "JPEG"), ("a.tga", "TGA"), ("a.jpg", "PNG")])
def test_a_picture_is_known_by_its_contents(read, tmp_path, name, kind):
    picture(3).save(tmp_path / name, kind)
    assert read(tmp_path / name) == ([(tmp_path / name).stem], [3], "")


def test_what_is_no_picture_or_video_gets_the_kinds_that_are_read(cli_error, shipped, tmp_path):
    (tmp_path / "notes.txt").write_text("FFmpeg would draw these lines as a video.\n" * 99)
    (tmp_path / "list.txt").write_text("ffconcat version 1.0\nfile a.avi\n")
    film(tmp_path / "a.avi", "")
    shutil.make_archive(tmp_path / "policy", "zip", shipped.save(tmp_path / "policy"))
    for name in ("notes.txt", "list.txt", "policy.zip"):
        error = cli_error("inspect", tmp_path / name)
        assert all(kind in error for kind in (name, ".png", "video", "bag", "unzipped", "bundle"))
    (tmp_path / "a.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(99))
    assert "save it as a JPEG" in cli_error("read-boards", tmp_path / "a.HEIC")


def test_a_folder_gives_all_that_can_be_read_and_counts_the_rest(read, tmp_path):
    photos, elsewhere = tmp_path / "photos", tmp_path / "elsewhere"
    photos.mkdir()
    elsewhere.mkdir()
    picture(1).save(photos / "a.jfif")
    picture(2).save(photos / "b.avif")
    picture(3).save(elsewhere / "c.png")
    picture(4).save(photos / "stack.tif", save_all=True, append_images=[picture(5), picture(6)])
    (photos / "day2").symlink_to(elsewhere)
    (elsewhere / "loop").symlink_to(photos)
    (photos / "gone.png").symlink_to(tmp_path / "nowhere.png")
    (photos / "c.jpg").write_bytes((photos / "a.jfif").read_bytes()[:900])
    for name in ("d.heic", "z.jpg", ".DS_Store", "drive.bag"):
        (photos / name).touch()
    names, shown, warning = read(photos)
    assert (names, shown) == (["a", "b", "day2/c", "stack"], [1, 2, 3, 4])
    for count in ("4 other files (d.heic", "2 unreadable pictures", "2 later pages"):
        assert count in warning


def test_a_data_sets_own_metadata_does_not_make_it_a_bag(read, tmp_path):
    picture(1).save(tmp_path / "a.png")
    (tmp_path / "metadata.yaml").write_text("camera: phone")
    assert read(tmp_path)[:2] == (["a"], [1])


def test_one_empty_picture_costs_no_other_its_mask(cli, cli_error, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    (photos / "z.jpg").touch()
    assert "z.jpg" in cli_error("segment", "line", photos, "--out", tmp_path / "masks")
    picture(1).save(photos / "a.png")
    assert cli("segment", "line", photos, "--out", tmp_path / "masks")["frames"] == 1
    assert (tmp_path / "masks" / "a.png").is_file()
