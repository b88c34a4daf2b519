"""Joins a simulated robot to a ROS node, and keeps its time."""

import time
from itertools import count
from typing import Any

from sim2real_envs.errors import UsageError

from ...drivers.body import RATE_HZ, SimulatedRobot
from ...profile import RobotProfile
from .. import messages
from ..clients.transport import Publisher, Transport
from ..commands import REHEARSAL_MARK
from .course import serve_course
from .outbox import Outbox
from .sensors import Sensors
from .steps import StepServer

_STATE_EVERY_TICKS = 12


class Server:
    """Offers all that the profile's `[ros]` names, unless a real robot already does.

    Args:
        delay_s: how long each reading is held back.
        speed: publish `/clock`, at up to this many times real time.
    """

    def __init__(
        self,
        robot: SimulatedRobot,
        profile: RobotProfile,
        transport: Transport,
        delay_s: float,
        speed: float | None,
    ) -> None:
        self._robot, self._transport, self._speed = robot, transport, speed or 1.0
        self._table = table = profile.require_ros()
        self._require_no_real_robot(our_publishers=0)
        if table.course and robot.scorer:
            serve_course(table.course, robot.scorer, transport)
        self._clock = self._open_clock() if speed or robot.scorer else None
        self._outbox = outbox = Outbox(robot, transport, delay_s, profile.camera.best_effort)
        for stop in table.estops:
            if not stop.optional:
                outbox.open(stop.topic, stop.type)  # and never pressed
        self._sensors = Sensors(robot, profile, outbox, REHEARSAL_MARK + transport.name)
        self._steps = StepServer(robot, table, transport, outbox)
        # Twist on ROS 1 and TwistStamped on ROS 2, as today's drivers have it.
        is_stamped = transport.version == 2 and not profile.robot.tilts
        kind = table.command_type.replace("auto", "TwistStamped" if is_stamped else "Twist")
        transport.subscribe(
            table.command_topic,
            f"geometry_msgs/{kind}",
            lambda message: robot.hear(messages.read_twist(message)),
        )

    def play_episode(self, seed: int) -> dict[str, Any]:
        """Return its verdict, once it has ended."""
        robot, ticks, verdict = self._robot, count(), None
        robot.begin(seed)
        while not verdict:
            # Simulated time may fall behind, and must not rush to catch up.
            tick, verdict = next(ticks), robot.tick(self._speed, may_catch_up=not self._clock)
            if self._clock:
                self._clock.publish({"clock": robot.now_s})
            if tick % RATE_HZ == 0 and self._transport.version == 2:  # its discovery takes time
                self._require_no_real_robot(our_publishers=1)
            if tick % _STATE_EVERY_TICKS == 0:
                self._steps.post_state()
            self._sensors.post(robot.now_s if self._clock else time.time())
            self._outbox.send_due()
        return verdict

    def _open_clock(self) -> Publisher:
        if self._transport.publishers("/clock"):
            raise UsageError("/clock already has a publisher: stop the other simulator")
        clock = self._transport.publisher("/clock", "rosgraph_msgs/Clock")
        self._transport.announce_simulated_time()
        return clock

    def _require_no_real_robot(self, our_publishers: int) -> None:
        topic = self._table.image_topic
        if len(self._transport.publishers(topic)) > our_publishers:
            raise UsageError(
                f"{topic} already has a publisher: a rehearsal might move a real robot"
            )
