"""The base of the built-in networks."""

import os
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from featurekit.plugin import Array, Device, FeaturekitError, Pretrained, StoreError, Unpinned, publishing

from .cache import cache_path
from .dated import dated_fingerprint, dated_sha256
from .graph import Graph
from .layers import IMAGENET, Layers, Normalisation
from .network import BuiltNetwork, contents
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
            f"{self.layer} of {self.title} ({self.width} values; weights {self.weights.source()}, "
            f"pretrained on {self.pretraining}), from {self.normalisation.description()}"
        )

    def fingerprint(self) -> str:
        return self.weights.fingerprint()

    def unpinned(self) -> Unpinned | None:
        if self.weights.sha256:
            return None
        return Unpinned(self.weights.present(), dated_fingerprint(self.weights.repository), self._is_dated)

    def _is_dated(self) -> bool:
        """The proof is a graph kept under the dated fingerprint that equals these weights' own, or the hub's word."""
        repository, sha256 = self.weights.repository, self.fingerprint()
        proven = cache_path(self.name, (dated_fingerprint(repository), sha256), ".same")
        if os.path.isfile(proven):  # noqa: PTH113  (`Path.is_file` raises in a folder that may not be read)
            return True
        if not (self._has_dated_graph("cpu") or self._has_dated_graph("cuda") or dated_sha256(repository) == sha256):
            return False
        with suppress(StoreError), publishing(proven) as draft:
            draft.touch()
        return True

    def _has_dated_graph(self, device: Device) -> bool:
        try:
            kept = cache_path(self.name, self._recipe(dated_fingerprint(self.weights.repository), device)).read_bytes()
        except OSError:
            return False
        return kept == contents(self._graph(device))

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
