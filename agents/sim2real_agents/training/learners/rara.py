"""RARA's residual network, as its authors' code has it, which differs from the paper's text."""

import torch
from torch import nn
from torch.nn import functional


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.second = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return (self.second(self.first(features).relu()).relu() + self.shortcut(features)).relu()


class RaraMaskNetwork(nn.Module):
    """Blocks 1 to 4 give the mask. Blocks 5 and 6 give the vector that the triplet loss shapes."""

    def __init__(self, deep_supervision: bool) -> None:
        super().__init__()
        self.deep_supervision = deep_supervision
        self.stem = nn.Conv2d(3, 32, 3, padding=1)
        self.blocks = nn.ModuleList(_Residual(32, 32, stride) for stride in (1, 2, 2, 2))
        self.sides = nn.ModuleList(nn.Conv2d(32, 1, 1) for _ in range(4))
        self.side_weights = nn.Parameter(torch.full((4,), 0.25))
        # A window of 5 on the 7 × 7 map sees only its top left. A smaller map is taken whole.
        self.embed = nn.Sequential(
            _Residual(32, 128, 2), _Residual(128, 1024, 2), _TopLeftMaximum(5)
        )

    def forward(self, planes: torch.Tensor) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Logits to supervise, of which the last is the prediction, and block 4's features."""
        features, logits = self.stem(planes), []
        for block, side in zip(self.blocks, self.sides, strict=True):
            features = block(features)
            if self.deep_supervision or block is self.blocks[-1]:
                logits.append(functional.interpolate(side(features), planes.shape[2:]))
        if self.deep_supervision:
            logits.append((torch.stack(logits, -1) * self.side_weights).sum(-1))
        return logits, features


class _TopLeftMaximum(nn.Module):
    def __init__(self, cells: int) -> None:
        super().__init__()
        self.cells = cells

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features[:, :, : self.cells, : self.cells].amax(dim=(2, 3))


def rara_head(network: RaraMaskNetwork, outputs: int) -> nn.Sequential:
    """From block 4's features. It goes on training the network's blocks 5 and 6."""
    return nn.Sequential(network.embed, nn.Linear(1024, 512), nn.ReLU(), nn.Linear(512, outputs))
