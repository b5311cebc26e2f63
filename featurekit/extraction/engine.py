"""Compute the rows that a store lacks."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass, field
from importlib.metadata import PackageNotFoundError, version
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..catalogue import FeatureSet, feature_set, register
from ..data.dataset import Dataset
from ..errors import FeaturekitError
from ..parallel import batched, job_count, progress_bar, run_tasks
from ..plugin import Array, Device, Extractor
from ..spec import PROVIDED
from ..store import Archive, RowWriter
from .masking import MaskCache
from .worker import Job, Worker

_CHUNK = 8


@dataclass
class Extracted:
    """What became of one feature set. Counts are of images and their augmented copies."""

    spec: str
    version: str
    computed: int = 0
    cached: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    device: str | None = None
    """Where it really ran, if it had to."""


@dataclass
class Extraction:
    datasets: list[dict[str, Any]]
    """The summary of each."""
    sets: list[Extracted]
    unreadable: dict[str, str]
    """Files of the datasets that are no usable image, and why."""
    doubtful_masks: dict[str, str]
    seconds: float

    @property
    def complete(self) -> bool:
        return not self.unreadable and not any(extracted.failed for extracted in self.sets)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class _Sink:
    """Writes one set's rows, keeping out any whose width differs from the rest."""

    def __init__(self, found: FeatureSet, extractor: Extractor, device: str) -> None:
        ragged = extractor.encoder() is not None
        columns = None if ragged else extractor.columns()
        about = {
            "spec": found.spec,
            "version": found.version,
            "provided": found.provided,
            "ragged": ragged,
            "columns": columns,
        }
        self.writer = RowWriter(found.rows, about, _provenance(extractor, device), ragged=ragged)
        self.failures: dict[str, str] = {}
        index = found.rows.index()
        self._recorded = index.failures
        self._width = len(columns) if columns else None
        if self._width is None and index.keys:
            self._width = found.rows.take([min(index.keys)])[0].shape[-1]

    def receive(self, key: str, row: Array | str) -> None:
        if not isinstance(row, str):
            self._width = self._width or row.shape[-1]
            if row.shape[-1] == self._width:
                self.writer.add(key, row)
                return
            row = f"it gave {row.shape[-1]} values where other images give {self._width}; set a size"
        self.failures[key] = row
        if self._recorded.get(key) != row:
            self.writer.fail(key, row)


def _provenance(extractor: Extractor, device: str) -> dict[str, str]:
    made = {"device": device, "numpy": np.__version__, "opencv": cv2.__version__}
    for library in extractor.libraries:
        with suppress(PackageNotFoundError):
            made[library] = version(library)
    return made


def extract(
    archive: Archive,
    datasets: Sequence[Dataset],
    extractors: Sequence[Extractor],
    *,
    jobs: int | None,
    device: Device,
    progress: bool,
    copies: int = 0,
) -> Extraction:
    """Images that failed before are tried again, in case the cause has been mended. `copies` are augmented ones."""
    started = time.perf_counter()
    sets = [feature_set(archive, extractor) for extractor in extractors]
    # Encodings of the same descriptors share their rows, which the first of them makes.
    makers = [[other.rows for other in sets].index(found.rows) for found in sets]
    stored = {maker: sets[maker].rows.index().keys for maker in makers}
    work = _plan(datasets, sets, stored, copies)
    busy = sorted({position for job in work for position, _, _ in job.wanted})
    runners = {position: extractors[position].start(device) for position in busy}
    sinks = {position: _Sink(sets[position], extractors[position], runners[position].device) for position in busy}
    segmenters = {str(mask) for position in busy if (mask := extractors[position].mask) not in (None, PROVIDED)}
    caches = {name: MaskCache(archive, name, (job.key for job in work)) for name in segmenters}
    for found in sets:
        register(archive, found)

    doubts: dict[str, str] = {}
    chunk = max([min(_CHUNK, len(work) // job_count(jobs)), 1, *(runner.batch for runner in runners.values())])
    chunks = list(batched(work, chunk))
    with ExitStack() as stack:
        for writer in [sink.writer for sink in sinks.values()] + [cache.writer for cache in caches.values()]:
            stack.enter_context(writer)
        bar = stack.enter_context(progress_bar("extracting", len(work), "image", show=progress))
        harvests = run_tasks(Worker(dict(enumerate(extractors)), runners, caches), chunks, jobs)
        for done, harvest in zip(chunks, stack.enter_context(closing(harvests)), strict=True):
            for position, key, row in harvest.rows:
                sinks[position].receive(key, row)
            for name, key, packed in harvest.masks:
                caches[name].writer.add(key, packed)
            doubts |= harvest.doubts
            bar.update(len(done))

    reports = []
    for found, maker in zip(sets, makers, strict=True):
        report = Extracted(found.spec, found.version, device=runners[maker].device if maker in runners else None)
        for dataset, copy in product(datasets, range(copies + 1)):
            for image, key in zip(dataset.ids, found.keys(dataset, copy), strict=True):
                if key in stored[maker]:
                    report.cached += 1
                elif key in sinks[maker].failures:
                    report.failed[_title(datasets, dataset, image)] = sinks[maker].failures[key]
                else:
                    report.computed += 1
        reports.append(report)
    unreadable = {
        _title(datasets, dataset, image): why for dataset in datasets for image, why in dataset.unreadable.items()
    }
    summaries = [dataset.summary() for dataset in datasets]
    return Extraction(summaries, reports, unreadable, doubts, time.perf_counter() - started)


def _title(datasets: Sequence[Dataset], dataset: Dataset, image: str) -> str:
    return image if len(datasets) == 1 else f"{dataset.name}: {image}"


def _plan(
    datasets: Sequence[Dataset], sets: Sequence[FeatureSet], stored: dict[int, set[str]], copies: int
) -> list[Job]:
    """One job for each file that some set lacks. Copies of a file need no job of their own."""
    if any(found.provided for found in sets) and not any(any(dataset.masks) for dataset in datasets):
        raise FeaturekitError("mask=provided needs the dataset's own masks; run `featurekit add FOLDER --masks DIR`")
    claimed = {position: set(keys) for position, keys in stored.items()}
    work = []
    for dataset in datasets:
        wanted: dict[int, list[tuple[int, int, str]]] = {}
        for copy, (position, keys) in product(range(copies + 1), claimed.items()):
            for row, key in enumerate(sets[position].keys(dataset, copy)):
                if key not in keys:
                    keys.add(key)
                    wanted.setdefault(row, []).append((position, copy, key))
        if wanted and not Path(dataset.root).is_dir():
            raise FeaturekitError(
                f"the folder of '{dataset.name}', {dataset.root}, is gone; run `featurekit add` on its new place, "
                "or choose another --dataset"
            )
        work += [
            Job(
                _title(datasets, dataset, dataset.ids[row]),
                dataset.path(row),
                dataset.keys[row],
                dataset.mask_path(row),
                dataset.mask_keys[row],
                wanted[row],
            )
            for row in sorted(wanted)
        ]
    return work
