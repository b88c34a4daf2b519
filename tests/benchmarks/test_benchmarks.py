"""The benchmarks that span tasks. Each task's own are tested beside it."""

import pytest
from PIL import Image

from checkout import ROOT
from sim2real_benchmarks import speed, transfer
from sim2real_benchmarks.common import manual, timing
from sim2real_envs import TASKS

PAGE = ROOT / "docs" / "benchmarks.md"


def test_the_page_of_figures_is_what_the_stored_results_give():
    text = PAGE.read_text(encoding="utf-8")
    assert manual.filled(PAGE) == text, "run make docs"
    assert text.count("<!-- bench ") == len(list(PAGE.parent.glob("results/*.json"))) > 0


@pytest.mark.slow
def test_speeds_name_their_pictures_their_machine_and_their_command(cli, tmp_path, monkeypatch):
    interfaces, quick = speed._interfaces, ("one env", "batch of 64", "WaypointObservation")
    monkeypatch.setattr(speed, "_interfaces", lambda t: {k: interfaces(t)[k] for k in quick})
    monkeypatch.setattr(speed, "TASKS", {"line": TASKS["line"]})
    monkeypatch.setattr(speed, "_BATCH_SIZES", [(32, 48)])
    monkeypatch.setattr(speed, "_COMMANDS", {"help": speed._COMMANDS["sim2real --help"]})
    monkeypatch.setattr(speed, "find_spec", lambda _: None)
    monkeypatch.setattr(timing, "ROUNDS", 1)
    results = cli("bench", "speed", "--seconds", 0.02, "--out", tmp_path)
    rows = {row["pictures"]: row for row in results["tables"][0]["rows"]}
    small, large = (
        int(rows[f"{size} colour"]["steps"].split()[0].replace(",", ""))
        for size in ("32×48", "480×640")
    )
    assert small > 3 * large
    report = (tmp_path / "speed.md").read_text(encoding="utf-8")
    assert "sim2real bench speed --seconds 0.02" in report
    assert results["machine"]["processor"] in report
    assert Image.open(tmp_path / "speed.png").width > 500


@pytest.mark.slow
def test_training_is_timed_with_the_simulators_share(cli, tmp_path):
    (row,) = cli("bench", "training", "--budget", "smoke", "--out", tmp_path)["tables"][0]["rows"]
    assert row["command"].startswith("train line --algo bc --observation waypoints --recipe")
    assert 0 < int(row["simulator's_share"].removesuffix("%")) < 100


@pytest.mark.slow
def test_the_shipped_policies_are_evaluated(cli, tmp_path, one_process):
    rows = cli("bench", "shipped", "--budget", "smoke", "--out", tmp_path)["tables"][0]["rows"]
    assert [row["result"] for row in rows[:2]] == ["1 of 1 (21% to 100%)"] * 2


@pytest.mark.slow
def test_transfer_stresses_each_abstraction(
    cli, tmp_path, monkeypatch, one_process, short_episodes
):
    monkeypatch.setattr(transfer, "_RANDOMIZE", {"plain": 0.0})
    rows = cli("bench", "transfer", "--budget", "smoke", "--out", tmp_path)["tables"][0]["rows"]
    assert [row["policy"] for row in rows] == ["pixels, plain", "masks, plain", "waypoints, plain"]
    assert {row["stressed"] for row in rows} == {"0 of 28"}  # two steps teach nothing
    assert len(list(tmp_path.glob("*.html"))) == 3
