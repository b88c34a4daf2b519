"""The campus-driving task and its two envs."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from ..engine.env import env_types
from ..engine.render.camera import Camera
from ..engine.scene.layout import Layout, Scene
from ..engine.simulator import Simulator
from ..engine.task import Task, Way, Worlds
from ..engine.vehicles.robot import AnyRobot
from ..errors import UsageError, check_choice, check_count, check_range
from . import expert, roads, rules, world
from .actors import DRIVE
from .atlas import Atlas, build_atlas
from .generator import generate
from .maps import AnyMap, read_map
from .scenery.overhead import Overhead
from .scenery.surfaces import BIKE, CAR, CLASSES, PERSON, ROAD

FIRST_UNSEEN_MAP = 1_000_000
_TRAINING_MAPS, _UNSEEN_MAPS = 64, 200


@lru_cache(3)
def _generated(first_seed: int, count: int) -> tuple[Scene, Atlas]:
    seeds = range(first_seed, first_seed + count)
    return build_atlas(list(map(generate, seeds)), seeds)


class CampusDriving(Task, checked=False):
    """Drive 60 m of road, past cars, bikes and people. `docs/campus.md` is the reference.

    Observation space:
        The camera's RGB picture in `uint8`. Several cameras give a `Dict`.

    Action space:
        `Box(-1, 1)`: forward speed and yaw rate, where 1 is 1 m/s and 1 rad/s on the Husky. With
        `control="waypoint"`, it is the x, y and z of a point to head for.

    Reward:
        By default, the metres gained by road from the start, with 5 more at the goal, and 5 less
        for a collision or for leaving the road.

    Episode end:
        Terminated at 60 m, on touching anybody, or when a wheel leaves the road. `info` then has
        `is_success`, `collided` or `left_road` set. Truncated after 120 s, or later for a slow
        robot.

    Args:
        map: your own, from OpenStreetMap or in GeoJSON, as a file or a dict.
        maps: how many to generate otherwise. By default 64, or 200 if `unseen`.
        unseen: whether to generate them from seeds that training never uses.
        obstacles: how much is on the road, from 0 to 1.
        reward: `progress` is as above. `coached` also charges for close calls, straying and
            idling, and 10 for a failure, which includes going back 2 m. `nthu` pays 0.015 a step
            going straight and 0.01 turning, in place of the metres.
        robot: a ground robot's profile, by name or file, or a `Robot`. The footprint stays the
            Husky's.
        map_center: the point around which a large map is cut, in the map's own coordinates.
    """

    name = "campus"
    classes = CLASSES
    default_robot = "husky"
    default_rate_hz = 5.0
    waypoint_reach_m = expert.WAYPOINT_REACH_M
    time_limit_s = rules.TIME_LIMIT_S
    figures = ("collided", "left_road")
    evaluation_keywords = {"unseen": True}  # noqa: RUF012
    asset_keywords = ("map", "map_center")
    training = "sim2real_agents.training.tasks.campus:CampusTraining"
    mask_score = "sim2real_agents.evaluation.masks:StreetScore"
    stress_episodes = 4  # each takes seconds
    way = "road"

    def __init__(
        self,
        map: AnyMap | None = None,
        maps: int | None = None,
        unseen: bool = False,
        obstacles: float = 1.0,
        reward: str = "progress",
        robot: AnyRobot = default_robot,
        map_center: Sequence[float] | None = None,
    ) -> None:
        super().__init__(robot)
        if self.robot.flies:
            raise UsageError(f"the campus is for driving, and {self.robot.name} is a drone")
        self._busy = check_range("obstacles", obstacles, 0, 1)
        self._reward = rules.REWARDS.index(check_choice("reward", reward, rules.REWARDS))
        self.time_limit_s /= min(1.0, self.robot.speed_limits[0])
        if unseen not in (True, False):
            raise UsageError(f"unseen must be True or False, got {unseen!r}")
        if map is None:
            if map_center is not None:
                raise UsageError("map_center is a point of your own map: give map too")
            usual = _UNSEEN_MAPS if unseen else _TRAINING_MAPS
            count = check_count("maps", usual if maps is None else maps, high=2000)
            self.scene, self._atlas = _generated(FIRST_UNSEEN_MAP * bool(unseen), count)
            return
        self.scene, self._atlas = build_atlas([read_map(map, map_center)], [0])
        longest_m = world.find_sure_start(self._atlas, self._drives_for(1))
        if longest_m < roads.ROOM_M:
            raise UsageError(
                f"the map's roads lead only {longest_m:.0f} m from any start, and a drive "
                f"needs {roads.ROOM_M:g} m: lengthen or join them"
            )

    @classmethod
    def portable(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """A policy is not evaluated on the maps that it trained on, either."""
        return {name: keywords[name] for name in ("obstacles", "reward") if name in keywords}

    def _drives_for(self, count: int) -> world.Drives:
        nodes = np.zeros((count, self._atlas.sheets["nodes"].max()), roads.NODE)
        return world.Drives(np.zeros(count, DRIVE), nodes)

    @classmethod
    def way_in(cls, mask: np.ndarray, camera: Camera) -> Way:
        """People and vehicles may hide the road, until they move on."""
        return "ahead" if np.isin(mask, (ROAD, PERSON, BIKE, CAR)).mean() > 0.01 else "none"

    @classmethod
    def needs_colour(cls, keywords: Mapping[str, Any]) -> bool:
        return True

    def allocate(self, count: int) -> Layout:
        self._drives, sheets = self._drives_for(count), self._atlas.sheets
        trees = (sheets["end_tree"] - sheets["first_tree"]).max()
        return Layout.empty(count, world.MATERIALS, world.FIRST_TREE_INSTANCE + trees, 0)

    def reset(
        self, worlds: Worlds, which: np.ndarray, randomize: float, poses: np.ndarray | None
    ) -> None:
        starts = np.zeros((0, 3)) if poses is None else np.array(poses)
        world.lay_out(worlds, self._drives, self._atlas, self._busy, which, starts, randomize)

    def judge(self, worlds: Worlds, which: np.ndarray, step_s: float) -> None:
        rules.judge(worlds, self._drives, self._atlas, self._reward, which, step_s)

    def route(self, index: int = 0) -> np.ndarray:
        """Down the middle of the branch that the expert takes."""
        points = np.zeros((int(roads.ROOM_M), 2))
        world.trace_route(self._atlas, self._drives, index, points)
        return points

    def info(self, worlds: Worlds) -> dict[str, np.ndarray]:
        states = self._drives.states
        return {key: states[key].copy() for key in self.figures} | {
            "map": states["start"]["sheet"].copy()
        }

    def expert_velocities(self) -> np.ndarray:
        slowing = min(1.0, self.robot.speed_limits[0])
        return (self._drives.states["expert_rates"] * slowing).astype(np.float32)

    def blind_expert(self) -> None:
        """Have the expert follow the road and ignore all that is on it, as a baseline."""
        self._drives.states["expert_is_blind"] = True

    def from_above(self, worlds: Worlds, index: int) -> np.ndarray:
        return self._overhead.draw(worlds, index)

    @cached_property
    def _overhead(self) -> Overhead:
        return Overhead(self.scene, self.palette())

    def render(self, simulator: Simulator) -> np.ndarray:
        """The camera, the mask and the map, side by side."""
        colours, frames = super().render(simulator), []
        masks = self.palette().take(simulator.first_camera("labels", simulator.everyone), 0)
        across, down = next(iter(simulator.cameras.values())).tan_half_fov
        for index, views in enumerate(zip(colours, masks, strict=True)):
            above = self.from_above(simulator.worlds, index)
            size = 16 * max(1, round(len(above) * across / down / 16)), len(above)
            panels = [cv2.resize(v, size, interpolation=cv2.INTER_NEAREST_EXACT) for v in views]
            frames.append(np.hstack([*panels, above]))
        return np.array(frames)


CampusDrivingEnv, CampusDrivingVectorEnv = env_types(CampusDriving)
