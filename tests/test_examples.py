"""The examples, and the code in the docs."""

import ast
import json
import re
import runpy
import shlex

import pytest

import sim2real_envs
from checkout import EXAMPLES, GATES, ROOT
from sim2real_agents import evaluate, load_policy
from sim2real_cli.main import _parse
from sim2real_envs.registry import find_task, task_type

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_readmes_python_runs():
    exec("\n".join(blocks(ROOT / "README.md", "python")), names := {})
    assert names["info"]["is_success"]


def test_every_command_in_the_docs_parses():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [
        shlex.split(line.rstrip("&").partition(" > ")[0], comments=True)
        for line in lines
        if line.startswith("sim2real ")
    ]
    assert len(commands) > 40
    for _, *words in commands:
        assert callable(_parse(words).run)


def test_every_link_in_the_docs_leads_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {link}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [
                    re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
                ]
                assert anchor in slugs, f"{page.name}: {link}"


@pytest.mark.slow
def test_the_notebook_runs():
    cells = json.loads((EXAMPLES / "tour.ipynb").read_bytes())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    exec("\n".join(code), names := {})
    assert min(sum(names["on_truth"]), sum(names["on_pictures"])) >= 3
    assert names["results"]["success_rate"] == 1


@pytest.mark.slow
def test_the_controller_follows_a_line(cli):
    controller = f"{EXAMPLES / 'controller.py'}:follow"
    assert cli("eval", controller, "--segmenter", "line", "--episodes", 3)["success_rate"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("script", ["own_sb3_model.py", "cleanrl_ppo.py"])
def test_a_training_script_makes_a_bundle_that_flies(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / script))
    (bundle,) = (tmp_path / "runs").iterdir()
    assert evaluate(load_policy(bundle), 16)["success_rate"] >= 0.75


def test_gates_uses_only_public_names():
    imports = [n for n in ast.walk(ast.parse(GATES.read_bytes())) if isinstance(n, ast.ImportFrom)]
    (ours,) = (node for node in imports if node.module.startswith("sim2real"))
    assert {alias.name for alias in ours.names} <= set(sim2real_envs.__all__)


@pytest.mark.slow
def test_gates_gets_masks_training_pybullet_and_stress(cli, tmp_path):
    changes = "--recipe", "rounds=2", "--recipe", "frames=12000", "--recipe", "steps=350"
    small = "--set", "gates=2", "--set", "image_size=100,100"
    trained = cli("train", GATES, "--out", tmp_path / "run", "--episodes", 16, *changes, *small)
    assert trained["mean_gates_passed"] > 1.7
    options = "--task", GATES, "--episodes", 6, "--out", tmp_path / "report.html"
    report = cli("stress", tmp_path / "run", *options)
    assert report["pybullet"] == "1 of 1"
    assert report["factors"]["camera height"]["success_rates"][0] < 0.5


def test_a_task_builds_on_another_and_its_text_stays_out_of_bundles(tmp_path):
    (tmp_path / "base_gates.py").write_text(GATES.read_text())
    (tmp_path / "mine.py").write_text(
        "from base_gates import Gates, register_task\n"
        "@register_task\n"
        "class Mine(Gates):\n"
        "    name = 'mine'\n"
        "    def __init__(self, gates=1, picture=None, robot=None):\n"
        "        super().__init__(gates, robot)\n"
    )
    task = task_type(find_task(str(tmp_path / "mine.py")))
    assert task.portable({"gates": 2, "picture": ["a.png"], "robot": "r.toml"}) == {"gates": 2}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("@register_task", ""), "one class with @register_task"),
        (('name = "gates"', 'name = "line"'), "already a task 'line'"),
        (("def route", "def way"), "lacks route"),
        (("self.passed[which] = 0", "self.pased[which] = 0"), "AttributeError"),
        (("materials=3", "materials=2"), "line"),
        (("NEXT_GATE, LATER_GATE)", "NEXT_GATE, 7)"), "material"),
        (('"texture"][:, FLOOR] = 0', '"texture"][:, FLOOR] = 5'), "texture"),
        (('instances["scale"] = 1', 'instances["scale"] = layout.instances["mesh"] = 1'), "mesh"),
        (('["label"] = 0, 2, 1', '["label"] = 0, 3, 1'), "label"),
        (('name = "gates"', 'name = "my gates"'), "not a task's name"),
        (("self.time_limit_s =", "self.limit_s ="), "time_limit_s"),
        (("self.scene =", "self.stage ="), "Scene"),
        (('("gates_passed",)', '("gates_passed")'), "tuple of keys"),
        (("self.passed.copy()}", "3}"), "dict of arrays"),
        (("which, step_s):", "which):"), "judge must take self, worlds, which, step_s"),
        (("Layout.empty(count", "Layout.empty(count + 1"), "Layout.empty(count"),
        (("speckles.repeat(3, axis=2)", "speckles.repeat(3, axis=2) / 255"), "uint8"),
    ],
)
def test_a_mistake_in_a_task_is_named(cli_error, tmp_path, change, cause):
    (tmp_path / "mine.py").write_text(GATES.read_text().replace(*change))
    assert cause in cli_error("eval", "expert", "--task", tmp_path / "mine.py", "--episodes", 1)
