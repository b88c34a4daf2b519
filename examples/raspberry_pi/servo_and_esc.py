"""A model car with a steering servo, a speed controller and a webcam. It needs gpiozero.

sim2real deploy runs/tape --robot robot.toml --driver servo_and_esc.py:Car
"""

import math
import time

from gpiozero import Servo

from sim2real_bridges import RobotDriver, VideoCamera

STEERING_PIN, THROTTLE_PIN = 12, 13
WHEELBASE_M = 0.2
FULL_LOCK_DEG = 25  # of the front wheels at the servo's longest pulse. Negative if that is right
FULL_SPEED_MPS = 3.0
LEAST_THROTTLE = 0.08  # below which the car does not move


class Car(RobotDriver):
    def __init__(self, camera=0, calibration=None):
        self.camera = VideoCamera(camera, calibration, size=(480, 640))

    def read_frame(self):
        return self.camera.read()

    def take_control(self):
        self.steering, self.throttle = Servo(STEERING_PIN), Servo(THROTTLE_PIN)

    def set_up(self):
        time.sleep(2)  # a speed controller arms after some time in neutral

    def send(self, command):
        if command.forward <= 0:  # a car cannot turn on the spot, and this one never reverses
            self.throttle.value = 0
            return
        angle_deg = math.degrees(math.atan(WHEELBASE_M * command.yaw / command.forward))
        self.steering.value = min(max(angle_deg / FULL_LOCK_DEG, -1), 1)
        self.throttle.value = min(LEAST_THROTTLE + command.forward / FULL_SPEED_MPS, 1)

    def close(self):
        self.camera.close()  # gpiozero frees its own pins at exit
