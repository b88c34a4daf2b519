"""ROS 2. Start the robot's drivers and activate the venv, then:

ros2 launch examples/launch/deploy.launch.py policy:=runs/tape robot:=turtlebot4
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, Shutdown
from launch.substitutions import LaunchConfiguration


def generate_launch_description() -> LaunchDescription:
    command = ["sim2real", "deploy", LaunchConfiguration("policy")]
    command += ["--robot", LaunchConfiguration("robot")]
    command += ["--max-distance", LaunchConfiguration("max_distance")]
    return LaunchDescription(
        [
            DeclareLaunchArgument("policy"),
            DeclareLaunchArgument("robot"),
            DeclareLaunchArgument("max_distance", default_value="3"),
            ExecuteProcess(cmd=command, output="screen", on_exit=Shutdown()),
        ]
    )
