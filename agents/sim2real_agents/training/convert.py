"""A user's own SB3 model or PyTorch module becomes a bundle."""

import os
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common import vec_env
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import preprocess_obs
from torch import nn

from sim2real_envs.errors import UsageError
from sim2real_wrappers.sb3 import SB3VecEnv
from sim2real_wrappers.stage import StageWrapper, VectorStageWrapper, space_of, wrappers_of

from ..bundle import Bundle
from .export import Function, bundle_for, to_onnx

_SAMPLE_COUNT = 64
_CHANGING_WRAPPERS = (
    gym.ObservationWrapper,
    gym.ActionWrapper,
    gym.vector.VectorObservationWrapper,
    gym.vector.VectorActionWrapper,
)
_HARMLESS_SB3_WRAPPERS = (
    vec_env.VecMonitor,
    vec_env.VecTransposeImage,
    vec_env.VecCheckNan,
    vec_env.VecVideoRecorder,
)


def to_bundle(model: Any, env: Any = None, out: str | os.PathLike[str] | None = None) -> Bundle:
    """Export a policy with the wrappers that it trained behind, and check that it acts the same.

    Args:
        model: an SB3 model, or a module from a batch of observations, as the env gives them, to
            a batch of actions. Actions are clipped to ±1.
        env: the wrapped env, single, batched or SB3's. The default is an SB3 model's own.
            It is reset and stepped, for observations to check on.
        out: a new folder to save the bundle in.
    """
    if not isinstance(model, BaseAlgorithm | nn.Module):
        raise UsageError(f"expected an SB3 model or a PyTorch module, got {type(model).__name__}")
    if env is None and isinstance(model, BaseAlgorithm):
        env = model.get_env()
    if env is None:
        raise UsageError("pass env=, the wrapped env that the model acts in")
    env, normaliser = _without_sb3_wrappers(env)
    _refuse_foreign_wrappers(env)
    samples, expected = _sample_observations(env), None
    if isinstance(model, BaseAlgorithm):
        seen = normaliser.normalize_obs(samples) if normaliser else samples
        device = model.policy.device
        model.policy.cpu()  # a GPU's convolutions round by more than the export may differ
        expected = model.predict(seen, deterministic=True)[0]
        model.policy.to(device)
        model = _sb3_actor(model.policy, space_of(env).shape)
    if normaliser:
        model = nn.Sequential(_Normaliser(normaliser), model)
    actor = to_onnx(
        Function(lambda inputs, model: model(inputs).clamp(-1, 1), model),
        samples,
        "actor",
        expected,
    )
    given, wanted = actor(samples).shape[1:], env.unwrapped.action_scale.shape
    if given != wanted:
        raise UsageError(f"the model gives actions of shape {given}, but the env takes {wanted}")
    bundle = bundle_for(env, actor)
    if out is not None:
        bundle.save(out)
    return bundle


def _without_sb3_wrappers(env: Any) -> tuple[Any, vec_env.VecNormalize | None]:
    normaliser = None
    while isinstance(env, vec_env.VecEnvWrapper):
        if isinstance(env, vec_env.VecNormalize):
            normaliser = env if env.norm_obs else None
        elif not isinstance(env, _HARMLESS_SB3_WRAPPERS):
            raise _foreign(env)
        env = env.venv
    if isinstance(env, vec_env.SubprocVecEnv):
        raise UsageError(
            "the model's envs are in other processes: pass env=, one that is wrapped as they are"
        )
    if isinstance(env, vec_env.DummyVecEnv):
        return env.envs[0], normaliser
    return env.env if isinstance(env, SB3VecEnv) else env, normaliser


def _refuse_foreign_wrappers(env: Any) -> None:
    if not hasattr(env.unwrapped, "action_scale"):
        raise UsageError(
            f"{type(env.unwrapped).__name__} is not a world of this package: use gym.make or "
            "gym.make_vec"
        )
    for wrapper in wrappers_of(env):
        inner = wrapper.env
        same_spaces = (wrapper.observation_space, wrapper.action_space) == (
            inner.observation_space,
            inner.action_space,
        )
        is_ours = isinstance(wrapper, StageWrapper | VectorStageWrapper)
        if not is_ours and (isinstance(wrapper, _CHANGING_WRAPPERS) or not same_spaces):
            raise _foreign(wrapper)


def _foreign(wrapper: Any) -> UsageError:
    return UsageError(
        f"a bundle cannot hold {type(wrapper).__name__}, and would act differently without it: "
        "train with the wrappers of sim2real_wrappers, such as FrameStack"
    )


def _sample_observations(env: Any) -> np.ndarray:
    """Real ones, and the space's two corners, which tend to saturate the actions."""
    space, rng = space_of(env), np.random.default_rng(0)
    samples = [space.low, space.high]
    while len(samples) < _SAMPLE_COUNT:
        env.reset(seed=len(samples))
        for _ in range(4):
            observation = env.step(rng.uniform(-1, 1, env.action_space.shape))[0]
            samples.extend(observation.reshape(-1, *space.shape))
    return np.stack(samples[:_SAMPLE_COUNT])


def _sb3_actor(policy: Any, shape: tuple[int, ...]) -> nn.Module:
    """What `predict(deterministic=True)` computes, less the distributions, which do not export."""
    if isinstance(policy, ActorCriticPolicy):
        squash = nn.Tanh() if policy.squash_output else nn.Identity()
        layers = [
            policy.pi_features_extractor,
            policy.mlp_extractor.policy_net,
            policy.action_net,
            squash,
        ]
    elif hasattr(policy.actor, "latent_pi"):  # SAC and its kin
        layers = [
            policy.actor.features_extractor,
            policy.actor.latent_pi,
            policy.actor.mu,
            nn.Tanh(),
        ]
    else:  # TD3 and DDPG
        layers = [policy.actor.features_extractor, policy.actor.mu]
    space, divides = policy.observation_space, policy.normalize_images
    if space.shape not in (shape, (shape[-1], *shape[:-1])):
        raise UsageError(
            f"the model takes observations of shape {space.shape}, but the env gives {shape}"
        )

    def act(observations: torch.Tensor, network: nn.Module) -> torch.Tensor:
        ordered = observations if space.shape == shape else observations.permute(0, 3, 1, 2)
        return network(preprocess_obs(ordered, space, divides))

    return Function(act, nn.Sequential(*layers))


class _Normaliser(nn.Module):
    def __init__(self, wrapper: Any) -> None:
        super().__init__()
        self.limit = wrapper.clip_obs
        self.mean = nn.Buffer(torch.tensor(wrapper.obs_rms.mean).float())
        self.spread = nn.Buffer(torch.tensor(wrapper.obs_rms.var + wrapper.epsilon).sqrt().float())

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return ((observations - self.mean) / self.spread).clamp(-self.limit, self.limit)
