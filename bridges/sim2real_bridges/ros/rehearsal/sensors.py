"""The robot's cameras and odometry, as ROS messages."""

import numpy as np

from sim2real_envs.engine.render.renderer import Renderer
from sim2real_wrappers.stages.camera_match import Lens

from ...drivers.body import SimulatedRobot
from ...profile import RobotProfile
from .. import messages, pictures
from ..clients.transport import Fields
from .outbox import Outbox


class Sensors:
    """Posts each reading when it is due, in the format that the profile names.

    Args:
        frame_id: marks the pictures as a rehearsal's.
    """

    def __init__(
        self, robot: SimulatedRobot, profile: RobotProfile, outbox: Outbox, frame_id: str
    ) -> None:
        table, view = profile.require_ros(), profile.camera.view
        self._robot, self._outbox, self._frame_id = robot, outbox, frame_id
        self._lens, self._encoding = Lens(view.size, view.matrix), profile.camera.encoding
        self._is_compressed = table.image_type.endswith("CompressedImage")
        self._post_image = outbox.open(table.image_topic, table.image_type)
        self._post_lens = outbox.open(table.camera_info_topic, "sensor_msgs/CameraInfo")
        self._post_odometry = outbox.open(table.odometry_topic, "nav_msgs/Odometry")
        self._left_topic = None
        if table.course and robot.scorer and (left := profile.robot.cameras.get("left")):
            self._left_topic = table.course.left_image_topic
            self._post_left = outbox.open(self._left_topic, table.image_type)
            self._left_renderer = Renderer(robot.base.task.scene, left.resized(view.size))

    def post(self, stamp_s: float) -> None:
        """Call at each tick."""
        robot = self._robot
        if report := robot.odometry(stamp_s):
            self._post_odometry(messages.odometry(report.pose, report.rates, stamp_s))
        if (front := robot.picture()) is None:
            return
        self._post_image(self._image(front, stamp_s))
        if self._left_topic and self._outbox.is_heard(self._left_topic):
            layout, bodies, _ = robot.base.simulator.worlds
            left = self._left_renderer.draw(layout, bodies, "colour", np.arange(1))
            self._post_left(self._image(left[0], stamp_s))
        self._post_lens(messages.camera_info(self._lens, stamp_s))

    def _image(self, picture: np.ndarray, stamp_s: float) -> Fields:
        image = pictures.encode(picture, self._encoding, stamp_s, self._is_compressed)
        image["header"]["frame_id"] = self._frame_id
        return image
