"""The base of the built-in networks."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from featurekit.plugin import Array, Device, FeaturekitError, Pretrained

from .graph import Graph
from .layers import IMAGENET, Layers, Normalisation
from .network import BuiltNetwork
from .weights import Weights


@dataclass(frozen=True)
class Backbone(BuiltNetwork):
    """A network whose graph is written from pretrained weights, with no need for PyTorch."""

    title: ClassVar[str]
    """What papers call it."""
    layer: ClassVar[str] = "the global average of the last convolutional maps"
    pretraining: ClassVar[str] = "ImageNet-1k"
    weights: ClassVar[Weights]
    timm: ClassVar[str | None] = None
    """timm's name for it, if the weights are not timm's own."""
    width: ClassVar[int]
    """The number of features."""
    normalisation: ClassVar[Normalisation] = IMAGENET
    epsilon: ClassVar[float] = 1e-5
    """What its normalisation layers add to a variance."""

    @abstractmethod
    def features(self, net: Layers) -> str:
        """Write the architecture, and give the name of its `(batch, width)` result."""

    def columns(self) -> list[str]:
        return [str(index) for index in range(self.width)]

    def description(self) -> str:
        return (
            f"{self.layer} of {self.title} ({self.width} values; weights {self.weights.repository}, "
            f"pretrained on {self.pretraining}), from {self.normalisation.description()}"
        )

    def fingerprint(self) -> str:
        return self.weights.fingerprint()

    def pretrained(self) -> Pretrained:
        return Pretrained(
            self.timm or self.weights.repository.removeprefix("timm/"),
            self.weights.path(),
            lambda: self.build("cuda"),
            lambda tensors, levels: self._write(tensors, Normalisation(*levels), "cuda"),
        )

    def build(self, device: Device) -> bytes:
        return self._write(self.weights.load(), self.normalisation, device)

    def _write(self, tensors: Mapping[str, Array], normalisation: Normalisation, device: Device) -> bytes:
        """The graph for CUDA is the plain one, which runs anywhere."""
        graph = Graph(self.size, batch=1 if device == "cpu" else "batch")
        net = Layers(graph, tensors, normalisation, self.epsilon, for_cpu=device == "cpu")
        try:
            return graph.finish(self.features(net))
        except KeyError as error:
            raise FeaturekitError(
                f"{self.weights.path()} has no tensor {error}; replace it with {self.weights.repository}"
            ) from error
