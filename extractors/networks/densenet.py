"""DenseNets (Huang et al., CVPR 2017) with torchvision's weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from .backbone import Backbone
from .graph import Filters, Layers
from .weights import Weights


@dataclass(frozen=True)
class _DenseNet(Backbone):
    version = 1
    blocks: ClassVar[tuple[int, int, int, int]]

    def stages(self, net: Layers) -> Iterator[str]:
        maps = net.relu(net.stem(net.filters("features.conv0", "features.norm0"), 2))
        maps = net.pool("MaxPool", maps, 3, 2, pad=1)
        for block, count in enumerate(self.blocks, 1):
            for layer in range(1, count + 1):
                maps = _grow(net, maps, f"features.denseblock{block}.denselayer{layer}")
            if block < len(self.blocks):
                yield maps
                maps = _shrink(net, maps, f"features.transition{block}")
        yield _activate(net, maps, "features.norm5")


def _activate(net: Layers, maps: str, norm: str) -> str:
    """Add a batch normalisation, as a depthwise convolution that the runtime fuses with the ReLU."""
    scale, shift = net.affine(norm)
    return net.relu(net.conv(maps, Filters(scale[:, None, None, None], shift)))


def _grow(net: Layers, maps: str, name: str) -> str:
    new = net.conv(_activate(net, maps, f"{name}.norm1"), net.filters(f"{name}.conv1", f"{name}.norm2"))
    return net.graph.add("Concat", maps, net.conv(net.relu(new), net.filters(f"{name}.conv2")), axis=1)


def _shrink(net: Layers, maps: str, name: str) -> str:
    """Add a transition layer.

    Averaging commutes with a 1×1 convolution, so it goes first and leaves a quarter of the work.
    """
    pooled = net.pool("AveragePool", _activate(net, maps, f"{name}.norm"), 2, 2)
    return net.conv(pooled, net.filters(f"{name}.conv"))


@dataclass(frozen=True)
class DenseNet169(_DenseNet):
    """DenseNet-169 trained on ImageNet: the mean of its last feature maps."""

    name = "densenet169"
    title = "DenseNet-169"
    widths = (256, 512, 1280, 1664)
    blocks = (6, 12, 32, 32)
    weights = Weights("timm/densenet169.tv_in1k", "Apache-2.0")


@dataclass(frozen=True)
class DenseNet201(_DenseNet):
    """DenseNet-201 trained on ImageNet: the mean of its last feature maps."""

    name = "densenet201"
    title = "DenseNet-201"
    widths = (256, 512, 1792, 1920)
    blocks = (6, 12, 48, 32)
    weights = Weights(
        "timm/densenet201.tv_in1k",
        "Apache-2.0",
        revision="8d2e0f14ef7363343a1a15d6535db01e161ab3a9",
        sha256="0f5db56213cd09ba5b4c53ddcdab0ae1c9a11bbd8fc07f0da71b0c099b2fd971",
    )
