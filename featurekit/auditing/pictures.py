"""How well the label is told by parts of the picture that show no disease."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..datasets.dataset import Dataset
from ..evaluation.blocks import Block, cheapest_control, thumbnail_block
from ..learning.estimators import ESTIMATORS
from ..learning.intervals import Estimate
from ..plugin import Array
from ..support.display import counted
from . import controls
from .findings import Finding
from .lungs import find_lungs
from .scoring import Scorer
from .tree import TREE

_SVM = ESTIMATORS["svm-rbf"]
_REMEDY = (
    "Report this score beside the headline: only what a model gains over it can be put down to disease. "
    "Extract with --mask lungs, and test on an outside cohort."
)


def pictures(scorer: Scorer, dataset: Dataset) -> Iterator[Finding]:
    block = thumbnail_block(scorer.archive, scorer.plan, f"border-{controls.VERSION}", controls.border)
    surroundings = [_surroundings(scorer, block, "border", "The border", "The image's rim and corners alone")]
    lungs, version = find_lungs(scorer, dataset)
    unread = np.array([key not in lungs for key in scorer.plan.table["key"]])
    if unread.any():
        yield Finding(
            "not-checked",
            "caution",
            "The controls that need lung masks were not run",
            f"No mask could be made for {counted(int(unread.sum()), 'image')}, since the files are out of reach.",
            "Run `featurekit add` on the folder as it is now, and audit again.",
            subject="lungs",
            files=scorer.plan.table["id"][unread].tolist(),
        )
    else:
        outside, shape = _lung_blocks(scorer, lungs, version)
        seen = "With the lungs and all between them blanked, the images"
        surroundings.append(_surroundings(scorer, outside, "outside-lungs", "What lies outside the lungs", seen))
        yield _shape(scorer, scorer.score(shape, [_SVM]))
    yield from surroundings
    suspect = any(finding.severity != "ok" for finding in surroundings)
    yield _thumbnail(scorer, scorer.score(cheapest_control(scorer.archive, scorer.plan), [_SVM]), suspect=suspect)


def _lung_blocks(scorer: Scorer, lungs: dict[str, Array], version: str) -> tuple[Block, Block]:
    """What lies outside the lungs, and the masks' shapes."""
    keys = scorer.plan.table["key"].tolist()
    stack = np.array([lungs[key] for key in keys])
    name = f"outside-lungs-{controls.VERSION}-{version}"
    outside = thumbnail_block(scorer.archive, scorer.plan, name, lambda small: controls.outside(small, stack))
    name = f"mask-shape-{controls.VERSION}-{version}"
    return outside, Block(name, name, keys, lambda: controls.shape(stack).reshape(len(keys), -1))


def _surroundings(scorer: Scorer, block: Block, kind: str, name: str, seen: str) -> Finding:
    estimate = scorer.score(block, [_SVM, TREE])  # the tree picks out one small mark, which a kernel averages away
    severity = scorer.grade(estimate)
    text = f"{seen} give {scorer.figure(estimate)}."
    if severity == "ok":
        return Finding(kind, severity, f"{name} is not seen to tell the label", text, "", estimate, scorer.chance)
    text += " The classes differ in marks, framing, exposure or build, and a model can score by that alone."
    return Finding(kind, severity, f"{name} tells the label", text, _REMEDY, estimate, scorer.chance)


def _shape(scorer: Scorer, estimate: Estimate) -> Finding:
    text = f"The lung mask alone, with no pixel of the image, gives {scorer.figure(estimate)}."
    finding = Finding(
        "mask-shape", "ok", "The lungs' outline is not seen to tell the label", text, "", estimate, scorer.chance
    )
    if scorer.grade(estimate) == "ok":
        return finding
    return replace(
        finding,
        severity="caution",
        title="The lungs' outline tells the label",
        text=f"{text} Disease can change the outline, but so do age, posture and cropping.",
        advice="Masking does not remove this: compare scores from masked features with this one, not with chance.",
    )


def _thumbnail(scorer: Scorer, estimate: Estimate, *, suspect: bool) -> Finding:
    """A thumbnail can see a large opacity, so it is evidence only where the surroundings tell the label too."""
    text = f"An 8×8 thumbnail gives {scorer.figure(estimate)}."
    finding = Finding(
        "thumbnail", "ok", "An 8×8 thumbnail is not seen to tell the label", text, "", estimate, scorer.chance
    )
    if scorer.grade(estimate) == "ok":
        return finding
    finding = replace(finding, advice="Treat this score, and not chance, as the one to beat.")
    if suspect:
        text += " It shows no fine sign of disease, and as the surroundings tell the label too, it may be reading them."
        return replace(finding, severity="caution", title="An 8×8 thumbnail tells the label", text=text)
    text += (
        " The surroundings are not seen to tell the label, so it may be seeing large opacities, which is no shortcut."
    )
    return replace(finding, title="An 8×8 thumbnail sees a coarse difference", text=text)
