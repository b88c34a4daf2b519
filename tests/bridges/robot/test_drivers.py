"""The video camera, and the Raspberry Pi examples on gpiozero's mock pins."""

import math
import time

import cv2
import numpy as np
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory, MockPWMPin
from puppet import Puppet

from checkout import EXAMPLES
from sim2real_bridges import Command, RobotFault, VideoCamera
from sim2real_bridges.drivers.users import driver_in_file
from sim2real_envs import UsageError

RASPBERRY_PI = EXAMPLES / "raspberry_pi"
CALIBRATION = """image_width: 160
image_height: 120
camera_name: narrow_stereo
camera_matrix: {rows: 3, cols: 3, data: [125, 0, 79.5, 0, 125, 59.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 1e-2, 0, 0, 0]}
"""


@pytest.fixture
def pins():
    Device.pin_factory = factory = MockFactory(pin_class=MockPWMPin)
    yield lambda *numbers: [factory.pin(number).state for number in numbers]
    factory.reset()


@pytest.fixture
def video(tmp_path):
    """Of four seconds."""
    path, puppet = tmp_path / "floor.avi", Puppet(size=[120, 160])
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 30, (160, 120))
    for shift in range(120):
        writer.write(np.roll(puppet.frame(0)[0][..., ::-1], shift, axis=1))
    writer.release()
    return path


def test_two_motors_keep_the_path_even_at_full_power(pins):
    driver = driver_in_file(f"{RASPBERRY_PI}/two_motors.py:TwoMotors")()
    driver.take_control()
    for command, duties in [
        (Command(0.3), [0.5, 0, 0.5, 0]),
        (Command(yaw=2), [0, 0.13 / 0.6, 0.13 / 0.6, 0]),
        (Command(0.6, yaw=2), [0.47 / 0.73, 0, 1, 0]),
        (Command(), [0, 0, 0, 0]),
    ]:
        driver.send(command)
        assert pins(17, 27, 23, 24) == pytest.approx(duties)
    driver.close()


def test_the_car_steers_for_the_arc_and_stops_in_neutral(pins):
    driver = driver_in_file(f"{RASPBERRY_PI}/servo_and_esc.py:Car")()
    driver.take_control()

    def pulses_ms():
        return [20 * duty for duty in pins(12, 13)]

    assert pulses_ms() == pytest.approx([1.5, 1.5])
    driver.send(Command(0.3, yaw=0.3))
    assert pulses_ms() == pytest.approx([1.5 + math.degrees(math.atan(0.2)) / 50, 1.59])
    driver.send(Command(0.01, yaw=-9))
    assert pulses_ms()[0] == pytest.approx(1)
    driver.send(Command())
    assert pulses_ms()[1] == pytest.approx(1.5)
    driver.close()


@pytest.mark.timed
def test_an_example_is_deployed_on_a_calibrated_camera(cli, video, tmp_path, monkeypatch):
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "mock")
    monkeypatch.setenv("GPIOZERO_MOCK_PIN_CLASS", "mockpwmpin")
    (tmp_path / "lens.yaml").write_text(CALIBRATION)
    (tmp_path / "mine.py").write_text(
        (RASPBERRY_PI / "two_motors.py").read_text()
        + f"make = lambda: TwoMotors({str(video)!r}, {str(tmp_path / 'lens.yaml')!r})\n"
        + "act = lambda picture: [1, 0]\n"
    )
    options = "--robot", RASPBERRY_PI / "robot.toml", "--driver", f"{tmp_path}/mine.py:make"
    summary = cli("deploy", f"{tmp_path}/mine.py:act", *options, "--max-distance", 0.2)
    assert summary["stopped_by"] == "max distance"


@pytest.mark.timed
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_video_plays_in_colour_at_its_own_speed_with_its_lens(video, tmp_path, encoding):
    (tmp_path / "lens.yaml").write_bytes(CALIBRATION.replace("\n", "\r\n").encode(encoding))
    camera = VideoCamera(video, tmp_path / "lens.yaml")
    first, started_s = camera.read(), time.monotonic()
    for _ in range(6):
        camera.read()
    assert time.monotonic() - started_s > 0.15
    assert first.picture[60, 80].tolist() == pytest.approx([255, 0, 0], abs=12)
    assert (first.lens.matrix[0, 0], *first.lens.distortion[:2]) == (125, -0.1, 0.01)


def test_a_missing_camera_or_a_bad_calibration_is_named(tmp_path):
    with pytest.raises(RobotFault, match=r"cannot open .*none\.mp4"):
        VideoCamera(tmp_path / "none.mp4").read()
    for old, new, cause in [("camera_matrix", "k", "lacks"), ("125", "0", "is uncalibrated")]:
        (tmp_path / "lens.yaml").write_text(CALIBRATION.replace(old, new))
        with pytest.raises(UsageError, match=cause):
            VideoCamera(0, tmp_path / "lens.yaml")
