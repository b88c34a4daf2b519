"""The score topic and the teleport service of a profile's `[ros.course]`."""

import math
from typing import Any

from sim2real_agents.jobs.progress import console

from ...faults import RobotFault
from ...profile import TELEPORT_TYPE, Course
from ...referee import Scorer
from .. import messages
from ..clients.transport import Transport


def serve_course(course: Course, scorer: Scorer, transport: Transport) -> None:
    """Pass the reports and teleports that come over ROS on to the scorer."""

    def hear_report(message: Any) -> None:
        scorer.reports.append(message.data)

    def hear_teleport(request: Any, response: Any) -> Any:
        x, y, _, yaw = messages.read_pose(request.model_state.pose).tolist()
        is_ours = request.model_state.model_name == course.model
        response.success = is_ours and math.hypot(x, y, yaw) < 100
        if response.success:
            scorer.teleports.append((x, y, yaw))
        return response

    transport.subscribe(course.score_topic, "std_msgs/String", hear_report, "every")
    try:
        if course.teleport_service:
            transport.serve(course.teleport_service, TELEPORT_TYPE, hear_teleport)
    except RobotFault as error:
        console.print(f"warning: teleports are not served: {error}")
