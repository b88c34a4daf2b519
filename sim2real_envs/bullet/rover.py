"""Wheeled robots. Each has its origin on the floor, between its wheels."""

from typing import Any

import numpy as np
import pybullet

from ..engine.kernels.jit import Record
from ..engine.vehicles.terrain import Chassis

_WHEEL_RADIUS_M, _HALF_TRACK_M, _HALF_LENGTH_M = 0.04, 0.12, 0.12
_MOTOR_TORQUE_NM, _GYRO_GAIN_PER_S = 5.0, 40.0


class Rover:
    """A skid steer on this chassis, or else two driven wheels and a sliding ball at each end."""

    def __init__(self, client: Any, body: Record, chassis: Chassis | None) -> None:
        self._client, self._rates, self._trim = client, np.zeros(2), 0.0
        if chassis:
            ahead_m, left_m = chassis.half_wheelbase_m, chassis.half_track_m
            hubs = [(x, y, 0.0) for x in (ahead_m, -ahead_m) for y in (left_m, -left_m)]
            # Wheels that also slide sideways must differ by more to turn as fast.
            self._levers_m = np.array([-1, 1, -1, 1]) * (left_m + ahead_m**2 / left_m)
        else:
            hubs = [(0, y, 0.0) for y in (_HALF_TRACK_M, -_HALF_TRACK_M)]
            hubs += [(x, 0, 0.0005) for x in (_HALF_LENGTH_M, -_HALF_LENGTH_M)]  # unloaded
            self._levers_m = np.array([-1, 1]) * _HALF_TRACK_M
        wheel = client.createCollisionShape(pybullet.GEOM_SPHERE, radius=_WHEEL_RADIUS_M)
        driven = len(self._levers_m)
        self.id = client.createMultiBody(
            baseMass=1.0,
            basePosition=body["position"],
            baseOrientation=pybullet.getQuaternionFromEuler(body["angles"]),
            linkMasses=[0.5] * 4,
            linkCollisionShapeIndices=[wheel] * 4,
            linkVisualShapeIndices=[-1] * 4,
            linkPositions=np.add(hubs, (0, 0, _WHEEL_RADIUS_M)).tolist(),
            linkOrientations=[(0, 0, 0, 1)] * 4,
            linkInertialFramePositions=[(0, 0, 0)] * 4,
            linkInertialFrameOrientations=[(0, 0, 0, 1)] * 4,
            linkParentIndices=[0] * 4,
            linkJointTypes=[pybullet.JOINT_REVOLUTE] * driven
            + [pybullet.JOINT_FIXED] * (4 - driven),
            linkJointAxis=[(0, 1, 0)] * 4,
        )
        client.changeDynamics(self.id, -1, localInertiaDiagonal=(0.01, 0.01, 0.01))
        for link in range(4):
            client.changeDynamics(self.id, link, lateralFriction=2.0 if link < driven else 0.0)

    def push(self, command: np.ndarray, model: Record, dt_s: float) -> None:
        """Set the wheel motors, which ramp as the robot's lags say."""
        wanted, lags_s = (command * model["gains"])[::3], model["lags_s"][::3]
        self._rates += (wanted - self._rates) * dt_s / (lags_s + dt_s)
        if len(self._levers_m) == 4:  # how far it skids depends on its heading, so use a gyro
            shortfall = self._rates[1] - self._client.getBaseVelocity(self.id)[1][2]
            self._trim = np.clip(self._trim + _GYRO_GAIN_PER_S * shortfall * dt_s, -8, 8)
        rims_mps = self._rates[0] + (self._rates[1] + self._trim) * self._levers_m
        self._client.setJointMotorControlArray(
            self.id,
            range(len(rims_mps)),
            pybullet.VELOCITY_CONTROL,
            targetVelocities=rims_mps / _WHEEL_RADIUS_M,
            forces=[_MOTOR_TORQUE_NM] * len(rims_mps),
        )
