"""Compute the rows that a store lacks."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

from ...datasets.dataset import Dataset
from ...plugin import Device, Extractor
from ...store import Archive
from ...support.errors import FeaturekitError
from ...support.parallel import CLUSTER, Shared, batched, job_count, progress_bar, run_tasks
from ..catalogue import FeatureSet, feature_set, register
from .inputs import segmenters_of
from .sink import MaskCache, Sink
from .worker import Job, StoredMask, Wanted, Worker

_CHUNK = 8
_REMOTE_CHUNK = 64
"""Enough to outweigh the cost of sending a task, and to fill a GPU's batches."""
_BLOCK = 8192
"""The images whose stored masks are in memory at a time."""
_Work: TypeAlias = list[tuple[Dataset, int, Wanted]]


@dataclass
class Extracted:
    """What became of one feature set. Counts are of images and their augmentations."""

    spec: str
    version: str
    computed: int = 0
    cached: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    device: str | None = None
    """The device that it ran on, or `None` if nothing was computed."""


@dataclass
class Extraction:
    """What `extract` did. `complete` is false if any image was unreadable or failed."""

    datasets: list[dict[str, Any]]
    """The summary of each dataset."""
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


def extract(
    archive: Archive,
    datasets: Sequence[Dataset],
    extractors: Sequence[Extractor],
    *,
    jobs: int | None,
    device: Device,
    progress: bool,
    augment: int = 0,
) -> Extraction:
    """Compute the missing rows, for each image and `augment` augmentations of it. Failures are tried again."""
    started = time.perf_counter()
    sets = [feature_set(archive, extractor) for extractor in extractors]
    # Encodings of the same descriptors share their rows, which the first of them makes.
    makers = [[other.rows for other in sets].index(target.rows) for target in sets]
    stored = {maker: sets[maker].rows.index().keys for maker in makers}
    work = _plan(datasets, sets, stored, augment)
    busy = {position: extractors[position] for position in sorted({row[0] for _, _, rows in work for row in rows})}
    worker = Worker(busy, {position: sets[position].version for position in busy}, device)
    if CLUSTER.get():  # this machine need have neither the device nor the weights
        chunk = max(1, min(_REMOTE_CHUNK, len(work) // _REMOTE_CHUNK))
    else:
        chunk = max(min(_CHUNK, len(work) // job_count(jobs)), worker.start())
    sinks = {position: Sink(sets[position], extractor) for position, extractor in busy.items()}
    caches = {name: MaskCache(archive, name) for name in segmenters_of(*busy.values())}
    for target in sets:
        register(archive, target)

    shared = Shared(worker)
    doubts: dict[str, str] = {}
    with ExitStack() as stack:
        for sink in sinks.values():
            stack.enter_context(sink)
        for cache in caches.values():
            stack.enter_context(cache.writer)
        bar = stack.enter_context(progress_bar("extracting", len(work), "image", show=progress))
        chunks = _chunks(datasets, work, caches, chunk)
        outputs = run_tasks(lambda some: shared.value.process(some), chunks, jobs, remote=True)
        for output in stack.enter_context(closing(outputs)):
            for position, key, row in output.rows:
                sinks[position].receive(key, row, output.provenance[position])
            for name, key, packed in output.masks:
                caches[name].writer.add(key, packed)
            doubts |= output.doubts
            bar.update(output.images)

    reports = []
    for target, maker in zip(sets, makers, strict=True):
        ran_on = " and ".join(sorted(sinks[maker].devices)) if maker in sinks else None
        report = Extracted(target.spec, target.version, device=ran_on)
        for dataset, augmentation in product(datasets, range(augment + 1)):
            for image, key in zip(dataset.ids, target.keys(dataset, augmentation), strict=True):
                if key in stored[maker]:
                    report.cached += 1
                elif key in sinks[maker].failures:
                    report.failed[_image_name(datasets, dataset, image)] = sinks[maker].failures[key]
                else:
                    report.computed += 1
        reports.append(report)
    unreadable = {
        _image_name(datasets, dataset, image): why for dataset in datasets for image, why in dataset.unreadable.items()
    }
    summaries = [dataset.summary() for dataset in datasets]
    return Extraction(summaries, reports, unreadable, doubts, time.perf_counter() - started)


def _image_name(datasets: Sequence[Dataset], dataset: Dataset, image: str) -> str:
    return image if len(datasets) == 1 else f"{dataset.name}: {image}"


def _plan(
    datasets: Sequence[Dataset], sets: Sequence[FeatureSet], stored: dict[int, set[str]], augmentations: int
) -> _Work:
    """List each file that some set lacks. Duplicates of a file need no work of their own."""
    if any(target.provided for target in sets) and not any(any(dataset.masks) for dataset in datasets):
        raise FeaturekitError("mask=provided needs the dataset's own masks; run `featurekit add FOLDER --masks DIR`")
    claimed = {position: set(keys) for position, keys in stored.items()}
    work = []
    for dataset in datasets:
        wanted: dict[int, Wanted] = {}
        for augmentation, (position, keys) in product(range(augmentations + 1), claimed.items()):
            for row, key in enumerate(sets[position].keys(dataset, augmentation)):
                if key not in keys:
                    keys.add(key)
                    wanted.setdefault(row, []).append((position, augmentation, key))
        if wanted and not Path(dataset.root).is_dir():
            raise FeaturekitError(
                f"the folder of '{dataset.name}', {dataset.root}, is gone; run `featurekit add` on its new place, "
                "or choose another --dataset"
            )
        work += [(dataset, row, wanted[row]) for row in sorted(wanted)]
    return work


def _chunks(
    datasets: Sequence[Dataset], work: _Work, caches: Mapping[str, MaskCache], size: int
) -> Iterator[list[Job]]:
    for block in batched(work, _BLOCK):
        masks = {name: cache.read(dataset.keys[row] for dataset, row, _ in block) for name, cache in caches.items()}
        for chunk in batched(block, size):
            yield [
                Job(
                    _image_name(datasets, dataset, dataset.ids[row]),
                    dataset.path(row),
                    key := dataset.keys[row],
                    StoredMask.of(dataset, row),
                    wanted,
                    {name: packed[key] for name, packed in masks.items() if key in packed},
                )
                for dataset, row, wanted in chunk
            ]
