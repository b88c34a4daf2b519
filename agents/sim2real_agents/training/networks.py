"""Our small networks. Pictures enter as `uint8` N × H × W × channels, as wrappers give them."""

import torch
from torch import nn
from torch.nn import functional

_EMPTY_MASK_BELOW = 1.0  # the mask's sum, in whole cells


def as_planes(pictures: torch.Tensor) -> torch.Tensor:
    """N × channels × H × W, from 0 to 1."""
    return pictures.permute(0, 3, 1, 2).float() / 255


def convolution(
    inputs: int, outputs: int, stride: int = 1, kernel: int = 3, dilation: int = 1
) -> nn.Sequential:
    """A convolution with batch normalisation and a ReLU."""
    padding = 0 if kernel == stride else dilation * (kernel - 1) // 2
    filters = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(filters, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class SmallMaskNetwork(nn.Module):
    """A U-Net that does no work at full size: its last layer gives 2 × 2 pixels at once."""

    def __init__(self, deep_supervision: bool) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                convolution(3, 16, 2, kernel=4),
                nn.Sequential(convolution(16, 32, 2), convolution(32, 32)),
                nn.Sequential(
                    convolution(32, 48, 2), convolution(48, 48), convolution(48, 48, dilation=2)
                ),
            ]
        )
        self.narrow = nn.ModuleList([nn.Conv2d(48, 32, 1), nn.Conv2d(32, 16, 1)])
        self.up = nn.ModuleList([convolution(32, 32), convolution(16, 16)])
        self.out = nn.Conv2d(16, 4, 3, padding=1)
        self.sides = nn.ModuleList(
            [nn.Conv2d(48, 1, 1), nn.Conv2d(32, 1, 1)] if deep_supervision else []
        )
        nn.init.constant_(self.out.bias, -3.0)  # type: ignore[arg-type]  # lines are rare

    def forward(self, planes: torch.Tensor) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Logits to supervise, of which the last is the prediction, and the deepest features."""
        levels = [planes * 4 - 2]
        for block in self.down:
            levels.append(block(levels[-1]))
        features, logits = levels[-1], []
        for index, skip in enumerate(levels[2:0:-1]):
            if self.sides and self.training:
                logits.append(
                    functional.interpolate(
                        self.sides[index](features), planes.shape[2:], mode="bilinear"
                    )
                )
            features = self.up[index](
                skip + functional.interpolate(self.narrow[index](features), skip.shape[2:])
            )
        return [*logits, functional.pixel_shuffle(self.out(features), 2)], levels[-1]

    def embed(self, features: torch.Tensor) -> torch.Tensor:
        return features.amax(dim=(2, 3))


class SmallEncoder(nn.Module):
    """Features of a picture, a mask or a vector, sized for a CPU."""

    def __init__(
        self, shape: tuple[int, ...], width: int = 128, channels: int = 16, normalised: bool = False
    ) -> None:
        super().__init__()
        self.is_picture = len(shape) == 3
        layers: list[nn.Module] = []
        features = shape[0]
        if self.is_picture:
            rows, columns, planes = shape
            while rows * columns > 36 and min(rows, columns) > 3:
                halve = nn.Conv2d(planes, channels, 4, 2, 1, bias=not normalised)
                layers += [
                    halve,
                    nn.BatchNorm2d(channels) if normalised else nn.Identity(),
                    nn.ReLU(),
                ]
                rows, columns, planes, channels = (
                    rows // 2,
                    columns // 2,
                    channels,
                    min(2 * channels, 48),
                )
            features = rows * columns * planes
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, width), nn.ReLU())

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(as_planes(observations) if self.is_picture else observations)


class _WithoutSky(nn.Module):
    """The lower three quarters, centred on zero."""

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        return 4 * planes[:, :, planes.shape[2] // 4 :] - 2


def street_layers(shape: tuple[int, ...], width: int) -> nn.Sequential:
    """For a level camera. Convolutions that do not overlap train several times as fast on a CPU."""
    first, second = nn.Conv2d(shape[2], 16, 4, 4), nn.Conv2d(16, 32, 2, 2)
    mix = nn.Linear(32 * ((shape[0] - shape[0] // 4) // 8) * (shape[1] // 8), width)
    return nn.Sequential(
        _WithoutSky(),
        first,
        nn.ReLU(),
        second,
        nn.ReLU(),
        nn.Flatten(),
        mix,
        nn.LayerNorm(width),
        nn.ReLU(),
    )


class Regressor(nn.Sequential):
    """`SmallEncoder`, then two dense layers."""

    def __init__(self, shape: tuple[int, ...], outputs: int, width: int = 128) -> None:
        encoder = SmallEncoder(shape, width, normalised=True)
        super().__init__(encoder, nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs))


class MaskHead(nn.Module):
    """A waypoint or velocity from a small grey mask. With no line in sight it says to stay put."""

    def __init__(self, size: tuple[int, int], outputs: int) -> None:
        super().__init__()
        self.regressor = Regressor((*size, 1), outputs)

    def forward(self, masks: torch.Tensor) -> torch.Tensor:
        return self.regressor(masks) * (as_planes(masks).sum(dim=(2, 3)) > _EMPTY_MASK_BELOW)


class PixelActor(nn.Sequential):
    """For colour pictures. Its first layer takes 4 × 4 patches, which is most of its speed."""

    def __init__(self, shape: tuple[int, ...], outputs: int) -> None:
        rows, columns = (-(-(side // 4) // 4) for side in shape[:2])
        super().__init__(
            convolution(shape[2], 32, 4, kernel=4),
            convolution(32, 32),
            convolution(32, 64, 2),
            convolution(64, 64),
            convolution(64, 64, 2),
            nn.Flatten(),
            nn.Linear(64 * rows * columns, 256),
            nn.LayerNorm(256),
            nn.ReLU(),
            nn.Linear(256, 128),
            nn.ReLU(),
            nn.Linear(128, outputs),
        )

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return super().forward(as_planes(pictures) - 0.5)


class TwoHeadedActor(nn.Module):
    """The ENPH353 paper's: three convolutions, one pooling, a shared layer and a head per axis."""

    def __init__(self, shape: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, channels in ((shape[2], 24), (24, 36), (36, 48)):
            layers += [nn.Conv2d(inputs, channels, 5, 2, 2), nn.ReLU()]
        rows, columns = (-(-side // 8) // 2 for side in shape[:2])
        shared = nn.Linear(48 * rows * columns, 128)
        self.trunk = nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), shared, nn.ReLU())
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 1)) for _ in range(outputs)
        )

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        features = self.trunk(as_planes(pictures) - 0.5)
        return torch.cat([head(features) for head in self.heads], dim=1)


ACTORS = {"small": Regressor, "driver": PixelActor, "paper": TwoHeadedActor}


class LetterNetwork(nn.Sequential):
    """Logits for a 35 × 25 grey letter."""

    def __init__(self, classes: int) -> None:
        super().__init__(
            convolution(1, 32, 2, kernel=5),
            convolution(32, 48, 2),
            convolution(48, 64),
            convolution(64, 64, 2),
            nn.Flatten(),
            nn.Linear(64 * 5 * 4, 128),
            nn.ReLU(),
            nn.Linear(128, classes),
        )

    def forward(self, letters: torch.Tensor) -> torch.Tensor:
        return super().forward(as_planes(letters) - 0.7)
