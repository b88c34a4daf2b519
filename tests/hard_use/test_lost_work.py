"""Whole commands that are stopped, killed, started twice or given a full disk."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import psutil
import pytest
from PIL import Image
from safetensors import safe_open

from sim2real_agents import load_segmenter
from sim2real_agents.evaluation.masks import segment_files
from sim2real_agents.jobs.folders import claimed, reserved
from sim2real_agents.training.logs import Log
from sim2real_agents.training.run import Run
from sim2real_envs import UsageError
from sim2real_envs.engine import simulator
from sim2real_envs.engine.kernels.jit import kernel
from sim2real_envs.files import write_json

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="it uses Linux's signals and mounts"
)
SIM2REAL = sys.executable, "-m", "sim2real_cli"
CLONING = shlex.split(
    "train line --algo bc --observation waypoints --recipe frames=500 --recipe steps=400 "
    "--episodes 1"
)
PHOTOS = 60


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for index in range(PHOTOS):
        picture = np.full((90, 120, 3), 170, np.uint8)
        picture[:, 20 + index : 24 + index] = 8, 72, 165
        Image.fromarray(picture).save(folder / f"{index:02d}.png")
    return folder


@pytest.fixture(scope="module")
def masks(photos):
    segmenter = load_segmenter("line")
    found = {name: segmenter(picture[None])[0] for name, picture in contents(photos).items()}
    assert len({ids.tobytes() for ids in found.values()}) == PHOTOS
    return found


def contents(folder):
    """It fails on anything but pictures, hidden or not."""
    return {path.name: np.array(Image.open(path)) for path in folder.iterdir()}


def start(*words):
    return subprocess.Popen(
        [*SIM2REAL, *map(str, words)],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under nohup
    )


def on_small_disk(folder, size, script):
    """Run a shell script in `folder`, with a volume of its own at `disk`. Gives its stderr."""
    (folder / "disk").mkdir()
    mounted = f"mount -t tmpfs -o size={size} tmpfs disk"
    shell = "unshare", "--map-root-user", "--mount", "sh", "-ec"
    if not shutil.which("unshare") or subprocess.run([*shell, mounted], cwd=folder).returncode:
        pytest.skip("a volume of its own needs a mount namespace")
    script = f'{mounted}; sim2real() {{ {shlex.join(SIM2REAL)} "$@"; }}; {script}'
    result = subprocess.run([*shell, script], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr


def test_segment_names_a_volume_that_fills_and_goes_on_when_it_has_room(photos, masks, tmp_path):
    segment = f"sim2real segment line {photos} --out disk"
    script = f"""mkdir disk/lost+found; {segment} && exit 1; ls disk > kept
        mount -o remount,size=1m disk; {segment}; rmdir disk/lost+found; cp -r disk copy"""
    error = on_small_disk(tmp_path, "128k", script).splitlines()[-1]
    assert f"No space left on device: '{tmp_path}/disk/" in error
    assert {"00.png", "UNFINISHED.json"} < set((tmp_path / "kept").read_text().split())
    np.testing.assert_equal(contents(tmp_path / "copy"), masks)


def test_the_working_folder_is_filled_and_never_replaced(
    cli, photos, shipped, tmp_path, monkeypatch
):
    for name, write in {
        "00.png": lambda: cli("segment", "line", photos / "00.png", "--out", "."),
        "policy.json": lambda: shipped.save("."),
    }.items():
        (tmp_path / name / ".partial-of-a-killed-command").mkdir(parents=True)
        monkeypatch.chdir(tmp_path / name)
        write()
        assert Path(name).is_file()
    (tmp_path / "empty").mkdir()
    with pytest.raises(UsageError, match="is a folder"):
        write_json(tmp_path / "empty", {})


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_stopped_segment_keeps_its_masks_in_sight_and_goes_on(
    cli, cli_error, photos, masks, tmp_path, name
):
    words = "segment", "line", photos, "--out", tmp_path / "out"
    first = tmp_path / "out" / "00.png"
    with start(*words) as process:
        while not first.exists():
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(signal.SIGSTOP)
        refusal = cli_error(*words)
        process.send_signal(signal.Signals[name])
        process.send_signal(signal.SIGCONT)
        assert name == "SIGKILL" or "repeat the command" in process.stderr.read()
    assert "another run" in refusal
    assert (tmp_path / "out" / "UNFINISHED.json").is_file()
    written_ns = first.stat().st_mtime_ns
    assert cli(*words)["frames"] == PHOTOS
    assert first.stat().st_mtime_ns == written_ns
    np.testing.assert_equal(contents(tmp_path / "out"), masks)
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]
    assert "already exists" in cli_error(*words)


def test_masks_outlive_an_input_that_fails_and_none_goes_stale(
    cli, cli_error, photos, masks, tmp_path
):
    def failing():
        yield from ((name, np.array(Image.open(photos / "09.png"))) for name in ("00", "01"))
        raise UsageError("the card was pulled out")

    source = shutil.copytree(photos, tmp_path / "in", ignore=shutil.ignore_patterns("[1-9]*"))
    out = source / "masks"
    with pytest.raises(UsageError, match="pulled out"):
        segment_files(load_segmenter("line"), failing(), out, source_name=str(source))
    np.testing.assert_array_equal(Image.open(out / "00.png"), masks["09.png"])
    (out / "01.png").write_bytes(b"")
    assert "another input" in cli_error("segment", "line", photos, "--out", out)
    assert "or segmenter" in cli_error("segment", "campus", source, "--out", out)
    assert cli("segment", "line", source, "--out", out)["frames"] == 10
    np.testing.assert_equal(contents(out), {n: ids for n, ids in masks.items() if n < "1"})


def test_two_runs_cannot_share_a_folder_that_is_still_empty(cli_error, tmp_path):
    with claimed(out := tmp_path / "runs" / "two"):
        assert "another run" in cli_error(*CLONING, "--out", out)
        assert "another run" in cli_error("adapt", "--source-only", "--out", out)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "option", "name"), [("play", "--video", "a.mp4"), ("stress", "--out", "a.html")]
)
def test_two_commands_cannot_share_a_file_that_is_yet_to_come(
    cli_error, tmp_path, command, option, name
):
    with reserved(tmp_path / name):
        assert "another run" in cli_error(command, "expert", option, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_stopped_sweep_goes_on_from_its_checkpoints_and_counts_all_its_time(
    cli, cli_error, one_process, short_episodes, tmp_path
):
    words, run = (*CLONING, "--sweep", "seed=3", "--out", tmp_path), tmp_path / "seed=3"
    with start(*words) as process:
        next(line for line in process.stderr if line.startswith("driver"))
        for child in (children := psutil.Process(process.pid).children()):
            child.suspend()  # so that it cannot finish first on a busy machine
        try:
            refusal = cli_error(*words, "--resume")
            process.terminate()
            time.sleep(0.5)
        finally:
            for child in children:
                child.resume()
        assert process.stderr.read().splitlines()[-1].endswith("--resume")
    assert "another run" in refusal
    with safe_open(run / "checkpoints" / "driver.safetensors", "np") as checkpoint:
        assert 40 <= int(checkpoint.metadata()["step"]) < 400
    first_s = json.loads((run / "run.json").read_text())["times"]["learning_seconds"]

    resumed = cli(*words, "--resume")["seed=3"]
    assert 0 < first_s < resumed["learning_seconds"] < resumed["total_seconds"]
    again = cli(*CLONING, "--seed", 3, "--out", run, "--resume")
    assert again["learning_seconds"] == resumed["learning_seconds"]
    assert again["total_seconds"] > resumed["total_seconds"]


def test_a_killed_run_counts_its_time_up_to_its_checkpoint(tmp_path):
    with Run(tmp_path, {}).phase("phase", {"weights": np.zeros(1)}, 0, 1) as reached:
        time.sleep(0.2)
        reached(1)
    assert Run(tmp_path, {}, resume=True).times()["learning_seconds"] >= 0.2


def test_a_run_that_stored_no_times_has_them_from_its_logs(tmp_path):
    write_json(tmp_path / "run.json", {"format_version": 1, "settings": {}})
    for _ in range(2):
        log = Log(tmp_path / "logs")
        time.sleep(0.1)
        log.add("loss", 1.0, 1)
    assert Run(tmp_path, {}, resume=True).times()["learning_seconds"] >= 0.2


def test_training_on_a_disk_that_fills_ends_in_one_line_with_the_path(tmp_path):
    script = f"sim2real {shlex.join(CLONING)} --recipe steps=9000 --out disk && exit 1; true"
    error = on_small_disk(tmp_path, "8k", script).splitlines()[-1]
    assert "No space left on device: 'disk/logs/" in error


def doubled(value):
    return 2 * value


def zeroed_code(data):
    start = data.index(b"\x7fELF") + 64
    return data[:start] + bytes(64) + data[start + 64 :]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-99], zeroed_code, None])
def test_a_damaged_kernel_is_compiled_and_cached_again(tmp_path, monkeypatch, damage):
    def hits():
        function = kernel(doubled)
        assert (function(21), function(0.25)) == (42, 0.5)
        return function.stats.cache_hits.total()

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert hits() == 0
    path, other = tmp_path.rglob("*.nbc")  # the other is whole, but for other arguments
    path.write_bytes(damage(path.read_bytes()) if damage else other.read_bytes())
    assert hits() < 2
    assert hits() == 2


def test_a_command_runs_with_a_damaged_cache_on_a_full_disk(tmp_path):
    command = "sim2real eval expert --episodes 1 --set image_size=16,16"
    cache = simulator._act.stats.cache_path
    used = f"find {cache} -name '*.nbc' -newer started"  # a whole cache may not fit
    script = f"""touch started; {command}; mkdir disk/{cache.name}; cp $({used}) disk/*/
        truncate -s 0 disk/*/_act-*.nbc; cat /dev/zero > disk/filler || true
        NUMBA_CACHE_DIR=disk {command}"""
    assert on_small_disk(tmp_path, "32m", script).count("cannot write to disk") == 1
