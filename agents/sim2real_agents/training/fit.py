"""The optimisation loop of every supervised learner."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import psutil
import torch
from llvmlite.binding import get_host_cpu_features
from torch import nn

from sim2real_envs.errors import UsageError

from .run import Run

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_WARM_UP_SHARE = 0.05


@cache
def _has_bfloat16() -> bool:
    if DEVICE.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(get_host_cpu_features().get("avx512bf16"))


def fastest_dtype() -> torch.dtype:
    """bfloat16 where the hardware has it, and otherwise float32."""
    return torch.bfloat16 if _has_bfloat16() else torch.float32


def mixed_precision(wanted: bool = True) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it would be slower than float32."""
    return torch.autocast(DEVICE.type, torch.bfloat16, wanted and _has_bfloat16())


def tensor(array: np.ndarray) -> torch.Tensor:
    """The array on the device that trains."""
    return torch.from_numpy(array).to(DEVICE)


def on_device(network: Any) -> Any:
    """The network on the device that trains, laid out as its convolutions are fastest."""
    return network.to(DEVICE, memory_format=torch.channels_last)


def fit(
    run: Run,
    phase: str,
    network: nn.Module,
    losses: Callable[[np.random.Generator], Iterable[torch.Tensor]],
    steps: int,
    learning_rate: float,
    weight_decay: float = 1e-4,
    anneal: bool = True,
    paces: Mapping[nn.Module, float] | None = None,
) -> None:
    """Take `steps` steps of AdamW, or those that the run's checkpoint has not yet taken.

    Args:
        losses: given a random generator, yields the loss of one new batch after another.
        anneal: warm up, then follow a half cosine to zero.
        paces: parts of the network that learn at some share of the rate.
    """
    trained = [
        parameter for parameter in on_device(network).parameters() if parameter.requires_grad
    ]
    slowed = {p: pace for part, pace in (paces or {}).items() for p in part.parameters()}
    groups = [
        {"params": [p for p in trained if slowed.get(p, 1.0) == pace], "pace": pace}
        for pace in sorted({1.0, *slowed.values()})
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=weight_decay, fused=True)
    parts = {"network": network, "optimiser": optimiser}
    start = run.restore(phase, parts)
    if start < steps:
        network.train()
        stream = losses(run_generator(run, phase, start))
        with run.phase(phase, parts, start, steps) as reached:
            for step, loss in zip(range(start + 1, steps + 1), stream, strict=False):
                warmth = min(1, step / (_WARM_UP_SHARE * steps))
                share = warmth * math.cos(math.pi / 2 * (step - 1) / steps) ** 2 if anneal else 1
                for group in optimiser.param_groups:
                    group["lr"] = learning_rate * share * group["pace"]
                optimiser.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(trained, 1.0)
                optimiser.step()
                if step % 10 == 0 or step == steps:
                    run.log(f"{phase}/loss", loss.item(), step)
                reached(step)
    network.eval()


def run_generator(run: Run, purpose: str, step: int = 0) -> np.random.Generator:
    """Random numbers from the run's seed, which differ for each purpose and starting step."""
    return np.random.default_rng([run.settings["seed"], step, *purpose.encode()])


def training_seed(rng: np.random.Generator) -> int:
    """A seed for worlds, far above those of evaluation."""
    return int(rng.integers(2**32, 2**62))


def require_memory(what: str, size_bytes: int, recipe_key: str) -> None:
    """Refuse what would not fit in free memory, and name the key that lowers it."""
    free_bytes = psutil.virtual_memory().available
    if size_bytes > 0.8 * free_bytes:
        raise UsageError(
            f"{what} would take {size_bytes / 1e9:,.1f} GB, and {free_bytes / 1e9:,.1f} GB is "
            f"free: lower it with --recipe {recipe_key}=N"
        )
