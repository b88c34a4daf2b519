"""The line's default training."""

from .plain import TaskTraining


class LineTraining(TaskTraining):
    """Adds the two learners that learn a line's mask from pixels."""

    algos = "cue", "rara", *TaskTraining.algos
