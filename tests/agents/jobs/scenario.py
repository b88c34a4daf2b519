"""`scenario.py FOLDER GATES SWEEP...`, in namespaces of its own, prints what two Ray nodes gave."""

import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

FOLDER, GATES, ADDRESS = Path(sys.argv[1]), sys.argv[2], "127.0.0.1:6399"
RAY = str(Path(sys.executable).with_name("ray"))
NODE = "--block --num-cpus=1 --node-ip-address=127.0.0.1 --object-store-memory=100000000"
HEAD = "--head --port=6399 --include-dashboard=false --disable-usage-stats"
# The first worker to use it dies.
CONTROLLER = """
import os, pathlib
def act(picture):
    mark = pathlib.Path({mark!r})
    if not mark.exists():
        mark.touch()
        os.kill(os.getpid(), 9)
    return [0.8, (picture.mean() - 100) / 500, 0, 0]
"""


def sim2real(*words):
    command = [sys.executable, "-m", "sim2real_cli", *map(str, words), "--json"]
    return json.loads(subprocess.check_output(command, timeout=240))


os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token"}
os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex()
for index, options in enumerate([HEAD, f"--address={ADDRESS}"]):
    log = FOLDER / f"node{index}.log"
    with log.open("w") as output:
        words = [sys.executable, "-u", RAY, "start", *NODE.split(), *options.split()]
        node = subprocess.Popen(words, stdout=output, stderr=output)
    while "runtime started" not in log.read_text():
        assert node.poll() is None, log.read_text()
        time.sleep(0.2)
(FOLDER / "dying.py").write_text(CONTROLLER.format(mark=str(FOLDER / "died")))
evaluation = "eval", f"{FOLDER}/dying.py:act", "--episodes", 40, "--set", "image_size=16,16"
results = {"eval": [sim2real(*evaluation, "--ray", ADDRESS), sim2real(*evaluation)]}
stress = "stress", "expert", "--task", GATES, "--episodes", 2, "--set", "image_size=16,16"
results["stress"] = [
    sim2real(*stress, "--out", FOLDER / "far.html", "--ray", ADDRESS)["factors"],
    sim2real(*stress, "--out", FOLDER / "near.html")["factors"],
]
results["train"] = sim2real(*sys.argv[3:], "--out", FOLDER / "far", "--ray", ADDRESS)
print(json.dumps(results))
