"""Compute the rows that a store lacks."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from functools import cache
from itertools import product, repeat
from pathlib import Path
from typing import Any, TypeAlias

from ...datasets.dataset import Dataset
from ...datasets.scanning import Companion, NewImage
from ...images.augment import augmentation_key
from ...migrations.content_keys import regraded_key
from ...plugin import Extractor
from ...store import Archive
from ...support.errors import FeaturekitError, FeaturekitWarning
from ...support.parallel import CLUSTER, Shared, batched, in_chunks, job_count, progress_bar, run_tasks
from ...support.runtime import Device, find_gpu
from ..catalogue import FeatureSet, feature_set, register
from .sink import MaskCache, Sink
from .units import mixed_units_message, units_in
from .views import segmenters_of
from .worker import Job, Opened, Output, StoredMask, Wanted, Worker

_CHUNK = 8
_AHEAD_PIXELS, _GPU_BATCH = 128 * 224**2, 32
"""The most that a task holds ready while a network loads, and the batch that it is likely to be run in."""
_REMOTE_CHUNK = 64
"""Enough to outweigh the cost of sending a task, and to fill a GPU's batches."""
_BLOCK = 8192
"""The images whose stored masks are in memory at a time."""
Check: TypeAlias = Callable[[Dataset], object]
Adding: TypeAlias = Callable[[Companion | None], Sequence[Dataset]]
"""Adds datasets or brings them up to date, and passes the companion on to their surveys."""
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
    """For each feature set, its `spec` and `version`, and the images that were `computed`, `cached` or `failed`."""
    unreadable: dict[str, str]
    """Files of the datasets that could not be read as an image, each with the reason."""
    doubtful_masks: dict[str, str]
    """The images whose mask looks wrong, each with the reason."""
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
    with Engine(archive, extractors, jobs=jobs, device=device, progress=progress, augment=augment) as engine:
        return engine.finish(datasets)


class Engine(ExitStack):
    """One extraction. `add` takes each new file as the survey decodes it, and `finish` does the rest.

    Whatever it has computed is stored on any exit from its `with` block.
    """

    def __init__(
        self,
        archive: Archive,
        extractors: Sequence[Extractor],
        *,
        jobs: int | None,
        device: Device,
        progress: bool,
        augment: int = 0,
    ) -> None:
        super().__init__()
        self._started = time.perf_counter()
        self._archive = archive
        self._jobs = jobs
        self._progress = progress
        self._augment = augment
        self._sets = sets = [feature_set(archive, extractor) for extractor in extractors]
        # Encodings of the same descriptors share their rows, which the first of them makes.
        self._makers = [[other.rows for other in sets].index(target.rows) for target in sets]
        self._extractors = {maker: extractors[maker] for maker in self._makers}
        self._stored = {maker: sets[maker].rows.index() for maker in self._extractors}
        self._claimed: dict[int, set[str]] = {maker: set() for maker in self._extractors}
        self._device: Device = device
        self._worker = self._worker_for(self._extractors)
        self.callback(self._worker.stop)
        self._check: Check | None = None
        self._suits: Callable[[Dataset], bool] | None = None
        self._refused = False
        self._sinks: dict[int, Sink] = {}
        self._caches: dict[str, MaskCache] = {}

    def add(
        self, adding: Adding, check: Check | None = None, suits: Callable[[Dataset], bool] | None = None
    ) -> Sequence[Dataset]:
        """Call `adding`, and extract from each new file as it is surveyed.

        `check` raises if the first dataset is of no use. If it refuses what names and tables tell, the files are only
        surveyed, so that it can see the whole dataset before any time is spent on extracting. The same
        goes if `suits` says that these extractors may be the wrong ones for it.
        """
        self._check = check
        self._suits = suits
        # A provided mask is part of a row's key, and is known only once the dataset is.
        return adding(None if any(target.provided for target in self._sets) else self)

    def joins(self, draft: Callable[[], Dataset]) -> bool:
        """Return False if `check` or `suits` refuses the draft of the dataset, so that its files are only surveyed."""
        check, suits = self._check, self._suits
        self._check = self._suits = None
        draft = cache(draft)
        try:
            if check:
                check(draft())
            if suits and not suits(draft()):
                self._refused = True
        except FeaturekitError:
            self._refused = True
        return not self._refused

    def chunk_sizes(self, count: int) -> Iterator[int]:
        """Yield how many of `count` images each task takes: whole batches, or more while a GPU's network loads."""
        jobs = job_count(self._jobs)
        runners = self._worker.runners
        networks = {position: each.size for position, each in self._extractors.items() if each.family == "network"}
        ahead = 0
        if any(networks.values()) and self._device != "cpu" and find_gpu():
            ahead = min(_AHEAD_PIXELS // max(networks.values()) ** 2, count // (4 * jobs)) // _GPU_BATCH * _GPU_BATCH
        while True:
            least = ahead if networks.keys() - set(runners) else 0
            yield max(1, least, min(_CHUNK, count // jobs), *(runner.batch for runner in list(runners.values())))

    def describe(self, images: Iterable[NewImage]) -> Output:
        """Make the missing rows of some newly decoded images. Several threads call this at once."""
        return self._worker.describe(
            Opened(image.key, image.pixels, wanted) for image in images if (wanted := self._wanted_of(image))
        )

    def receive(self, output: Output) -> None:
        """Write a worker's rows and masks to the store."""
        for position in output.provenance.keys() - self._sinks.keys():
            self._sinks[position] = self.enter_context(Sink(self._sets[position], self._extractors[position]))
            for target, maker in zip(self._sets, self._makers, strict=True):
                if maker == position:
                    register(self._archive, target)
        for position, key, row, doubt, provenance in output.rows:
            self._sinks[position].receive(key, row, {**output.provenance[position], **provenance}, doubt)
        for name, key, packed in output.masks:
            self._cache(name).writer.add(key, packed)

    def finish(self, datasets: Sequence[Dataset]) -> Extraction:
        """Compute the rows that are still missing, and report on every feature set."""
        work = self._plan(datasets)
        if work:
            self._compute(work)
        for target in self._sets:
            register(self._archive, target)
        self.close()
        reports = []
        doubts = {}
        for target, maker in zip(self._sets, self._makers, strict=True):
            sink = self._sinks.get(maker)
            stored = self._stored[maker]
            failures, doubted = (sink.failures, stored.doubts | sink.doubts) if sink else ({}, stored.doubts)
            report = Extracted(target.spec, target.version, device=" and ".join(sorted(sink.devices)) if sink else None)
            for dataset, augmentation in product(datasets, range(self._augment + 1)):
                for image, key in zip(dataset.ids, target.keys(dataset, augmentation), strict=True):
                    if key in stored.keys:
                        report.cached += 1
                    elif key in failures:
                        report.failed[_image_name(datasets, dataset, image)] = failures[key]
                    else:
                        report.computed += 1
                    if key in doubted:
                        doubts[_image_name(datasets, dataset, image)] = doubted[key]
            reports.append(report)
            if sink:
                _warn_of_mixed_units(self._extractors[maker], target, datasets)
        unreadable = {
            _image_name(datasets, each, image): why for each in datasets for image, why in each.unreadable.items()
        }
        summaries = [dataset.summary() for dataset in datasets]
        return Extraction(summaries, reports, unreadable, doubts, time.perf_counter() - self._started)

    def _worker_for(self, positions: Iterable[int]) -> Worker:
        extractors = {position: self._extractors[position] for position in positions}
        return Worker(extractors, {position: self._sets[position].version for position in extractors}, self._device)

    def _cache(self, name: str) -> MaskCache:
        if name not in self._caches:
            self._caches[name] = MaskCache(self._archive, name)
            self.enter_context(self._caches[name].writer)
        return self._caches[name]

    def _claim(self, position: int, key: str) -> bool:
        """Claim a missing row, and return False if it is stored or already claimed.

        Duplicates of a file therefore need no work of their own.
        """
        if key in self._stored[position].keys or key in self._claimed[position]:
            return False
        self._claimed[position].add(key)
        return True

    def _wanted_of(self, image: NewImage) -> Wanted:
        """Claim and list the rows that the store lacks for a new image."""
        wanted = []
        for position in self._extractors:
            plain = regraded_key(image.key) if image.regraded and self._sets[position].regraded else image.key
            for augmentation in range(self._augment + 1):
                key = augmentation_key(plain, augmentation)
                if self._claim(position, key):
                    wanted.append((position, augmentation, key))
        return wanted

    def _plan(self, datasets: Sequence[Dataset]) -> _Work:
        """List each file that some set lacks."""
        if any(target.provided for target in self._sets) and not any(any(dataset.masks) for dataset in datasets):
            raise FeaturekitError(
                "mask=provided needs the dataset's own masks; run `featurekit add FOLDER --masks DIR`"
            )
        work = []
        for dataset in datasets:
            wanted: dict[int, Wanted] = {}
            for augmentation, position in product(range(self._augment + 1), self._extractors):
                for row, key in enumerate(self._sets[position].keys(dataset, augmentation)):
                    if self._claim(position, key):
                        wanted.setdefault(row, []).append((position, augmentation, key))
            if wanted and not Path(dataset.root).is_dir():
                raise FeaturekitError(
                    f"the folder of '{dataset.name}', {dataset.root}, no longer exists; run `featurekit add` on its "
                    "new location, or choose another --dataset"
                )
            work += [(dataset, row, wanted[row]) for row in sorted(wanted)]
        return work

    def _compute(self, work: _Work) -> None:
        """Run the extractors on each file of `work`, on threads or on the cluster."""
        busy = sorted({position for _, _, rows in work for position, _, _ in rows})
        if CLUSTER.get():  # this machine need have neither the device nor the weights
            shared = Shared(self._worker_for(busy))
            sizes: Iterator[int] = repeat(max(1, min(_REMOTE_CHUNK, len(work) // _REMOTE_CHUNK)))
        else:
            shared = Shared(self._worker)
            sizes = self.chunk_sizes(len(work))
        caches = {name: self._cache(name) for name in segmenters_of(*map(self._extractors.__getitem__, busy))}
        outputs = run_tasks(
            lambda some: shared.value.process(some), _chunks(work, caches, sizes), self._jobs, remote=True
        )
        with progress_bar("extracting", len(work), "image", show=self._progress) as bar, closing(outputs):
            for output in outputs:
                self.receive(output)
                bar.update(output.images)


def _warn_of_mixed_units(extractor: Extractor, target: FeatureSet, datasets: Sequence[Dataset]) -> None:
    if type(extractor).units_of is Extractor.units_of:  # reading the index again would be wasted
        return
    keys = {key for dataset in datasets for key in target.keys(dataset)}
    if len(units_in(target.rows.index(keys).provenance)) > 1:
        warnings.warn(mixed_units_message(target.spec), FeaturekitWarning, stacklevel=2)


def _image_name(datasets: Sequence[Dataset], dataset: Dataset, image: str) -> str:
    return image if len(datasets) == 1 else f"{dataset.name}: {image}"


def _chunks(work: _Work, caches: Mapping[str, MaskCache], sizes: Iterator[int]) -> Iterator[list[Job]]:
    """Yield the work in tasks of the given sizes, each file with the masks that the store has for it."""
    for block in batched(work, _BLOCK):
        masks = {name: cache.read(dataset.keys[row] for dataset, row, _ in block) for name, cache in caches.items()}
        for chunk in in_chunks(block, sizes):
            yield [
                Job(
                    dataset.path(row),
                    key := dataset.keys[row],
                    StoredMask.of(dataset, row),
                    wanted,
                    {name: packed[key] for name, packed in masks.items() if key in packed},
                )
                for dataset, row, wanted in chunk
            ]
