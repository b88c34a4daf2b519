import shlex
import shutil

from checkout import GATES
from ray_nodes import deadly_evaluation, on_two_nodes
from sim2real_agents import load_policy

SWEEP = shlex.split(
    "train line --algo bc --observation waypoints --recipe frames=500 --recipe steps=20 "
    "--episodes 2 --set line=paper --set time_limit_s=2 --sweep seed=0,1"
)
BRIEF = "--set", "image_size=16,16", "--set", "gates=1"
STRESS = "stress", "expert", "--task", GATES, "--episodes", 2, *BRIEF


def test_two_ray_nodes_give_what_this_machine_does_though_a_worker_is_killed(
    cli, cli_error, one_process, tmp_path
):
    evaluation = deadly_evaluation(tmp_path)
    scores, report, runs = on_two_nodes(
        tmp_path,
        evaluation,
        [*STRESS, "--out", tmp_path / "far.html"],
        [*SWEEP, "--out", tmp_path / "far"],
    )
    assert (tmp_path / "died").exists()
    assert scores == cli(*evaluation)
    assert report["factors"] == cli(*STRESS, "--out", tmp_path / "near.html")["factors"]

    def actor(run):
        return load_policy(run["bundle"]).networks["actor"].data

    # This machine finishes the cluster's sweep, of which one run is lost.
    kept, lost = (actor(runs[f"seed={seed}"]) for seed in (0, 1))
    shutil.rmtree(tmp_path / "far" / "seed=1")
    again = cli(*SWEEP, "--out", tmp_path / "far", "--resume")
    assert again["seed=0"] == runs["seed=0"]  # its times too, so it did not run again
    assert actor(again["seed=1"]) == lost != kept
    assert "already exists" in cli_error(*SWEEP, "--out", tmp_path / "far")
    assert "batch was" in cli_error(
        *SWEEP, "--out", tmp_path / "far", "--resume", "--recipe", "batch=9"
    )
