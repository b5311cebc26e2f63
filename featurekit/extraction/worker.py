"""The work on a few files: decode each once, and run every extractor that lacks its row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..data.augment import augmented, augmented_mask
from ..data.images import decode, read_bytes
from ..data.prepare import binarise, prepare, select_region
from ..errors import FeaturekitError, ImageError
from ..hashing import bytes_key
from ..plugin import Array, Extractor, Image, Mask, Runner
from ..spec import PROVIDED
from .masking import MaskCache


@dataclass(frozen=True)
class Job:
    id: str
    path: Path
    key: str
    mask_path: Path | None
    mask_key: str
    wanted: list[tuple[int, int, str]]
    """The rows to make: an extractor's position, the augmented copy (0 for the image itself) and the row key."""


@dataclass
class Harvest:
    rows: list[tuple[int, str, Array | str]] = field(default_factory=list)
    """Extractor, row key, and the row or the reason why there is none."""
    masks: list[tuple[str, str, Array]] = field(default_factory=list)
    """Segmenter, image key and packed mask."""
    doubts: dict[str, str] = field(default_factory=dict)
    """Images whose mask looks wrong."""


def read_unchanged(path: Path, key: str) -> Array:
    """Decode a file, making sure that it is still the one that `key` stands for."""
    data = read_bytes(path)
    if bytes_key(data) != key:
        raise ImageError("it changed while it was being read; run again")
    return decode(data).pixels


class _Views:
    """One decoded image, and each form of it that an extractor asks for, made once."""

    def __init__(self, job: Job, caches: Mapping[str, MaskCache], harvest: Harvest) -> None:
        self._job, self._caches, self._harvest = job, caches, harvest
        self._pixels = read_unchanged(job.path, job.key)
        self._images: dict[tuple[object, ...], Image] = {}
        self._masks: dict[str, Mask] = {}

    def inputs(self, extractor: Extractor, copy: int) -> tuple[Image, Mask | None]:
        form = (extractor.size, extractor.contrast, extractor.colour, copy)
        if form not in self._images:
            pixels = augmented(self._pixels, self._job.key, copy) if copy else self._pixels
            self._images[form] = prepare(pixels, extractor.size, extractor.contrast, colour=extractor.colour)
        image = self._images[form]
        if extractor.mask is None:
            return image, None
        if extractor.mask not in self._masks:
            self._masks[extractor.mask] = (
                self._provided() if extractor.mask == PROVIDED else self._segment(extractor.mask)
            )
        whole = self._masks[extractor.mask]
        whole = augmented_mask(whole, self._job.key, copy) if copy else whole
        return image, select_region(whole, image.shape, extractor.region)

    def _provided(self) -> Mask:
        if self._job.mask_path is None:
            raise ImageError("it has no mask; name x.png's mask x.png or x_mask.png")
        try:
            pixels = read_unchanged(self._job.mask_path, self._job.mask_key)
        except ImageError as error:
            raise ImageError(f"its mask {self._job.mask_path}: {error}") from error
        return binarise(pixels, self._pixels.shape)

    def _segment(self, name: str) -> Mask:
        mask, packed = self._caches[name].mask(self._job.key, self._pixels)
        if packed is not None:
            self._harvest.masks.append((name, self._job.key, packed))
        if doubt := self._caches[name].segmenter.doubt(mask):
            self._harvest.doubts[self._job.id] = doubt
        return mask


@dataclass(frozen=True)
class Worker:
    extractors: Mapping[int, Extractor]
    runners: Mapping[int, Runner]
    caches: Mapping[str, MaskCache]

    def __call__(self, jobs: Sequence[Job]) -> Harvest:
        harvest = Harvest()
        queues: dict[int, list[tuple[str, Image, Mask | None]]] = {position: [] for position in self.runners}
        for job in jobs:
            try:
                views = _Views(job, self.caches, harvest)
            except ImageError as error:
                harvest.rows += [(position, key, str(error)) for position, _, key in job.wanted]
                continue
            for position, copy, key in job.wanted:
                try:
                    queues[position].append((key, *views.inputs(self.extractors[position], copy)))
                except ImageError as error:
                    harvest.rows.append((position, key, str(error)))
                if len(queues[position]) >= self.runners[position].batch:
                    harvest.rows += self._run(position, queues[position])
                    queues[position] = []
        for position, queue in queues.items():
            harvest.rows += self._run(position, queue) if queue else []
        return harvest

    def _run(self, position: int, queue: list[tuple[str, Image, Mask | None]]) -> list[tuple[int, str, Array | str]]:
        keys, images, masks = zip(*queue, strict=True)
        extractor = self.extractors[position]
        try:
            rows = self.runners[position].run(images, masks)
            return [(position, key, as_row(extractor, row)) for key, row in zip(keys, rows, strict=True)]
        except Exception as error:
            if isinstance(error, FeaturekitError | MemoryError) and not isinstance(error, ImageError):
                raise  # not this image's fault
            if len(queue) > 1:
                return [row for single in queue for row in self._run(position, [single])]
            reason = str(error) if isinstance(error, ImageError) else f"{type(error).__name__}: {error}"
            return [(position, keys[0], reason)]


def as_row(extractor: Extractor, output: Array) -> Array:
    """Check an extractor's output, and give it the type that is stored."""
    ragged = extractor.encoder() is not None
    with np.errstate(over="ignore"):
        row = np.array(output, None if ragged else np.float32)
    if row.ndim != 1 + ragged or not np.isfinite(row).all():
        raise ImageError(f"{extractor.name} gave NaN, infinity or the wrong shape {row.shape}")
    return row
