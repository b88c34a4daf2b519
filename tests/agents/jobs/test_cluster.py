import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from checkout import GATES
from sim2real_agents import load_policy

SWEEP = shlex.split(
    "train line --algo bc --observation waypoints --recipe frames=500 --recipe steps=20 "
    "--episodes 2 --set line=paper --sweep seed=0,1"
)
# Ray probes outside addresses, so it gets a network with nothing but loopback. Its processes
# end with their namespace.
ISOLATED = shlex.split("unshare --net --pid --mount-proc --kill-child sh -c")
ISOLATED += ['ip link set lo up && "$@"', "sh"]


def test_two_ray_nodes_give_what_this_machine_does_though_a_worker_is_killed(
    cli, cli_error, tmp_path
):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("a network namespace needs Linux, root and iproute2")
    scenario = [sys.executable, Path(__file__).with_name("scenario.py"), tmp_path, GATES, *SWEEP]
    results = json.loads(subprocess.check_output([*ISOLATED, *scenario], timeout=500))
    assert (tmp_path / "died").exists()
    assert results["eval"][0] == results["eval"][1]
    assert results["stress"][0] == results["stress"][1]

    def actor(run):
        return load_policy(run["bundle"]).networks["actor"].data

    # This machine finishes the cluster's sweep, of which one run is lost.
    kept, lost = (actor(results["train"][f"seed={seed}"]) for seed in (0, 1))
    shutil.rmtree(tmp_path / "far" / "seed=1")
    again = cli(*SWEEP, "--out", tmp_path / "far", "--resume")
    assert again["seed=0"] == results["train"]["seed=0"]  # its times too, so it did not run again
    assert actor(again["seed=1"]) == lost != kept
    assert "already exists" in cli_error(*SWEEP, "--out", tmp_path / "far")
    assert "batch was" in cli_error(
        *SWEEP, "--out", tmp_path / "far", "--resume", "--recipe", "batch=9"
    )
