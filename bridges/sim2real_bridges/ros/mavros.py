"""A flight controller's mode, through MAVROS. It says whether we or the pilot are flying."""

from collections.abc import Callable, Iterable
from typing import Any

from ..faults import RobotFault
from ..profile import RosTable, Step
from ..waiting import wait_until
from .graph import Graph

STATE_TYPE = "mavros_msgs/State"
_CONFIRM_S, _TRIES = 1.3, 3  # the mode comes with each heartbeat, once a second
_NEXT_MODES = {"AUTO.TAKEOFF": "AUTO.LOITER"}  # which PX4 enters by itself


def mode_of(step: Step) -> str | None:
    """The flight mode that a step sets, if it sets one."""
    return step.fields.get("custom_mode") if step.type.endswith("/SetMode") else None


def mode_steps(steps: Iterable[Step]) -> list[Step]:
    """Those that set a flight mode."""
    return list(filter(mode_of, steps))


def state_topic(step: Step) -> str:
    """Where the MAVROS that takes this step reports its mode."""
    return f"{_namespace(step)}/state"


def _namespace(step: Step) -> str:
    return step.name.rpartition("/")[0]


class FlightModes:
    """The last mode of the profile's `takeoff` is the one in which our commands count."""

    def __init__(self, graph: Graph, table: RosTable, inherits_takeoff: bool) -> None:
        last = mode_steps(table.takeoff)[-1]
        self._transport, self._table, self._namespace = graph.transport, table, _namespace(last)
        self._driving_mode = mode_of(last)
        self._ours, self._has_had_control = {self._driving_mode}, False
        if inherits_takeoff:
            self._ours |= {*map(mode_of, table.takeoff), *_NEXT_MODES.values()}
        self._state: Any = None
        topic = state_topic(last)
        graph.require_publisher(topic, STATE_TYPE)
        graph.subscribe(topic, STATE_TYPE, self._hear, "latched")
        graph.require_message(topic, STATE_TYPE, lambda: self._state)

    @property
    def has_control(self) -> bool:
        return self._state.mode in self._ours

    def fault(self) -> str | None:
        if not self._state.connected:
            return "MAVROS has lost the flight controller"
        if self._was_overruled:
            return (
                f"the pilot or a failsafe took over in {self._state.mode}, and must land the drone"
            )
        return None

    def waiting_for(self) -> str | None:
        return None if self._state.mode == self._driving_mode else f"{self._driving_mode} mode"

    def require_frame(self) -> None:
        frame = self._transport.parameter(f"{self._namespace}/setpoint_velocity", "mav_frame")
        if frame and ("BODY" in frame) != (self._table.command_frame == "body"):
            raise RobotFault(
                f"MAVROS's mav_frame is {frame}, and the profile's command_frame is "
                f"{self._table.command_frame}: LOCAL_NED goes with odometry, and BODY_NED with body"
            )

    def require_takeoff_height(self, heights_m: tuple[float, float]) -> None:
        if "AUTO.TAKEOFF" not in map(mode_of, self._table.takeoff):
            return
        height_m = self._transport.parameter(f"{self._namespace}/param", "MIS_TAKEOFF_ALT")
        if height_m is not None and not heights_m[0] <= height_m <= heights_m[1]:
            raise RobotFault(
                f"PX4 would take off to {height_m:g} m: set MIS_TAKEOFF_ALT to between "
                f"{heights_m[0]:g} and {heights_m[1]:g} m, which is what the policy knows"
            )

    def perform(self, step: Step, send: Callable[[], None]) -> None:
        """MAVROS answers once a request has left, so only the state tells what came of it."""
        mode, is_landing = mode_of(step), step in self._table.land
        for _ in range(_TRIES):
            if self._was_overruled:
                return  # the pilot's choice stands, and `fault` says so
            self._ours |= {mode}
            send()
            if mode is None:
                return
            if wait_until(
                lambda: self._state.mode == mode or (is_landing and not self._state.armed),
                _CONFIRM_S,
            ):
                self._ours = {mode, _NEXT_MODES.get(mode)}
                return
        raise RobotFault(f"the flight controller stays in {self._state.mode}, and refuses {mode}")

    @property
    def _was_overruled(self) -> bool:
        return self._has_had_control and not self.has_control

    def _hear(self, state: Any) -> None:
        self._state = state
        self._has_had_control |= self.has_control
