"""The images that a recipe uses: its classes, a seeded sample of the paper's size, and a test split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..datasets.dataset import Dataset
from ..learning.targets import Target
from ..plugin import require
from ..support.errors import SpecError
from ..support.text import normalise, some, squash
from .recipe import Data


def match_classes(dataset: Dataset, wanted: Sequence[str]) -> list[str]:
    """The dataset's own names for these: `covid` finds `COVID-19`, if no other class starts with those letters."""
    known = list(dataset.class_counts())
    if len(wanted) in (0, len(known)):
        return known
    names = []
    for name in wanted:
        matches = [label for label in known if squash(label) == squash(name)] or [
            label for label in known if squash(label).startswith(squash(name))
        ]
        if len(matches) != 1:
            raise SpecError(
                f"cannot tell which class of '{dataset.name}' is '{name}'; "
                f"choose {len(wanted)} of {some(known, 10)}, each with --class"
            )
        names += matches
    return names


def of_classes(dataset: Dataset, classes: Sequence[str]) -> Dataset:
    names = set(map(normalise, classes))
    return dataset.subset([row for row, label in enumerate(dataset.labels) if normalise(label) in names])


def sample(dataset: Dataset, data: Data, seed: int) -> Dataset:
    """Groups are taken in a seeded order, so a smaller sample is part of a larger one, and shares its features."""
    require(data.per_class is None or data.per_class > 0, f"per_class={data.per_class} is not allowed; use 1 or more")
    require(data.test is None or 0 < data.test < 1, f"test={data.test} is not allowed; give a share such as 0.2")
    rank = np.random.default_rng(seed).permutation(max(dataset.groups) + 1)
    dataset = of_classes(dataset, match_classes(dataset, data.classes))
    taken: Counter[str] = Counter()
    rows = []
    for row in sorted(range(len(dataset)), key=lambda row: (rank[dataset.groups[row]], dataset.keys[row])):
        taken[dataset.labels[row]] += 1
        if taken[dataset.labels[row]] <= (data.per_class or len(dataset)):
            rows.append(row)
    dataset = dataset.subset(sorted(rows))
    if data.test and rows and "test" not in dataset.splits:
        target = Target.of(dataset.labels)
        y = np.array(target.encode(dataset.labels))
        parts = target.assign_folds(y, np.array(dataset.groups), [data.test, 1 - data.test], seed)
        dataset = replace(dataset, splits=["train" if part else "test" for part in parts])
    return dataset
