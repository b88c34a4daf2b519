"""The other end of a profile's `setup`, `takeoff` and `land`."""

from functools import partial
from typing import Any

from sim2real_agents.jobs.progress import console

from ...drivers.body import SimulatedRobot
from ...profile import RosTable, Step
from .. import mavros
from ..clients.transport import Transport
from .outbox import Outbox


class StepServer:
    """Accepts every step, flies or lands as they say, and reports its mode as MAVROS would."""

    def __init__(
        self, robot: SimulatedRobot, table: RosTable, transport: Transport, outbox: Outbox
    ) -> None:
        self._robot, self._table = robot, table
        self._mode = state_topic = None
        if modes := mavros.mode_steps(table.takeoff):
            state_topic = mavros.state_topic(modes[-1])
            self._mode = mavros.mode_of(modes[-1]) if robot.wants_to_fly else "MANUAL"
        self._post = outbox.open(state_topic, mavros.STATE_TYPE)
        for step in {each.name: each for each in table.setup + table.takeoff + table.land}.values():
            listen = transport.serve if step.is_service else transport.subscribe
            listen(step.name, step.type, partial(self._hear, step.name))

    def post_state(self) -> None:
        """Nothing is sent unless the profile's takeoff sets a mode."""
        self._post({"connected": True, "armed": self._robot.wants_to_fly, "mode": self._mode})

    def _hear(self, name: str, request: Any, response: Any = None) -> Any:
        for steps, flies in ((self._table.takeoff, True), (self._table.land, False)):
            for step in filter(partial(_matches, name, request), steps):
                self._mode = mavros.mode_of(step) or self._mode
                if flies != self._robot.wants_to_fly:
                    self._robot.wants_to_fly = flies
                    console.print("taking off" if flies else "landing")
        for flag in ("success", "mode_sent"):  # each type of service has its own
            if hasattr(response, flag):
                setattr(response, flag, True)
        return response


def _matches(name: str, request: Any, step: Step) -> bool:
    plain = {key: value for key, value in step.fields.items() if not isinstance(value, dict)}
    return step.name == name and all(getattr(request, key) == value for key, value in plain.items())
