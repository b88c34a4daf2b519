import json
import os
import shutil
import subprocess

import pytest
from hypothesis import settings

from checkout import ROOT
from sim2real_agents import load_policy
from sim2real_agents.jobs import workers
from sim2real_cli.main import main
from sim2real_envs import TASKS
from sim2real_envs.engine.simulator import Simulator
from sim2real_envs.registry import find_task
from tasks import SOURCES, forgotten_afterwards

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Mirrors of Hugging Face advise a timeout of decades, and its client overflows past 24 days.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 86400:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"


@pytest.fixture(autouse=True)
def no_task_outlives_its_test():
    with forgotten_afterwards():
        yield


@pytest.fixture(params=SOURCES)
def task(request):
    """The name of each task in turn: all that are registered, and the example of a user's."""
    return find_task(SOURCES[request.param])


@pytest.fixture
def env_id(task):
    return TASKS[task]


@pytest.fixture(scope="session")
def shared_data():
    """Pictures that the project may not ship, in `shared/data` beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the evaluation pictures are not in {folder}")
    return folder


@pytest.fixture(scope="session")
def shipped():
    return load_policy("line")


@pytest.fixture
def cli(capfd):
    """Run a command that must succeed, and return its JSON."""

    def run(*arguments):
        status = main([*map(str, arguments), "--json"])
        out, err = capfd.readouterr()
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def cli_error(capfd):
    """Run a command that must fail, and return its one line."""

    def run(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capfd.readouterr()
        assert (status, out) == (1, "")
        assert err.splitlines()[-1].startswith("error: ")
        assert "SIM2REAL_TRACEBACK" not in err  # which only an unforeseen error mentions
        return err.splitlines()[-1]

    return run


@pytest.fixture
def one_process(monkeypatch):
    """Workers run their jobs here, where PyTorch is already loaded."""
    monkeypatch.setattr(
        workers.Workers, "_run", lambda _, jobs: enumerate(map(workers.run_job, jobs))
    )


@pytest.fixture
def short_episodes(monkeypatch):
    """Of 12 steps at most, for policies that have learnt little and would stand for minutes."""
    configure = Simulator.configure

    def briefly(simulator, *arguments):
        configure(simulator, *arguments)
        simulator.task.time_limit_s = min(simulator.task.time_limit_s, 12 / simulator.rate_hz)

    monkeypatch.setattr(Simulator, "configure", briefly)


class Desktop:
    def __init__(self, display):
        self.variables = {"DISPLAY": display, "SDL_VIDEODRIVER": "x11"}

    def do(self, words):
        command = ["xdotool", *words.split()]
        environment = os.environ | self.variables
        return subprocess.check_output(command, env=environment, text=True, timeout=90).strip()

    def focus(self):
        self.window = self.do("search --sync --onlyvisible --class .")
        self.do(f"windowfocus --sync {self.window} sleep 1")


@pytest.fixture
def desktop():
    """A screen of its own, with a keyboard and a mouse."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        (pytest.fail if os.environ.get("SIM2REAL_REQUIRE_ALL") else pytest.skip)(
            "Xvfb and xdotool are not installed"
        )
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-screen",
        "0",
        "1100x750x24",
        "-nolisten",
        "tcp",
        "-noreset",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield Desktop(f":{server.stdout.readline().strip()}")
        server.terminate()
