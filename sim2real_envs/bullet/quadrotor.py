"""A rigid body that four rotors push, under a flight controller's attitude loop."""

import math
from typing import Any

import numpy as np
import pybullet

from ..engine.kernels.jit import Record
from ..engine.vehicles.dynamics import GRAVITY_MPS2

_MASS_KG, _HALF_SIZE_M = 0.5, (0.12, 0.12, 0.04)
_ROTORS_M = 0.1 * np.array([[1, 1, 0], [1, -1, 0], [-1, -1, 0], [-1, 1, 0]])
_TORQUES_PER_NEWTON_M = 0.02 * np.array([1, -1, 1, -1])
_MAX_THRUST_N = 0.6 * _MASS_KG * GRAVITY_MPS2  # of one rotor
_ROTOR_LAG_S = 0.015
# From total thrust and the torques about x, y and z to each rotor's thrust.
_MIXER = np.linalg.inv([np.ones(4), _ROTORS_M[:, 1], -_ROTORS_M[:, 0], _TORQUES_PER_NEWTON_M])


class Quadrotor:
    def __init__(self, client: Any, body: Record) -> None:
        self._client = client
        box = client.createCollisionShape(pybullet.GEOM_BOX, halfExtents=_HALF_SIZE_M)
        orientation = pybullet.getQuaternionFromEuler(body["angles"])
        self.id = client.createMultiBody(_MASS_KG, box, -1, body["position"], orientation)
        client.changeDynamics(self.id, -1, linearDamping=0, angularDamping=0)
        self._inertia = np.array(client.getDynamicsInfo(self.id, -1)[2])
        self._thrusts_n = np.full(4, _MASS_KG * GRAVITY_MPS2 / 4)

    def push(self, command: np.ndarray, model: Record, dt_s: float) -> None:
        """Apply this step's forces, for a command of two tilts or speeds, climb and yaw rate."""
        client = self._client
        position, orientation = client.getBasePositionAndOrientation(self.id)
        velocity, world_spin = client.getBaseVelocity(self.id)
        roll, pitch, yaw = pybullet.getEulerFromQuaternion(orientation)
        world_from_body = np.reshape(pybullet.getMatrixFromQuaternion(orientation), (3, 3))
        heading = np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])
        spin, level_velocity = world_spin @ world_from_body, velocity[:2] @ heading

        forward, left, climb, yaw_rate = command * model["gains"]
        lags_s = model["lags_s"].copy()
        if not model["tilts"]:  # the autopilot's velocity loop, over a quick attitude loop
            forward, left = ((forward, left) - level_velocity) / np.maximum(lags_s[:2], 0.3)
            lags_s[:2] = 0.1
        # A critically damped loop delays its input by 2 / frequency, which is set to the lag.
        frequencies = 2 / np.maximum(lags_s[1::-1], 0.1)
        errors = np.arctan2((-left, forward), GRAVITY_MPS2) - (roll, pitch)
        tilting = frequencies**2 * errors - 2 * frequencies * spin[:2]
        torques = self._inertia * (*tilting, (yaw_rate - spin[2]) / max(lags_s[3], 0.05))
        lift = GRAVITY_MPS2 + (climb - velocity[2]) / max(lags_s[2], 0.05)
        thrust = _MASS_KG * lift / max(world_from_body[2, 2], 0.5)
        wanted = (_MIXER @ (thrust, *torques)).clip(0, _MAX_THRUST_N)
        self._thrusts_n += (wanted - self._thrusts_n) * dt_s / (_ROTOR_LAG_S + dt_s)

        for rotor, newtons in zip(_ROTORS_M.tolist(), self._thrusts_n.tolist(), strict=True):
            client.applyExternalForce(self.id, -1, (0, 0, newtons), rotor, pybullet.LINK_FRAME)
        reaction = world_from_body[:, 2] * (_TORQUES_PER_NEWTON_M @ self._thrusts_n)
        client.applyExternalTorque(self.id, -1, reaction, pybullet.WORLD_FRAME)
        drag = -_MASS_KG * heading @ (model["drags_per_s"] * level_velocity)
        client.applyExternalForce(self.id, -1, (*drag, 0), position, pybullet.WORLD_FRAME)
