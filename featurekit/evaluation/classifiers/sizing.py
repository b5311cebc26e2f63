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
from .trees import Boosting, Forest

_MOST_EXACT = 12_000
"""Training rows. An exact kernel's time grows with their square or more, whatever the memory."""
_LANDMARKS = (1000, 500, 250, 100)


class Size(NamedTuple):
    train: int
    test: int
    columns: int
    classes: int


def within(classifier: Classifier, train: int, test: int, memory: int) -> Classifier:
    """The classifier as it runs on this many rows. Kernel matrices may take half of the budget.

    An approximation is one more hyperparameter, so it follows a cell into its key, its final test and `fit`.
    """
    final = classifier.final if isinstance(classifier, Stacked) else classifier
    if not isinstance(final, Svm) or approximation(classifier):
        return classifier
    if train <= _MOST_EXACT and _kernel_bytes(train, test, None) <= memory / 2:
        return classifier
    if final.kernel == "linear":
        return replace(classifier, grid={**classifier.grid, "solver": ["linear"]})
    fitting = (count for count in _LANDMARKS if count < train and _kernel_bytes(train, test, count) <= memory / 2)
    return replace(classifier, grid={**classifier.grid, "landmarks": [next(fitting, min(train, _LANDMARKS[-1]))]})


def approximation(classifier: Classifier) -> str:
    """The leaderboard's note on what `within` chose; empty for an exact classifier."""
    if isinstance(classifier, Svm | Stacked):
        if "landmarks" in classifier.grid:
            return f"Nyström approximation, {classifier.grid['landmarks'][0]:,} landmarks"
        if "solver" in classifier.grid:
            return "linear solver in place of an exact kernel"
    return ""


def team_bytes(team: Sequence[Classifier], size: Size) -> int:
    """An upper estimate for one task: its fold, as given and scaled, and the largest of its classifiers."""
    scores = 24 * size.test * size.classes * sum(len(classifier.candidates) for classifier in team)
    return 2 * _rows_bytes(size) + scores + max(_bytes(classifier, size) for classifier in team)


def _rows_bytes(size: Size) -> int:
    return 4 * (size.train + size.test) * size.columns


def _kernel_bytes(train: int, test: int, landmarks: int | None) -> int:
    """The base, the kernel, and libsvm's cache or Nyström's features and their eigenproblem."""
    return 16 * (train + test) * (landmarks or train) + 48 * (landmarks or 0) ** 2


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
            return small + pairs + copied + _kernel_bytes(size.train, size.test, landmarks)
        case Forest():
            nodes: int = max(grid["trees"]) * size.train * 2 // (3 * min(grid["leaf"]))
            return small + size.train * (size.columns + 768) + nodes * (100 + 12 * size.classes)
        case Boosting():
            nodes = int(max(grid["rounds"]) * size.classes * min(2 ** (max(grid["depth"]) + 1), size.train))
            return small + size.train * (size.columns + 4096) + nodes * (200 + 128 * size.classes)
        case Perceptron():
            sizes = [size.columns, *classifier.layers, size.classes]
            return small + 28 * sum(a * b for a, b in pairwise(sizes)) + 8 * max(size.test, 512) * sum(sizes)
        case Stacked():
            final = replace(classifier.final, grid=classifier.final_params(dict(grid)))
            encoding = _bytes(classifier.encoder, size._replace(test=rows))
            return encoding + team_bytes([final], size._replace(columns=classifier.encoder.layers[-1]))
        case Softmax() | OwnSoftmax():
            return small + 400 * size.columns * size.classes
    return small + 4 * _rows_bytes(size)  # a guess for a scikit-learn estimator: two copies in float64
