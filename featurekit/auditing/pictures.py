"""How well the label is predicted from parts of the picture that show no disease."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from ..evaluation.blocks import Block, cheapest_control, thumbnail_block
from ..features import registry
from ..features.extraction.inputs import segment
from ..features.extraction.sink import MaskCache, pack, unpack
from ..features.extraction.worker import read_unchanged
from ..features.versions import mask_version
from ..learning.estimators import ESTIMATORS
from ..plugin import Array, Mask
from ..support.display import counted
from ..support.errors import ImageError
from ..support.parallel import progress_bar, run_tasks
from . import controls
from .findings import Finding
from .scoring import TREE, Control, Scorer

_SEGMENTER = "lungs"
_SVM = ESTIMATORS["svm-rbf"]
_SVM_AND_TREE = [_SVM, TREE]  # the tree picks out one small mark, which a kernel averages away
_SHORTCUT = "The classes differ in marks, framing, exposure or build, and a model can score by that alone."
_REMEDY = (
    "Report this score beside the headline: only what a model gains over it can be put down to disease. "
    "Extract with `--mask lungs`, and test on an outside cohort."
)
_BORDER = Control("border", "The image border", "The rim of the image alone, with its corners,", _SHORTCUT, _REMEDY)
_OUTSIDE = Control(
    "outside-lungs", "The area outside the lungs", "The image with the chest blanked out", _SHORTCUT, _REMEDY
)
_SHAPE = Control(
    "mask-shape",
    "The outline of the lungs",
    "The lung mask alone, with no pixel of the image,",
    "Disease can change the outline, but so do age, posture and cropping.",
    "Masking does not remove this: compare scores from masked features with this one, not with chance.",
    at_worst="caution",
)
_THUMBNAIL = Control(
    "thumbnail",
    "An 8×8 thumbnail",
    "An 8×8 thumbnail",
    "It is too coarse to show any fine sign of disease.",
    "Treat this score, and not chance, as the one to beat.",
    at_worst="caution",
)


def pictures(scorer: Scorer) -> Iterator[Finding]:
    """Score the border, the area outside the lungs, their outline and a thumbnail."""
    archive, plan, keys = scorer.archive, scorer.plan, scorer.plan.table["key"].tolist()
    border = thumbnail_block(archive, plan, f"border-{controls.VERSION}", controls.border)
    surroundings = [scorer.judge(_BORDER, scorer.score(border, _SVM_AND_TREE))]
    lungs, masks_version = _lung_coverage(scorer)
    if unread := [file for file, key in zip(plan.table["id"], keys, strict=True) if key not in lungs]:
        yield Finding(
            "not-checked",
            "caution",
            "The controls that need lung masks were not run",
            f"No mask could be made for {counted(len(unread), 'image')}, since the files are out of reach.",
            "Run `featurekit add` on the folder as it is now, and audit again.",
            subject="lungs",
            files=unread,
        )
    else:
        masks, version = np.array([lungs[key] for key in keys]), f"{controls.VERSION}-{masks_version}"
        outside = thumbnail_block(archive, plan, f"outside-lungs-{version}", partial(controls.outside, lungs=masks))
        surroundings.append(scorer.judge(_OUTSIDE, scorer.score(outside, _SVM_AND_TREE)))
        name = f"mask-shape-{version}"
        shape = Block(name, name, keys, lambda: controls.cell_means(masks).reshape(len(keys), -1))
        yield scorer.judge(_SHAPE, scorer.score(shape, [_SVM]))
    yield from surroundings
    yield _thumbnail(scorer, surroundings)


def _thumbnail(scorer: Scorer, surroundings: list[Finding]) -> Finding:
    """A thumbnail can see a large opacity, so it is evidence only where the surroundings predict the label too."""
    finding = scorer.judge(_THUMBNAIL, scorer.score(cheapest_control(scorer.archive, scorer.plan), [_SVM]))
    if finding.severity == "ok":
        return finding
    if any(each.severity != "ok" for each in surroundings):
        return replace(finding, text=f"{finding.text} It may be reading what surrounds the lungs.")
    text = f"{finding.text} No shortcut was seen around the lungs, so it may be seeing large opacities."
    return replace(finding, severity="ok", title="An 8×8 thumbnail sees a coarse difference", text=text)


def _lung_coverage(scorer: Scorer) -> tuple[dict[str, Array], str]:
    """Each key's `coverage`, and the masks' version. An image that has no stored mask and cannot be read is absent."""
    dataset = scorer.dataset
    rows = {dataset.keys[row]: row for row in scorer.plan.rows(dataset.name)}
    segmenter, cache = registry.segmenter(_SEGMENTER), MaskCache(scorer.archive, _SEGMENTER)
    lungs = {key: controls.coverage(unpack(packed, segmenter.size)) for key, packed in cache.read(rows).items()}

    def make(key: str) -> Mask | None:
        try:
            return segment(segmenter, read_unchanged(dataset.path(rows[key]), key))
        except ImageError:
            return None

    todo = [key for key in rows if key not in lungs]
    bar = progress_bar("segmenting", len(todo), "image", show=scorer.progress)
    with cache.writer, bar, closing(run_tasks(make, todo, scorer.jobs)) as made:
        for key, mask in zip(todo, made, strict=True):
            if mask is not None:
                lungs[key] = controls.coverage(mask)
                cache.writer.add(key, pack(mask))
            bar.update()
    return lungs, mask_version(segmenter)
