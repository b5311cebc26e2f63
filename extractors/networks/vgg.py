"""VGG networks (Simonyan & Zisserman, ICLR 2015) with torchvision's weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from .backbone import Backbone
from .graph import Layers
from .weights import Weights


@dataclass(frozen=True)
class _Vgg(Backbone):
    version = 1
    widths = (64, 128, 256, 512, 512)
    convs: ClassVar[tuple[int, int, int, int, int]]
    """Convolutions before each pooling."""

    def stages(self, net: Layers) -> Iterator[str]:
        maps, index = "", 0  # the weights are numbered over all layers, with ReLUs and poolings
        for count in self.convs:
            for number in range(1, count + 1):
                filters = net.filters(f"features.{index}")
                maps = net.conv(maps, filters) if index else net.stem(filters)
                # Pooling goes ahead of the ReLU, which then has a quarter of the work.
                maps = net.relu(net.pool("MaxPool", maps, 2, 2) if number == count else maps)
                index += 2
            yield maps
            index += 1


@dataclass(frozen=True)
class Vgg16(_Vgg):
    """VGG-16 trained on ImageNet: the mean of its last feature maps."""

    name = "vgg16"
    title = "VGG-16"
    convs = (2, 2, 3, 3, 3)
    weights = Weights(
        "timm/vgg16.tv_in1k",
        "BSD-3-Clause",
        revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    )


@dataclass(frozen=True)
class Vgg19(_Vgg):
    """VGG-19 trained on ImageNet: the mean of its last feature maps."""

    name = "vgg19"
    title = "VGG-19"
    convs = (2, 2, 4, 4, 4)
    weights = Weights("timm/vgg19.tv_in1k", "BSD-3-Clause")
