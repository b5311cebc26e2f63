"""Gather the annotated films, read them as the detector will see them, and assign them to folds."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...datasets.duplicates.search import find_copies
from ...datasets.grouping import link_groups
from ...datasets.mask_files import list_radiographs, pair_masks
from ...features.extraction.views import Views, segmenters_of
from ...images.cropping import cropped_mask
from ...images.decoding import read_image
from ...images.prepare import prepare
from ...learning.targets import MulticlassTarget
from ...plugin import Extractor, Segmenter
from ...support.arrays import Array, Image, Mask
from ...support.display import counted
from ...support.errors import FeaturekitError, FeaturekitWarning, ImageError
from ...support.fingerprints import SIDE
from ...support.hashing import bytes_key
from ...support.parallel import progress_bar, run_tasks
from ...support.text import some
from .annotations import AnnotatedFilm, kind_name, require_whole_image
from .box_files import read_boxes

FOLDS = 5
MOST_FILMS = 30_000
MOST_KINDS = 32
_FEWEST_FILMS = 10
"""A kind needs this many films for an output of its own."""


class AnnotationSource(NamedTuple):
    """A file of boxes or a folder of masks, with the folder of its images."""

    path: Path
    images: Path
    kind: str | None = None
    mask_values: str | None = None
    """`None` for boxes. For masks, the levels that count, or a blank for the usual ones."""

    def films(self) -> list[AnnotatedFilm]:
        """Return the images that it annotates. Each is known to lack any of its kinds that is not marked on it."""
        if self.mask_values is None:
            films = read_boxes(self.path, self.images, self.kind)
        else:
            kind = kind_name(self.kind or "")
            pairs = pair_masks(self.images, self.path)
            films = [AnnotatedFilm(image, masks={kind: masks}, mask_values=self.mask_values) for image, masks in pairs]
        sought = frozenset().union(*(film.kinds for film in films))
        for film in films:
            film.sought = sought
        return films


@dataclass(frozen=True)
class TrainingFilms:
    """The films as the backbone sees them. All masks span the crop around the lungs."""

    kinds: list[str]
    images: Image
    lungs: Mask
    lesions: list[dict[str, Mask]]
    """For each film, a mask of each kind that is marked on it, including any that is too rare to be in `kinds`."""
    sought: Mask
    """For each film and each of `kinds`, whether its annotators were marking that kind."""
    thumbnails: Image
    folds: Array

    def __len__(self) -> int:
        return len(self.images)

    def targets(self, film: int) -> Mask:
        """Return a film's `(outputs, side, side)` masks: lesions of any kind, and then each kind."""
        own = self.lesions[film]
        nothing = np.zeros_like(self.lungs[film])
        return np.array([np.any([nothing, *own.values()], axis=0), *(own.get(kind, nothing) for kind in self.kinds)])


class _ReadFilm(NamedTuple):
    image: Image
    lungs: Mask
    lesions: dict[str, Mask]
    thumbnail: Image
    shape: tuple[int, ...]


def read_films(
    sources: Sequence[AnnotationSource],
    normal: Sequence[Path],
    backbone: Extractor,
    seed: int,
    jobs: int | None,
    *,
    progress: bool,
) -> TrainingFilms:
    """Read and check the annotated films, and those in the `normal` folders, which have no lesion."""
    by_source = [source.films() for source in sources]
    films = _merged([film for own in by_source for film in own], normal)
    if len(films) > MOST_FILMS:
        raise FeaturekitError(f"{len(films):,} images are too many to train on; give at most {MOST_FILMS:,}")
    _kinds_among([film.kinds for film in films])  # too few or too many are refused before any image is read
    results = run_tasks(partial(_read, backbone, segmenters_of(backbone)), films, jobs)
    read = list(progress_bar("reading", len(films), "image", show=progress, over=results))
    shapes = {film.path.resolve(): each.shape for film, each in zip(films, read, strict=True)}
    for source, own in zip(sources, by_source, strict=True):
        require_whole_image(source.path, [box for film in own for box in film.edges(shapes[film.path.resolve()])])

    lesions = [each.lesions for each in read]
    kinds = _kinds_among([set(own) for own in lesions])
    rare = {kind for own in lesions for kind in own}.difference(kinds)
    if rare:
        message = f"fewer than {_FEWEST_FILMS} images have {some(sorted(rare))}, so those count only as 'any' lesion"
        warnings.warn(message, FeaturekitWarning, stacklevel=2)
    thumbnails = np.array([each.thumbnail for each in read])
    return TrainingFilms(
        kinds,
        np.array([each.image for each in read]),
        np.array([each.lungs for each in read]),
        lesions,
        np.array([[kind in film.sought for kind in kinds] for film in films]),
        thumbnails,
        _folds(thumbnails, [film.patient for film in films], [min(own, default="") for own in lesions], seed, jobs),
    )


def _merged(annotated: Sequence[AnnotatedFilm], normal: Sequence[Path]) -> list[AnnotatedFilm]:
    """Return one film for each image file, with all that any source marked on it."""
    unmarked = [AnnotatedFilm(folder / image) for folder in normal for image in list_radiographs(folder)]
    films: dict[Path, AnnotatedFilm] = {}
    for film in [*annotated, *unmarked]:
        known = films.get(film.path.resolve(), AnnotatedFilm(film.path))
        films[film.path.resolve()] = AnnotatedFilm(
            film.path,
            [*known.boxes, *film.boxes],
            {kind: known.masks.get(kind, []) + film.masks.get(kind, []) for kind in known.masks | film.masks},
            known.mask_values or film.mask_values,
            known.patient or film.patient,
            known.stated_size or film.stated_size,
            known.sought | film.sought,
        )
    return list(films.values())


def _kinds_among(marked: Sequence[set[str]]) -> list[str]:
    """Return the kinds that enough films have, given the kinds on each film."""
    counts = Counter(kind for own in marked for kind in own)
    if len(counts) > MOST_KINDS:
        raise FeaturekitError(
            f"there are {len(counts)} kinds of lesion ({some(counts, 3)}), and at most {MOST_KINDS} are allowed; "
            "merge some, or give --kind NAME to treat them as one kind"
        )
    kinds = sorted(kind for kind, count in counts.items() if count >= _FEWEST_FILMS)
    if not kinds:
        raise FeaturekitError(
            f"no kind of lesion is marked in the chest on {_FEWEST_FILMS} images (the most is "
            f"{max(counts.values(), default=0)}); add images, or give --kind NAME to treat them as one kind"
        )
    return kinds


def _read(backbone: Extractor, segmenters: dict[str, Segmenter], film: AnnotatedFilm) -> _ReadFilm:
    try:
        pixels = read_image(film.path)
        view = Views(pixels, segmenters).view(backbone)
    except ImageError as error:
        raise FeaturekitError(f"cannot train on {film.path}: {error}") from error
    assert view.mask is not None
    regions = film.regions(pixels.shape)
    in_crop = {kind: cropped_mask(region, view.box, view.image.shape) for kind, region in regions.items()}
    lesions = {kind: region for kind, region in in_crop.items() if region.any()}
    return _ReadFilm(view.image, view.mask, lesions, prepare(pixels, SIDE), pixels.shape)


def _folds(thumbnails: Image, patients: Sequence[str], strata: Sequence[str], seed: int, jobs: int | None) -> Array:
    """Assign each film to a fold, with its duplicates and its patient's other films."""
    keys = [bytes_key(thumbnail.tobytes()) for thumbnail in thumbnails]
    copies = [(keys[first], keys[second], likeness) for first, second, likeness in find_copies(thumbnails, jobs)]
    groups = np.array(link_groups(keys, copies, [patients]))
    with_lesions = len(set(groups[np.array(strata) != ""]))
    if with_lesions < FOLDS:
        raise FeaturekitError(
            f"the lesions are all in {counted(with_lesions, 'patient')}, counting duplicates as one; {FOLDS} or more "
            "are needed"
        )
    target = MulticlassTarget.of(f"kind {stratum}" for stratum in strata)
    y = target.encode([f"kind {stratum}" for stratum in strata])
    return target.assign_folds(y, groups, [1 / FOLDS] * FOLDS, seed)
