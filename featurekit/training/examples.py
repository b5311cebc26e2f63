"""What a network learns from: each image decoded once, and stored features computed once, for all its folds."""

import time
import warnings
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from ..datasets.dataset import Dataset
from ..evaluation.plan import Plan
from ..features.catalogue import FeatureSet, feature_set
from ..features.extraction import engine
from ..features.extraction.direct import DirectExtractor
from ..features.extraction.views import View
from ..features.extraction.worker import StoredMask, read_unchanged
from ..features.registry import extractor_class, extractor_names
from ..features.spec import PROVIDED, field_types, format_value, parse
from ..plugin import Extractor
from ..store import Archive
from ..support.arrays import Array, Image, Mask
from ..support.display import by_reason
from ..support.errors import FeaturekitError, FeaturekitWarning, ImageError, SpecError, require, unknown
from ..support.parallel import job_count, progress_bar, run_tasks, single_threaded
from ..support.runtime import Device
from .design import SCRATCH, TWO_BRANCH, CnnDesign

_AS_CLASSES = {
    "multilabel": "--positive FINDING to predict one finding",
    "regression": "--task multiclass if its numbers are classes",
}


@dataclass(frozen=True)
class Experiment:
    """The images and splits that features and networks are made for, and how that work is run."""

    archive: Archive
    datasets: Sequence[Dataset]
    """The dataset to learn from and, if there is one, the external cohort."""
    plan: Plan
    device: Device = "auto"
    jobs: int | None = None
    """The threads that read images and extract. Torch takes its own from `OMP_NUM_THREADS`."""
    progress: bool = False
    augmentations: int = 0
    """How many augmentations of each image get stored rows too."""

    def extract(self, extractors: Sequence[Extractor]) -> None:
        """Store the rows that these extractors lack, for every dataset and augmentation."""
        engine.extract(
            self.archive,
            self.datasets,
            extractors,
            jobs=self.jobs,
            device=self.device,
            progress=self.progress,
            augment=self.augmentations,
        )

    def keys(self, features: FeatureSet) -> set[str]:
        """Return the keys of the rows that `extract` stores."""
        variants = product(self.datasets, range(self.augmentations + 1))
        return {key for dataset, variant in variants for key in features.keys(dataset, variant)}

    def time_extractor(self, extractor: Extractor) -> tuple[int, float]:
        """Measure the width of an extractor's rows and its seconds for each image, on the first image."""
        direct = DirectExtractor(extractor, self.device)
        width = 1
        with single_threaded():
            for _ in range(2):  # the first call compiles
                started = time.perf_counter()
                with suppress(ImageError):
                    views = [read_view(direct, self.datasets[0], 0)[1] for _ in range(direct.runner.batch)]
                    width = len(direct.rows(views)[0])
        at_once = direct.runner.batch * (job_count(self.jobs) if direct.runner.device == "cpu" else 1)
        return width, (time.perf_counter() - started) / at_once


def with_classes(dataset: Dataset) -> Dataset:
    """Return the dataset if each image has one class, and otherwise raise an error.

    Without this check, every list of findings and every number would be taken for a class.
    """
    if dataset.task in _AS_CLASSES:
        raise FeaturekitError(
            f"'{dataset.name}' is a {dataset.task} dataset, and `train cnn` and recipes need one class for each image; "
            f"use `featurekit bench`, or add it again with {_AS_CLASSES[dataset.task]}"
        )
    return dataset


@dataclass(frozen=True)
class _Pixels(Extractor):
    """An extractor that gives the masked image itself, which is what a network is trained on."""

    name = "cnn"
    version = 1

    def __call__(self, image: Image, mask: Mask | None) -> Array:
        return image if mask is None else image * mask


class DesignExtractors(NamedTuple):
    """The extractors behind a design."""

    view: Extractor
    """The extractor whose size, contrast and mask the trained network will have."""
    backbone: Extractor | None
    stored: Extractor | None
    """The extractor whose stored rows are an input: a frozen backbone, or the pool of `two-branch`."""


def inputs_of(design: CnnDesign) -> DesignExtractors:
    """Check a design's network and preparation, and return the extractors that it needs."""
    keys = {key: format_value(getattr(design, key)) for key in ("contrast", "mask")}
    try:
        pool = parse("pool252", **keys)  # which also checks the mask, and makes its path absolute
    except SpecError as error:
        raise SpecError(str(error).removeprefix("pool252: ")) from None
    view = _Pixels(design.size, pool.contrast, pool.mask)
    if design.network in SCRATCH:
        return DesignExtractors(view, None, None)
    if design.network == TWO_BRANCH:
        return DesignExtractors(replace(view, size=pool.size), parse("resnet50", size=str(design.size)), pool)
    name = design.network.partition(":")[0]
    if name not in (backbones := _backbones()):
        raise unknown("network", name, [*backbones, *SCRATCH, TWO_BRANCH])
    if "resize" in field_types(extractor_class(name)):
        keys["resize"] = view.resizing()
    backbone = parse(design.network, size=str(design.size), **keys)
    require(
        backbone.resizing() == view.resizing(),
        f"network={design.network} is not allowed, because a trained network sees the whole image; leave out resize",
    )
    require(
        _Pixels(backbone.size, backbone.contrast, backbone.mask, backbone.region) == view,
        f"network={design.network} is not allowed; give size, contrast and mask as options of their own",
    )
    return DesignExtractors(view, backbone, backbone if design.frozen else None)


def _backbones() -> list[str]:
    """List the extractors whose networks can be fine-tuned."""
    return [name for name in extractor_names() if extractor_class(name).pretrained is not Extractor.pretrained]


class Examples(NamedTuple):
    """The training examples: a row for each usable image, and for each of its stored augmentations."""

    positions: Array
    """Each row's position in the plan."""
    original: Array
    """False for an augmentation."""
    y: Array
    images: Array | None
    """`(rows, 1, size, size)` grey levels, unless the backbone is frozen."""
    stored: Array | None


def read_view(direct: DirectExtractor, dataset: Dataset, row: int) -> tuple[Array, View]:
    """Read one image, and return its pixels with the view that an extractor has of them."""
    pixels = read_unchanged(dataset.path(row), dataset.keys[row])
    mask = StoredMask.of(dataset, row).read() if direct.extractor.mask == PROVIDED else None
    return pixels, direct.view(pixels, mask)


def read_examples(experiment: Experiment, design: CnnDesign) -> Examples:
    """Read the examples for all the folds. Images that fail are left out, with a warning."""
    dataset = experiment.datasets[0]
    plan = experiment.plan
    inputs = inputs_of(design)
    positions = plan.final.train
    images = stored = None
    if inputs.stored:
        replace(experiment, datasets=[dataset], augmentations=design.copies).extract([inputs.stored])
        features = feature_set(experiment.archive, inputs.stored)
        positions = positions[np.isin(plan.table["row"][positions], features.usable_rows(dataset))]
    if not design.frozen:
        read = _read_images(experiment, plan.table["row"][positions].tolist(), inputs.view, design.size)
        positions = positions[np.isin(plan.table["row"][positions], list(read))]
        images = np.array(list(read.values()))[:, None]
    if inputs.stored:
        rows = plan.table["row"][positions].tolist()
        keys = [features.keys_at(dataset, rows), *features.augmentation_keys(dataset, rows, design.copies)]
        stored = features.rows.take([key for each in keys for key in each])
    every = np.tile(positions, 1 + design.copies)
    return Examples(every, np.arange(len(every)) < len(positions), plan.y[every], images, stored)


def _read_images(experiment: Experiment, rows: Sequence[int], extractor: Extractor, side: int) -> dict[int, Image]:
    """Return each readable image at the network's size, by its row in the dataset."""
    dataset = experiment.datasets[0]
    direct = DirectExtractor(extractor, "cpu")

    def read(row: int) -> Array | str:
        try:
            view = read_view(direct, dataset, row)[1]
        except ImageError as error:
            return str(error)
        return cv2.resize(extractor(view.image, view.mask), (side, side), interpolation=cv2.INTER_AREA)

    with closing(run_tasks(read, rows, experiment.jobs)) as results:
        outcomes = list(progress_bar("reading", len(rows), "image", show=experiment.progress, over=results))
    images = {row: image for row, image in zip(rows, outcomes, strict=True) if not isinstance(image, str)}
    failed = {dataset.ids[row]: why for row, why in zip(rows, outcomes, strict=True) if isinstance(why, str)}
    for line in by_reason("Left out of training", failed):
        if not images:
            raise FeaturekitError(line)
        warnings.warn(line, FeaturekitWarning, stacklevel=2)
    return images
