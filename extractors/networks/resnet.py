"""ResNets (He et al., CVPR 2016) with the weights of Wightman, Touvron & Jégou (2021)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from .backbone import Backbone
from .graph import Layers
from .weights import Weights


@dataclass(frozen=True)
class _ResNet(Backbone):
    version = 1
    blocks: ClassVar[tuple[int, int, int, int]]
    convs: ClassVar[int] = 3
    """Convolutions in a block. The last but one is the 3×3 that has the block's stride."""

    def stages(self, net: Layers) -> Iterator[str]:
        maps = net.pool("MaxPool", net.relu(net.stem(net.filters("conv1", "bn1"), 2)), 3, 2, pad=1)
        for stage, count in enumerate(self.blocks, 1):
            for index in range(count):
                maps = self._block(net, maps, f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1)
            yield maps

    def _block(self, net: Layers, maps: str, name: str, stride: int) -> str:
        branch = maps
        for number in range(1, self.convs + 1):
            filters = net.filters(f"{name}.conv{number}", f"{name}.bn{number}")
            branch = net.relu(branch) if number > 1 else branch
            branch = net.conv(branch, filters, stride if number == self.convs - 1 else 1)
        if f"{name}.downsample.0.weight" in net.tensors:
            maps = net.conv(maps, net.filters(f"{name}.downsample.0", f"{name}.downsample.1"), stride)
        return net.relu(net.graph.add("Add", branch, maps))


@dataclass(frozen=True)
class ResNet18(_ResNet):
    """ResNet-18 trained on ImageNet: the mean of its last feature maps."""

    name = "resnet18"
    title = "ResNet-18"
    widths = (64, 128, 256, 512)
    blocks = (2, 2, 2, 2)
    convs = 2
    weights = Weights(
        "timm/resnet18.a1_in1k",
        "Apache-2.0",
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
        sha256="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    )


@dataclass(frozen=True)
class ResNet50(_ResNet):
    """ResNet-50 trained on ImageNet: the mean of its last feature maps."""

    name = "resnet50"
    title = "ResNet-50"
    widths = (256, 512, 1024, 2048)
    groups = ("all",)
    blocks = (3, 4, 6, 3)
    weights = Weights(
        "timm/resnet50.a1_in1k",
        "Apache-2.0",
        revision="767268603ca0cb0bfe326fa87277f19c419566ef",
        sha256="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    )


@dataclass(frozen=True)
class ResNet101(_ResNet):
    """ResNet-101 trained on ImageNet: the mean of its last feature maps."""

    name = "resnet101"
    title = "ResNet-101"
    widths = (256, 512, 1024, 2048)
    blocks = (3, 4, 23, 3)
    weights = Weights("timm/resnet101.a1h_in1k", "Apache-2.0")
