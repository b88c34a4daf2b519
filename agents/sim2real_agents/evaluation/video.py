"""Films a policy: the camera with the mask and waypoint drawn in, and the path from above."""

from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np

from sim2real_envs.engine.backends import is_simulated
from sim2real_envs.engine.camera_env import simulator_of
from sim2real_envs.engine.env import checked_actions
from sim2real_envs.errors import UsageError

from ..policies.policy import Policy
from .overlay import HEIGHT_PX, annotate

_PATH = (230, 90, 20)


def env_to_film(policy: Policy, **keywords: Any) -> Any:
    """A policy that looks at tiny pictures gets a sharper camera, which its first stage shrinks."""
    if not is_simulated(keywords):
        raise UsageError("play films our simulators. To watch a scene, use eval --backend unity")
    camera = policy.trained_camera
    if camera and camera.size[1] < 100 and not keywords.keys() & {"cameras", "image_size"}:
        keywords["image_size"] = 5 * camera.size[0], 5 * camera.size[1]
    return policy.make_env(**keywords)


def film(policy: Policy, env: Any, seeds: Iterable[int]) -> Iterator[np.ndarray]:
    """RGB frames of one episode for each seed, in the policy's wrapped `env`."""
    for seed in seeds:
        observation, info = env.reset(seed=seed)
        path, ended = [info["pose"]], False
        while not ended:
            action, _ = policy.predict(observation, episode_start=len(path) == 1)
            action = checked_actions(action, env.action_space.shape)
            yield _frame(env, action, path, f"seed {seed}  {info['progress']:.1f} m")
            observation, _, terminated, truncated, info = env.step(action)
            path.append(info["pose"])
            ended = terminated or truncated
        verdict = "success" if info["is_success"] else "out of time" if truncated else "failed"
        verdict += f"  score {info['score']}" if "score" in info else ""
        yield from [_frame(env, action, path, f"seed {seed}  {verdict}")] * round(
            env.unwrapped.rate_hz
        )


def _frame(env: Any, action: np.ndarray, path: list[np.ndarray], caption: str) -> np.ndarray:
    simulator = simulator_of(env, "a map")
    from_above = simulator.task.from_above(simulator.worlds, 0)
    if from_above is None:
        from_above = _map(np.asarray(simulator.task.route(0))[:, :2], np.array(path))
    return np.hstack([*annotate(env, action, path[-1][2], caption), from_above])


def _map(route: np.ndarray, path: np.ndarray) -> np.ndarray:
    picture = np.full((HEIGHT_PX, HEIGHT_PX, 3), 245, np.uint8)
    centre, side_m = (route.min(0) + route.max(0)) / 2, np.ptp(route, axis=0).max() + 1.2
    for points, colour, width in ((route, (150, 150, 160), 4), (path[:, :2], _PATH, 2)):
        pixels = (((points - centre) * (1, -1) / side_m + 0.5) * HEIGHT_PX).round().astype(np.int32)
        cv2.polylines(picture, [pixels], False, colour, width, cv2.LINE_AA)
    cv2.circle(picture, pixels[-1].tolist(), 5, _PATH, -1, cv2.LINE_AA)
    return picture
