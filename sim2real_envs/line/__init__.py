"""Line following: a robot, a camera, and a coloured line on a cluttered floor."""
