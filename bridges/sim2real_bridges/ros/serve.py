"""Plays a robot on its real topics, with our simulator behind them."""

import contextlib
import math
import os
import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any
from urllib.parse import urlparse

import numpy as np

from sim2real_agents.evaluation.episodes import EVALUATION_SEED
from sim2real_agents.jobs.progress import console
from sim2real_envs.engine.render.renderer import Renderer
from sim2real_envs.errors import UsageError, check_count, check_range
from sim2real_envs.registry import find_task
from sim2real_wrappers.stages.camera_match import Lens

from ..drivers.body import RATE_HZ, SimulatedRobot, describe
from ..faults import RobotFault
from ..profile import TELEPORT_TYPE, Course, RobotProfile, Step
from ..robot.waiting import terminate_as_interrupt
from . import mavros, messages, pictures
from .clients.transport import Fields, Publisher, Transport, connect
from .commands import REHEARSAL_MARK, REHEARSAL_NODE

_STATE_EVERY_TICKS = 12


class Server:
    """A new episode follows each ending."""

    def __init__(
        self,
        robot: SimulatedRobot,
        profile: RobotProfile,
        transport: Transport,
        delay_s: float,
        speed: float | None,
    ) -> None:
        self._robot, self._profile, self._transport = robot, profile, transport
        self._table = table = profile.require_ros()
        self._delay_s, self._speed = delay_s, speed or 1.0
        self._outbox: deque[tuple[float, Publisher, Fields]] = deque()
        self._require_no_real_robot(our_publishers=0)
        outputs = {stop.topic: stop.type for stop in table.estops if not stop.optional} | {
            table.image_topic: table.image_type,
            table.camera_info_topic: "sensor_msgs/CameraInfo",
            table.odometry_topic: "nav_msgs/Odometry",
        }
        self._left_topic = self._state_topic = self._clock = None
        if table.course and robot.scorer:
            self._keep_score(table.course)
            if table.course.left_image_topic and "left" in profile.robot.cameras:
                self._left_topic = table.course.left_image_topic
                outputs[self._left_topic] = table.image_type
                left = profile.robot.cameras["left"].resized(profile.camera.view.size)
                self._left_renderer = Renderer(robot.env.task.scene, left)
        self._mode: str | None = None
        if modes := mavros.mode_steps(table.takeoff):
            self._state_topic = mavros.state_topic(modes[-1])
            self._mode = mavros.mode_of(modes[-1]) if robot.wants_to_fly else "MANUAL"
            outputs[self._state_topic] = mavros.STATE_TYPE
        if speed or robot.scorer:
            if transport.publishers("/clock"):
                raise UsageError("/clock already has a publisher: stop the other simulator")
            self._clock = transport.publisher("/clock", "rosgraph_msgs/Clock")
            transport.announce_simulated_time()
        self._publishers = {
            topic: transport.publisher(topic, kind, profile.camera.best_effort)
            for topic, kind in outputs.items()
            if topic
        }
        self._take_orders()

    def run_episode(self, seed: int) -> dict[str, Any]:
        robot = self._robot
        robot.begin(seed)
        for tick in count():
            # Simulated time may fall behind, and must not rush to catch up.
            verdict = robot.tick(self._speed, may_catch_up=not self._clock)
            if self._clock:
                self._clock.publish({"clock": robot.now_s})
            if tick % RATE_HZ == 0 and self._transport.version == 2:  # its discovery takes time
                self._require_no_real_robot(our_publishers=1)
            if tick % _STATE_EVERY_TICKS == 0 and self._state_topic:
                state = {"connected": True, "armed": robot.wants_to_fly, "mode": self._mode}
                self._post(self._state_topic, state)
            self._sense(robot.now_s if self._clock else time.time())
            if verdict:
                return verdict
        raise AssertionError

    def _take_orders(self) -> None:
        table, transport = self._table, self._transport
        # Twist on ROS 1 and TwistStamped on ROS 2, as today's drivers have it.
        is_stamped = transport.version == 2 and not self._profile.robot.tilts
        kind = table.command_type.replace("auto", "TwistStamped" if is_stamped else "Twist")
        transport.subscribe(
            table.command_topic,
            f"geometry_msgs/{kind}",
            lambda message: self._robot.hear(messages.read_twist(message)),
        )
        for step in {each.name: each for each in table.setup + table.takeoff + table.land}.values():
            listen = transport.serve if step.is_service else transport.subscribe
            listen(step.name, step.type, partial(self._hear_step, step.name))

    def _keep_score(self, course: Course) -> None:
        scorer: Any = self._robot.scorer

        def hear_teleport(request: Any, response: Any) -> Any:
            x, y, _, yaw = messages.read_pose(request.model_state.pose).tolist()
            is_ours = request.model_state.model_name == course.model
            response.success = is_ours and math.hypot(x, y, yaw) < 100
            if response.success:
                scorer.teleports.append((x, y, yaw))
            return response

        self._transport.subscribe(
            course.score_topic, "std_msgs/String", lambda m: scorer.reports.append(m.data), "every"
        )
        try:
            if course.teleport_service:
                self._transport.serve(course.teleport_service, TELEPORT_TYPE, hear_teleport)
        except RobotFault as error:
            console.print(f"warning: teleports are not served: {error}")

    def _require_no_real_robot(self, our_publishers: int) -> None:
        topic = self._table.image_topic
        if len(self._transport.publishers(topic)) > our_publishers:
            raise UsageError(
                f"{topic} already has a publisher: a rehearsal might move a real robot"
            )

    def _sense(self, stamp_s: float) -> None:
        robot, table, camera = self._robot, self._table, self._profile.camera
        if report := robot.odometry(stamp_s):
            self._post(table.odometry_topic, messages.odometry(report.pose, report.rates, stamp_s))
        if (front := robot.picture()) is not None:
            views = {table.image_topic: front}
            if self._left_topic and self._publishers[self._left_topic].listeners():
                layout, bodies, _ = robot.env.simulator.worlds
                left = self._left_renderer.draw(layout, bodies, "colour", np.arange(1))
                views[self._left_topic] = left[0]
            compressed = table.image_type.endswith("CompressedImage")
            for topic, picture in views.items():
                image = pictures.encode(picture, camera.encoding, stamp_s, compressed)
                image["header"]["frame_id"] = REHEARSAL_MARK + self._transport.name
                self._post(topic, image)
            lens = Lens(camera.view.size, camera.view.matrix)
            self._post(table.camera_info_topic, messages.camera_info(lens, stamp_s))
        while self._outbox and self._outbox[0][0] <= robot.now_s + 0.5 / RATE_HZ:
            _, publisher, fields = self._outbox.popleft()
            publisher.publish(fields)

    def _post(self, topic: str | None, fields: Fields) -> None:
        if topic:
            due_s = self._robot.now_s + self._delay_s
            self._outbox.append((due_s, self._publishers[topic], fields))

    def _hear_step(self, name: str, request: Any, response: Any = None) -> Any:
        for steps, flies in ((self._table.takeoff, True), (self._table.land, False)):
            for step in filter(partial(_matches, name, request), steps):
                self._mode = mavros.mode_of(step) or self._mode
                if flies != self._robot.wants_to_fly:
                    self._robot.wants_to_fly = flies
                    console.print("taking off" if flies else "landing")
        for flag in ("success", "mode_sent"):
            if hasattr(response, flag):
                setattr(response, flag, True)
        return response


def _matches(name: str, request: Any, step: Step) -> bool:
    plain = {key: value for key, value in step.fields.items() if not isinstance(value, dict)}
    return step.name == name and all(getattr(request, key) == value for key, value in plain.items())


def serve(
    task: str,
    profile: RobotProfile,
    episodes: int | None = None,
    seed: int = EVALUATION_SEED,
    delay_s: float = 0.0,
    airborne: bool = False,
    speed: float | None = None,
    ros_arguments: Sequence[str] = (),
    **keywords: Any,
) -> dict[str, Any]:
    """Until that many episodes have ended, or until Ctrl-C or SIGTERM. Keywords go to the env.

    Args:
        episodes: the default is one of the detective course, and no limit of other tasks.
        speed: publish `/clock`, at up to this many times real time. The course always has one.
    """
    course = profile.require_ros().course
    if speed is not None:
        check_range("speed", speed, 0.01, 100)
    if find_task(task) == "detective":
        if not course:
            raise UsageError(f"the profile {profile.source} has no [ros.course]: use enph353")
        episodes = 1 if episodes is None else episodes
    check_range("the delay in seconds", delay_s, 0, 5)
    seeds = count(check_count("seed", seed, 0, 2**62))
    limit = math.inf if episodes is None else check_count("episodes", episodes)
    robot = SimulatedRobot(task, profile, airborne, keywords)

    _stay_on_this_machine()
    results: list[dict[str, Any]] = []
    transport = connect(REHEARSAL_NODE, ros_arguments)
    with (
        contextlib.closing(transport),
        robot.env,
        terminate_as_interrupt(),
        contextlib.suppress(KeyboardInterrupt),
    ):
        server = Server(robot, profile, transport, delay_s, speed)
        console.print(f"playing {profile.robot.name} on ROS {transport.version}")
        while len(results) < limit:
            results.append(server.run_episode(next(seeds)))
            console.print(describe(results[-1]))
    successes = sum(result["success"] for result in results)
    return {
        "episodes": len(results),
        "successes": successes,
        "success_rate": successes / len(results) if results else None,
        "results": results,
    }


def _stay_on_this_machine() -> None:
    """Unless the user's own settings say otherwise."""
    master = urlparse(os.environ.get("ROS_MASTER_URI", "http://localhost")).hostname
    if master in ("localhost", "127.0.0.1") and "ROS_HOSTNAME" not in os.environ:
        os.environ.setdefault("ROS_IP", "127.0.0.1")
    if "ROS_AUTOMATIC_DISCOVERY_RANGE" not in os.environ:
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        if os.environ.get("ROS_DISTRO") == "humble":
            os.environ.setdefault("ROS_LOCALHOST_ONLY", "1")
