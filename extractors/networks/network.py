"""What all networks share: how they are started and run, and how the built-in ones are built."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from featurekit.plugin import (
    Array,
    Device,
    Extractor,
    FeaturekitError,
    Image,
    ImageError,
    Mask,
    Runner,
    first_line,
    open_session,
    require,
    resolve_device,
)

from .batches import Batches
from .cache import cached_graph
from .graph import INPUT, Graph
from .layers import IMAGENET, Layers, Normalisation
from .weights import Weights

GPU_BATCH = 32
MIN_SIZE = 32
_BUILDER_VERSION = 1
"""Raise it when `graph`, `layers` or `winograd` would write another graph."""


@dataclass(frozen=True)
class Network(Extractor):
    """An extractor that runs an ONNX model on square grey images, set to zero outside the mask."""

    family = "network"
    libraries = ("onnxruntime", "onnxruntime-gpu")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.size >= MIN_SIZE, f"size={self.size} is too small for a network; use {MIN_SIZE} or more")

    @abstractmethod
    def open(self, device: Device) -> tuple[Callable[[Array], Array], int]:
        """A function from `(batch, size, size)` images to `(batch, width)` rows, and the batch it takes."""

    def start(self, device: Device) -> Runner:
        device = resolve_device(device)
        batches = Batches(*self.open(device), one_at_a_time=device == "cuda")

        def run(images: Sequence[Image], masks: Sequence[Mask | None]) -> Array:
            return batches(np.stack([self._seen(*pair) for pair in zip(images, masks, strict=True)]))

        return Runner(run, device, batches.size)

    def __call__(self, image: Image, mask: Mask | None) -> Array:
        return np.asarray(self._runner.run([image], [mask])[0])

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the session, which can be neither pickled nor copied."""
        return {key: value for key, value in vars(self).items() if key != "_runner"}

    @cached_property
    def _runner(self) -> Runner:
        return self.start("cpu")

    def _seen(self, image: Image, mask: Mask | None) -> Array:
        if image.shape != (self.size, self.size):
            raise ImageError(f"its shape is {image.shape}; resize it to {self.size}×{self.size} grey levels")
        return image if mask is None else image * mask


@dataclass(frozen=True)
class Backbone(Network):
    """A network whose graph is written from pretrained weights, with no need for PyTorch."""

    weights: ClassVar[Weights]
    normalisation: ClassVar[Normalisation] = IMAGENET
    epsilon: ClassVar[float] = 1e-5
    """What its normalisation layers add to a variance."""

    @abstractmethod
    def features(self, net: Layers) -> str:
        """Write the architecture, and give the name of its `(batch, width)` result."""

    def fingerprint(self) -> str:
        return self.weights.fingerprint()

    def open(self, device: Device) -> tuple[Callable[[Array], Array], int]:
        recipe = (_BUILDER_VERSION, self.version, self.fingerprint(), self.size, device)
        model = cached_graph(self.name, recipe, lambda: self.build(device))
        try:
            session = open_session(model, device)
        except Exception as error:
            source, remedy = (
                ("its graph", "check the weights") if isinstance(model, bytes) else (model, "delete it")
            )
            raise FeaturekitError(
                f"{self.name} cannot load {source} ({first_line(error)}); {remedy}"
            ) from error
        return lambda images: session.run(None, {INPUT: images})[0], GPU_BATCH if device == "cuda" else 1

    def build(self, device: Device) -> bytes:
        """The ONNX model. The one for the CPU takes one image at a time."""
        graph = Graph(self.size, batch=1 if device == "cpu" else "batch")
        net = Layers(graph, self.weights.load(), self.normalisation, self.epsilon, for_cpu=device == "cpu")
        try:
            return graph.finish(self.features(net))
        except KeyError as error:
            raise FeaturekitError(
                f"{self.weights.path()} has no tensor {error}; replace it with {self.weights.repository}"
            ) from error
