"""Pictures or masks become a point to head for."""

import numpy as np
from gymnasium import spaces

from sim2real_envs import CameraEnv
from sim2real_envs.errors import UsageError

from .stage import AnyEnv, Model, Stage, observe_truth, space_of


class Waypoints(Stage):
    """The look-ahead waypoint: metres forward, left and up, in the levelled body frame.

    Args:
        model: maps a batch of the wrapped env's observations to N × 3. None takes the truth,
            and then nothing is drawn.
        reach_m: the bound on each component. The default is the task's.
    """

    true_layer = "waypoint"

    def __init__(self, model: Model | None = None, reach_m: float | None = None) -> None:
        self.model, self.reach_m = model, reach_m
        self.latest = np.zeros((0, 3), np.float32)

    def connect(self, env: AnyEnv) -> spaces.Box:
        if self.model is None:
            observe_truth(env, self.true_layer)
        space_of(env)
        if self.reach_m:
            self._bound = self.reach_m
        elif isinstance(base := env.unwrapped, CameraEnv):
            self._bound = base.task_type.waypoint_reach_m
        else:
            raise UsageError("this env does not bound its waypoints: pass reach_m=")
        return spaces.Box(-self._bound, self._bound, (3,), np.float32)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        points = batch if self.model is None else np.asarray(self.model(batch), np.float32)
        if points.shape != (len(batch), 3) or not np.isfinite(points).all():
            raise UsageError(
                f"the model must give finite waypoints of shape ({len(batch)}, 3), got "
                f"{points!r:.80}"
            )
        self.latest = points.clip(-self._bound, self._bound)
        return self.latest
