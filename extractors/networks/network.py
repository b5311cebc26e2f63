"""What all networks share: how they are started and run."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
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
        """Leave out the sessions, which can be neither pickled nor copied."""
        return {key: value for key, value in vars(self).items() if key not in ("_runner", "_unpooled")}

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
        model = self._graph(device)
        try:
            session = open_session(model, device)
        except Exception as error:  # ONNX Runtime's errors share no base class
            what, fix = (self.name, "check its weights") if isinstance(model, bytes) else (model, "delete it")
            raise FeaturekitError(f"{what} does not load ({first_line(error)}); {fix}") from error
        return lambda images: session.run(None, {INPUT: images})[0], usual_batch(device)

    def feature_map(self, image: Image, mask: Mask | None) -> Array | None:
        if self._unpooled is None:
            return None
        return np.asarray(self._unpooled.run(None, {INPUT: self._seen(image, mask)[None]})[0][0])

    def _graph(self, device: Device) -> Path | bytes:
        return cached_graph(self.name, self._recipe(self.fingerprint(), device), lambda: self.build(device))

    def _recipe(self, fingerprint: str, device: Device) -> tuple[object, ...]:
        return _BUILDER_VERSION, self.version, fingerprint, self.size, device

    @cached_property
    def _unpooled(self) -> Any:
        """A session that stops short of the last averaging, for a network that ends in one."""
        import onnx

        model = onnx.load_from_string(contents(self._graph("cpu")))
        last = model.graph.node[-2:]
        if [node.op_type for node in last] != ["GlobalAveragePool", "Flatten"]:
            return None
        model.graph.output[0].CopyFrom(onnx.ValueInfoProto(name=last[0].input[0]))
        return open_session(model.SerializeToString(), "cpu")


def contents(model: Path | bytes) -> bytes:
    return model if isinstance(model, bytes) else model.read_bytes()


def usual_batch(device: Device) -> int:
    """A core is as busy with one image as with many, and keeps more of it in its cache."""
    return 32 if device == "cuda" else 1
