"""The work on a few files: decode each once, and run every extractor that lacks its row."""

import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import cv2
import numpy as np

from ...datasets.dataset import Dataset
from ...datasets.mask_files import BOTH
from ...images.correction import correction_of
from ...images.decoding import decode, read_bytes
from ...images.mask_regions import binarise, join
from ...migrations.content_keys import same_file
from ...plugin import Extractor, Runner, Segmenter, Stages
from ...support.arrays import Array, Mask
from ...support.errors import FeaturekitError, ImageError
from ...support.hashing import bytes_key
from ...support.parallel import batched
from ...support.runtime import Device, installed_versions
from ..spec import format_spec
from ..versions import gives_version
from .sink import pack, unpack
from .units import UNITS
from .views import View, Views, segmenters_of

Wanted: TypeAlias = list[tuple[int, int, str]]
"""Rows to make: an extractor's position, the augmentation (0 for the image itself) and the row key."""
_Queue: TypeAlias = list[tuple[str, View]]
_STOP_SECONDS = 5
"""Long enough for any batch, and too short to wait for a download."""
_FEW, _LARGE_BYTES = 8, 1 << 20


@dataclass(frozen=True)
class Job:
    """One file, and the rows that are wanted of it."""

    path: Path
    key: str
    provided: "StoredMask"
    wanted: Wanted
    masks: dict[str, bytes]
    """What the store has from each segmenter, packed."""


class Opened(NamedTuple):
    """One image that has been read, and the rows that are wanted of it."""

    key: str
    pixels: Array | ImageError
    wanted: Wanted
    read_provided: Callable[[], Mask] | None = None
    masks: Mapping[str, bytes] = {}


class ExtractedRow(NamedTuple):
    """What one extractor made of one image."""

    position: int
    key: str
    row: Array | str
    """The row, or the reason why there is none."""
    doubt: str | None = None
    """Why its mask looks wrong."""
    provenance: Mapping[str, str] = {}
    """What this row adds to its extractor's provenance."""


@dataclass
class Output:
    """What a worker made of a few images."""

    images: int = 0
    provenance: dict[int, Mapping[str, str]] = field(default_factory=dict)
    """The device and the libraries that each extractor ran on."""
    rows: list[ExtractedRow] = field(default_factory=list)
    masks: list[tuple[str, str, Array]] = field(default_factory=list)
    """Segmenter, image key and packed mask."""


class _OutOfReachError(ImageError):
    """The file that a key stands for is not there."""


def read_unchanged(path: Path, key: str) -> Array:
    """Decode a file and correct it as `key` says, making sure that it is still the one that `key` stands for."""
    try:
        data = read_bytes(path)
    except ImageError as error:
        raise _OutOfReachError(error) from error
    if not same_file(key, bytes_key(data)):
        raise _OutOfReachError("it changed while it was being read; run again")
    return correction_of(key).apply(decode(data).pixels)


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
            raise ImageError("it has no mask; name the mask of x.png either x.png or x_mask.png")
        parts = []
        for path, key in zip(self.paths, self.keys, strict=True):
            try:
                parts.append(binarise(pixels_of(path, key), self.values))
            except ImageError as error:
                raise ImageError(f"its mask {path}: {error}") from error
        return join(parts)


class Worker:
    """Runs extractors on images. It starts each on first use, and again after it is sent to a cluster.

    An extractor is known by its position in the user's request. `remote` is true for the copy that runs on a cluster.
    """

    def __init__(
        self, extractors: Mapping[int, Extractor], versions: Mapping[int, str], device: Device, *, remote: bool = False
    ) -> None:
        self._extractors = extractors
        self._versions = versions
        self._device = device
        self._remote = remote
        self._starting = {position: threading.Lock() for position in extractors}
        self._start_errors: dict[int, FeaturekitError] = {}
        self._provenance: dict[int, dict[str, str]] = {}
        self._busy_changed = threading.Condition()
        self._busy = 0
        """The number of threads that are at work in `describe`."""
        self._stopped = False
        self._loading_segmenters = threading.Lock()
        self._segmenters: dict[str, Segmenter] | None = None
        self.runners: dict[int, Runner] = {}
        """Those of the extractors that have started."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Send only the settings to a cluster, where the extractors are started again."""
        return partial(Worker, remote=True), (self._extractors, self._versions, self._device)

    def process(self, jobs: Sequence[Job]) -> Output:
        return self.describe(map(self._open, jobs))

    def describe(self, images: Iterable[Opened]) -> Output:
        """Make the rows that are wanted. While another thread loads a network, this one goes on reading."""
        with self._busy_changed:
            self._busy += 1
        try:
            self._raise_if_stopped()
            return self._describe(images)
        finally:
            with self._busy_changed:
                self._busy -= 1
                self._busy_changed.notify_all()

    def stop(self) -> None:
        """Stop every thread, and wait for it.

        A thread that is inside a library when Python exits would abort the process.
        """
        with self._busy_changed:
            self._stopped = True
            self._busy_changed.wait_for(lambda: not self._busy, _STOP_SECONDS)

    def _raise_if_stopped(self) -> None:
        if self._stopped:
            raise CancelledError

    def _describe(self, images: Iterable[Opened]) -> Output:
        """Queue each image's views by extractor, and run them in whole batches as far as possible."""
        output = Output()
        queues: dict[int, _Queue] = {position: [] for position in self._extractors}
        for image in images:
            self._raise_if_stopped()
            output.images += 1
            for position, key, view in self._views(image, output):
                if isinstance(view, str):
                    output.rows.append(ExtractedRow(position, key, view))
                    continue
                queue = queues[position]
                queue.append((key, view))
                # Several small images wait for each other, since Python is slow when each step finds the caches cold.
                is_due = len(queue) >= _FEW or view.image.nbytes > _LARGE_BYTES
                runner = self._start(position, wait=False)
                if runner and is_due and len(queue) >= runner.batch:
                    whole = len(queue) - len(queue) % runner.batch
                    output.rows += self._run_all(position, queue[:whole])
                    del queue[:whole]
        for position in {row.position for row in output.rows}.union(filter(queues.get, queues)):
            self._start(position, wait=True)
            output.provenance[position] = self._provenance[position]
            output.rows += self._run_all(position, queues[position])
        return output

    def _views(self, image: Opened, output: Output) -> Iterator[tuple[int, str, View | str]]:
        """Yield each wanted row's view, or the reason why there is none. New masks are added to `output`."""
        if isinstance(image.pixels, ImageError):
            yield from ((position, key, str(image.pixels)) for position, _, key in image.wanted)
            return
        segmenters = self._loaded_segmenters()
        views = Views(image.pixels, segmenters, image.read_provided, image.key)
        views.masks |= {name: unpack(packed, segmenters[name].size) for name, packed in image.masks.items()}
        for position, augmentation, key in image.wanted:
            try:
                yield position, key, views.view(self._extractors[position], augmentation)
            except ImageError as error:
                yield position, key, str(error)
        output.masks += [(name, image.key, pack(mask)) for name, mask in views.masks.items() if name not in image.masks]

    def _loaded_segmenters(self) -> dict[str, Segmenter]:
        """Load the segmenters on first use. A cluster's worker first checks that it has the same extractors."""
        with self._loading_segmenters:
            if self._segmenters is None:
                for position, extractor in self._extractors.items() if self._remote else ():
                    _require_version(extractor, self._versions[position])
                self._segmenters = segmenters_of(*self._extractors.values())
            return self._segmenters

    def _start(self, position: int, *, wait: bool) -> Runner | None:
        """Start an extractor, or return `None` if another thread is starting it and this one is not to wait."""
        if position not in self.runners and self._starting[position].acquire(blocking=wait):
            try:
                if position in self._start_errors:  # so that a download that fails is not tried by every thread
                    raise self._start_errors[position]
                if position not in self.runners:
                    runner = self._extractors[position].start(self._device)
                    self._provenance[position] = _provenance(self._extractors[position], runner)
                    self.runners[position] = runner
            except FeaturekitError as error:
                self._start_errors[position] = error
                raise
            finally:
                self._starting[position].release()
        return self.runners.get(position)

    def _open(self, job: Job) -> Opened:
        try:
            pixels: Array | ImageError = self._read(job.path, job.key)
        except ImageError as error:
            pixels = error
        return Opened(job.key, pixels, job.wanted, partial(job.provided.read, self._read), job.masks)

    def _read(self, path: Path, key: str) -> Array:
        """Decode a file. On a cluster, a file that is out of reach stops the run instead of failing one image."""
        try:
            return read_unchanged(path, key)
        except _OutOfReachError as error:
            if not self._remote:
                raise
            raise FeaturekitError(
                f"the worker on {socket.gethostname()} cannot use {path}: {error}; "
                "every worker must be able to read the same files at the same paths"
            ) from error

    def _run_all(self, position: int, queue: _Queue) -> list[ExtractedRow]:
        return [row for batch in batched(queue, self.runners[position].batch) for row in self._run(position, batch)]

    def _run(self, position: int, queue: _Queue) -> list[ExtractedRow]:
        """Run an extractor on one batch. If that fails, each image is tried alone, so that only the bad one fails."""
        self._raise_if_stopped()
        extractor = self._extractors[position]
        keys, views = zip(*queue, strict=True)
        try:
            rows = run_on(extractor, self.runners[position], views)
            return [
                ExtractedRow(position, key, row, view.doubt, row_provenance(extractor, view))
                for (key, view), row in zip(queue, rows, strict=True)
            ]
        except Exception as error:
            if isinstance(error, FeaturekitError | MemoryError) and not isinstance(error, ImageError):
                raise  # not this image's fault
            if len(queue) > 1:
                return [row for single in queue for row in self._run(position, [single])]
            reason = str(error) if isinstance(error, ImageError) else f"{type(error).__name__}: {error}"
            return [ExtractedRow(position, keys[0], reason)]


def _require_version(extractor: Extractor, expected: str) -> None:
    """Raise unless this machine's extractor gives the `expected` version."""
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


def _provenance(extractor: Extractor, runner: Runner) -> dict[str, str]:
    always = {"device": runner.device, "numpy": np.__version__, "opencv": cv2.__version__}
    return always | installed_versions(*extractor.libraries) | dict(runner.provenance)


def row_provenance(extractor: Extractor, view: View) -> dict[str, str]:
    """Return the part of a row's provenance that depends on its image."""
    units = extractor.units_of(view.given_to(extractor))
    return {UNITS: units} if units else {}


def _first_stage(stages: Stages, views: Sequence[View]) -> list[Any]:
    """Return the first stage's result for each view, and run it only where no other extractor already has."""
    results = [{} if view.first_stages is None else view.first_stages for view in views]
    missing = [at for at, known in enumerate(results) if stages.key not in known]
    if missing:
        for at, result in zip(missing, stages.first([views[at].image for at in missing]), strict=True):
            results[at][stages.key] = result
    return [known[stages.key] for known in results]


def run_on(extractor: Extractor, runner: Runner, views: Sequence[View]) -> list[Array]:
    """Return what the store would hold for each view."""
    images = [view.given_to(extractor) for view in views]
    masks = [view.mask for view in views]
    outputs: Iterable[Array]
    if runner.stages:
        outputs = map(runner.stages.second, _first_stage(runner.stages, views), images, masks)
    else:
        outputs = runner.run(images, masks)
    ragged = extractor.encoder() is not None
    with np.errstate(over="ignore"):
        rows = [np.array(output, None if ragged else np.float32) for output in outputs]
    for row in rows:
        if row.ndim != 1 + ragged or np.count_nonzero(np.isfinite(row)) < row.size:
            raise ImageError(f"{extractor.name} gave NaN, infinity or the wrong shape {row.shape}")
    return rows
