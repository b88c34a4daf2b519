"""A Raspberry Pi robot with two motors, an H-bridge and a webcam. It needs `pip install gpiozero`.

sim2real train line --robot robot.toml --set cue_color=black --out runs/tape
sim2real deploy runs/tape --robot robot.toml --driver two_motors.py:TwoMotors
"""

from gpiozero import Motor

from sim2real_bridges import RobotDriver, VideoCamera

LEFT_PINS, RIGHT_PINS = (17, 27), (23, 24)  # forward and backward, by their GPIO numbers
TRACK_M = 0.13  # between the wheels
FULL_SPEED_MPS = 0.6  # of a wheel at full power: time the robot over a metre


class TwoMotors(RobotDriver):
    def __init__(self, camera=0, calibration=None):
        self.camera = VideoCamera(camera, calibration, size=(480, 640))

    def read_frame(self):
        return self.camera.read()

    def take_control(self):
        self.left, self.right = Motor(*LEFT_PINS), Motor(*RIGHT_PINS)

    def send(self, command):
        turn_mps = command.yaw * TRACK_M / 2
        left_mps, right_mps = command.forward - turn_mps, command.forward + turn_mps
        # Slowing both wheels alike keeps the path.
        full_mps = max(FULL_SPEED_MPS, abs(left_mps), abs(right_mps))
        self.left.value, self.right.value = left_mps / full_mps, right_mps / full_mps

    def close(self):
        self.camera.close()  # gpiozero frees its own pins at exit
