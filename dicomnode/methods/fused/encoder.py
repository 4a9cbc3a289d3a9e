"""The encoder: ResNet stages for detail, transformer blocks for context.

Written out here, so that running the node needs neither timm nor torchvision.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from dicomnode.methods.fused.canvas import HEIGHT, WIDTH
from dicomnode.methods.fused.layers import Convolution, Entry, Features, decoded, dropped, pooled


@dataclass(frozen=True)
class Shape:
    stages: tuple[int, ...] = (2, 3, 5)
    """ResNet-34 blocks at strides 4, 8 and 16."""
    blocks: int = 2
    """Transformer blocks at stride 32."""


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first = Convolution(inputs, outputs, 3, stride)
        self.second = Convolution(outputs, outputs)
        self.shortcut = (
            Convolution(inputs, outputs, 1, 2, relu=False) if stride == 2 else nn.Identity()
        )

    def forward(self, x: Features) -> Features:
        return self.second(self.first(x), self.shortcut(x), 0.05)  # type: ignore[no-any-return]


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.scale1, self.scale2 = (nn.Parameter(torch.full((width,), 0.1)) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(x)).unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2)
        x = x + dropped(self.out(mixed.flatten(2)) * self.scale1, 0.1, self.training)
        branch = self.fc2(functional.gelu(self.fc1(self.norm2(x))))
        return x + dropped(branch * self.scale2, 0.1, self.training)


class Transformer(nn.Module):
    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.embed = Convolution(width, width, 3, 2, relu=False)
        self.grid = HEIGHT // 32, WIDTH // 32
        self.summary = nn.Parameter(torch.zeros(1, 1, width))
        self.position = nn.Parameter(torch.randn(1, self.grid[0] * self.grid[1], width) * 0.1)
        self.blocks = nn.Sequential(*(Attention(width) for _ in range(blocks)))
        self.norm = nn.LayerNorm(width, 1e-6)

    def forward(self, x: Features) -> Tensor:
        tokens = (
            decoded(self.embed(x), self.position.dtype).flatten(2).transpose(1, 2) + self.position
        )
        tokens = torch.cat([self.summary.expand(len(tokens), -1, -1), tokens], dim=1)
        tokens = self.norm(self.blocks(tokens))[:, 1:]
        return tokens.unflatten(1, self.grid).permute(0, 3, 1, 2)  # type: ignore[no-any-return]


class Trunk(nn.Module):
    """The ResNet stages. Gives feature maps from stride 4 on, with `widths` channels."""

    def __init__(self, stages: tuple[int, ...]) -> None:
        super().__init__()
        self.entry, self.stem = Entry(), Convolution(1, 64, 7, 2)
        self.widths = [64 << level for level in range(len(stages))]
        self.stages = nn.ModuleList(
            nn.Sequential(
                Residual(max(width // 2, 64), width),
                *(Residual(width, width) for _ in range(depth - 1)),
            )
            for width, depth in zip(self.widths, stages, strict=True)
        )

    def forward(self, pictures: Tensor) -> list[Features]:
        """`pictures` is bytes: pictures by rows by columns."""
        grey = pictures[..., None].float().sub_(114).div_(58).permute(0, 3, 1, 2)  # channels last
        x = pooled(self.stem(self.entry(grey)))
        maps = []
        for stage in self.stages:
            maps.append(x := stage(x))
        return maps


class Encoder(Trunk):
    """A trunk with one more map, at stride 32, that has seen the whole canvas."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape.stages)
        self.context = Transformer(self.widths[-1], shape.blocks)
        self.widths.append(self.widths[-1])

    def forward(self, pictures: Tensor) -> list[Features]:
        maps = super().forward(pictures)
        return [*maps, self.context(maps[-1])]
