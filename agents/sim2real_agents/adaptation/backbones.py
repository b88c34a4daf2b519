"""Published networks, by timm's names."""

import logging
from typing import Any

import numpy as np
import timm
import torch
from torch import nn

from sim2real_envs.engine.render.camera import resized
from sim2real_envs.errors import UsageError

from ..training.fit import DEVICE, fastest_dtype, tensor
from ..training.networks import as_planes

_LAYERS = 5


def pretrained(name: str, **keywords: Any) -> Any:
    logging.getLogger("timm").setLevel(logging.ERROR)  # it lists the classifier that is left out
    try:
        return timm.create_model(name, pretrained=True, **keywords)
    except Exception as error:  # the hub's, the network's and timm's errors share no base
        raise UsageError(
            f"cannot get the backbone {name}: {error}. It is downloaded from huggingface.co, "
            "unless its name is local-dir:FOLDER"
        ) from error


class Normalised(nn.Module):
    """From `uint8` pictures to the planes that a backbone was trained on."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.mean, self.deviation = (
            nn.Buffer(torch.tensor(backbone.pretrained_cfg[key])[:, None, None])
            for key in ("mean", "std")
        )

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return (as_planes(pictures) - self.mean) / self.deviation


class Features:
    """A frozen vision transformer. Features from early layers too transfer best."""

    def __init__(self, name: str) -> None:
        self._network = pretrained(name, dynamic_img_size=True).eval().to(DEVICE, fastest_dtype())
        self._normalised = Normalised(self._network).to(DEVICE)
        depth = len(self._network.blocks)
        self._layers = np.linspace(depth // 3 - 1, depth - 1, _LAYERS).round().astype(int).tolist()
        self.channels = _LAYERS * self._network.embed_dim

    @torch.no_grad()
    def __call__(self, picture: np.ndarray, patches: tuple[int, int]) -> torch.Tensor:
        """Rows × columns × channels."""
        size = np.multiply(patches, self._network.patch_embed.patch_size).tolist()
        planes = self._normalised(tensor(resized(picture, size))[None]).to(fastest_dtype())
        layers = self._network.forward_intermediates(
            planes, self._layers, norm=True, intermediates_only=True
        )
        return torch.cat(layers, 1)[0].permute(1, 2, 0).to("cpu", torch.bfloat16).contiguous()
