"""A private ROS of each version, on loopback. Every node is a process of its own."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from checkout import ROOT

HERE = Path(__file__).parent
ROS2_PYTHON = ROOT / ".venv-ros2" / "bin" / "python"
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])  # three at once share no domain


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, timeout_s=60):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.01)
    return result


class Node:
    def __init__(self, command, environment, log):
        self.log, self.lines = log, []
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                list(map(str, command)),
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            if line.startswith("{"):
                self.lines.append(json.loads(line))

    def tell(self, **changes):
        print(json.dumps(changes), file=self.process.stdin, flush=True)

    def heard(self, topic):
        return [line for line in self.lines if line["topic"] == topic]

    def wait_to_hear(self, topic, condition=lambda line: True):
        return wait_for(lambda: next(filter(condition, self.heard(topic)), None))

    def result(self):
        """The JSON of a command that must succeed."""
        assert self.process.wait(150) == 0, self.log.read_text()
        self._reader.join()
        return self.lines[-1]

    def error(self):
        """The line of a command that must fail."""
        assert self.process.wait(60) == 1, self.log.read_text()
        assert "Traceback" not in self.log.read_text()
        return self.log.read_text().splitlines()[-1]


class Ros:
    wait_for = staticmethod(wait_for)

    def __init__(self, version, folder):
        self.version, self.folder, self.nodes = version, folder, []
        self.python = sys.executable if version == 1 else ROS2_PYTHON
        self.port = free_port()
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        # Nothing of ROS is inherited, because an inherited master may be a real robot's.
        self.environment = {
            k: v for k, v in os.environ.items() if not k.startswith(("ROS_", "RMW_"))
        } | {
            "ROS_HOME": str(folder),
            "PYTHONPATH": os.pathsep.join([str(HERE.parent / "robot"), str(folder), *inherited]),
            "ROS_IP": "127.0.0.1",
            "ROS_MASTER_URI": f"http://127.0.0.1:{self.port}",
            "ROS_DOMAIN_ID": str(1 + 3 * (self.port % 33) + WORKER % 3),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
            "FASTDDS_DEFAULT_PROFILES_FILE": str(HERE / "loopback.xml"),
        }

    def start(self, *command):
        self.nodes.append(
            Node(command, self.environment, self.folder / f"node{len(self.nodes)}.log")
        )
        return self.nodes[-1]

    def sim2real(self, *arguments):
        return self.start(self.python, "-m", "sim2real_cli", arguments[0], "--json", *arguments[1:])

    def script(self, source):
        return self.start(self.python, "-c", source)

    def probe(self, **settings):
        probe = self.start(self.python, HERE / "probe.py", self.version, json.dumps(settings))
        probe.wait_to_hear("ready")
        return probe

    def has_master(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture(params=[1, 2], ids=["ros1", "ros2"])
def ros(request, tmp_path):
    version = request.param
    if not (shutil.which("rosmaster") if version == 1 else ROS2_PYTHON.exists()):
        give_up = pytest.fail if os.environ.get("SIM2REAL_REQUIRE_ALL") else pytest.skip
        give_up(
            "ROS 1 is not installed"
            if version == 1
            else "ROS 2 is not installed: run make ros2-test-venv"
        )
    ros = Ros(version, tmp_path)
    try:
        if version == 1:
            ros.start("rosmaster", "--core", "-p", ros.port)
            wait_for(ros.has_master)
        yield ros
    finally:
        for node in reversed(ros.nodes):
            node.process.terminate()
            node.process.wait(40)
            print(node.log.read_text(), file=sys.stderr)
