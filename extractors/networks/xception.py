"""Xception (Chollet, CVPR 2017), in the aligned 41-layer form of Chen et al. (ECCV 2018)."""

from collections.abc import Iterator
from dataclasses import dataclass

from .backbone import Backbone
from .graph import Layers, Normalisation
from .weights import Weights

_STRIDES = (2, 2, 2, *[1] * 8, 2)
"""The stride of each residual block. One more block follows, with no shortcut."""


@dataclass(frozen=True)
class Xception(Backbone):
    """Xception-41 trained on ImageNet: the mean of its last feature maps."""

    name = "xception"
    title = "aligned Xception-41"
    widths = (128, 256, 728, 2048)
    version = 1
    weights = Weights("timm/xception41.tf_in1k", "Apache-2.0")
    normalisation = Normalisation((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
    epsilon = 1e-3
    size: int = 299

    def stages(self, net: Layers) -> Iterator[str]:
        maps = net.relu(net.stem(net.filters("stem.0.conv", "stem.0.bn"), 2))
        maps = net.relu(net.conv(maps, net.filters("stem.1.conv", "stem.1.bn")))
        for index, stride in enumerate(_STRIDES):
            if index and stride > 1:  # a stage is the blocks of one resolution
                yield maps
            maps = _block(net, maps, f"blocks.{index}", stride)
        for number in (1, 2, 3):
            for part in ("dw", "pw"):
                maps = net.relu(_half(net, maps, f"blocks.{len(_STRIDES)}.stack.conv{number}", part))
        yield maps


def _block(net: Layers, maps: str, name: str, stride: int) -> str:
    branch = maps
    for number, step in enumerate((1, 1, stride), 1):
        separable = f"{name}.stack.conv{number}"
        branch = _half(net, _half(net, net.relu(branch), separable, "dw", step), separable, "pw")
    if stride > 1:
        maps = net.conv(maps, net.filters(f"{name}.shortcut.conv", f"{name}.shortcut.bn"), stride)
    return net.graph.add("Add", branch, maps)


def _half(net: Layers, maps: str, name: str, part: str, stride: int = 1) -> str:
    """Add the depthwise (`dw`) or pointwise (`pw`) half of a separable convolution."""
    return net.conv(maps, net.filters(f"{name}.conv_{part}", f"{name}.bn_{part}"), stride)
