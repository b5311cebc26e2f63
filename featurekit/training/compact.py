"""A U-Net generator that spends its few operations at low resolution, where a lung's shape is decided."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

_DOWN_BLOCKS = (0, 1, 2, 3, 2)
_UP_BLOCKS = (1, 1, 2, 2)
_NARROW = 16


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class _Residual(nn.Module):
    """A depthwise 5×5 convolution and two pointwise ones; with few channels, one 3×3 is faster."""

    def __init__(self, width: int) -> None:
        super().__init__()
        if width <= _NARROW:
            self.body = nn.Sequential(_conv(width, width, 3), nn.ReLU())
        else:
            mix = _conv(width, width, 5, groups=width)
            self.body = nn.Sequential(mix, _conv(width, 2 * width, 1), nn.ReLU(), _conv(2 * width, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.body(x)
        return x + change


def _blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(_Residual(width) for _ in range(count)))


class CompactUNet(nn.Module):
    """Five levels of `widths` channels. The logits have half the input's side, and are interpolated."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(_conv(outer, inner, 4 if outer == 1 else 3, 2), nn.ReLU(), _blocks(inner, count))
            for (outer, inner), count in zip(pairwise((1, *widths)), _DOWN_BLOCKS, strict=True)
        )
        self.narrow = nn.ModuleList(_conv(inner, outer, 1) for outer, inner in pairwise(widths))
        self.up = nn.ModuleList(map(_blocks, widths, _UP_BLOCKS))
        self.head = nn.Conv2d(widths[0], 1, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            x = down(x)
            skips.append(x)
        for level in reversed(range(len(self.up))):
            x = self.up[level](skips[level] + functional.interpolate(self.narrow[level](x), scale_factor=2.0))
        logits: Tensor = self.head(x)
        return logits
