"""A simulated robot on the topics and services of a real one, for `serve-ros`."""
