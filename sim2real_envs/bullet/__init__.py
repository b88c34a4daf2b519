"""The same scenes and rules on PyBullet, with its own rigid-body physics and renderer."""
