"""A robot's topics, seen from outside. It uses rospy or rclpy directly, and none of the project.

It prints what it hears as lines of JSON, and takes changes to its settings on stdin.
"""

import array
import importlib
import json
import signal
import sys
import threading
import time

import cv2
import numpy as np
from puppet import Puppet

IS_ROS1 = sys.argv[1] == "1"
defaults = {
    "image": "/camera/image_raw",
    "info": "/camera/camera_info",
    "command": "/cmd_vel",
    "command_type": "Twist",
    "odometry": None,
    "watch": {},
    "px4": None,
    "parameters": {},
    "rival": None,
    "battery": None,
    "focal_px": 500.0,
    "encoding": "bgr8",
    "rate_hz": 30,
    "best_effort": False,
    "estop": None,
    "hold": None,
    "clock_speed": None,
}
puppet = Puppet(**defaults | json.loads(sys.argv[2]))
settings = puppet.settings
signal.signal(signal.SIGTERM, lambda *_: sys.exit())


def kind(name, module="msg"):
    package, name = name.split("/")
    return getattr(importlib.import_module(f"{package}.{module}"), name)


if IS_ROS1:
    sys.path.append("/usr/lib/python3/dist-packages")
    import rospy

    rospy.init_node("probe", argv=[], anonymous=True, disable_signals=True)
    to_stamp = rospy.Time.from_sec

    def publisher(topic, name, latched=False):
        return rospy.Publisher(topic, kind(name), queue_size=1, latch=latched, tcp_nodelay=True)

    def subscribe(topic, name, callback):
        rospy.Subscriber(topic, kind(name), callback, tcp_nodelay=True)

    for name, value in settings["parameters"].items():
        rospy.set_param(name, value)
else:
    import rclpy
    from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
    from rclpy.signals import SignalHandlerOptions

    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("probe")
    threading.Thread(target=rclpy.spin, args=[node], daemon=True).start()

    def to_stamp(seconds):
        return rclpy.time.Time(nanoseconds=int(seconds * 1e9)).to_msg()

    def publisher(topic, name, latched=False):
        qos = qos_profile_sensor_data if settings["best_effort"] else 1
        durable = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        return node.create_publisher(kind(name), topic, durable if latched else qos)

    def subscribe(topic, name, callback):
        node.create_subscription(kind(name), topic, callback, 100)


def say(topic, **values):
    sys.stdout.write(json.dumps({"topic": topic, "time_s": time.monotonic(), **values}) + "\n")
    sys.stdout.flush()


def report(topic, message):
    twist = getattr(message, "twist", message)
    if hasattr(twist, "linear"):
        stamp = message.header.stamp if twist is not message else None
        stamp_s = stamp and (stamp.secs if IS_ROS1 else stamp.sec)
        rates = [twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z]
        say(topic, rates=rates, tilt=twist.angular.y, stamp_s=stamp_s, gone_m=puppet.distance_m)
        if topic == settings["command"]:
            puppet.command = np.array(rates)
    elif hasattr(message, "encoding"):
        say(
            topic,
            encoding=message.encoding,
            size=[message.height, message.width],
            most=int(np.frombuffer(message.data, np.uint8).max()),
        )
    else:
        say(topic)
        if topic.endswith("takeoff"):
            settings["height_m"] = settings.get("takeoff_m", 1.0)


def image(now_s):
    if (frame := puppet.frame(now_s)) is None:
        return None
    (height, width), data = settings["size"], cv2.cvtColor(frame[0], cv2.COLOR_RGB2BGR).tobytes()
    data = data if IS_ROS1 else array.array("B", data)
    message = kind("sensor_msgs/Image")(
        height=height, width=width, encoding=settings["encoding"], step=3 * width, data=data
    )
    message.header.stamp = to_stamp(frame[1])
    return message


def odometry(now_s):
    if (report := puppet.odometry(now_s)) is None:
        return None
    message = kind("nav_msgs/Odometry")()
    pose, twist, (*position, yaw) = message.pose.pose, message.twist.twist, report[0].tolist()
    pose.position.x, pose.position.y, pose.position.z = position
    pose.orientation.z, pose.orientation.w = float(np.sin(yaw / 2)), float(np.cos(yaw / 2))
    twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z = report[1].tolist()
    message.header.stamp = to_stamp(report[2])
    return message


def play_px4():
    """As MAVROS does, it reports success for any request that it could send."""
    px4, state = settings["px4"], publisher("/mavros/state", "mavros_msgs/State", latched=True)
    settings.update(mode="POSCTL", armed=False)

    def set_mode(request):
        say("mode", mode=request.custom_mode)
        if request.custom_mode in px4.get("refuses_once", []):
            px4["refuses_once"].remove(request.custom_mode)
        elif request.custom_mode not in px4.get("refuses", []):
            settings["mode"] = request.custom_mode
        return True

    def arm(request):
        say("armed")
        settings.update(armed=request.value, height_m=settings.get("takeoff_m", 1.0))
        return True, 0

    rospy.Service("/mavros/set_mode", kind("mavros_msgs/SetMode", "srv"), set_mode)
    rospy.Service("/mavros/cmd/arming", kind("mavros_msgs/CommandBool", "srv"), arm)
    while True:
        state.publish(connected=True, armed=settings["armed"], mode=settings["mode"])
        time.sleep(0.1)


def calibration(now_s):
    (height, width), focal = settings["size"], settings["focal_px"]
    matrix = [focal, 0.0, (width - 1) / 2, 0.0, focal, (height - 1) / 2, 0.0, 0.0, 1.0]
    return kind("sensor_msgs/CameraInfo")(
        height=height, width=width, **{"K" if IS_ROS1 else "k": matrix}
    )


def take_changes():
    for line in sys.stdin:
        changes = json.loads(line)
        settings.update(changes)
        if "estop" in changes:
            estop.publish(Bool(data=changes["estop"]))


Bool, Clock = kind("std_msgs/Bool"), kind("rosgraph_msgs/Clock")
commands = (
    {settings["command"]: "geometry_msgs/" + settings["command_type"]}
    if settings["command"]
    else {}
)
for topic, name in (commands | settings["watch"]).items():
    subscribe(topic, name, lambda message, topic=topic: report(topic, message))
estop, hold = (
    publisher("/e_stop", "std_msgs/Bool", latched=True),
    publisher("/hold", "std_msgs/Bool"),
)
clock = publisher("/clock", "rosgraph_msgs/Clock")
battery = publisher("/battery", "sensor_msgs/BatteryState", latched=True)
messages = {
    "image": ("sensor_msgs/Image", image),
    "info": ("sensor_msgs/CameraInfo", calibration),
    "odometry": ("nav_msgs/Odometry", odometry),
    "rival": ("geometry_msgs/Twist", lambda _: kind("geometry_msgs/Twist")()),
}
outputs = [
    (publisher(settings[key], name), make)
    for key, (name, make) in messages.items()
    if settings[key]
]
if settings["estop"] is not None:
    estop.publish(Bool(data=settings["estop"]))
threading.Thread(target=take_changes, daemon=True).start()
if settings["px4"] is not None:
    threading.Thread(target=play_px4, daemon=True).start()
say("ready")

due_s, simulated_s = time.monotonic(), 100.0
while True:
    speed = settings["clock_speed"]
    due_s += 1 / settings["rate_hz"] / (speed or 1)
    time.sleep(max(0, due_s - time.monotonic()))
    if speed == 0:
        continue
    puppet.move(1 / settings["rate_hz"])
    if speed:
        simulated_s += 1 / settings["rate_hz"]
        clock.publish(Clock(clock=to_stamp(simulated_s)))
    for output, make in outputs:
        if (message := make(simulated_s if speed else time.time())) is not None:
            output.publish(message)
    if settings["hold"] is not None:
        hold.publish(Bool(data=settings["hold"]))
    if settings["battery"] is not None:
        battery.publish(kind("sensor_msgs/BatteryState")(present=settings["battery"]))
