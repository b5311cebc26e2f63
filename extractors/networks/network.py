"""Base classes of the networks: loading or building an ONNX model, and running images through it."""

import os
import re
import threading
import warnings
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias
from weakref import WeakValueDictionary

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
    Patches,
    Runner,
    Stages,
    added_key,
    loading,
    require,
)
from featurekit.store import StoreError, publishing
from featurekit.support.cache_folder import CACHE_VARIABLE, cache_path
from featurekit.support.runtime import open_session, resolve_device

from .graph import INPUT
from .pooling import POOLINGS

Infer: TypeAlias = Callable[[Array], Iterable[Any]]
"""From `(batch, size, size)` images to a result for each."""

Pool: TypeAlias = Literal["none", "lungs", "relative", "whole"]

MIN_SIZE = 32
_MEMORY_MESSAGES = (
    r"(failed to|unable to|cannot|could not) allocate",  # ONNX Runtime, NumPy and the C library
    r"(available|not enough|insufficient) memory",  # ONNX Runtime's arena and Windows
    r"out.of.memory|MemoryAllocation",  # CUDA
    r"alloc(ation)?.fail",  # cuBLAS and cuDNN
    r"bad.alloc",  # C++: "bad_alloc", or "bad allocation" on Windows
)
_OUT_OF_MEMORY = re.compile("|".join(_MEMORY_MESSAGES), re.I)


class Batches:
    """Calls `infer` on `size` inputs at a time, padded with zeros, and halves `size` when memory runs out.

    With `exclusive`, only one thread runs a batch at any time.
    """

    def __init__(self, infer: Infer, size: int, *, exclusive: bool) -> None:
        self.size = size
        self._infer = infer
        self._lock = threading.Lock() if exclusive else nullcontext()
        self._latest: tuple[bytes, Any] = (b"", None)

    def __call__(self, inputs: Array) -> list[Any]:
        rows: list[Any] = []
        while len(rows) < len(inputs):
            with self._lock:
                rows.extend(self._attempt(inputs[len(rows) : len(rows) + self.size]))
        return rows

    def one(self, image: Array) -> Any:
        """Return the result for one input. The latest is kept, since an explanation asks for it several times."""
        latest = self._latest
        if latest[0] != image.tobytes():
            latest = self._latest = image.tobytes(), self(image[None])[0]
        return latest[1]

    def _attempt(self, inputs: Array) -> list[Any]:
        """Return a result for each input, or none if the batch had to shrink."""
        batch = np.zeros((self.size, *inputs.shape[1:]), inputs.dtype)
        batch[: len(inputs)] = inputs
        try:
            return list(self._infer(batch))[: len(inputs)]
        except Exception as error:  # ONNX Runtime's errors share no base class
            if not isinstance(error, MemoryError) and not _OUT_OF_MEMORY.search(str(error)):
                raise
            if self.size == 1:
                raise FeaturekitError(
                    "there is not enough memory for even one image; free some, lower size=, or change --device"
                ) from error
            self.size //= 2
            return []


_LOADED: WeakValueDictionary[Hashable, Batches] = WeakValueDictionary()
"""The models that are in use, so that extractors which run the same one load it once."""
_LOADING_LOCKS: dict[Hashable, threading.Lock] = {}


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
        batches = self._batches(device)
        return replace(self._runner_of(batches, device), provenance=self._provenance(batches))

    def _batches(self, device: Device) -> Batches:
        return Batches(*self.open(device), exclusive=device == "cuda")

    def _provenance(self, batches: Batches) -> dict[str, str]:
        """Return whatever else about this machine changes the features."""
        return {}

    def __call__(self, image: Image, mask: Mask | None) -> Array:
        return np.asarray(self._runner_of(self._on_cpu, "cpu").run([image], [mask])[0])

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the sessions, which can be neither pickled nor copied."""
        return {key: value for key, value in vars(self).items() if key not in ("_on_cpu", "_unpooled")}

    @cached_property
    def _on_cpu(self) -> Batches:
        return self._batches("cpu")

    def _runner_of(self, batches: Batches, device: str) -> Runner:
        def run(images: Sequence[Image], masks: Sequence[Mask | None]) -> Array:
            results = batches(np.stack([self._input(*pair) for pair in zip(images, masks, strict=True)]))
            return np.stack(list(map(self._row, results, masks)))

        return Runner(run, device, batches.size)

    def _row(self, result: Any, mask: Mask | None) -> Array:
        """Return an image's vector, from what the model gave for it."""
        return np.asarray(result)

    def _input(self, image: Image, mask: Mask | None) -> Array:
        if image.shape != (self.size, self.size):
            raise ImageError(f"its shape is {image.shape}; resize it to {self.size}×{self.size} grey levels")
        return image if mask is None else image * mask


@dataclass(frozen=True)
class PoolingNetwork(Network):
    """A network with maps or tokens. With `pool=`, its model gives each layer's `(rows, columns, width)` maps."""

    pool: Pool = added_key("none", kw_only=True)
    """`lungs`: the mean and deviation in the lungs. `relative`: each lung's mean is against its surroundings.

    `whole`: the mean and deviation over the whole image.
    """

    def mask_name(self) -> str | None:
        return self.mask or ("lungs" if self.pools and self.pool != "whole" else None)

    @property
    def pools(self) -> bool:
        return self.pool != "none"

    def patches(self, image: Image, mask: Mask | None) -> Sequence[Patches] | None:
        if not self.pools:
            return None
        return POOLINGS[self.pool].patches(self.layer_maps(image, mask), self.pooled_region(mask))

    def layer_maps(self, image: Image, mask: Mask | None) -> Sequence[Array]:
        """Return the maps that `pool=` pools, computed on the CPU."""
        return tuple(self._on_cpu.one(self._input(image, mask)))

    def _row(self, result: Any, mask: Mask | None) -> Array:
        if not self.pools:
            return super()._row(result, mask)
        return POOLINGS[self.pool].vector(result, self.pooled_region(mask))

    @property
    def _span(self) -> int:
        """The pixels along each side that its maps stand for."""
        return self.size

    def pooled_region(self, mask: Mask | None) -> Mask:
        """Return the region to pool over. With no mask, all patches count alike."""
        span = self._span
        return mask[:span, :span] if mask is not None and mask[:span, :span].any() else np.ones((span, span), np.bool_)

    def _input(self, image: Image, mask: Mask | None) -> Array:
        """Return the network's input for an image.

        Only `mask=` blanks pixels. The mask that `pool=` asks for by itself just weighs the patches.
        """
        return super()._input(image, None if self.pools and self.mask is None else mask)

    def _pooling_of(self, maps: str) -> str:
        region = "the segmented lungs" if self.mask is None and self.region == "inside" else "the measured region"
        region = region if self.mask_name() else "the whole image"
        return POOLINGS[self.pool].description.format(region=region, maps=maps)


@dataclass(frozen=True)
class BuiltNetwork(PoolingNetwork):
    """A network whose model is built on first use and then cached. It has the input and outputs of a `Graph`."""

    graph_version: ClassVar[int]
    """Raise it when the same weights would give another graph."""

    layers: str | None = added_key(None, kw_only=True)
    """The layers that `pool=` pools, counted from 1, such as `6,9,12`. The default is the last."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layers is None:
            return
        words = [word.strip() for word in str(self.layers).split(",")]
        require(
            all(word.isdecimal() and int(word) for word in words),
            f"layers={self.layers} is not allowed; give numbers from 1 with commas between, such as layers=3,4",
        )
        require(self.pools, f"layers={self.layers} needs pooling; add pool=lungs, or give layers=none")
        object.__setattr__(self, "layers", ",".join(map(str, sorted(set(map(int, words))))))

    @property
    def chosen_layers(self) -> tuple[int, ...]:
        return tuple(map(int, self.layers.split(","))) if self.layers else ()

    @abstractmethod
    def build(self) -> bytes:
        """Make the ONNX model."""

    def open(self, device: Device) -> tuple[Infer, int]:
        model = self._graph()
        what, remedy = (self.name, "check its weights") if isinstance(model, bytes) else (model, "delete it")
        with loading(what, remedy):
            session = open_session(model, device)

        def infer(images: Array) -> Iterable[Any]:
            outputs = session.run(None, {INPUT: images})
            return zip(*outputs, strict=True) if self.pools else list(outputs[0])

        return infer, usual_batch(device)

    def _batches(self, device: Device) -> Batches:
        """Load the model or, if its maps are pooled, share it with any other extractor that has it loaded."""
        if not self.pools:
            return super()._batches(device)
        key = self._model_key(device)
        with _LOADING_LOCKS.setdefault(key, threading.Lock()):
            batches = _LOADED[key] = _LOADED.get(key) or super()._batches(device)
        return batches

    def _runner_of(self, batches: Batches, device: str) -> Runner:
        """Offer the maps to other extractors, unless `mask=` blanks a part of the image."""
        runner = super()._runner_of(batches, device)
        if not self.pools or self.mask:
            return runner
        stages = Stages(
            self._model_key(device),
            lambda images: batches(np.stack([self._input(image, None) for image in images])),
            lambda layers, _image, mask: self._row(layers, mask),
        )
        return replace(runner, stages=stages)

    def _model_key(self, device: str) -> Hashable:
        return cache_path(self.name, self._graph_key), device

    def feature_map(self, image: Image, mask: Mask | None) -> Array | None:
        if self.pools or self._unpooled is None:
            return None
        return np.asarray(self._unpooled.run(None, {INPUT: self._input(image, mask)[None]})[0][0])

    def _require_trainable(self) -> None:
        require(
            not self.pools and self.crop == "none",
            f"{self.name} cannot be trained with pool= or crop=; leave those out",
        )

    def _graph(self) -> Path | bytes:
        return cached_graph(self.name, self._graph_key, self.build)

    @property
    def _graph_key(self) -> tuple[object, ...]:
        # One graph serves every device. "cpu" is in the key only so that graphs in existing caches are still found.
        return self.graph_version, self.version, self.fingerprint(), self.size, "cpu", *self._variant()

    def _variant(self) -> tuple[object, ...]:
        """Return any further settings that shape the graph, for its cache key."""
        return (self.chosen_layers,) if self.pools else ()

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
    """Return the number of images in a batch.

    A CPU core gains nothing from more than one, which also fits its cache best.
    """
    return 32 if device == "cuda" else 1


def cached_graph(name: str, key: object, build: Callable[[], bytes]) -> Path | bytes:
    """Return the path of the cached graph, or the graph itself if it had to be built."""
    path = cache_path(name, key)
    if os.path.isfile(path):  # noqa: PTH113  (`Path.is_file` raises in a folder that may not be read)
        return path
    model = build()
    try:
        with publishing(path) as draft:
            draft.write_bytes(model)
    except StoreError as error:
        warnings.warn(
            f"cannot keep {name}'s graph in {path.parent} ({error.__cause__}), so every run builds it; set "
            f"{CACHE_VARIABLE} to a folder with free space",
            FeaturekitWarning,
            stacklevel=2,
        )
    return model
