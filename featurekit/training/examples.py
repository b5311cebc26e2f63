"""What a network learns from: each image decoded once, and stored features computed once, for all its folds."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..datasets.dataset import Dataset
from ..evaluation.plan import Plan
from ..features.catalogue import feature_set
from ..features.extraction import engine
from ..features.extraction.direct import DirectExtractor, View
from ..features.extraction.worker import StoredMask, read_unchanged
from ..features.registry import extractor_class, extractor_names
from ..features.spec import PROVIDED, format_value, parse
from ..plugin import Array, Device, Extractor, Image, Mask, Pretrained, require
from ..store import Archive
from ..support.display import by_reason
from ..support.errors import FeaturekitError, FeaturekitWarning, ImageError, SpecError, unknown
from ..support.parallel import progress_bar, run_tasks
from .design import SCRATCH, TWO_BRANCH, CnnDesign


@dataclass(frozen=True)
class _Pixels(Extractor):
    name = "cnn"
    version = 1

    def __call__(self, image: Image, mask: Mask | None) -> Array:
        return image if mask is None else image * mask


class Inputs(NamedTuple):
    """The extractors behind a design."""

    view: Extractor
    """Its size, contrast and mask are those of the trained network's extractor."""
    backbone: Extractor | None
    stored: Extractor | None
    """Its stored rows are an input."""

    def pretrained(self) -> Pretrained | None:
        return self.backbone.pretrained() if self.backbone else None


def inputs_of(design: CnnDesign) -> Inputs:
    keys = {key: format_value(getattr(design, key)) for key in ("contrast", "mask")}
    try:
        pool = parse("pool252", **keys)  # which also checks the mask, and makes its path absolute
    except SpecError as error:
        raise SpecError(str(error).removeprefix("pool252: ")) from None
    view = _Pixels(design.size, pool.contrast, pool.mask)
    if design.network in SCRATCH:
        return Inputs(view, None, None)
    if design.network == TWO_BRANCH:
        return Inputs(replace(view, size=pool.size), parse("resnet50", size=str(design.size)), pool)
    if (name := design.network.partition(":")[0]) not in (backbones := _backbones()):
        raise unknown("network", name, [*backbones, *SCRATCH, TWO_BRANCH])
    backbone = parse(design.network, size=str(design.size), **keys)
    require(
        _Pixels(backbone.size, backbone.contrast, backbone.mask, backbone.region) == view,
        f"network={design.network} is not allowed; give size, contrast and mask as options of their own",
    )
    return Inputs(view, backbone, backbone if design.frozen else None)


def _backbones() -> list[str]:
    return [name for name in extractor_names() if extractor_class(name).pretrained is not Extractor.pretrained]


class Examples(NamedTuple):
    """A row for each usable training image, and for each of its stored copies."""

    positions: Array
    """In the plan."""
    original: Array
    """False for an augmented copy."""
    y: Array
    images: Array | None
    """`(rows, 1, size, size)` grey levels, unless the backbone is frozen."""
    stored: Array | None


def look(direct: DirectExtractor, dataset: Dataset, row: int) -> tuple[Array, View]:
    """An image's pixels, and what an extractor sees of them."""
    pixels = read_unchanged(dataset.path(row), dataset.keys[row])
    mask = StoredMask.of(dataset, row).read() if direct.extractor.mask == PROVIDED else None
    return pixels, direct.view(pixels, mask)


def read_examples(
    archive: Archive, dataset: Dataset, plan: Plan, design: CnnDesign, jobs: int | None, device: Device, progress: bool
) -> Examples:
    """Images that fail are left out, with a warning."""
    inputs, positions = inputs_of(design), plan.final.train
    images = stored = None
    if inputs.stored:
        options: dict[str, Any] = {"jobs": jobs, "device": device, "progress": progress, "copies": design.copies}
        engine.extract(archive, [dataset], [inputs.stored], **options)
        found = feature_set(archive, inputs.stored)
        positions = positions[np.isin(plan.table["row"][positions], found.usable_rows(dataset))]
    if not design.frozen:
        read = _read_images(dataset, plan.table["row"][positions].tolist(), inputs.view, design.size, jobs, progress)
        positions = positions[np.isin(plan.table["row"][positions], list(read))]
        images = np.array(list(read.values()))[:, None]
    if inputs.stored:
        rows = plan.table["row"][positions].tolist()
        keys = [found.keys_at(dataset, rows), *found.augmentation_keys(dataset, rows, design.copies)]
        stored = found.rows.take([key for each in keys for key in each])
    every = np.tile(positions, 1 + design.copies)
    return Examples(every, np.arange(len(every)) < len(positions), plan.y[every], images, stored)


def _read_images(
    dataset: Dataset, rows: Sequence[int], extractor: Extractor, side: int, jobs: int | None, progress: bool
) -> dict[int, Image]:
    direct = DirectExtractor(extractor, "cpu")

    def read(row: int) -> Array | str:
        try:
            view = look(direct, dataset, row)[1]
        except ImageError as error:
            return str(error)
        return cv2.resize(extractor(view.image, view.mask), (side, side), interpolation=cv2.INTER_AREA)

    images, failed = {}, {}
    with (
        closing(run_tasks(read, rows, jobs)) as found,
        progress_bar("reading", len(rows), "image", show=progress) as bar,
    ):
        for row, image in zip(rows, found, strict=True):
            if isinstance(image, str):
                failed[dataset.ids[row]] = image
            else:
                images[row] = image
            bar.update()
    for line in by_reason("Left out of training", failed):
        if not images:
            raise FeaturekitError(line)
        warnings.warn(line, FeaturekitWarning, stacklevel=2)
    return images
