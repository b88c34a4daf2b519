"""`deploy --driver` and `RobotBridge`, with their real processes and a driver in a user's file."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from checkout import EXAMPLES
from sim2real_bridges import RobotBridge, RobotFault, SimulatedDriver
from sim2real_envs import UsageError

pytestmark = pytest.mark.timed

PROFILE = EXAMPLES / "raspberry_pi" / "robot.toml"
USERS_FILE = f"""
import ctypes, json, os, pathlib, resource, sys, time
sys.path.append({str(Path(__file__).parent)!r})
from puppet import Puppet
from sim2real_bridges import Frame, RobotDriver
here = pathlib.Path(__file__).parent

def order():
    return (here / "order").read_text() if (here / "order").exists() else ""

def act(picture):
    return [1, 0]

class Robot(RobotDriver):
    def __init__(self):
        self.was_plugged_first = not order()
        self.puppet, self.log = Puppet(size=[120, 160]), (here / "log").open("a", buffering=1)

    def read_frame(self):
        time.sleep(1 / 30)
        if order() == "full disk":
            # Python ignores SIGXFSZ, so a write past the limit fails
            resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))
        if order() == "hang":
            ctypes.PyDLL(None).sleep(60)  # and holds the GIL
        if order() == "raise":
            raise OSError("the cable came out")
        self.puppet.settings["frames"] = "covered" if order() == "cover" else "live"
        return Frame(*self.puppet.frame(time.time()))

    def send(self, command):
        if order() == "unplug" and self.was_plugged_first:
            raise OSError("the port has gone")
        print(json.dumps([time.monotonic(), os.getpid(), any(command)]), file=self.log)
"""


def wait_for(condition):
    deadline_s = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.01)
    return result


class Deployment:
    def __init__(self, folder, *options):
        self.folder = folder
        (folder / "mine.py").write_text(USERS_FILE)
        (folder / "log").touch()
        command = "deploy", "mine.py:act", "--robot", PROFILE, "--driver", "mine.py:Robot", "--json"
        with (folder / "errors").open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "sim2real_cli", *command, *options],
                cwd=folder,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        wait_for(lambda: sum(moves for *_, moves in self.commands) > 15 or self.process.poll())
        assert self.process.poll() is None, self.errors
        self.commander = psutil.Process(self.commands[-1][1])
        self.family = psutil.Process(self.process.pid).children(recursive=True)

    @property
    def commands(self):
        return list(map(json.loads, (self.folder / "log").read_text().split("\n")[:-1]))

    @property
    def errors(self):
        return (self.folder / "errors").read_text()

    def order(self, text):
        (self.folder / "order").write_text(text)

    def stopped_s(self):
        """When the last stop began, once every process has ended."""
        self.process.wait(60)
        wait_for(lambda: not any(map(is_alive, self.family)))
        commands = self.commands
        return commands[max(index for index, each in enumerate(commands) if each[2]) + 1][0]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def deploy(tmp_path):
    started = []
    yield lambda *options: started.append(Deployment(tmp_path, *options)) or started[-1]
    for each in started:
        each.process.kill()
        each.process.communicate()


@pytest.mark.parametrize(
    ("mishap", "cause", "within_s"),
    [
        (lambda run: run.process.kill(), None, 0.5),
        (
            lambda run: run.commander.kill(),
            "could not send a stop, so another has stopped the robot",
            0.5,
        ),
        (lambda run: [each.kill() for each in run.family[::-1]], "another has stopped", 10),
        (lambda run: run.order("hang"), "died, hung", 1.6),
        (lambda run: run.order("unplug"), "so another has stopped the robot", 1.6),
        (lambda run: run.order("raise"), r"mine.py.*the cable came out", 0.5),
    ],
    ids=[
        "policy killed",
        "commander killed",
        "standby killed too",
        "driver hangs",
        "motors lost",
        "driver fails",
    ],
)
def test_the_robot_stops_whichever_process_fails(deploy, mishap, cause, within_s):
    run = deploy()
    since_s = time.monotonic()
    mishap(run)
    assert run.stopped_s() - since_s < within_s
    if cause:
        assert run.process.returncode == 1
        assert re.search(cause, run.errors.splitlines()[-1])


def test_a_second_deployment_through_the_same_driver_is_refused(deploy, cli_error):
    run = deploy()
    options = "--robot", PROFILE, "--driver", f"{run.folder}/mine.py:Robot"
    assert "already commands" in cli_error("deploy", f"{run.folder}/mine.py:act", *options)
    assert run.process.poll() is None


@pytest.mark.parametrize("name", ["cut.bag", "cut"])
@pytest.mark.parametrize("ending", ["kill", "full disk"])
def test_a_recording_that_is_cut_short_can_be_read(deploy, cli, name, ending):
    run = deploy("--record", name)
    bag = run.folder / name
    if ending == "kill":
        for process in [*run.family[::-1], run.process]:
            process.send_signal(signal.SIGSTOP)
        for process in [*run.family[::-1], run.process]:
            process.kill()
    else:
        run.order(ending)
        run.stopped_s()
        assert "was cut short" in run.errors.splitlines()[-1]
    frames = cli("inspect", bag)["frames"]
    assert frames >= 3
    if name.endswith(".bag") and shutil.which("rosbag"):
        subprocess.run(["rosbag", "reindex", "--quiet", bag], check=True)
        count = "rosbag", "info", "--yaml", "--key", "messages", bag
        assert int(subprocess.check_output(count)) > frames


class Page:
    def __init__(self, run):
        self.port = int(re.search(r"localhost:(\d+)", run.errors)[1])

    def ask(self, method, path, **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=20)
        connection.request(method, path, headers=headers)
        return connection.getresponse()

    def events(self):
        lines = self.ask("GET", "/events")
        return (json.loads(line[5:]) for line in lines if line.startswith(b"data:"))


def test_only_the_views_own_page_can_press_its_stop_button(deploy):
    run = deploy("--view", "--view-port", "0")
    page = Page(run)
    sockets = psutil.Process(run.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    token = {"X-Token": re.search(r'"X-Token": "(.+?)"', page.ask("GET", "/").read().decode())[1]}
    assert page.ask("GET", "/", Host="other.example").status == 403
    for headers in ({}, {"X-Token": "guess"}, token | {"Origin": "http://other.example"}):
        assert page.ask("POST", "/stop", **headers).status == 403
    events = page.events()
    shown = next(event for event in events if len(event["pictures"]) == 2)
    assert (shown["state"], shown["command"][0]) == ("running", pytest.approx(0.3))
    since_s = time.monotonic()
    assert page.ask("POST", "/stop", **token).status == 200
    assert list(events)[-1]["state"] == "stopped: the stop button"
    assert run.stopped_s() - since_s < 0.5
    assert run.process.returncode == 0


def test_the_view_says_why_the_robot_stopped(deploy):
    run = deploy("--view", "--view-port", "0")
    events = Page(run).events()
    run.order("cover")
    last = list(events)[-1]
    assert last["is_fault"]
    assert "is the lens covered" in last["state"]


def test_a_drone_is_rehearsed_from_takeoff_to_the_lines_end_with_no_ros(cli):
    line = "line=[(0, 0), (0.8, 0), (1.5, 0.4), (2, 1)]"
    options = "--driver", "simulated", "--takeoff", "--set", line, "--set", "speed=3"
    summary = cli("deploy", "line", "--robot", "bebop", *options)
    assert summary["stopped_by"] == "success in the simulator"
    assert 1.5 < summary["distance_m"] < 3


def test_a_line_of_another_colour_is_reported_as_lost(cli_error):
    options = "--set", "cue_color=yellow", "--set", "randomize=0", "--set", "floor=white"
    error = cli_error("deploy", "line", "--robot", "bebop", "--driver", "simulated", *options)
    assert "the line is lost" in error


def test_the_detective_is_rehearsed_with_its_referee(cli):
    options = "--set", "randomize=0", "--set", "npcs=False", "--set", "speed=4"
    summary = cli("deploy", "detective", "--robot", "enph353", "--driver", "simulated", *options)
    assert len(summary["answers"]) == 8
    assert summary["teleports"] == 0


def test_a_driver_that_cannot_serve_the_robot_is_refused():
    with pytest.raises(UsageError, match="and not a driver"):
        RobotBridge(PROFILE, SimulatedDriver(PROFILE))
    with pytest.raises(RobotFault, match="bebop is steered by its odometry"):
        RobotBridge("bebop", partial(SimulatedDriver, PROFILE)).reset()
