"""Runs commands on two Ray nodes. As a script, it is the part within their namespaces."""

import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ADDRESS = "127.0.0.1:6399"
NODE = "--block --num-cpus=1 --node-ip-address=127.0.0.1 --object-store-memory=100000000"
HEAD = "--head --port=6399 --include-dashboard=false --disable-usage-stats"
# Ray probes outside addresses, so it gets a network with nothing but loopback. Its processes
# end with their namespace.
ISOLATED = shlex.split("unshare --net --pid --mount-proc --kill-child sh -c")
ISOLATED += ['ip link set lo up && "$@"', "sh"]
CONTROLLER = """
import os, pathlib
def act(picture):
    mark = pathlib.Path({mark!r})
    if not mark.exists():
        mark.touch()
        os.kill(os.getpid(), 9)
    return [0.8, (picture.mean() - 100) / 500, 0, 0]
"""


def deadly_evaluation(folder):
    """A command whose controller kills the first process to use it, and leaves the file `died`."""
    (folder / "dying.py").write_text(CONTROLLER.format(mark=str(folder / "died")))
    return "eval", f"{folder}/dying.py:act", "--episodes", 40, "--set", "image_size=16,16"


def on_two_nodes(folder, *commands, python=sys.executable):
    """The JSON of each command."""
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("a network namespace needs Linux, root and iproute2")
    words = json.dumps([list(map(str, command)) for command in commands])
    script = [*ISOLATED, python, __file__, folder, words]
    return json.loads(subprocess.check_output(script, timeout=500))


def _start_nodes(folder):
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token"}
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex()
    ray = Path(sys.executable).with_name("ray")
    for index, options in enumerate([HEAD, f"--address={ADDRESS}"]):
        log = folder / f"node{index}.log"
        with log.open("w") as output:
            words = [sys.executable, "-u", ray, "start", *NODE.split(), *options.split()]
            node = subprocess.Popen(words, stdout=output, stderr=output)
        while "runtime started" not in log.read_text():
            assert node.poll() is None, log.read_text()
            time.sleep(0.2)


def _sim2real(words):
    command = [sys.executable, "-m", "sim2real_cli", *words, "--ray", ADDRESS, "--json"]
    return json.loads(subprocess.check_output(command, timeout=240))


if __name__ == "__main__":
    _start_nodes(Path(sys.argv[1]))
    print(json.dumps(list(map(_sim2real, json.loads(sys.argv[2])))))
