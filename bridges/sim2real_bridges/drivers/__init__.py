"""Ready parts for robots without ROS."""
