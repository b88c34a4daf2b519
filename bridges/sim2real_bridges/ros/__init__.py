"""The driver for robots on ROS 1 and ROS 2, and a simulated robot that speaks either."""
