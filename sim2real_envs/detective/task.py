"""The detective task and its two envs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..engine.env import env_types
from ..engine.scene.layout import Layout
from ..engine.simulator import Simulator
from ..engine.task import Task, Worlds
from ..engine.vehicles.robot import AnyRobot
from ..engine.vehicles.vehicle import Spread
from ..errors import UsageError, check_choice
from . import course, expert, plate, rules, world
from .surfaces import CLASSES
from .tracker import SimulatedTracker


class Detective(Task, checked=False):
    """Drive the ENPH353 course, and report its clues. `docs/detective.md` is the reference.

    Observation space:
        The camera's RGB picture in `uint8`, 200 × 200 by default. Reading a board needs about
        800 × 800. Several cameras give a `Dict`.

    Action space:
        `Box(-1, 1)`: forward speed and yaw rate, where 1 is 1.5 m/s and 4 rad/s on the stock
        robot. With `control="waypoint"`, it is the x, y and z of a point to head for. Answers go
        to `score_tracker.submit`.

    Reward:
        The metres gained on the road plus the change in score, less 5 for a fall. A right clue
        scores 6, or 8 on the last two boards, and reaching the tunnel 5. Touching an NPC costs 5,
        and leaving the road or a teleport 2. `info["is_success"]` means the full score of 57.

    Episode end:
        Terminated when the timer is stopped, the robot falls, or it has been at the route's end
        for 2 s. Truncated after 240 s.

    Args:
        edition: the course of 2024 or of 2025.
        npcs: whether the pedestrian, the truck and Baby Yoda are there.
        clues: your own eight, each of 1 to 12 letters, digits and spaces. By default, random.
        start: at the route's `beginning`, or `anywhere` along it.
        robot: a ground robot's profile, by name or file, or a `Robot`. The chassis stays the
            stock one.
    """

    name = "detective"
    classes = CLASSES
    text_keywords = ("edition", "clues", "start")
    default_robot = "enph353"
    default_rate_hz = 15.0
    waypoint_reach_m = expert.WAYPOINT_REACH_M
    time_limit_s = rules.TIME_LIMIT_S
    # The camera is 7 cm up, and the tunnel leaves 5 cm on each side.
    spread = Spread(gain_factor=1.15, mount_shift_m=0.006, mount_twist_rad=0.02, zoom_factor=1.02)
    figures = ("score", "clues_correct", "collisions", "off_road", "teleports")
    keeps_score = True
    training = "sim2real_agents.training.tasks.detective:DetectiveTraining"
    stress_episodes = 2  # its reader's large pictures are slow
    referee = "sim2real_bridges.detective.referee:CourseReferee"

    def __init__(
        self,
        edition: int | str = 2024,
        npcs: bool = True,
        clues: Sequence[str] | None = None,
        start: str = "beginning",
        robot: AnyRobot = default_robot,
    ) -> None:
        super().__init__(robot)
        if self.robot.flies:
            raise UsageError(f"the detective drives, and {self.robot.name} is a drone")
        self.edition = int(check_choice("edition", str(edition), list(map(str, course.EDITIONS))))
        if npcs not in (True, False):
            raise UsageError(f"npcs must be True or False, got {npcs!r}")
        starts_anywhere = check_choice("start", start, ["beginning", "anywhere"]) == "anywhere"
        self._options = world.Options(bool(npcs), starts_anywhere, _clue_symbols(clues))
        self.scene, self._site, self._materials, self._instances = world.build(self.edition)
        self.terrain = self._site.terrain
        self._line = expert.racing_line(self.edition, min(self.robot.camera.fov_deg[0], 80.0))

    @classmethod
    def needs_colour(cls, keywords: Mapping[str, Any]) -> bool:
        return True

    def allocate(self, count: int) -> Layout:
        self.games = np.zeros(count, world.GAME)
        return Layout.empty(count, len(self._materials), len(self._instances), 0)

    def reset(
        self, worlds: Worlds, which: np.ndarray, randomize: float, poses: np.ndarray | None
    ) -> None:
        layout = worlds.layout
        layout.materials[which], layout.instances[which] = self._materials, self._instances
        self.games[which] = 0
        world.lay_out(worlds, self.games, self._site, self._options, which, randomize)

    def judge(self, worlds: Worlds, which: np.ndarray, step_s: float) -> None:
        rules.judge(worlds, self.games, self._site, self._line, which, step_s)

    def route(self, index: int = 0) -> np.ndarray:
        return self._site.route.points.copy()

    def info(self, worlds: Worlds) -> dict[str, np.ndarray]:
        games = self.games
        counts = {
            key: games[key].copy() for key in ("score", "collisions", "off_road", "teleports")
        }
        correct = games["is_right"].sum(axis=1, dtype=int)
        return counts | {"clues_correct": correct, "sim_time": games["time_s"].copy()}

    def expert_velocities(self) -> np.ndarray:
        """A slower robot takes the same path."""
        rates = self.games["expert_rates"]
        slowing = min(1.0, self.robot.speed_limits[0] / expert.TOP_SPEED_MPS)
        return (rates * slowing).astype(np.float32)

    def score_tracker(self, simulator: Simulator) -> SimulatedTracker:
        return SimulatedTracker(self, simulator)

    def clues(self, index: int = 0) -> list[str]:
        """What one world's boards say."""
        boards = self.games["clues"][index].tolist()
        return ["".join(plate.SYMBOLS[s] for s in symbols).rstrip() for symbols in boards]

    def freeze_npcs(self, frozen: bool = True) -> None:
        """In every world, until its next reset."""
        self.games["npcs_are_frozen"] = frozen


def _clue_symbols(clues: Any) -> np.ndarray:
    if clues is None:
        return np.zeros((0, plate.CLUE_CELLS), np.uint8)
    if not isinstance(clues, list | tuple) or len(clues) != world.BOARD_COUNT:
        raise UsageError(
            f"clues must be a list of {world.BOARD_COUNT}, as in --set clues=A,B,C,D,E,F,G,H; got "
            f"{clues!r:.80}"
        )
    texts = [str(clue).strip().upper() for clue in clues]
    for text in texts:
        if not 0 < len(text) <= plate.CLUE_CELLS or set(text) - set(plate.SYMBOLS):
            raise UsageError(
                f"a clue is 1 to {plate.CLUE_CELLS} letters, digits and spaces, got {text!r:.80}"
            )
    return np.array([plate.cell_symbols("", text)[plate.CONTEXT_CELLS :] for text in texts], "u1")


DetectiveEnv, DetectiveVectorEnv = env_types(Detective)
