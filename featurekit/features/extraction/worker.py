"""The work on a few files: decode each once, and run every extractor that lacks its row."""

import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias

import cv2
import numpy as np

from ...datasets.dataset import Dataset
from ...datasets.masks import BOTH
from ...images.decoding import decode, read_bytes
from ...images.keys import same_file
from ...images.regions import binarise, join
from ...plugin import Array, Device, Extractor, Mask, Runner, Segmenter
from ...support.errors import FeaturekitError, ImageError
from ...support.hashing import bytes_key
from ...support.runtime import installed_versions
from ..spec import PROVIDED, format_spec
from ..versions import gives_version
from .inputs import View, Views, segmenters_of
from .sink import pack, unpack

Wanted: TypeAlias = list[tuple[int, int, str]]
"""Rows to make: an extractor's position, the augmentation (0 for the image itself) and the row key."""
_Rows: TypeAlias = list[tuple[int, str, Array | str]]


@dataclass(frozen=True)
class Job:
    """One file, and the rows that are wanted of it."""

    id: str
    path: Path
    key: str
    provided: "StoredMask"
    wanted: Wanted
    masks: dict[str, bytes]
    """What the store has from each segmenter, packed."""


@dataclass
class Output:
    """What a worker made of a few jobs."""

    images: int
    provenance: Mapping[int, Mapping[str, str]]
    """The device and the libraries that each extractor ran on."""
    rows: _Rows = field(default_factory=list)
    """Extractor, row key, and the row or the reason why there is none."""
    masks: list[tuple[str, str, Array]] = field(default_factory=list)
    """Segmenter, image key and packed mask."""
    doubts: dict[str, str] = field(default_factory=dict)
    """Why a mask looks wrong, for each such image."""


class _OutOfReachError(ImageError):
    """The file that a key stands for is not there."""


def read_unchanged(path: Path, key: str) -> Array:
    """Decode a file, making sure that it is still the one that `key` stands for."""
    try:
        data = read_bytes(path)
    except ImageError as error:
        raise _OutOfReachError(error) from error
    if not same_file(key, bytes_key(data)):
        raise _OutOfReachError("it changed while it was being read; run again")
    return decode(data).pixels


@dataclass(frozen=True)
class StoredMask:
    """An image's own mask, as its dataset records it."""

    paths: list[Path]
    keys: list[str]
    values: str

    @classmethod
    def of(cls, dataset: Dataset, row: int) -> Self:
        return cls(dataset.mask_files(row), dataset.mask_keys[row].split(BOTH), dataset.options.mask_values)

    def read(self, pixels_of: Callable[[Path, str], Array] = read_unchanged) -> Mask:
        if not self.paths:
            raise ImageError("it has no mask; name x.png's mask x.png or x_mask.png")
        parts = []
        for path, key in zip(self.paths, self.keys, strict=True):
            try:
                parts.append(binarise(pixels_of(path, key), self.values))
            except ImageError as error:
                raise ImageError(f"its mask {path}: {error}") from error
        return join(parts)


class Worker:
    """Runs extractors on jobs. It starts them on first use, and again after it is sent to a cluster."""

    def __init__(
        self, extractors: Mapping[int, Extractor], versions: Mapping[int, str], device: Device, remote: bool = False
    ) -> None:
        self._extractors, self._versions, self._device, self._remote = extractors, versions, device, remote
        self._starting = threading.Lock()
        self._runners: dict[int, Runner] = {}
        self._segmenters: dict[str, Segmenter] = {}
        self._provenance: dict[int, dict[str, str]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Worker, (self._extractors, self._versions, self._device, True)

    def start(self) -> int:
        """Start the extractors, and return the largest batch size among them."""
        with self._starting:
            for position, extractor in self._extractors.items():
                if position not in self._runners:
                    if self._remote:
                        _require_version(extractor, self._versions[position])
                    runner = extractor.start(self._device)
                    self._segmenters |= segmenters_of(extractor)
                    self._provenance[position] = _provenance(extractor, runner.device)
                    self._runners[position] = runner
        return max((runner.batch for runner in self._runners.values()), default=1)

    def process(self, jobs: Sequence[Job]) -> Output:
        self.start()
        output = Output(len(jobs), self._provenance)
        queues: dict[int, list[tuple[str, View]]] = {position: [] for position in self._runners}
        for job in jobs:
            try:
                provided = partial(job.provided.read, self._read)
                views = Views(self._read(job.path, job.key), self._segmenters, provided, job.key)
            except ImageError as error:
                output.rows += [(position, key, str(error)) for position, _, key in job.wanted]
                continue
            views.masks |= {name: unpack(packed, self._segmenters[name].size) for name, packed in job.masks.items()}
            for position, augmentation, key in job.wanted:
                try:
                    queues[position].append((key, views.view(self._extractors[position], augmentation)))
                except ImageError as error:
                    output.rows.append((position, key, str(error)))
                if len(queues[position]) >= self._runners[position].batch:
                    output.rows += self._run(position, queues[position])
                    queues[position] = []
            made = views.doubts.keys() - {PROVIDED, *job.masks}
            output.masks += [(name, job.key, pack(views.masks[name])) for name in made]
            for doubt in filter(None, views.doubts.values()):
                output.doubts[job.id] = doubt
        for position, queue in queues.items():
            output.rows += self._run(position, queue) if queue else []
        return output

    def _read(self, path: Path, key: str) -> Array:
        try:
            return read_unchanged(path, key)
        except _OutOfReachError as error:
            if not self._remote:
                raise
            raise FeaturekitError(
                f"the worker on {socket.gethostname()} cannot use {path}: {error}; "
                "every worker must be able to read the same files at the same paths"
            ) from error

    def _run(self, position: int, queue: list[tuple[str, View]]) -> _Rows:
        keys, views = zip(*queue, strict=True)
        try:
            rows = run_on(self._extractors[position], self._runners[position], views)
            return [(position, key, row) for key, row in zip(keys, rows, strict=True)]
        except Exception as error:
            if isinstance(error, FeaturekitError | MemoryError) and not isinstance(error, ImageError):
                raise  # not this image's fault
            if len(queue) > 1:
                return [row for single in queue for row in self._run(position, [single])]
            reason = str(error) if isinstance(error, ImageError) else f"{type(error).__name__}: {error}"
            return [(position, keys[0], reason)]


def _require_version(extractor: Extractor, expected: str) -> None:
    try:
        if gives_version(extractor, expected):
            return
        problem = "other weights or code"
    except (OSError, FeaturekitError) as error:
        problem = str(error)
    raise FeaturekitError(
        f"the worker on {socket.gethostname()} cannot make the same {format_spec(extractor)} ({problem}); "
        "give it the same packages, and the same model files at the same paths"
    )


def _provenance(extractor: Extractor, device: str) -> dict[str, str]:
    always = {"device": device, "numpy": np.__version__, "opencv": cv2.__version__}
    return always | installed_versions(*extractor.libraries)


def run_on(extractor: Extractor, runner: Runner, views: Sequence[View]) -> list[Array]:
    """What the store would hold for each view."""
    outputs = runner.run([view.given_to(extractor) for view in views], [view.mask for view in views])
    return [_as_row(extractor, output) for output in outputs]


def _as_row(extractor: Extractor, output: Array) -> Array:
    """Check an extractor's output, and give it the type that is stored."""
    ragged = extractor.encoder() is not None
    with np.errstate(over="ignore"):
        row = np.array(output, None if ragged else np.float32)
    if row.ndim != 1 + ragged or not np.isfinite(row).all():
        raise ImageError(f"{extractor.name} gave NaN, infinity or the wrong shape {row.shape}")
    return row
