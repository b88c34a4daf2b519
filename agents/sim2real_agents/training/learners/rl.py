"""PPO and SAC, which are Stable-Baselines3's, with our small encoder and checkpoints."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from sim2real_envs.engine.kernels.threads import usable_cores
from sim2real_wrappers.sb3 import SB3VecEnv

from ...jobs.progress import console
from ...policies.bundle import Bundle
from ..export.convert import to_bundle
from ..fit import DEVICE, require_memory, run_generator, training_seed
from ..networks import SmallEncoder, street_layers
from ..run import Parts, Run
from .learner import Checked, Learner, Request
from .recipes import PpoRecipe, SacRecipe

RlRecipe = TypeVar("RlRecipe", bound=PpoRecipe | SacRecipe)


class SmallExtractor(BaseFeaturesExtractor):
    """`SmallEncoder` for SB3, which has already put channels first and divided by 255."""

    def __init__(
        self, observation_space: spaces.Box, features_dim: int = 128, street: bool = False
    ) -> None:
        super().__init__(observation_space, features_dim)
        channels, *size = observation_space.shape
        shape = *size, channels
        self.layers = (
            street_layers(shape, features_dim)
            if street
            else SmallEncoder(shape, features_dim).layers
        )

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


class _RlLearner(Learner[RlRecipe]):
    """Learns actions from reward."""

    needs_expert = False
    phase: ClassVar[str]
    log_interval: ClassVar[int]

    @classmethod
    def check(cls, recipe: RlRecipe, request: Request) -> Checked[RlRecipe]:
        observation = request.observation_or("masks")
        idle = recipe.idle_keys(observation)
        if observation == "waypoints":
            idle["street"] = "it is an encoder of pictures, and the observation is waypoints"
        return Checked(recipe, observation, idle)

    def learn(self) -> Bundle:
        envs = self.data.make_envs(self.recipe.worlds, threads=usable_cores())
        if envs.num_envs != self.recipe.worlds:  # an external back end may have its own number
            self.recipe = cast(RlRecipe, self.recipe.for_worlds(envs.num_envs))
        run, steps, model = self.run, self.recipe.steps, self.make_model(envs)
        model.set_logger(Logger(None, [_TensorBoard(run)]))
        parts = self._parts(model)
        start = run.restore(self.phase, parts)
        self._go_to(model, start)
        if start < steps:
            model.env.seed(training_seed(run_generator(run, self.phase, start)))
            with run.phase(self.phase, parts, start, steps) as reached:
                callback = _BetweenUpdates(reached)
                model.learn(steps - start, callback, self.log_interval, reset_num_timesteps=False)
        return to_bundle(model, envs)

    @abstractmethod
    def make_model(self, envs: Any) -> Any:
        """SB3's model for these envs, untrained."""

    @abstractmethod
    def _parts(self, model: Any) -> Parts:
        """What its checkpoint holds."""

    def _go_to(self, model: Any, step: int) -> None:
        model.num_timesteps = step


class PpoLearner(_RlLearner[PpoRecipe]):
    """Proximal policy optimisation."""

    phase, log_interval = "ppo", 1  # rollouts

    def make_model(self, envs: Any) -> PPO:
        recipe = self.recipe
        rollout_bytes = (
            recipe.worlds * recipe.rollout_steps * envs.single_observation_space.low.nbytes
        )
        require_memory("a rollout", 2 * rollout_bytes, "rollout_steps")
        shared = _shared(envs, recipe, self.run, log_std_init=float(np.log(recipe.first_spread)))
        model: Any = PPO(
            n_steps=recipe.rollout_steps,
            n_epochs=recipe.epochs,
            target_kl=recipe.target_kl,
            gae_lambda=recipe.gae_lambda,
            **shared,
        )
        model.policy.action_net.bias.data[0] = recipe.first_speed
        return model

    def _parts(self, model: Any) -> Parts:
        return {"policy": model.policy, "optimiser": model.policy.optimizer}


class SacLearner(_RlLearner[SacRecipe]):
    """Soft actor-critic. Its checkpoint holds the replay buffer."""

    phase, log_interval = "sac", 200  # episodes

    def make_model(self, envs: Any) -> SAC:
        recipe = self.recipe
        # Two observations, the action, and a float32 each for reward, ending and time-out.
        row_bytes = (
            2 * envs.single_observation_space.low.nbytes + envs.single_action_space.low.nbytes + 12
        )
        require_memory("the replay buffer", recipe.buffer_size * row_bytes, "buffer_size")
        console.print(f"replay buffer: {recipe.buffer_size * row_bytes / 1e6:,.0f} MB")
        shared, axes = _shared(envs, recipe, self.run), envs.single_action_space.shape[0]
        shared["policy_kwargs"]["net_arch"] = {
            "pi": shared["policy_kwargs"]["net_arch"],
            "qf": [recipe.width] * recipe.critic_layers,
        }
        return SAC(
            buffer_size=recipe.buffer_size,
            learning_starts=recipe.random_steps,
            gradient_steps=recipe.updates_per_step,
            train_freq=recipe.steps_per_update,
            n_steps=recipe.return_steps,
            tau=recipe.tau,
            ent_coef=f"auto_{recipe.first_entropy_weight}",
            target_entropy=axes * float(np.log(recipe.spread * np.sqrt(2 * np.pi * np.e))),
            **shared,
        )

    def _parts(self, model: Any) -> Parts:
        buffer = vars(model.replay_buffer).items()
        return {f"replay_{name}": a for name, a in buffer if isinstance(a, np.ndarray)} | {
            "policy": model.policy,
            "actor_optimiser": model.actor.optimizer,
            "critic_optimiser": model.critic.optimizer,
            "entropy": model.log_ent_coef,
            "entropy_optimiser": model.ent_coef_optimizer,
        }

    def _go_to(self, model: Any, step: int) -> None:
        super()._go_to(model, step)
        buffer, rows = model.replay_buffer, step // self.recipe.worlds
        buffer.pos, buffer.full = rows % buffer.buffer_size, rows >= buffer.buffer_size


def _shared(
    envs: Any, recipe: PpoRecipe | SacRecipe, run: Run, **policy_keywords: Any
) -> dict[str, Any]:
    is_picture = len(envs.single_observation_space.shape) == 3
    extractor = (
        {
            "features_extractor_class": SmallExtractor,
            "features_extractor_kwargs": {"street": recipe.street},
            # SAC would train shared features by the actor's loss alone, which teaches nothing.
            "share_features_extractor": isinstance(recipe, PpoRecipe),
        }
        if is_picture
        else {}
    )
    return {
        "policy": "CnnPolicy" if is_picture else "MlpPolicy",
        "env": SB3VecEnv(envs),
        "learning_rate": lambda remaining: recipe.learning_rate * max(remaining, 0.02),
        "batch_size": recipe.batch,
        "gamma": recipe.gamma,
        "seed": run.settings["seed"],
        "device": DEVICE if is_picture else "cpu",  # a small MLP is slower on a GPU
        "policy_kwargs": {"optimizer_kwargs": {"fused": True, "eps": 1e-5}}
        | {"net_arch": [recipe.width] * (1 if is_picture else 2)}
        | extractor
        | policy_keywords,
    }


class _BetweenUpdates(BaseCallback):
    def __init__(self, reached: Callable[[int], None]) -> None:
        super().__init__()
        self._reached = reached

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        self._reached(self.model.num_timesteps)

    _on_training_end = _on_rollout_start


class _TensorBoard(KVWriter):
    def __init__(self, run: Run) -> None:
        self._run = run

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0
    ) -> None:
        for name, value in key_values.items():
            self._run.log(name, float(value), step)
