"""A differential-drive robot: two motor-driven wheels, and a sliding ball at each end."""

from typing import Any

import numpy as np
import pybullet

from ..engine.jit import Record

_WHEEL_RADIUS_M, _HALF_TRACK_M, _HALF_LENGTH_M = 0.04, 0.12, 0.12
_MOTOR_TORQUE_NM = 5.0


class Rover:
    """Its origin is on the floor, between the wheels."""

    def __init__(self, client: Any, body: Record) -> None:
        self._client, self._rates = client, np.zeros(2)
        ball = client.createCollisionShape(pybullet.GEOM_SPHERE, radius=_WHEEL_RADIUS_M)
        hubs = [(0, _HALF_TRACK_M), (0, -_HALF_TRACK_M), (_HALF_LENGTH_M, 0), (-_HALF_LENGTH_M, 0)]
        raised_m = [0, 0, 0.0005, 0.0005]  # so that the wheels carry the weight
        self.id = client.createMultiBody(
            baseMass=1.0,
            basePosition=body["position"],
            baseOrientation=pybullet.getQuaternionFromEuler(body["angles"]),
            linkMasses=[0.5] * 4,
            linkCollisionShapeIndices=[ball] * 4,
            linkVisualShapeIndices=[-1] * 4,
            linkPositions=[
                (*hub, _WHEEL_RADIUS_M + up) for hub, up in zip(hubs, raised_m, strict=True)
            ],
            linkOrientations=[(0, 0, 0, 1)] * 4,
            linkInertialFramePositions=[(0, 0, 0)] * 4,
            linkInertialFrameOrientations=[(0, 0, 0, 1)] * 4,
            linkParentIndices=[0] * 4,
            linkJointTypes=[pybullet.JOINT_REVOLUTE] * 2 + [pybullet.JOINT_FIXED] * 2,
            linkJointAxis=[(0, 1, 0)] * 4,
        )
        client.changeDynamics(self.id, -1, localInertiaDiagonal=(0.01, 0.01, 0.01))
        for link in range(4):
            client.changeDynamics(self.id, link, lateralFriction=2.0 if link < 2 else 0.0)

    def push(self, command: np.ndarray, model: Record, dt_s: float) -> None:
        """Set the wheel motors, which ramp as the robot's lags say."""
        wanted, lags_s = (command * model["gains"])[::3], model["lags_s"][::3]
        self._rates += (wanted - self._rates) * dt_s / (lags_s + dt_s)
        speed, turning = self._rates[0], self._rates[1] * _HALF_TRACK_M
        self._client.setJointMotorControlArray(
            self.id,
            (0, 1),
            pybullet.VELOCITY_CONTROL,
            targetVelocities=np.array([speed - turning, speed + turning]) / _WHEEL_RADIUS_M,
            forces=[_MOTOR_TORQUE_NM] * 2,
        )
