"""The base of the built-in networks."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from featurekit.plugin import Array, FeaturekitError, Pretrained, Unpinned

from .dated import dated_fingerprint, has_dated_weights
from .graph import IMAGENET, Graph, Layers, Normalisation
from .network import BuiltNetwork
from .weights import Weights


@dataclass(frozen=True)
class Backbone(BuiltNetwork):
    """A network whose graph is written from pretrained weights, with no need for PyTorch."""

    graph_version = 3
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
            f"{self.layer} of {self.title} ({self.width} values; weights {self.weights.source()}, "
            f"pretrained on {self.pretraining}), from {self.normalisation.description()}"
        )

    def fingerprint(self) -> str:
        return self.weights.fingerprint()

    def unpinned(self) -> Unpinned | None:
        if self.weights.sha256:
            return None
        former = dated_fingerprint(self.weights.repository)
        return Unpinned(self.weights.present(), former, lambda: has_dated_weights(self, self.weights.repository))

    def pretrained(self) -> Pretrained:
        return Pretrained(
            self.timm or self.weights.repository.removeprefix("timm/"),
            self.weights.path(),
            self.build,
            lambda tensors, levels: self._write(tensors, Normalisation(*levels)),
        )

    def build(self) -> bytes:
        return self._write(self.weights.load(), self.normalisation)

    def _write(self, tensors: Mapping[str, Array], normalisation: Normalisation) -> bytes:
        graph = Graph(self.size)
        net = Layers(graph, tensors, normalisation, self.epsilon)
        try:
            return graph.finish(self.features(net))
        except KeyError as error:
            raise FeaturekitError(
                f"{self.weights.path()} has no tensor {error}; replace it with {self.weights.repository}"
            ) from error
