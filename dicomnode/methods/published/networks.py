"""The networks that look at one crop."""

from enum import IntEnum

import torch
from torch import Tensor, nn

TOOTH_SIZE = (128, 128)
REGION_SIZE = (227, 227)


class Verdict(IntEnum):
    """What the angle classifier says of an interdental region."""

    NO_DEFECT = 0
    NARROW = 1
    WIDE = 2


class Regressor(nn.Module):
    """Thirteen convolutions and four max-pools; the last convolution spans the whole map."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        before = 1
        for stage, (width, count) in enumerate([(32, 2), (64, 2), (128, 2), (256, 3), (256, 3)]):
            layers += [nn.MaxPool2d(2)] if stage else []
            for _ in range(count):
                convolution = nn.Conv2d(before, width, 3, padding=1, bias=False)
                layers += [convolution, nn.BatchNorm2d(width), nn.LeakyReLU(0.1, inplace=True)]
                before = width
        self.features = nn.Sequential(*layers)
        self.last = nn.Conv2d(before, 18, TOOTH_SIZE[0] // 16)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """By side, then CEJ, bone point and apex: x and y from -1 to 1, and the logit of seen."""
        features = self.features(crops - 0.5)
        with torch.autocast(crops.device.type, enabled=False):
            answer = self.last(features.float()).reshape(-1, 2, 3, 3)
        return answer[..., :2] * 0.05, answer[..., 2] * 0.2  # gentle steps on 16,384 inputs


def angle_network() -> nn.Module:
    import timm

    network: nn.Module = timm.create_model(
        "efficientnet_b0", in_chans=1, num_classes=len(Verdict), drop_rate=0.2
    )
    return network
