"""What a profile says of a real robot, beyond what the simulator reads."""

import re
from dataclasses import dataclass, fields, replace
from typing import Any

from sim2real_agents.jobs.progress import console
from sim2real_envs import Camera, Robot
from sim2real_envs.detective.plate import CONTEXTS
from sim2real_envs.engine.vehicles.robot import find_robot
from sim2real_envs.errors import UsageError
from sim2real_envs.profiles import Profile, read_profile
from sim2real_envs.settings import Table
from sim2real_wrappers.stages.camera_match import Lens, Reprojection

COMMAND_TYPES = ("Twist", "TwistStamped")
TELEPORT_TYPE = "gazebo_msgs/SetModelState"
_USUAL_ESTOP_TOPIC = "/e_stop"
_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)
_NARROWEST_VIEW_DEG = 6.3  # any less, and the angle is in radians


@dataclass(frozen=True)
class Step:
    """One message or service call, and the wait after it."""

    name: str
    is_service: bool
    type: str
    fields: dict[str, Any]
    wait_s: float


@dataclass(frozen=True)
class EmergencyStop:
    """A field of a message that is true, or not zero, while the robot must stand."""

    topic: str
    type: str = "std_msgs/Bool"
    field: str = "data"
    optional: bool = False


@dataclass(frozen=True)
class DriverCamera:
    """What the real camera gives. `table` is where the profile says so."""

    table: str
    view: Camera
    encoding: str = "rgb8"
    rate_hz: float = 30.0
    best_effort: bool = False
    own_clock: bool = False
    trust_calibration: bool = False
    rectified: bool | None = None


@dataclass(frozen=True)
class Course:
    """The detective course's own topics."""

    score_topic: str
    teleport_service: str | None
    model: str
    left_image_topic: str | None
    contexts: tuple[str, ...]


@dataclass(frozen=True)
class RosTable:
    """`profiles/template.toml` describes each field. The defaults name a recording's topics."""

    image_topic: str = "/camera/image_raw"
    camera_info_topic: str | None = None
    command_topic: str = "/cmd_vel"
    command_type: str = "auto"
    command_frame: str = "body"
    command_timeout_s: float | None = None
    odometry_topic: str | None = None
    estops: tuple[EmergencyStop, ...] = ()
    hold_topic: str | None = None
    setup: tuple[Step, ...] = ()
    takeoff: tuple[Step, ...] = ()
    land: tuple[Step, ...] = ()
    course: Course | None = None

    @property
    def image_type(self) -> str:
        return "sensor_msgs/" + (
            "CompressedImage" if self.image_topic.endswith("/compressed") else "Image"
        )


@dataclass(frozen=True)
class RobotProfile:
    """A profile in full: the robot, its real camera, and how it is reached."""

    source: str
    robot: Robot
    camera: DriverCamera
    ros: RosTable | None
    mount_is_example: bool

    def require_ros(self) -> RosTable:
        if self.ros is None:
            raise UsageError(
                f"the profile {self.source} has no [ros] table: add one, or for a robot without "
                "ROS use deploy --driver"
            )
        return self.ros

    @property
    def recorded_topics(self) -> RosTable:
        ros = self.ros or RosTable(camera_info_topic="/camera/camera_info")
        return replace(ros, odometry_topic=ros.odometry_topic or "/odom")

    @property
    def command_frame(self) -> str:
        return self.ros.command_frame if self.ros else "body"


def load_profile(profile: Profile) -> RobotProfile:
    """Read and check a shipped profile by its name, or a TOML file."""
    robot = find_robot(profile)
    with read_profile(profile) as top:
        ros = _ros(top.table("ros"), robot) if "ros" in top.values else None
        tables = [name for name in ("ros", "driver") if name in top.values]
        if len(tables) > 1:
            raise UsageError("[driver.camera] is for a robot without [ros]: keep one of the two")
        top.table("driver", {}).allow("camera")
        camera = (
            _camera(top.table(tables[0]).table("camera"), f"{tables[0]}.camera", robot)
            if tables
            else DriverCamera("driver.camera", robot.camera)
        )
        is_example = top.get("mount_is_example", bool, False)
        return RobotProfile(str(profile), robot, camera, ros, is_example)


def check_cameras(profile: RobotProfile) -> None:
    """Refuse views that cannot be meant. A deployment judges the real pictures instead."""
    real, table = profile.camera.view, profile.camera.table
    trained = {f"cameras.{name}": camera for name, camera in profile.robot.cameras.items()}
    for name, camera in (trained | {table: real}).items():
        (height, width), (across, down) = camera.size, camera.fov_deg
        if max(across, down) < _NARROWEST_VIEW_DEG:
            raise UsageError(
                f"in the profile {profile.source}: {name}.fov_deg is {across:g} × {down:.3g}, "
                "which looks like radians: angles are in degrees"
            )
        if (height - width) * (across - down) > 0:
            console.print(
                f"warning: {name}.size is {height} high and {width} wide, but its view is "
                f"{across:g}° wide and {down:.3g}° high: the order of a size is height, width"
            )
    try:
        Reprojection(Lens(real.size, real.matrix), real.mount, profile.robot.camera)
    except UsageError as error:
        raise UsageError(
            f"in the profile {profile.source}: {next(iter(trained))} must fit in {table}: {error}"
        ) from error


def _camera(table: Table, name: str, robot: Robot) -> DriverCamera:
    table.allow("size", "fov_deg", *(field.name for field in fields(DriverCamera)[2:]))
    flags = "best_effort", "own_clock", "trust_calibration", "rectified"
    return DriverCamera(
        name,
        Camera(table.get("size"), table.get("fov_deg"), robot.camera.mount),
        table.get("encoding", str, DriverCamera.encoding).lower(),
        table.number("rate_hz", 1, 120, DriverCamera.rate_hz),
        **{flag: table.get(flag, bool) for flag in flags if flag in table.values},
    )


def _ros(ros: Table, robot: Robot) -> RosTable:
    ros.allow("camera", "estop_topic", *(field.name for field in fields(RosTable)))
    frame = ros.choice("command_frame", ["body", "odometry"], "body")
    optional: Any = {"default": None}
    # Nothing need publish the usual topic, but a name of the user's own may be misspelt.
    estop_topic = _topic(ros, "estop_topic", default=_USUAL_ESTOP_TOPIC)
    estop = EmergencyStop(estop_topic, optional=estop_topic == _USUAL_ESTOP_TOPIC)
    return RosTable(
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
        estops=(estop, *map(_estop, _tables(ros, "estops"))),
        hold_topic=_topic(ros, "hold_topic", **optional),
        setup=_steps(ros, "setup", required=False),
        takeoff=_steps(ros, "takeoff", required=robot.flies),
        land=_steps(ros, "land", required=robot.flies),
        course=_course(ros.table("course")) if "course" in ros.values else None,
    )


def _estop(table: Table) -> EmergencyStop:
    table.allow(*(field.name for field in fields(EmergencyStop)))
    return EmergencyStop(
        _topic(table, "topic"),
        table.get("type", str, EmergencyStop.type).replace("/msg/", "/"),
        table.get("field", str, EmergencyStop.field),
        table.get("optional", bool, False),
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
    """Refuse what cannot be the name of a ROS topic or service."""
    if not _NAME.fullmatch(name):
        raise UsageError(f"{what} is not a ROS name: {name!r}")
    return name


def _topic(table: Table, key: str, **default: Any) -> Any:
    name = table.get(key, str, **default)
    return None if name is None else check_name(key, name)


def _tables(ros: Table, key: str) -> list[Table]:
    return [Table(each, f"ros.{key}[{index}]") for index, each in enumerate(ros.get(key, list, []))]


def _steps(ros: Table, key: str, required: bool) -> tuple[Step, ...]:
    steps = []
    for step in _tables(ros, key):
        step.allow("topic", "service", "type", "fields", "wait_s")
        is_service = "service" in step.values
        steps.append(
            Step(
                _topic(step, "service" if is_service else "topic"),
                is_service,
                step.get("type", str),
                step.get("fields", dict, {}),
                step.number("wait_s", 0, 120, 0.0),
            )
        )
    if required and not steps:
        raise UsageError(f"ros.{key} is missing or empty, and a drone needs it")
    return tuple(steps)
