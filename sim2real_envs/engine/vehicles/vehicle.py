"""A simulated robot, from action to motion: latency, odometry, controller and dynamics."""

from typing import NamedTuple

import numpy as np

from ..kernels.geometry import put
from ..kernels.jit import Record, compiled, inlined
from ..kernels.rng import factor, jitter
from ..scene.layout import record
from .control import (
    CONTROLLER,
    CONTROLS,
    set_command,
    set_velocity,
    set_waypoint,
    start_controller,
    steer,
    tick,
)
from .dynamics import AXES, MODEL, MOTION, advance, advance_skidding, attitude, copy_motion
from .kalman import TICK_HZ, correct
from .robot import Robot

SIMULATED_CONTROLS = (*CONTROLS, "driver")
_VELOCITY, _WAYPOINT = range(2)
PHYSICS_HZ = 120
_SUBSTEPS_PER_TICK = PHYSICS_HZ // TICK_HZ
_QUEUE_SUBSTEPS, _TRAIL_TICKS = 128, 32  # each holds over a second, twice the longest delay


class Spread(NamedTuple):
    """How far each episode's robot may differ from its description, at `randomize=1`."""

    gain_factor: float = 1.25
    lag_factor: float = 1.4
    drag_factor: float = 1.5
    delay_share: float = 1.0  # latency and odometry delay, from none to double
    mount_shift_m: float = 0.02
    mount_twist_rad: float = 0.05
    zoom_factor: float = 1.05
    noise_levels: float = 8.0
    odometry_noise: float = 0.01  # m, rad and m/s


class Timing(NamedTuple):
    """A robot's delays, and the latency that its controller allows for."""

    latency_s: float
    assumed_latency_s: float
    odometry_delay_s: float
    odometry_period_ticks: int

    @staticmethod
    def of(actual: Robot, believed: Robot) -> "Timing":
        """Of the `actual` robot, under a controller that is tuned for the `believed` one."""
        latencies_s = float(actual.latency_s), float(believed.latency_s)
        period_ticks = max(1, round(TICK_HZ / actual.odometry_hz))
        return Timing(*latencies_s, float(actual.odometry_delay_s), period_ticks)


VEHICLE = record(
    motion=MOTION,
    model=MODEL,  # this episode's truth
    typical=MODEL,  # what the truth is drawn around
    nominal=MODEL,  # what the controller believes
    controller=CONTROLLER,
    action=AXES,  # the latest, in SI units
    queue=("f8", (_QUEUE_SUBSTEPS, 4)),  # the action that was in force at each substep
    is_new=("u1", _QUEUE_SUBSTEPS),
    trail=(MOTION, _TRAIL_TICKS),
    report=MOTION,
    stream=("u8", (1,)),
    odometry_noise="f8",
    skid_phase="f8",
    substep="i8",
    due_substep="i8",  # where this env step ends
    latency_substeps="i8",
    assumed_latency_ticks="i8",
    odometry_delay_ticks="i8",
    odometry_period_ticks="i8",
    control="i8",  # an index into SIMULATED_CONTROLS
)


@compiled
def launch(vehicle: Record, body: Record, timing: Timing, spread: Spread, randomize: float) -> None:
    """Draw this episode's robot, and put it at rest where its body is."""
    stream, model, typical = vehicle.stream, vehicle.model, vehicle.typical
    for axis in range(4):
        model.gains[axis] = typical.gains[axis] * factor(stream, spread.gain_factor, randomize)
        model.lags_s[axis] = typical.lags_s[axis] * factor(stream, spread.lag_factor, randomize)
    for axis in range(2):
        model.drags_per_s[axis] = typical.drags_per_s[axis] * factor(
            stream, spread.drag_factor, randomize
        )
        vehicle.motion.lean[axis] = 0.0
    for axis in range(3):
        body.mount_shift[axis] = jitter(stream, spread.mount_shift_m * randomize)
        body.mount_twist[axis] = jitter(stream, spread.mount_twist_rad * randomize)
    body.zoom_error = factor(stream, spread.zoom_factor, randomize) - 1
    body.noise_levels = abs(jitter(stream, spread.noise_levels * randomize))

    latency_s = timing.latency_s * (1 + jitter(stream, spread.delay_share * randomize))
    delay_s = timing.odometry_delay_s * (1 + jitter(stream, spread.delay_share * randomize))
    vehicle.latency_substeps = round(latency_s * PHYSICS_HZ)
    vehicle.assumed_latency_ticks = round(timing.assumed_latency_s * TICK_HZ)
    vehicle.odometry_delay_ticks = round(delay_s * TICK_HZ)
    vehicle.odometry_period_ticks = timing.odometry_period_ticks
    vehicle.odometry_noise = spread.odometry_noise * randomize
    if typical.skid:
        model.skid = typical.skid * (1 + jitter(stream, 0.4 * randomize))
        vehicle.skid_phase = 0.1 + jitter(stream, 0.3 * randomize)
    vehicle.substep = 0
    put(vehicle.action, (0.0, 0.0, 0.0, 0.0))
    stand(vehicle, body)


@compiled
def stand(vehicle: Record, body: Record) -> None:
    """Put the vehicle at rest where its body is."""
    put(vehicle.motion.rates, (0.0, 0.0, 0.0, 0.0))
    put(vehicle.motion.pose, body.position)
    vehicle.motion.pose[3] = body.angles[2]
    start_controller(vehicle.controller, vehicle.motion)


@inlined
def send(vehicle: Record, action: np.ndarray, action_scale: np.ndarray, axes: np.ndarray) -> None:
    """Clip a policy's action, and hand it to the vehicle in SI units."""
    for index, axis in enumerate(axes):
        vehicle.action[axis] = min(max(action[index], -1.0), 1.0) * action_scale[index]


@compiled
def pilot(vehicle: Record, is_new: bool) -> None:
    """One substep of all that lies between the policy and the driver's command."""
    now, controller = vehicle.substep, vehicle.controller
    put(vehicle.queue[now % _QUEUE_SUBSTEPS], vehicle.action)
    vehicle.is_new[now % _QUEUE_SUBSTEPS] = is_new
    sent = now - vehicle.latency_substeps
    if sent >= 0 and vehicle.is_new[sent % _QUEUE_SUBSTEPS]:
        arrived = vehicle.queue[sent % _QUEUE_SUBSTEPS]
        if vehicle.control == _VELOCITY:
            set_velocity(controller, arrived)
        elif vehicle.control == _WAYPOINT:
            set_waypoint(controller, arrived, vehicle.assumed_latency_ticks)
        else:
            set_command(controller, vehicle.nominal, arrived)
    if now % _SUBSTEPS_PER_TICK == 0:
        _report_odometry(vehicle, now // _SUBSTEPS_PER_TICK)
        steer(controller, vehicle.nominal)
        tick(controller, vehicle.nominal)
    vehicle.substep += 1


@inlined
def _report_odometry(vehicle: Record, now: int) -> None:
    copy_motion(vehicle.trail[now % _TRAIL_TICKS], vehicle.motion)
    measured = now - vehicle.odometry_delay_ticks
    if measured >= 0 and measured % vehicle.odometry_period_ticks == 0:
        truth, report = vehicle.trail[measured % _TRAIL_TICKS], vehicle.report
        for axis in range(4):
            report.pose[axis] = truth.pose[axis] + jitter(vehicle.stream, vehicle.odometry_noise)
            report.rates[axis] = truth.rates[axis] + jitter(vehicle.stream, vehicle.odometry_noise)
        correct(vehicle.controller.estimator, vehicle.nominal, report, now - measured)


@compiled
def run_substep(vehicle: Record, is_new: bool) -> None:
    pilot(vehicle, is_new)
    motion, model, command = vehicle.motion, vehicle.model, vehicle.controller.command
    if model.skid:
        advance_skidding(motion, model, command, 1 / PHYSICS_HZ, vehicle.skid_phase)
    else:
        advance(motion, model, command, 1 / PHYSICS_HZ)


@compiled
def drive(vehicle: Record, body: Record) -> None:
    """Act on the action last sent, under the engine's own dynamics."""
    for substep in range(vehicle.due_substep - vehicle.substep):
        run_substep(vehicle, substep == 0)
    pose = vehicle.motion.pose
    put(body.position, (pose[0], pose[1], pose[2]))
    put(body.angles, attitude(vehicle.motion))
