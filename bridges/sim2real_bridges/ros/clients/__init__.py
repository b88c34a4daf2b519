"""One small interface to ROS, on rospy and on rclpy."""
