"""Base classes of the networks: loading or building an ONNX model, and running images through it."""

import hashlib
import os
import re
import threading
import warnings
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np

from featurekit.plugin import (
    Array,
    Device,
    Extractor,
    FeaturekitError,
    FeaturekitWarning,
    Image,
    ImageError,
    Mask,
    Runner,
    StoreError,
    loading,
    open_session,
    publishing,
    require,
    resolve_device,
)

from .graph import INPUT

Infer: TypeAlias = Callable[[Array], Array]
"""From `(batch, size, size)` images to `(batch, width)` rows."""

MIN_SIZE = 32
_OUT_OF_MEMORY = re.compile(r"failed to allocate|out of memory|alloc_failed|bad_alloc|available memory", re.I)
FOLDER_VARIABLE = "FEATUREKIT_CACHE"


class Batches:
    """Calls `infer` on `size` inputs at a time, padded with zeros, and halves `size` when memory runs out.

    With `exclusive`, only one thread runs a batch at any time.
    """

    def __init__(self, infer: Infer, size: int, *, exclusive: bool) -> None:
        self.size = size
        self._infer = infer
        self._lock = threading.Lock() if exclusive else nullcontext()

    def __call__(self, inputs: Array) -> Array:
        rows: list[Array] = []
        while len(rows) < len(inputs):
            with self._lock:
                rows.extend(self._attempt(inputs[len(rows) : len(rows) + self.size]))
        return np.stack(rows)

    def _attempt(self, inputs: Array) -> list[Array]:
        """A row for each input, or none if the batch had to shrink."""
        batch = np.zeros((self.size, *inputs.shape[1:]), inputs.dtype)
        batch[: len(inputs)] = inputs
        try:
            return list(self._infer(batch)[: len(inputs)])
        except Exception as error:  # ONNX Runtime's errors share no base class
            if not _OUT_OF_MEMORY.search(str(error)):
                raise
            if self.size == 1:
                raise FeaturekitError(
                    "there is no memory for even one image; free some, lower size=, or change --device"
                ) from error
            self.size //= 2
            return []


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
        batches = Batches(*self.open(device), exclusive=device == "cuda")

        def run(images: Sequence[Image], masks: Sequence[Mask | None]) -> Array:
            return batches(np.stack([self._input(*pair) for pair in zip(images, masks, strict=True)]))

        return Runner(run, device, batches.size)

    def __call__(self, image: Image, mask: Mask | None) -> Array:
        return np.asarray(self._runner.run([image], [mask])[0])

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the sessions, which can be neither pickled nor copied."""
        return {key: value for key, value in vars(self).items() if key not in ("_runner", "_unpooled")}

    @cached_property
    def _runner(self) -> Runner:
        return self.start("cpu")

    def _input(self, image: Image, mask: Mask | None) -> Array:
        if image.shape != (self.size, self.size):
            raise ImageError(f"its shape is {image.shape}; resize it to {self.size}×{self.size} grey levels")
        return image if mask is None else image * mask


@dataclass(frozen=True)
class BuiltNetwork(Network):
    """A network whose model is built on first use and then cached. It has the input and output of a `Graph`."""

    graph_version: ClassVar[int]
    """Raise it when the same weights would give another graph."""

    @abstractmethod
    def build(self) -> bytes:
        """Make the ONNX model."""

    def open(self, device: Device) -> tuple[Infer, int]:
        model = self._graph()
        what, remedy = (self.name, "check its weights") if isinstance(model, bytes) else (model, "delete it")
        with loading(what, remedy):
            session = open_session(model, device)
        return lambda images: session.run(None, {INPUT: images})[0], usual_batch(device)

    def feature_map(self, image: Image, mask: Mask | None) -> Array | None:
        if self._unpooled is None:
            return None
        return np.asarray(self._unpooled.run(None, {INPUT: self._input(image, mask)[None]})[0][0])

    def _graph(self) -> Path | bytes:
        # One graph serves every device. "cpu" is in the key so that timm's exports by 0.2.0 are still found.
        key = self.graph_version, self.version, self.fingerprint(), self.size, "cpu"
        return cached_graph(self.name, key, self.build)

    @cached_property
    def _unpooled(self) -> Any:
        """A session that gives the last maps before they are averaged, if the network ends in an average."""
        import onnx

        model = onnx.load_from_string(contents(self._graph()))
        last = model.graph.node[-2:]
        if [node.op_type for node in last] != ["GlobalAveragePool", "Flatten"]:
            return None
        model.graph.output[0].CopyFrom(onnx.ValueInfoProto(name=last[0].input[0]))
        return open_session(model.SerializeToString(), "cpu")


def contents(model: Path | bytes) -> bytes:
    return model if isinstance(model, bytes) else model.read_bytes()


def usual_batch(device: Device) -> int:
    """Images per batch. A CPU core gains nothing from more than one, which also fits its cache best."""
    return 32 if device == "cuda" else 1


def cache_path(name: str, key: object, suffix: str = ".onnx") -> Path:
    """The path of a cached file. The `repr` of `key` must hold everything that the file depends on."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "featurekit")
    folder = Path(os.environ.get(FOLDER_VARIABLE) or default).expanduser()
    return folder / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}{suffix}"


def cached_graph(name: str, key: object, build: Callable[[], bytes]) -> Path | bytes:
    """The path of the cached graph, or the graph itself if it had to be built."""
    path = cache_path(name, key)
    if os.path.isfile(path):  # noqa: PTH113  (`Path.is_file` raises in a folder that may not be read)
        return path
    model = build()
    try:
        with publishing(path) as draft:
            draft.write_bytes(model)
    except StoreError as error:
        warnings.warn(
            f"cannot keep {name}'s graph in {path.parent} ({error.__cause__}), so every run builds it; "
            f"set {FOLDER_VARIABLE} to a folder with room",
            FeaturekitWarning,
            stacklevel=2,
        )
    return model
