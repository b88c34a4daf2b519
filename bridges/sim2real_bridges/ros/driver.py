"""A robot on ROS 1 or ROS 2, as a `RobotDriver`."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sim2real_wrappers.stages.camera_match import Lens

from ..driver import VIEWS, Command, Frame, Odometry, RobotDriver
from ..faults import RobotFault
from ..profile import TELEPORT_TYPE, RobotProfile, Step
from ..supervision.feed import Feed
from ..supervision.supervisor import PATIENCE_S
from ..waiting import Mailbox, wait_until
from . import messages, pictures, sequence
from .clients.transport import connect
from .clock import RosClock
from .commands import REHEARSAL_MARK, CommandTopic
from .estop import StopButton
from .graph import Graph
from .mavros import FlightModes, mode_steps

_ODOMETRY, _CAMERA_INFO = "nav_msgs/Odometry", "sensor_msgs/CameraInfo"
_CLOCK_WAIT_S, _CHECK_EVERY_S = 1.0, 0.05
_DROP_M, _DROP_S = 0.1, 0.4  # of a teleport
# A stabilised picture does not tilt with the drone, as it did in training.
_BEBOP_STABILISER, _UNSTABILISED = "PictureSettingsVideoStabilizationModeMode", 3


class RosDriver(RobotDriver):
    """A robot on the topics and services that its profile's `[ros]` names."""

    clock: RosClock
    is_exclusive = False  # it hears any other on the command topic

    def __init__(
        self,
        profile: RobotProfile,
        hold_topic: str | None,
        takes_off: bool,
        timeout_s: float,
        ros_arguments: Sequence[str],
    ) -> None:
        self._profile, self._table, self._hold_topic = profile, profile.require_ros(), hold_topic
        self._transport = connect("sim2real", ros_arguments)
        self._graph, self.clock = Graph(self._transport, timeout_s), RosClock()
        # A new node takes seconds to find the robot on ROS 2. On ROS 1 it would end its namesake.
        self.may_have_twin = self._transport.version == 2
        self.camera_name = self._table.image_topic
        self.odometry_name = f"the odometry on {self._table.odometry_topic}"
        self._images, self._poses, self._robots_clock = Mailbox(), Mailbox(), Feed(self.clock)
        self._takes_off, self._held_s = takes_off, -math.inf
        self._fault: str | None = None
        self._checked_s = -math.inf
        self._checks: list[Callable[[], str | None]] = []
        self._lens: Lens | None = None
        self._rehearser: str | None = None
        self._modes: FlightModes | None = None

    @property
    def has_odometry(self) -> bool:
        return self._table.odometry_topic is not None

    def open(self) -> None:
        table, graph, infos = self._table, self._graph, Mailbox()
        self._transport.subscribe("/clock", "rosgraph_msgs/Clock", self.clock.hear)
        self._cameras = self._listen(table.image_topic, table.image_type, self._images)
        if table.camera_info_topic:
            self._listen(table.camera_info_topic, _CAMERA_INFO, infos, "latched")
            image_topic = self._transport.resolve(table.image_topic)
            self._lens = messages.read_lens(infos.newest, image_topic, self._profile.camera)
        if table.odometry_topic:
            self._listen(table.odometry_topic, _ODOMETRY, self._poses)
        if self._hold_topic:
            graph.subscribe(self._hold_topic, "std_msgs/Bool", self._hear_hold)
        self._checks += [StopButton(graph, stop).fault for stop in table.estops]
        self._checks.append(self._second_camera)
        self._require_unstabilised()
        self._views = {
            view: self._transport.publisher(f"sim2real/{view}", "sensor_msgs/Image")
            for view in VIEWS
        }
        header = self._images.newest.header
        if header.frame_id.startswith(REHEARSAL_MARK):
            self._rehearser = header.frame_id.removeprefix(REHEARSAL_MARK)
        if self._transport.publishers("/clock"):
            wait_until(lambda: self.clock.has_heard, _CLOCK_WAIT_S)
        self.clock.follow_if_used(messages.seconds(header.stamp))

    def read_frame(self) -> Frame | None:
        if (image := self._images.take()) is None:
            return None
        stamp_s = messages.seconds(image.header.stamp)
        return Frame(pictures.decode(image), stamp_s, self._lens, self._images.received_s)

    def read_odometry(self) -> Odometry | None:
        if (message := self._poses.take()) is None:
            return None
        stamp_s = messages.seconds(message.header.stamp)
        self._robots_clock.hear(None, stamp_s)
        return Odometry(*messages.read_odometry(message), stamp_s)

    def take_control(self) -> None:
        table, graph = self._table, self._graph
        self._commands = CommandTopic(graph, table, self._rehearser)
        self._checks.append(self._commands.fault)
        if mode_steps(table.takeoff):
            is_standby = self._images.newest is None  # which never opens the sensors
            self._modes = FlightModes(graph, table, self._takes_off and is_standby)
            self._modes.require_frame()
            self._checks.append(self._modes.fault)
        self._setup, self._landing = self._sequence(table.setup), self._sequence(table.land)

    def send(self, command: Command) -> None:
        """Stamped by the robot's own clock, which its timeout goes by. Zero lets it stamp."""
        self._commands.send(command, max(self.clock.stamp_s() - self._robots_clock.offset_s, 0))

    def fault(self) -> str | None:
        if time.monotonic() - self._checked_s > _CHECK_EVERY_S:  # ROS 2's graph is slow to ask
            self._fault = next(filter(None, (check() for check in self._checks)), None)
            self._checked_s = time.monotonic()
        return self._fault

    def waiting_for(self) -> str | None:
        if self._hold_topic and self.clock.now_s() - self._held_s > PATIENCE_S:
            return f"true on {self._hold_topic}"
        return self._modes.waiting_for() if self._modes and not self._takes_off else None

    def set_up(self) -> None:
        self._setup.run(self._pause)

    def take_off(self, heights_m: tuple[float, float]) -> None:
        if self._modes:
            self._modes.require_takeoff_height(heights_m)
        self._sequence(self._table.takeoff).run(self._pause)

    def land(self) -> None:
        if self._modes is None or self._modes.has_control:
            self._landing.insist()

    def messenger(self) -> Callable[[str], None] | None:
        if not self._table.course:
            return None
        scores, _ = self._graph.publisher(self._table.course.score_topic, ["std_msgs/String"], 100)
        return lambda text: scores.publish({"data": text})

    @property
    def can_teleport(self) -> bool:
        return bool(self._table.course and self._table.course.teleport_service)

    def teleport(self, x_m: float, y_m: float, yaw: float) -> None:
        """The service is found only now, since few drives need it."""
        if not (course := self._table.course) or not course.teleport_service:
            return super().teleport(x_m, y_m, yaw)
        state = {"model_name": course.model, "pose": messages.pose((x_m, y_m, _DROP_M, yaw))}
        step = Step(course.teleport_service, True, TELEPORT_TYPE, {"model_state": state}, _DROP_S)
        return self._sequence([step]).run(self._pause)

    def wanted_views(self) -> set[str]:
        return {view for view, publisher in self._views.items() if publisher.listeners()}

    def show(self, view: str, picture: np.ndarray, stamp_s: float) -> None:
        encoding = "rgb8" if picture.ndim == 3 else "mono8"
        self._views[view].publish(pictures.encode(picture, encoding, stamp_s))

    def close(self) -> None:
        self._transport.close()

    def _listen(
        self, topic: str, type_name: str, mailbox: Mailbox, delivery: Any = "newest"
    ) -> Callable[[], list[str]]:
        self._graph.require_publisher(topic, type_name)
        publishers = self._graph.subscribe(topic, type_name, mailbox.put, delivery)
        self._graph.require_message(topic, type_name, lambda: mailbox.newest)
        return publishers

    def _hear_hold(self, message: Any) -> None:
        self._held_s = self.clock.now_s() if message.data else -math.inf

    def _second_camera(self) -> str | None:
        if len(nodes := self._cameras()) > 1:
            return (
                f"{self.camera_name} has several publishers ({', '.join(nodes)}), so the pictures "
                "may be another robot's: stop all but one"
            )
        return None

    def _require_unstabilised(self) -> None:
        """The Bebop's driver runs on ROS 1, as `bebop_driver` beside its topics."""
        node = f"{self._table.command_topic.rpartition('/')[0]}/bebop_driver"
        mode = self._transport.version == 1 and self._transport.parameter(node, _BEBOP_STABILISER)
        if type(mode) is int and mode != _UNSTABILISED:
            raise RobotFault(
                "the Bebop's picture is stabilised, unlike those in training. Each launch resets "
                f"that, so put {_BEBOP_STABILISER}: {_UNSTABILISED} in the driver's config file"
            )

    def _sequence(self, steps: Sequence[Step]) -> sequence.Sequence:
        return sequence.Sequence(steps, self._graph, self._perform)

    def _perform(self, step: Step, send: Callable[[], None]) -> None:
        if self._commands.strangers():
            return None
        return self._modes.perform(step, send) if self._modes else send()

    def _pause(self, seconds: float) -> None:
        end_s = self.clock.now_s() + seconds
        wait_until(lambda: self.clock.now_s() >= end_s, math.inf)
