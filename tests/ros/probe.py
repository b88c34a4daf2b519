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

import numpy as np

IS_ROS1 = sys.argv[1] == "1"
settings = {
    "image": "/camera/image_raw",
    "info": "/camera/camera_info",
    "command": "/cmd_vel",
    "command_type": "Twist",
    "odometry": None,
    "watch": {},
    "services": [],
    "size": [480, 640],
    "focal_px": 500.0,
    "encoding": "bgr8",
    "frames": "live",
    "rate_hz": 30,
    "best_effort": False,
    "estop": None,
    "hold": None,
    "yaw": 0.0,
    "clock_speed": None,
    "stamp_offset_s": 0.0,
} | json.loads(sys.argv[2])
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

    def serve(name, callback):
        rospy.Service(
            name, kind("std_srvs/SetBool", "srv"), lambda request: (callback(request), "")
        )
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

    def serve(name, callback):
        service = kind("std_srvs/SetBool", "srv")
        node.create_service(
            service, name, lambda request, _: service.Response(success=callback(request))
        )


def say(topic, **values):
    sys.stdout.write(json.dumps({"topic": topic, "time_s": time.monotonic(), **values}) + "\n")
    sys.stdout.flush()


def report(topic, message):
    twist = getattr(message, "twist", message)
    if hasattr(twist, "linear"):
        stamp = message.header.stamp if twist is not message else None
        stamp_s = stamp and (stamp.secs if IS_ROS1 else stamp.sec)
        say(
            topic,
            rates=[twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z],
            tilt=twist.angular.y,
            stamp_s=stamp_s,
        )
    elif hasattr(message, "encoding"):
        say(
            topic,
            encoding=message.encoding,
            size=[message.height, message.width],
            most=int(np.frombuffer(message.data, np.uint8).max()),
        )
    else:
        say(topic)


def picture():
    """Red in the middle of a green ramp, in BGR."""
    height, width = settings["size"]
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[..., 1] = np.linspace(0, 200, width)
    pixels[height // 2 - 40 : height // 2 + 40, width // 2 - 40 : width // 2 + 40] = 0, 0, 255
    data = (pixels * (settings["frames"] != "blank")).tobytes()
    data = data if IS_ROS1 else array.array("B", data)
    return kind("sensor_msgs/Image")(
        height=height, width=width, encoding=settings["encoding"], step=3 * width, data=data
    )


def calibration():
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
for name in settings["services"]:
    serve(name, lambda request, name=name: say(name, data=request.data) or True)
estop, hold = (
    publisher("/e_stop", "std_msgs/Bool", latched=True),
    publisher("/hold", "std_msgs/Bool"),
)
clock = publisher("/clock", "rosgraph_msgs/Clock")
odometry = kind("nav_msgs/Odometry")()
odometry.pose.pose.orientation.z = float(np.sin(settings["yaw"] / 2))
odometry.pose.pose.orientation.w = float(np.cos(settings["yaw"] / 2))
messages = {
    "image": ("sensor_msgs/Image", picture()),
    "info": ("sensor_msgs/CameraInfo", calibration()),
    "odometry": ("nav_msgs/Odometry", odometry),
}
outputs = {
    key: (publisher(settings[key], name), message)
    for key, (name, message) in messages.items()
    if settings[key]
}
if settings["estop"] is not None:
    estop.publish(Bool(data=settings["estop"]))
threading.Thread(target=take_changes, daemon=True).start()
say("ready")

due_s, simulated_s = time.monotonic(), 100.0
while True:
    speed = settings["clock_speed"]
    due_s += 1 / settings["rate_hz"] / (speed or 1)
    time.sleep(max(0, due_s - time.monotonic()))
    if speed == 0:
        continue
    if speed:
        simulated_s += 1 / settings["rate_hz"]
        clock.publish(Clock(clock=to_stamp(simulated_s)))
    for key, (output, message) in outputs.items():
        state = settings["frames"] if key == "image" else "live" if settings[key] else "stopped"
        if state != "frozen":
            message.header.stamp = to_stamp(
                simulated_s if speed else time.time() + settings["stamp_offset_s"]
            )
        if state != "stopped":
            output.publish(message)
    if settings["hold"] is not None:
        hold.publish(Bool(data=settings["hold"]))
