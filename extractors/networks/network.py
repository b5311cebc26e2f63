"""What all networks share: how they are started and run."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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

from .batches import Batches, Infer
from .cache import cached_graph
from .graph import INPUT

MIN_SIZE = 32
_BUILDER_VERSION = 2
"""Raise it when the same weights would give another graph."""


@dataclass(frozen=True)
class Network(Extractor):
    """An extractor that runs an ONNX model on square grey images, set to zero outside the mask."""

    family = "network"
    libraries = ("onnxruntime", "onnxruntime-gpu")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.size >= MIN_SIZE, f"size={self.size} is too small for a network; use {MIN_SIZE} or more")

    @abstractmethod
    def open(self, device: Device) -> tuple[Infer, int]:
        """Load the model on `cpu` or `cuda`, and say how many images it takes at a time."""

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
class BuiltNetwork(Network):
    """A network whose model is made on first use and then kept. It has the input and output of a `Graph`."""

    @abstractmethod
    def build(self, device: Device) -> bytes:
        """The ONNX model. The one for the CPU need only take one image at a time."""

    def open(self, device: Device) -> tuple[Infer, int]:
        recipe = (_BUILDER_VERSION, self.version, self.fingerprint(), self.size, device)
        model = cached_graph(self.name, recipe, lambda: self.build(device))
        try:
            session = open_session(model, device)
        except Exception as error:  # ONNX Runtime's errors share no base class
            what, fix = (self.name, "check its weights") if isinstance(model, bytes) else (model, "delete it")
            raise FeaturekitError(f"{what} does not load ({first_line(error)}); {fix}") from error
        return lambda images: session.run(None, {INPUT: images})[0], usual_batch(device)


def usual_batch(device: Device) -> int:
    """A core is as busy with one image as with many, and keeps more of it in its cache."""
    return 32 if device == "cuda" else 1
