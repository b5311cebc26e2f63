"""Shortcut baselines that predict the label from parts of the image that show no disease."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.duplicates.search import SIDE
from ..evaluation.grid_inputs import Block, cheapest_control, thumbnail_block
from ..evaluation.plan import Plan
from ..features import registry
from ..features.extraction.sink import MaskCache, pack, unpack
from ..features.extraction.worker import read_unchanged
from ..features.versions import mask_version
from ..images.prepare import prepare
from ..learning.estimators import ESTIMATORS
from ..store import Archive
from ..support.arrays import Array, Mask
from ..support.display import counted
from ..support.errors import ImageError
from ..support.parallel import progress_bar, run_tasks
from .baseline_scoring import Baseline, BaselineScorer, BaselineWording
from .check_results import NOT_CHECKED, CheckResult
from .small_tree import TREE

_SEGMENTER = "lungs"
_SVM = ESTIMATORS["svm-rbf"]
_SVM_AND_TREE = [_SVM, TREE]  # the tree picks out one small mark, which a kernel averages away
_SHORTCUT = (
    "Markers, framing, exposure or body build differ with the label, so a model could score well without seeing the "
    "disease."
)
_COMPARE = (
    "Report this score beside the primary result, because only the gain over it can be attributed to the disease."
)
_REMEDY = f"{_COMPARE} Extract the features with `--mask lungs`, and validate on an external cohort."
_BORDER = BaselineWording("border", "The image border", "the edges and corners of the image", _SHORTCUT, _REMEDY)
_OUTSIDE = BaselineWording(
    "outside-lungs", "The area outside the lungs", "the area outside the lungs", _SHORTCUT, _REMEDY
)
_SHAPE = BaselineWording(
    "mask-shape",
    "The outline of the lungs",
    "the outline of the lungs",
    "Disease can change the outline, but so can age, posture and cropping.",
    "Compare the scores of masked features with this score, and not with chance, because masking keeps the outline.",
    at_worst="caution",
)
_THUMBNAIL = BaselineWording(
    "thumbnail",
    "An 8×8 thumbnail",
    "an 8×8 thumbnail",
    "A thumbnail is too coarse to show fine signs of disease.",
    "Compare your model with this score, and not with chance.",
    at_worst="caution",
)
_WORDINGS = {wording.kind: wording for wording in (_BORDER, _OUTSIDE, _SHAPE, _THUMBNAIL)}
_GENERAL_BORDER = _BORDER._replace(
    meaning="Markers, framing or exposure may differ with the label, or the anatomy itself may reach the border.",
    advice=f"{_COMPARE} Validate on an external cohort.",
)
VERSION = 1
"""Part of each baseline's cache key. Raise it when what a baseline sees changes."""
_CELL = SIDE // 16
_CENTRE = slice(SIDE * 3 // 16, SIDE * 13 // 16)
_MARGIN = np.ones((5, 5), np.uint8)


def check_image_baselines(scorer: BaselineScorer) -> Iterator[CheckResult]:
    """Score the border, the area outside the lungs, their outline and a thumbnail."""
    plan = scorer.plan
    if scorer.dataset.is_general:
        yield from _check_general_baselines(scorer)
        return
    lungs = _lung_coverage(scorer, plan, scorer.dataset)
    unread = [file for file, key in zip(plan.table["id"], plan.table["key"], strict=True) if key not in lungs]
    if unread:
        yield CheckResult(
            "not-checked",
            "caution",
            "The shortcut baselines that need lung masks were not scored",
            f"No lung mask could be made for {counted(len(unread), 'image')}, because the files could not be read.",
            "Run `featurekit add` on the folder's current location, and then run the audit again.",
            subject="lungs",
            files=unread,
        )
    checks = {
        baseline.kind: scorer.judge(_WORDINGS[baseline.kind], scorer.score(baseline.block, baseline.estimators))
        for baseline in _baselines(scorer.archive, plan, lungs)
    }
    thumbnail = checks.pop(_THUMBNAIL.kind)
    if _SHAPE.kind in checks:
        yield checks.pop(_SHAPE.kind)
    yield from checks.values()
    yield _thumbnail(thumbnail, list(checks.values()))


def _check_general_baselines(scorer: BaselineScorer) -> Iterator[CheckResult]:
    """Score the border and a thumbnail, which are the baselines that need no anatomy."""
    wordings = _WORDINGS | {_BORDER.kind: _GENERAL_BORDER}
    for baseline in _baselines(scorer.archive, scorer.plan, {}):
        yield scorer.judge(wordings[baseline.kind], scorer.score(baseline.block, baseline.estimators))


def picture_baselines(scorer: BaselineScorer, plan: Plan, datasets: Sequence[Dataset]) -> list[Baseline]:
    """Return the baselines that see only the border, the area outside the lungs, their outline or a thumbnail.

    They are not yet scored. `datasets` are those whose images the plan holds, which are needed for their lung masks.
    """
    if any(dataset.is_general for dataset in datasets):
        return _baselines(scorer.archive, plan, {})
    lungs = {key: mask for dataset in datasets for key, mask in _lung_coverage(scorer, plan, dataset).items()}
    return _baselines(scorer.archive, plan, lungs)


def _baselines(archive: Archive, plan: Plan, lungs: dict[str, Array]) -> list[Baseline]:
    """Return the baselines that see the picture. Two of them need the lung `coverage` of every image."""
    keys = plan.table["key"].tolist()
    baselines = [Baseline(_BORDER.kind, thumbnail_block(archive, plan, f"border-{VERSION}", border), _SVM_AND_TREE)]
    if all(key in lungs for key in keys):
        masks = np.array([lungs[key] for key in keys])
        version = f"{VERSION}-{mask_version(registry.segmenter(_SEGMENTER))}"
        around = thumbnail_block(archive, plan, f"outside-lungs-{version}", partial(outside, lungs=masks))
        name = f"mask-shape-{version}"
        shape = Block(name, name, keys, lambda: cell_means(masks).reshape(len(keys), -1))
        baselines += [Baseline(_OUTSIDE.kind, around, _SVM_AND_TREE), Baseline(_SHAPE.kind, shape, [_SVM])]
    return [*baselines, Baseline(_THUMBNAIL.kind, cheapest_control(archive, plan), [_SVM])]


def _thumbnail(check: CheckResult, surroundings: list[CheckResult]) -> CheckResult:
    """Grade the thumbnail again, in the light of the other image baselines.

    It can see a large opacity, so it is evidence only if the surroundings predict the label too.
    """
    if check.severity != "caution" or any(other.severity == NOT_CHECKED for other in surroundings):
        return check
    if any(other.severity != "ok" for other in surroundings):
        return replace(check, text=f"{check.text} The score may come from the area around the lungs.")
    text = f"{check.text} No shortcut was found around the lungs, so the score may come from large opacities."
    return replace(
        check, severity="ok", title="An 8×8 thumbnail shows a coarse difference between the labels", text=text
    )


def _lung_coverage(scorer: BaselineScorer, plan: Plan, dataset: Dataset) -> dict[str, Array]:
    """Return each key's `coverage`. An image that has no stored mask and cannot be read is absent."""
    rows = {dataset.keys[row]: row for row in plan.rows(dataset.name)}
    segmenter = registry.segmenter(_SEGMENTER)
    cache = MaskCache(scorer.archive, _SEGMENTER)
    lungs = {key: coverage(unpack(packed, segmenter.size)) for key, packed in cache.read(rows).items()}

    def make(key: str) -> Mask | None:
        try:
            return segmenter(prepare(read_unchanged(dataset.path(rows[key]), key), segmenter.size))
        except ImageError:
            return None

    todo = [key for key in rows if key not in lungs]
    with cache.writer, closing(run_tasks(make, todo, scorer.jobs)) as made:
        bar = progress_bar("segmenting", len(todo), "image", show=scorer.progress, over=made)
        for key, mask in zip(todo, bar, strict=True):
            if mask is not None:
                lungs[key] = coverage(mask)
                cache.writer.add(key, pack(mask))
    return lungs


def cell_means(images: Array) -> Array:
    """Shrink thumbnails to 16×16."""
    side = SIDE // _CELL
    return np.asarray(images.reshape(-1, side, _CELL, side, _CELL).mean(axis=(2, 4), dtype=np.float32))


def _only(thumbnails: Array, shown: Array) -> Array:
    """Return the mean and the standard deviation of each cell's `shown` pixels.

    Hidden pixels do not even set the contrast.
    """
    shown = np.broadcast_to(shown, thumbnails.shape)
    low = thumbnails.min(axis=(1, 2), where=shown, initial=255, keepdims=True).astype(np.float32)
    high = thumbnails.max(axis=(1, 2), where=shown, initial=0, keepdims=True)
    levels = (thumbnails - low) / np.maximum(high - low, 1) * shown
    proportion = np.maximum(cell_means(shown), 1e-6)
    mean = cell_means(levels) / proportion
    return np.stack([mean, np.sqrt((cell_means(levels * levels) / proportion - mean * mean).clip(0))], axis=-1)


def border(thumbnails: Array) -> Array:
    """Return features of the outer sixteenth of each side and of the corners, where marks are burnt in.

    The lower corners are smaller, because the lungs come nearer to them.
    """
    shown = np.ones((SIDE, SIDE), bool)
    shown[_CELL:-_CELL, _CELL:-_CELL] = False
    shown[: 3 * _CELL, : 3 * _CELL] = shown[-2 * _CELL :, : 2 * _CELL] = True
    shown |= shown[:, ::-1]
    return np.asarray(_only(thumbnails, shown)[:, shown[::_CELL, ::_CELL]])


def coverage(mask: Mask) -> Array:
    """Return the proportion of each thumbnail pixel that a mask covers."""
    return cv2.resize(mask.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _chest(lungs: Array) -> Array:
    """Return a mask of both lungs, all between them, a margin and the centre, since a dense lung may be missed."""
    hidden = (lungs > 0).astype(np.uint8)
    if hidden.any():
        cv2.fillConvexPoly(hidden, cv2.convexHull(cv2.findNonZero(hidden)), 1)
    hidden[_CENTRE, _CENTRE] = 1
    return cv2.dilate(hidden, _MARGIN)


def outside(thumbnails: Array, lungs: Array) -> Array:
    """Return features of everything but the chest. `lungs` holds each image's `coverage`."""
    return _only(thumbnails, np.array([_chest(mask) for mask in lungs]) == 0)
