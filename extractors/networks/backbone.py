"""The base of the built-in networks."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from featurekit.plugin import Device, FeaturekitError

from .graph import Graph
from .layers import IMAGENET, Layers, Normalisation
from .network import BuiltNetwork
from .weights import Weights


@dataclass(frozen=True)
class Backbone(BuiltNetwork):
    """A network whose graph is written from pretrained weights, with no need for PyTorch."""

    weights: ClassVar[Weights]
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

    def fingerprint(self) -> str:
        return self.weights.fingerprint()

    def build(self, device: Device) -> bytes:
        graph = Graph(self.size, batch=1 if device == "cpu" else "batch")
        net = Layers(graph, self.weights.load(), self.normalisation, self.epsilon, for_cpu=device == "cpu")
        try:
            return graph.finish(self.features(net))
        except KeyError as error:
            raise FeaturekitError(
                f"{self.weights.path()} has no tensor {error}; replace it with {self.weights.repository}"
            ) from error
