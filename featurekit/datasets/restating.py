"""Columns that say the label again in other words, so that a model which is given one has nothing to learn."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from ..plugin import Array
from ..support.text import squash, words
from .columns import meaning_of, numbers
from .dataset import Dataset
from .findings import finding_matrix
from .task_rules import are_quantities

_CIRCUMSTANCE = re.compile(
    r"(site|hospital|institution|cent(er|re)|source|repo|collection|dataset|location|country|scanner|device|machine"
    r"|vendor|manufacturer|modality|view|projection|position|portable|spacing|width|height|date|year|sex|gender|age"
    r"|batch|station|protocol|detector|ward|department)s?"
)
_WITNESSES = 9
"""How many independent patients must bear a rule out, beside those of its commonest outcome, for it to be no fluke."""


def is_circumstance(name: str) -> bool:
    """True if the name says where, how or of whom an image was taken."""
    return any(map(_CIRCUMSTANCE.fullmatch, words(name)))


def label_meanings(dataset: Dataset) -> set[str]:
    """The `meaning_of` each name that the label goes by."""
    names = [*dataset.options.label_columns, *dataset.origins.get("label", "").split("'")[1:2], *dataset.findings]
    return set(map(meaning_of, ["label", *names, *(f"label_{finding}" for finding in dataset.findings)]))


def restates_label(dataset: Dataset, name: str, values: Sequence[str]) -> bool:
    """True if a column follows from the label without one exception, or the label or a finding from the column.

    Of a measurement, only whether it is blank can give a class away, as a box's corner does. A circumstance that gives
    the label away is a confounder, which is worth scoring, unless it is named after the label, as `age_band` is.
    """
    rows = [row for row, label in enumerate(dataset.labels) if label]
    labels, cells = ([each[row] for row in rows] for each in (dataset.labels, values))
    groups = [dataset.groups[row] for row in rows]
    amounts = numbers(cells)
    measured = amounts is not None and are_quantities(amounts[~np.isnan(amounts)].tolist())
    is_box = measured and squash(name) in ("width", "height")
    if is_circumstance(name) and not is_box and not label_meanings(dataset).intersection(map(meaning_of, words(name))):
        return False
    if dataset.task == "regression":
        return _rises_with(np.array(labels, float), cells, amounts, groups)
    causes = [bool(cell) for cell in cells] if measured else cells
    return _fixes(labels, cells, groups) or any(
        _fixes(*([each[row] for row in known] for each in (causes, outcomes, groups)))
        for outcomes, known in _outcomes(dataset, labels)
    )


def _outcomes(dataset: Dataset, labels: list[str]) -> Iterator[tuple[Sequence[Hashable], Sequence[int]]]:
    """The class, or each finding, with the rows where it is known."""
    if not dataset.findings:
        yield labels, range(len(labels))
        return
    for finding in finding_matrix(labels, dataset.findings).T:
        yield finding.tolist(), np.flatnonzero(~np.isnan(finding)).tolist()


def _fixes(causes: Sequence[Hashable], effects: Sequence[Hashable], groups: Sequence[Hashable]) -> bool:
    """True if equal causes always have equal effects. A cause that only one patient has shows nothing."""
    effect_of = dict(zip(causes, effects, strict=True))
    if any(effect_of[cause] != effect for cause, effect in zip(causes, effects, strict=True)):
        return False
    witnesses = Counter(effect_of[cause] for cause, _ in set(zip(causes, groups, strict=True)))
    witnesses.subtract(effect_of.values())
    return witnesses.total() - max(witnesses.values(), default=0) >= _WITNESSES


def _rises_with(labels: Array, cells: list[str], amounts: Array | None, groups: list[int]) -> bool:
    """True for the label in other units, or cut into bands."""
    filled = np.array(list(map(bool, cells)), bool)
    labels, codes = labels[filled], np.unique(np.array(cells)[filled], return_inverse=True)[1]
    levels = (np.bincount(codes, labels) / np.bincount(codes))[codes] if amounts is None else amounts[filled]
    patients = np.bincount(np.unique(np.c_[codes, np.array(groups)[filled]], axis=0)[:, 0].astype(int), minlength=1)
    if patients.sum() - patients.max() < _WITNESSES:
        return False
    if amounts is None and 2 * len(patients) > patients.sum():  # names can be put in any order
        return False
    order = np.argsort(labels)
    steps, ties = np.diff(levels[order]), np.diff(labels[order]) == 0
    return bool(steps.any() and not steps[ties].any() and ((steps >= 0).all() or (steps <= 0).all()))
