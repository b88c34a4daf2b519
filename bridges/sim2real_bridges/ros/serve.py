"""Plays a robot on its real topics and in its real units, with our simulator behind them."""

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

import gymnasium as gym
import numpy as np

from sim2real_agents.evaluation import EVALUATION_SEED
from sim2real_agents.progress import console
from sim2real_envs import TASKS
from sim2real_envs.engine.render import Renderer
from sim2real_envs.errors import UsageError, check_count, check_range
from sim2real_envs.registry import find_task, task_type

from ..detective.referee import Referee
from ..robot.deploy import terminate_as_interrupt
from . import messages, pictures
from .profile import RosProfile, Step
from .transport import Fields, Publisher, Transport, connect

_RATE_HZ = 60
_CLIMB_S = 2.0
_LANDED_SHARE = 0.25  # of the flying height, from which the camera still sees something


class SimulatedRobot:
    """A new episode follows each ending, with odometry that carries on from the last."""

    def __init__(
        self,
        env: Any,
        profile: RosProfile,
        transport: Transport,
        delay_s: float,
        airborne: bool,
        speed: float | None,
    ) -> None:
        self._env, self._profile, self._delay_s, self._speed = env, profile, delay_s, speed or 1.0
        self._now_s = 1.0  # simulated. ROS takes a time of zero for no time at all
        self._command, self._commanded_s = np.zeros(4), -math.inf
        self._wants_to_fly = airborne or not profile.robot.flies
        self._height_share = 1.0 if self._wants_to_fly else _LANDED_SHARE
        self._odometry_pose = np.zeros(4)
        self._outbox: deque[tuple[float, Publisher, Fields]] = deque()

        self._transport = transport
        self._require_no_real_robot(our_publishers=0)
        outputs = {
            profile.image_topic: profile.image_type,
            profile.camera_info_topic: "sensor_msgs/CameraInfo",
            profile.odometry_topic: "nav_msgs/Odometry",
        }
        self._referee, self._left_topic = None, None
        if profile.course and hasattr(env, "score_tracker"):
            self._referee = Referee(env, profile.course, transport)
            if profile.course.left_image_topic and "left" in profile.robot.cameras:
                self._left_topic = profile.course.left_image_topic
                outputs[self._left_topic] = profile.image_type
                left = profile.robot.cameras["left"].resized(profile.camera.view.size)
                self._left_renderer = Renderer(env.task.scene, left)
        self._clock = None
        if speed or self._referee:
            if transport.publishers("/clock"):
                raise UsageError("/clock already has a publisher: stop the other simulator")
            self._clock = transport.publisher("/clock", "rosgraph_msgs/Clock")
            transport.announce_simulated_time()
        self._publishers = {
            t: transport.publisher(t, kind, profile.camera.best_effort)
            for t, kind in outputs.items()
            if t
        }
        # Twist on ROS 1 and TwistStamped on ROS 2, as today's drivers have it.
        usual = "TwistStamped" if transport.version == 2 and not profile.robot.tilts else "Twist"
        command_type = usual if profile.command_type == "auto" else profile.command_type
        transport.subscribe(
            profile.command_topic, f"geometry_msgs/{command_type}", self._hear_command
        )
        for step in {
            step.name: step for step in profile.setup + profile.takeoff + profile.land
        }.values():
            if step.is_service:
                transport.serve(step.name, step.type, partial(self._hear_step, step.name))
            else:
                transport.subscribe(step.name, step.type, partial(self._hear_step, step.name))

    def run_episode(self, seed: int) -> dict[str, Any]:
        """The episode starts at the first command to move, or when the course's timer does."""
        profile, env, referee = self._profile, self._env, self._referee
        pose, steps, due_s = env.reset(seed=seed)[1]["pose"], 0, time.monotonic()
        if referee:
            referee.begin()
        for tick in count():
            time.sleep(max(0.0, due_s - time.monotonic()))
            due_s += 1 / (_RATE_HZ * self._speed)
            self._now_s += 1 / _RATE_HZ
            if self._clock:  # simulated time may fall behind, and must not rush to catch up
                due_s = max(due_s, time.monotonic())
                self._clock.publish({"clock": self._now_s})
            if referee:
                referee.has_started |= steps > 0
                referee.attend()
            if tick % _RATE_HZ == 0 and self._transport.version == 2:  # its discovery takes time
                self._require_no_real_robot(our_publishers=1)
            command, before = self._current_command(), pose * (1, 1, self._height_share, 1)
            climb = (1 - _LANDED_SHARE) / (_CLIMB_S * _RATE_HZ) * (1 if self._wants_to_fly else -1)
            self._height_share = min(max(self._height_share + climb, _LANDED_SHARE), 1.0)
            if self._height_share == 1 and (
                steps or command.any() or (referee and referee.has_started)
            ):
                _, _, terminated, truncated, info = env.step(
                    command[profile.robot.axes] / env.action_scale
                )
                pose, steps = info["pose"], steps + 1
                if terminated or truncated:
                    return {
                        "seed": seed,
                        "success": info["is_success"],
                        "progress_m": info["progress"],
                        "seconds": steps / _RATE_HZ,
                    } | (referee.verdict(info) if referee else {})
            self._sense(tick, before, pose * (1, 1, self._height_share, 1))
        raise AssertionError

    def _require_no_real_robot(self, our_publishers: int) -> None:
        topic = self._profile.image_topic
        if len(self._transport.publishers(topic)) > our_publishers:
            raise UsageError(
                f"{topic} already has a publisher: a rehearsal might move a real robot"
            )

    def _current_command(self) -> np.ndarray:
        profile = self._profile
        if self._now_s - self._commanded_s > (profile.command_timeout_s or math.inf):
            return np.zeros(4)
        is_turned = profile.command_frame == "odometry"
        return (
            messages.turned(self._command, -self._odometry_pose[3]) if is_turned else self._command
        )

    def _sense(self, tick: int, before: np.ndarray, pose: np.ndarray) -> None:
        profile, stamp_s = self._profile, self._now_s if self._clock else time.time()
        moved = messages.turned(pose - before, -before[3])
        moved[3] = math.remainder(moved[3], math.tau)
        self._odometry_pose += messages.turned(moved, self._odometry_pose[3])
        if _is_due(tick, profile.robot.odometry_hz):
            rates = (
                moved * _RATE_HZ * (1, 1, 1, not profile.robot.tilts)
            )  # the Bebop has no yaw rate
            self._post(
                profile.odometry_topic,
                messages.odometry(self._odometry_pose.copy(), rates, stamp_s),
            )
        if _is_due(tick, profile.camera.rate_hz):
            position = self._env.simulator.worlds.bodies["position"][0]
            position[2] = pose[2]  # lower than the simulated drone, while it takes off or lands
            views = {profile.image_topic: self._env.draw("colour")}
            if self._left_topic and self._publishers[self._left_topic].listeners():
                layout, bodies, _ = self._env.simulator.worlds
                views[self._left_topic] = self._left_renderer.draw(
                    layout, bodies, "colour", np.arange(1)
                )[0]
            compressed = profile.image_type.endswith("CompressedImage")
            for topic, picture in views.items():
                self._post(
                    topic, pictures.encode(picture, profile.camera.encoding, stamp_s, compressed)
                )
            self._post(
                profile.camera_info_topic, messages.camera_info(profile.camera.view, stamp_s)
            )
        while self._outbox and self._outbox[0][0] <= self._now_s + 0.5 / _RATE_HZ:
            _, publisher, fields = self._outbox.popleft()
            publisher.publish(fields)

    def _post(self, topic: str | None, fields: Fields) -> None:
        if topic:
            self._outbox.append((self._now_s + self._delay_s, self._publishers[topic], fields))

    def _hear_command(self, message: Any) -> None:
        self._command, self._commanded_s = (
            np.nan_to_num(messages.read_twist(message)),
            self._now_s,
        )

    def _hear_step(self, name: str, request: Any, response: Any = None) -> Any:
        for steps, flies in ((self._profile.takeoff, True), (self._profile.land, False)):
            if any(_matches(step, name, request) for step in steps) and flies != self._wants_to_fly:
                self._wants_to_fly = flies
                console.print("taking off" if flies else "landing")
        for flag in ("success", "mode_sent"):
            if hasattr(response, flag):
                setattr(response, flag, True)
        return response


def _is_due(tick: int, rate_hz: float) -> bool:
    return tick * rate_hz // _RATE_HZ != (tick - 1) * rate_hz // _RATE_HZ


def _matches(step: Step, name: str, request: Any) -> bool:
    plain = {key: value for key, value in step.fields.items() if not isinstance(value, dict)}
    return step.name == name and all(getattr(request, key) == value for key, value in plain.items())


def serve(
    task: str,
    profile: RosProfile,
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
    task = find_task(task)
    if speed is not None:
        check_range("speed", speed, 0.01, 100)
    if task == "detective":
        if not profile.course:
            raise UsageError(f"the profile {profile.source} has no [ros.course]: use enph353")
        episodes = 1 if episodes is None else episodes
    fixed: dict[str, Any] = {
        "robot": profile.robot,
        "cameras": profile.camera.view,
        "control": "driver",
        "rate_hz": _RATE_HZ,
    }
    if clashes := keywords.keys() & {*fixed, "image_size"}:
        raise UsageError(
            f"serve-ros takes {min(clashes)} from the robot's profile, so it cannot be set"
        )
    check_range("the delay in seconds", delay_s, 0, 5)
    seeds = count(check_count("seed", seed, 0, 2**62))
    limit = math.inf if episodes is None else check_count("episodes", episodes)
    keywords = {**task_type(task).evaluation_keywords, **keywords}
    env: Any = gym.make(TASKS[task], **fixed, **keywords).unwrapped
    env.observe("waypoint")  # pictures are drawn only when the camera is due
    env.reset(seed=0)
    env.step(np.zeros(env.action_space.shape))
    env.draw("colour")  # compiled before anybody is waiting

    _stay_on_this_machine()
    results: list[dict[str, Any]] = []
    transport = connect("sim2real_robot", ros_arguments)
    with (
        contextlib.closing(transport),
        env,
        terminate_as_interrupt(),
        contextlib.suppress(KeyboardInterrupt),
    ):
        robot = SimulatedRobot(env, profile, transport, delay_s, airborne, speed)
        console.print(f"playing {profile.robot.name} on ROS {transport.version}")
        while len(results) < limit:
            results.append(result := robot.run_episode(next(seeds)))
            verdict = "success" if result["success"] else "failure"
            verdict = f"score {result['score']}" if "score" in result else verdict
            console.print(
                f"seed {result['seed']}: {verdict}, {result['progress_m']:.1f} m in "
                f"{result['seconds']:.1f} s"
            )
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
