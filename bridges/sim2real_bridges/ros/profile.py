"""The `[ros]` table of a robot profile."""

import re
from dataclasses import dataclass, fields
from typing import Any

from sim2real_envs import Camera, Robot
from sim2real_envs.detective.plate import CONTEXTS
from sim2real_envs.engine.robot import find_robot
from sim2real_envs.errors import UsageError
from sim2real_envs.profiles import Profile, Table, read_profile

COMMAND_TYPES = ("Twist", "TwistStamped")
TELEPORT_TYPE = "gazebo_msgs/SetModelState"
_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


@dataclass(frozen=True)
class Step:
    """One message or service call, and the wait after it."""

    name: str
    is_service: bool
    type: str
    fields: dict[str, Any]
    wait_s: float


@dataclass(frozen=True)
class DriverCamera:
    view: Camera
    encoding: str
    rate_hz: float
    best_effort: bool


@dataclass(frozen=True)
class Course:
    """The detective course's own topics."""

    score_topic: str
    teleport_service: str | None
    model: str
    left_image_topic: str | None
    contexts: tuple[str, ...]


@dataclass(frozen=True)
class RosProfile:
    """`profiles/template.toml` describes each field."""

    source: str
    robot: Robot
    camera: DriverCamera
    image_topic: str
    camera_info_topic: str | None
    command_topic: str
    command_type: str
    command_frame: str
    command_timeout_s: float | None
    odometry_topic: str | None
    estop_topic: str
    hold_topic: str | None
    setup: list[Step]
    takeoff: list[Step]
    land: list[Step]
    course: Course | None

    @property
    def image_type(self) -> str:
        return "sensor_msgs/" + (
            "CompressedImage" if self.image_topic.endswith("/compressed") else "Image"
        )


def load_profile(profile: Profile) -> RosProfile:
    robot = find_robot(profile)
    with read_profile(profile) as top:
        ros = top.table("ros").allow(*(field.name for field in fields(RosProfile)[2:]))
        camera = ros.table("camera").allow("size", "fov_deg", "encoding", "rate_hz", "best_effort")
        view = Camera(camera.get("size"), camera.get("fov_deg"), robot.camera.mount)
        frame = ros.choice("command_frame", ["body", "odometry"], "body")
        optional: Any = {"default": None}
        return RosProfile(
            source=str(profile),
            robot=robot,
            camera=DriverCamera(
                view,
                camera.get("encoding", str).lower(),
                camera.number("rate_hz", 1, 120),
                camera.get("best_effort", bool, False),
            ),
            image_topic=_topic(ros, "image_topic"),
            camera_info_topic=_topic(ros, "camera_info_topic", **optional),
            command_topic=_topic(ros, "command_topic"),
            command_type=ros.choice("command_type", ["auto", *COMMAND_TYPES], "auto"),
            command_frame=frame,
            # Commands repeat at 30 Hz, so a shorter timeout would stop the robot between them.
            command_timeout_s=ros.number("command_timeout_s", 0.07, 3600, None),
            odometry_topic=_topic(
                ros, "odometry_topic", **({} if robot.tilts or frame == "odometry" else optional)
            ),
            estop_topic=_topic(ros, "estop_topic", default="/e_stop"),
            hold_topic=_topic(ros, "hold_topic", **optional),
            setup=_steps(ros, "setup", required=False),
            takeoff=_steps(ros, "takeoff", required=robot.flies),
            land=_steps(ros, "land", required=robot.flies),
            course=_course(ros.table("course")) if "course" in ros.values else None,
        )


def _course(table: Table) -> Course:
    table.allow(*(field.name for field in fields(Course)))
    contexts = tuple(str(each).upper() for each in table.get("contexts", list, CONTEXTS))
    if sorted(contexts) != sorted(CONTEXTS):
        raise UsageError(f"ros.course.contexts must list each of {', '.join(CONTEXTS)} once")
    service = _topic(table, "teleport_service", default=None)
    return Course(
        score_topic=_topic(table, "score_topic"),
        teleport_service=service,
        model=table.get("model", str) if service else "",
        left_image_topic=_topic(table, "left_image_topic", default=None),
        contexts=contexts,
    )


def check_name(what: str, name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(f"{what} is not a ROS name: {name!r}")
    return name


def _topic(table: Table, key: str, **default: Any) -> Any:
    name = table.get(key, str, **default)
    return None if name is None else check_name(key, name)


def _steps(ros: Table, key: str, required: bool) -> list[Step]:
    listed, steps = ros.get(key, list) if required else ros.get(key, list, []), []
    for index, values in enumerate(listed):
        step = Table(values, f"ros.{key}[{index}]").allow(
            "topic", "service", "type", "fields", "wait_s"
        )
        is_service = "service" in values
        name = _topic(step, "service" if is_service else "topic")
        steps.append(
            Step(
                name,
                is_service,
                step.get("type", str),
                step.get("fields", dict, {}),
                step.number("wait_s", 0, 120, 0.0),
            )
        )
    if required and not steps:
        raise UsageError(f"ros.{key} is empty, and a drone needs it")
    return steps
