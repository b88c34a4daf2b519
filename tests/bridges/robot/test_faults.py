"""A fault's type and its cause, from the process that commands to the user."""

import traceback

import pytest

from checkout import ROOT
from sim2real_bridges import RobotBridge, RobotFault
from sim2real_bridges.drivers.users import driver_in_file
from sim2real_cli.main import main
from sim2real_envs.errors import Sim2RealError

pytestmark = pytest.mark.timed

PROFILE = ROOT / "examples" / "raspberry_pi" / "robot.toml"
USERS_FILE = f"""
import pathlib, sys, time
sys.path.append({str(ROOT / "tests" / "bridges" / "robot")!r})
from puppet import Puppet
from sim2real_bridges import Frame, RobotDriver

def act(picture):
    return [1, 0]

def pull_the_cable():
    raise OSError("the cable came out")

class Robot(RobotDriver):
    puppet = Puppet(size=[120, 160])

    def read_frame(self):
        time.sleep(1 / 30)
        return Frame(*self.puppet.frame(time.time()))

    def send(self, command):
        pass

    def close(self):
        pathlib.Path(__file__).with_name("closed").touch()

class InOpen(Robot):
    def open(self):
        pull_the_cable()

class InSend(Robot):
    def send(self, command):
        if any(command):
            pull_the_cable()

class InClose(Robot):
    def close(self):
        super().close()
        pull_the_cable()
"""


@pytest.fixture
def mine(tmp_path):
    (path := tmp_path / "mine.py").write_text(USERS_FILE)
    return path


def drive(driver):
    with RobotBridge(PROFILE, driver_in_file(driver)) as env:
        env.reset()
        for _ in range(3):
            env.step([1, 0])


@pytest.mark.parametrize("driver", ["InOpen", "InSend", "InClose"])
def test_a_drivers_error_is_a_fault_with_its_traceback_and_the_driver_is_closed(mine, driver):
    with pytest.raises(RobotFault, match=r"mine\.py, line \d+: OSError: the cable") as caught:
        drive(f"{mine}:{driver}")
    fault = caught.value
    assert isinstance(fault, Sim2RealError)
    assert isinstance(fault, RuntimeError)
    assert not isinstance(fault, ValueError)
    assert "in pull_the_cable" in str(fault.__cause__)
    assert mine.with_name("closed").exists()


def test_the_command_line_gives_one_line_or_on_request_the_traceback(mine, cli_error, monkeypatch):
    command = "deploy", f"{mine}:act", "--robot", str(PROFILE), "--driver", f"{mine}:InOpen"
    assert cli_error(*command).endswith("OSError: the cable came out")
    monkeypatch.setenv("SIM2REAL_TRACEBACK", "1")
    with pytest.raises(RobotFault) as caught:
        main(list(command))
    assert "in pull_the_cable" in "".join(traceback.format_exception(caught.value))
