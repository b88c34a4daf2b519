"""A user's own SB3 model or PyTorch module becomes a bundle."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import is_image_space, preprocess_obs
from torch import nn

from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.errors import UsageError
from sim2real_wrappers.stages.stage import Model, space_of

from ...policies.bundle import Bundle
from ...policies.onnx_model import OnnxModel
from .graphs import TOLERANCE, Function, bundle_for, to_onnx
from .proof import prove
from .user_env import UserEnv, cannot_try


def to_bundle(model: Any, env: Any = None, out: str | os.PathLike[str] | None = None) -> Bundle:
    """Export a policy with the wrappers that it trained behind, if it then acts the same.

    Args:
        model: an SB3 model, or a module from a batch of observations, as the env gives them, to
            a batch of actions. Actions are clipped to ±1.
        env: the wrapped env, single, batched or SB3's. The default is an SB3 model's own.
            A simulator is reset and stepped, to compare the two. A bridge never is.
        out: a new folder to save the bundle in.
    """
    if not isinstance(model, BaseAlgorithm | nn.Module):
        raise UsageError(f"expected an SB3 model or a PyTorch module, got {type(model).__name__}")
    own_env = model.get_env() if isinstance(model, BaseAlgorithm) else None
    if env is None and own_env is None:
        raise UsageError("pass env=, the wrapped env that the model acts in")
    given = UserEnv(own_env if env is None else env)
    trained_in = None if env is None or own_env is None else UserEnv(own_env)
    source = _source_of(given)
    normaliser = _normaliser_of(model, given, trained_in)
    with _on_cpu(model):
        act, actor = _exported(model, normaliser, source)
        bundle = bundle_for(source, actor)
        prove(bundle, act, given, trained_in)
    if out is not None:
        bundle.save(out)
    return bundle


def _source_of(env: UserEnv) -> Any:
    """The wrapped env that the bundle describes."""
    if not env.envs:
        raise UsageError(
            "the model's envs are in other processes: pass env=, one that is wrapped as they are"
        )
    camera_env(env.envs[0])
    space_of(env.envs[0])
    if env.suspects and not env.is_simulated:
        raise cannot_try(env.suspects[0])
    return env.envs[0]


def _normaliser_of(model: Any, given: UserEnv, trained_in: UserEnv | None) -> Any:
    """The `VecNormalize` that changes the model's observations, if there is one."""
    found = [env.normaliser for env in (given, trained_in) if env and env.normaliser]
    if not found and isinstance(model, BaseAlgorithm) and _was_normalised(model):
        raise UsageError(
            "the model trained behind VecNormalize, whose statistics its file does not keep: pass "
            "env=VecNormalize.load(path, venv)"
        )
    statistics = [_Normaliser(each).state_dict() if each.norm_obs else {} for each in found]
    if not all(_are_equal(statistics[0], other) for other in statistics[1:]):
        raise UsageError(
            "the VecNormalize of env= has other statistics than the model's own: leave it out"
        )
    return found[0] if found and found[0].norm_obs else None


def _are_equal(first: dict[str, torch.Tensor], second: dict[str, torch.Tensor]) -> bool:
    return first.keys() == second.keys() and all(first[k].equal(second[k]) for k in first)


def _was_normalised(model: Any) -> bool:
    """By the traces that SB3 saves. Off-policy learners keep an original observation anyway."""
    if is_image_space(model.observation_space):  # normalised pictures are floats
        return False
    if isinstance(model, OnPolicyAlgorithm):
        return model._last_original_obs is not None
    latest = () if model._last_obs is None else model._last_obs
    return not all(observation in model.observation_space for observation in latest)


@contextmanager
def _on_cpu(model: Any) -> Iterator[None]:
    """A GPU's convolutions round by more than the export may differ. A module is copied there."""
    policy = model.policy if isinstance(model, BaseAlgorithm) else nn.Identity()
    policy.cpu()
    try:
        yield
    finally:
        policy.to(getattr(model, "device", "cpu"))


def _exported(model: Any, normaliser: Any, env: Any) -> tuple[Model, OnnxModel]:
    """The model as a function of the env's observations, and as ONNX."""
    space, axes = space_of(env), len(env.unwrapped.action_scale)
    corners = np.stack([space.low, space.high])  # which tend to saturate the actions
    try:
        if isinstance(model, BaseAlgorithm):
            _require_spaces(model, space, axes, is_normalised=bool(normaliser))
            module = _sb3_actor(model.policy, space.shape)
        else:
            module = copy.deepcopy(model).cpu().eval()  # a memory of its own stays as it is
        act = _acting(model if isinstance(model, BaseAlgorithm) else module, normaliser)
        expected = act(corners)
        if expected.shape[1:] != (axes,):
            raise UsageError(
                f"the model gives actions of shape {expected.shape[1:]}, but the env takes {axes}"
            )
        if np.abs(act(corners) - expected).max() > TOLERANCE:
            raise UsageError(
                "the model answers one observation in two ways, and a bundle's network has no "
                "memory or randomness: give it the past with FrameStack, and export its mean"
            )
        module = nn.Sequential(_Normaliser(normaliser), module) if normaliser else module
        clipped = Function(lambda inputs, module: module(inputs).clamp(-1, 1), module)
        return act, to_onnx(clipped, corners, "actor", expected)
    except UsageError:
        raise
    except Exception as error:  # from the user's own code, or from PyTorch's tracing of it
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UsageError(
            f"cannot export {type(model).__name__} as a function, with no memory, from a batch of "
            f"observations of shape {space.shape} to a batch of actions: {cause}"
        ) from error


def _acting(model: Any, normaliser: Any) -> Model:
    @torch.no_grad()
    def act(observations: np.ndarray) -> np.ndarray:
        seen = normaliser.normalize_obs(observations) if normaliser else observations
        if isinstance(model, BaseAlgorithm):
            return model.predict(seen, deterministic=True)[0]
        return model(torch.tensor(seen)).clamp(-1, 1).numpy()

    return act


def _require_spaces(model: Any, space: gym.spaces.Box, axes: int, is_normalised: bool) -> None:
    """A saved model keeps these, and no other trace of the wrappers that it trained behind."""
    own, actions = model.observation_space, gym.spaces.Box(-1, 1, (axes,))
    if model.action_space != actions:
        raise UsageError(f"the model acts in {model.action_space}, but the env takes {actions}")
    if own.shape not in (space.shape, (space.shape[-1], *space.shape[:-1])) or not (
        is_normalised or (own.low.min(), own.high.max()) == (space.low.min(), space.high.max())
    ):
        raise UsageError(f"the model takes observations of {own}, but the env gives {space}")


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

    def act(observations: torch.Tensor, network: nn.Module) -> torch.Tensor:
        ordered = observations if space.shape == shape else observations.permute(0, 3, 1, 2)
        return network(preprocess_obs(ordered, space, divides))

    return Function(act, nn.Sequential(*layers))


class _Normaliser(nn.Module):
    def __init__(self, wrapper: Any) -> None:
        super().__init__()
        self.limit = wrapper.clip_obs
        self.mean = nn.Buffer(torch.tensor(wrapper.obs_rms.mean))
        self.spread = nn.Buffer(torch.tensor(wrapper.obs_rms.var + wrapper.epsilon).sqrt())

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        """In doubles, as SB3 does: a value that hardly varies has its rounding magnified."""
        scaled = (observations.double() - self.mean.double()) / self.spread.double()
        return scaled.float().clamp(-self.limit, self.limit)
