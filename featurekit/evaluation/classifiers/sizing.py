"""How much memory a classifier takes on a fold, and the approximation that stands in for too big a kernel."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from .base import Classifier
from .neural import Perceptron, Softmax
from .own import OwnSoftmax
from .stacked import Stacked
from .svm import Svm
from .trees import BOOSTING_BINS, Boosting, Forest

_MOST_EXACT = 12_000
"""Training rows. An exact kernel's time grows with their square or more, whatever the memory."""
_LANDMARKS = (1000, 500, 250, 100)


class Size(NamedTuple):
    train: int
    test: int
    columns: int
    classes: int


def within(classifier: Classifier, train: int, memory: int) -> Classifier:
    """The classifier as it runs on up to this many training rows. Kernel matrices may take half of the budget.

    An approximation is one more hyperparameter, so it follows a cell into its key, its final test and `fit`.
    """
    final = classifier.final_with_grid if isinstance(classifier, Stacked) else classifier
    if not isinstance(final, Svm) or final.note:
        return classifier
    if train <= _MOST_EXACT and _kernel_bytes(train, None) <= memory / 2:
        return classifier
    if final.kernel == "linear":
        return replace(classifier, grid={**classifier.grid, "solver": ["linear"]})
    fitting = (count for count in _LANDMARKS if count < train and _kernel_bytes(train, count) <= memory / 2)
    return replace(classifier, grid={**classifier.grid, "landmarks": [next(fitting, min(train, _LANDMARKS[-1]))]})


def team_bytes(team: Sequence[Classifier], size: Size) -> int:
    """An upper estimate for one task: its fold, as given and scaled, and the largest of its classifiers."""
    scores = 24 * size.test * size.classes * sum(len(classifier.candidates) for classifier in team)
    return 2 * _rows_bytes(size) + scores + max(_bytes(classifier, size) for classifier in team)


def _rows_bytes(size: Size) -> int:
    return 4 * (size.train + size.test) * size.columns


def _kernel_bytes(train: int, landmarks: int | None) -> int:
    """The base, with its test rows; the kernel; and libsvm's cache or Nyström's features and their eigenproblem."""
    return 20 * train * (landmarks or train) + 48 * (landmarks or 0) ** 2


def _bytes(classifier: Classifier, size: Size) -> int:
    grid, rows = classifier.grid, size.train + size.test
    small = 64 * rows * size.classes + 4096 * size.columns  # what goes with each row, and slices of rows
    match classifier:
        case Svm():
            pairs = 16 * len(grid["C"]) * max(rows, size.columns) * size.classes**2 // 2
            if "solver" in grid:
                return small + pairs
            landmarks = grid.get("landmarks", [None])[0]
            copied = 4 * size.columns * (2 * size.test + 2 * (landmarks or 0))
            if classifier.kernel == "chi2":
                copied += _rows_bytes(size) * (1 if landmarks else 2)
            sliced = 8192 * (landmarks or size.train)  # a slice of test rows, with its temporary arrays
            return small + pairs + copied + sliced + _kernel_bytes(size.train, landmarks)
        case Forest():
            nodes: int = max(grid["trees"]) * size.train * 2 // (3 * min(grid["leaf"]))
            return small + size.train * (size.columns + 768) + nodes * (100 + 12 * size.classes)
        case Boosting():
            nodes = int(max(grid["rounds"]) * size.classes * min(2 ** (max(grid["depth"]) + 1), size.train))
            histograms = 16 * BOOSTING_BINS * int(min(2 ** max(grid["depth"]), size.train) + 32)  # and the sketch
            copied = _rows_bytes(size) + size.columns * (3 * size.train + histograms)
            return small + copied + nodes * (200 + 128 * size.classes)
        case Perceptron():
            sizes = [size.columns, *classifier.layers, size.classes]
            return small + 28 * sum(a * b for a, b in pairwise(sizes)) + 8 * max(size.test, 512) * sum(sizes)
        case Stacked():
            encoding = _bytes(classifier.encoder, size._replace(test=rows))
            return encoding + team_bytes(
                [classifier.final_with_grid], size._replace(columns=classifier.encoder.layers[-1])
            )
        case Softmax() | OwnSoftmax():
            return small + 400 * size.columns * size.classes
    return small + 4 * _rows_bytes(size)  # a guess for a scikit-learn estimator: two copies in float64
