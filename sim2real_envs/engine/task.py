"""What a task gives the core: a scene and rules, written once on arrays of N worlds."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from numbers import Number
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from .render.camera import Camera
from .scene.layout import XYZ, Layout, Scene, record
from .vehicles.robot import AnyRobot, Robot, find_robot
from .vehicles.terrain import Terrain
from .vehicles.vehicle import Spread

if TYPE_CHECKING:
    from .simulator import Simulator

# The core sets the fields up to `truncated`, and a task's `judge` the rest. `serial` is the
# seed, and counts on from it at each later reset. `action` is the latest, in SI units.
EPISODE = record(
    seeds=("u8", (1,)), stream=("u8", (1,)), serial="i8", steps="i8", action=("f8", 4),
    truncated="?",
    reward="f8", progress_m="f8", waypoint=XYZ, terminated="?", success="?",
)  # fmt: skip

Way = Literal["ahead", "ends", "none"]
"""Whether a mask shows something to follow, or shows its end, or neither."""


class Worlds(NamedTuple):
    """The state of N worlds, with one row of each array for each world."""

    layout: Layout
    bodies: np.ndarray
    episodes: np.ndarray

    def rng(self, world: int) -> np.random.Generator:
        """Random numbers for a task in plain NumPy, from that world's own stream."""
        rng = np.random.default_rng(self.episodes["stream"][world])
        self.episodes["stream"][world] = rng.integers(2**63)
        return rng


class Task(ABC):
    """Its methods take `which`, the indices of the worlds to work on.

    They draw random numbers from `worlds.rng`, or in compiled code from `episode.stream`, so that
    no world depends on its batch. `docs/tasks.md` is the guide to writing one.
    """

    name: ClassVar[str]
    classes: ClassVar[Mapping[str, tuple[int, int, int]]]
    """The name and palette colour of each label, in order."""
    default_robot: ClassVar[str]
    default_rate_hz: ClassVar[float]
    waypoint_reach_m: ClassVar[float]
    """No component of a waypoint is larger. It is also what a waypoint action of 1 means."""
    spread: ClassVar[Spread] = Spread()
    text_keywords: ClassVar[tuple[str, ...]] = ()
    """Those of its keywords whose text never names a file, so that a bundle may keep it."""
    asset_keywords: ClassVar[tuple[str, ...]] = ()
    """Which of `map`, `map_center` and `floor` it takes, of which a bundle then keeps copies."""
    figures: ClassVar[tuple[str, ...]] = ()
    """The keys of `info` that an evaluation averages at each episode's end."""
    evaluation_keywords: ClassVar[Mapping[str, Any]] = {}
    """What a policy's own env is made with, so that it is not tested on what it trained on."""
    keeps_score: ClassVar[bool] = False
    """Whether it has a `score_tracker`, to which a policy submits what it reads."""
    training: ClassVar[str] = "sim2real_agents.training.tasks.plain:TaskTraining"
    """The `module:class` that holds its default training."""
    mask_score: ClassVar[str | None] = None
    """The `module:class` that scores masks against a user's labels, if they can be scored."""
    stress_episodes: ClassVar[int] = 16
    """For each point of a stress report."""

    way: ClassVar[str] = "way"
    """What a policy follows, as messages call it."""
    may_wait: ClassVar[bool] = True
    """Whether a real robot may stand or hover for long while it sees its way."""
    flying_heights_m: ClassVar[tuple[float, float]] = (0.3, math.inf)
    """Where a real drone must be after its takeoff."""
    referee: ClassVar[str] = "sim2real_bridges.referee:Referee"
    """The `module:class` that talks with the outside during a run on a robot."""

    robot: Robot
    scene: Scene
    terrain: Terrain | None = None
    """What a ground robot rides on and bumps into. Without it the floor is level and clear."""
    time_limit_s: float

    is_checked: ClassVar[bool]

    def __init_subclass__(cls, checked: bool = True) -> None:
        """With `checked=False`, its layouts are trusted, which is faster. It is not inherited."""
        cls.is_checked = checked

    def __init__(self, robot: AnyRobot | None = None) -> None:
        """A subclass's parameters are its env's keywords."""
        self.robot = find_robot(self.default_robot if robot is None else robot)

    @classmethod
    def palette(cls) -> np.ndarray:
        return np.array(list(cls.classes.values()), np.uint8)

    @classmethod
    def way_in(cls, mask: np.ndarray, camera: Camera) -> Way:
        """From class ids. A real robot that sees no way for some seconds is stopped."""
        return "ahead"

    @classmethod
    def needs_colour(cls, keywords: Mapping[str, Any]) -> bool:
        """Whether a policy that trained with these keywords would be blind with a grey camera."""
        return False

    @classmethod
    def portable(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Those of its keywords that a bundle may keep. None may name a file."""
        return {
            name: value
            for name, value in cls.own_keywords(keywords).items()
            if name in cls.text_keywords or _is_numbers(value)
        }

    @classmethod
    def own_keywords(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        own = inspect.signature(cls).parameters.keys() - {"robot"}
        return {name: value for name, value in keywords.items() if name in own}

    @abstractmethod
    def allocate(self, count: int) -> Layout:
        """Make room for `count` worlds. Called once."""

    @abstractmethod
    def reset(
        self, worlds: Worlds, which: np.ndarray, randomize: float, poses: np.ndarray | None
    ) -> None:
        """Write a new layout, and the body's starting position and angles.

        The core then moves the bodies to `poses`, if the user gave any.
        """

    @abstractmethod
    def judge(self, worlds: Worlds, which: np.ndarray, step_s: float) -> None:
        """Score where the bodies now are. Also called after a reset, when `steps` is 0.

        The waypoint is in the body frame, levelled: it turns with yaw but does not tilt.
        """

    @abstractmethod
    def route(self, index: int = 0) -> np.ndarray:
        """The x and y along the way that one world's robot should take, in metres."""

    def info(self, worlds: Worlds) -> dict[str, np.ndarray]:
        """What this task adds to `info`, as new arrays."""
        return {}

    def expert_velocities(self) -> np.ndarray | None:
        """A row for each world, on the robot's axes. None has the expert head for the waypoint."""
        return None

    def from_above(self, worlds: Worlds, index: int) -> np.ndarray | None:
        """A map of one world, 288 pixels square, where the route alone would tell too little."""
        return None

    def render(self, simulator: "Simulator") -> np.ndarray:
        """What `render()` shows of each world. By default, the first camera's picture."""
        return simulator.first_camera("colour", simulator.everyone)

    def score_tracker(self, simulator: "Simulator") -> object | None:
        """For a task that `keeps_score`. Called once, after `allocate`."""
        return None


def _is_numbers(value: Any) -> bool:
    if isinstance(value, list | tuple | np.ndarray):
        return all(map(_is_numbers, value))
    return value is None or isinstance(value, Number)
