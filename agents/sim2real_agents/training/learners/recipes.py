"""Each learner's settings, and their defaults. `train --recipe KEY=VALUE` changes any of them."""

from dataclasses import dataclass, replace
from typing import Any

from sim2real_envs.errors import UsageError, check_choice, check_count, check_range


@dataclass(frozen=True)
class Recipe:
    """A learner's settings. Each is a number, a bool, a string or a tuple, and has a default."""


@dataclass(frozen=True)
class CueRecipe(Recipe):
    """Learn a mask, then a waypoint from it. The defaults are ours; `RARA` holds the paper's."""

    network: str = "small"
    """`small`, or the paper's `residual`."""
    world: str = "cluttered"
    """`cluttered` draws a new world for every frame. `white` is the paper's fixed data set."""
    white_frames: int = 5600
    backgrounds: tuple[str, ...] = ()
    """Folders of photos, or `procedural`, to paste the line on."""
    foreground_brightness: bool = False
    foreground_hue: bool = False
    foreground_blur: bool = False
    photographic: bool = True
    """Flips, second lines, shadows and a real camera's faults."""
    line_weight: float = 0.8
    """Of the line's pixels in the cross-entropy. The background has the rest."""
    dice_weight: float = 0.1
    deep_supervision: bool = False
    triplet_weight: float = 0.0
    normalize_brightness: bool = False
    """Scale each picture to a mean of 140 when the policy runs."""
    head: str = "auto"
    """`waypoint` or `velocity`. `auto` takes waypoints for a drone, and for a ground robot
    velocities, which need no odometry."""
    crop_px: int = 96
    """The side of the crops that masks are learnt on. 0 takes whole frames."""
    mask_steps: int = 3000
    mask_batch: int = 24
    mask_learning_rate: float = 8e-3
    head_frames: int = 100_000
    head_steps: int = 2500
    head_batch: int = 128
    head_learning_rate: float = 3e-3
    anneal: bool = True

    def __post_init__(self) -> None:
        check_choice("network", self.network, ["small", "residual"])
        check_choice("world", self.world, ["cluttered", "white"])
        check_choice("head", self.head, ["auto", "waypoint", "velocity"])
        check_range("line_weight", self.line_weight, 0.01, 0.99)
        check_count("white_frames", self.white_frames, 100, 50_000)
        if self.crop_px:
            check_count("crop_px", self.crop_px, 16)
        for name in ("mask_steps", "mask_batch", "head_frames", "head_steps", "head_batch"):
            check_count(name, getattr(self, name))
        if self.triplet_weight and not self.backgrounds:
            raise UsageError("the triplet loss needs backgrounds: give a folder, or procedural")


CUE = CueRecipe()
RARA = CueRecipe(
    network="residual",
    world="white",
    backgrounds=("procedural",),
    foreground_brightness=True,
    photographic=False,
    line_weight=0.9,
    dice_weight=0.0,
    deep_supervision=True,
    triplet_weight=0.5,
    normalize_brightness=True,
    mask_steps=400,
    mask_batch=10,
    mask_learning_rate=2e-3,
    head_frames=3000,
    head_steps=400,
    head_batch=16,
    head_learning_rate=5e-4,
)

# 50 and 100 epochs of 5,040 frames: days on a CPU.
PAPER_BUDGET: dict[str, Any] = {
    "crop_px": 0,
    "mask_steps": 25_200,
    "mask_learning_rate": 1e-4,
    "head_frames": 50_000,
    "head_steps": 50_400,
    "head_batch": 10,
    "head_learning_rate": 1e-4,
    "anneal": False,
}


def _require_positive(recipe: Any, *names: str) -> None:
    for name in names:
        check_range(name, getattr(recipe, name), 1e-9, 1e12)


@dataclass(frozen=True)
class ActionRecipe(Recipe):
    """What the learners of actions share."""

    mask_noise: float = 0.0
    """The strength of `MaskNoise` in training, where the observation is masks."""
    letter_steps: int = 5_000
    """For the detective's reader."""

    def idle_keys(self, observation: str) -> dict[str, str]:
        """Why, for each of these keys that would have no effect with this observation."""
        reason = f"the observation is {observation}, and not masks"
        return {} if observation == "masks" else {"mask_noise": reason}


@dataclass(frozen=True)
class PpoRecipe(ActionRecipe):
    """For proximal policy optimisation. `steps` counts those of all worlds together."""

    steps: int = 800_000
    worlds: int = 128
    rollout_steps: int = 32
    batch: int = 512
    epochs: int = 3
    target_kl: float = 0.03
    """An update stops early once the policy has moved this far."""
    learning_rate: float = 6e-4
    """It falls linearly, here and in SAC."""
    gamma: float = 0.98
    gae_lambda: float = 0.95
    first_spread: float = 0.4
    """The standard deviation of exploration at the start."""
    first_speed: float = 0.0
    """The mean forward action at the start. A robot that stands still meets nothing."""
    width: int = 64
    street: bool = False
    """Use the faster encoder, which ignores the top quarter of the picture."""

    def __post_init__(self) -> None:
        _require_positive(self, "steps", "worlds", "epochs", "first_spread", "width")
        check_count("batch", self.batch, 2)
        check_count("rollout_steps", self.rollout_steps, 2)
        check_range("gamma", self.gamma, 0, 1)

    def for_worlds(self, worlds: int) -> "PpoRecipe":
        """With rollouts of the same size."""
        steps = max(2, self.rollout_steps * self.worlds // worlds)
        return replace(self, worlds=worlds, rollout_steps=steps)


@dataclass(frozen=True)
class SacRecipe(ActionRecipe):
    """For soft actor-critic. `steps` counts those of all worlds together."""

    steps: int = 300_000
    worlds: int = 32
    updates_per_step: int = 2
    """For each `steps_per_update` steps of all the worlds."""
    steps_per_update: int = 1
    buffer_size: int = 200_000
    random_steps: int = 4_000
    batch: int = 256
    learning_rate: float = 2e-3
    gamma: float = 0.97
    return_steps: int = 8
    """Latency and lag hide an action's effect from the next observation, so returns span more."""
    tau: float = 0.02
    first_entropy_weight: float = 0.01
    spread: float = 0.09
    """The standard deviation of exploration that the entropy's weight is steered to keep."""
    width: int = 64
    critic_layers: int = 2
    street: bool = False
    """Use the faster encoder, which ignores the top quarter of the picture."""

    def __post_init__(self) -> None:
        _require_positive(
            self,
            "steps",
            "worlds",
            "updates_per_step",
            "steps_per_update",
            "return_steps",
            "buffer_size",
            "batch",
            "first_entropy_weight",
            "spread",
            "critic_layers",
            "width",
        )
        check_range("gamma", self.gamma, 0, 1)

    def for_worlds(self, worlds: int) -> "SacRecipe":
        """With as many new steps for each update."""
        steps = max(1, self.steps_per_update * self.worlds // worlds)
        return replace(self, worlds=worlds, steps_per_update=steps)


@dataclass(frozen=True)
class ImitationRecipe(ActionRecipe):
    """For behaviour cloning and DAgger."""

    rounds: int = 1
    """One is behaviour cloning. More are DAgger."""
    frames: int = 100_000
    """Recorded in each round."""
    steps: int = 4_000
    """Of each round."""
    memory: int = 150_000
    """How many of the latest frames are kept."""
    network: str = "small"
    """`small`, or for pictures the larger `driver`, or the ENPH353 `paper`'s."""
    batch: int = 128
    learning_rate: float = 3e-3
    weight_decay: float = 1e-4
    squared_below: float = 0.1
    """The loss is squared for smaller errors, and linear for larger ones."""
    focus: float = 0.0
    """A frame is drawn in proportion to the learner's last error on it, to this power."""
    wobble: float = 0.6
    """The largest disturbance to the actions taken."""
    longest_steps: int = 250
    disguise: bool = False
    """Shift the pictures' colours, and cover patches."""

    def __post_init__(self) -> None:
        _require_positive(self, "rounds", "frames", "steps", "memory", "letter_steps")
        check_choice("network", self.network, ["small", "driver", "paper"])
        check_count("batch", self.batch, 2)


PPO, SAC, BC = PpoRecipe(), SacRecipe(), ImitationRecipe()
DAGGER = ImitationRecipe(rounds=4, frames=30_000, steps=1_200, wobble=0.2)
