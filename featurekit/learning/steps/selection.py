"""Feature selection: steps that keep a given number of columns, chosen by their relation to the labels."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ...support.arrays import Array
from ...support.parallel import row_slices
from ..targets import Target
from .base import Step, Transform

_LEAST_CORRELATION = 1e-3
"""The floor of mRMR's redundancy, which would otherwise divide by zero."""
_LEAST_UNEXPLAINED = 1e-12
"""It keeps the F statistic of a column that gives the label exactly finite."""
_F_STATISTIC = "ANOVA F statistic (f_classif for classes, f_regression for a number, and the mean over any findings)"


@dataclass(frozen=True, eq=False)
class SelectedColumns(Transform):
    """Keeps some columns, and scales them back to a total variance of 1."""

    columns: Array
    """Their positions in the input, in increasing order."""
    width: int
    """The number of input columns."""
    kept_variance: float

    kind = "selected columns"

    def __call__(self, values: Array) -> Array:
        return np.asarray(values[:, self.columns] * np.float32(self.kept_variance**-0.5))

    def gradient(self, row: Array, direction: Array) -> Array:
        """Carry a direction in the kept columns back to all columns, for a heat map."""
        return np.bincount(self.columns, direction * self.kept_variance**-0.5, self.width)

    @property
    def variance(self) -> float:
        return self.kept_variance

    @property
    def kept_columns(self) -> Array:
        return self.columns


@dataclass(frozen=True)
class Selector(Step):
    """A step that keeps at most `keep` columns. A constant column is never among them."""

    keep: int

    @abstractmethod
    def choose(self, values: Array, y: Array, target: Target, counts: Sequence[int]) -> list[Array]:
        """Return the best columns for each of some counts, which are all below the number of columns that vary."""

    def selections(self, values: Array, y: Array, target: Target, counts: Sequence[int]) -> list[Array]:
        """Return the columns to keep for each count, in increasing order. The counts share their work.

        `values` are standardised. If no column varies, or none bears on the labels, the first ones are kept.
        """
        varying = np.flatnonzero(values.any(axis=0))
        fewer = [count for count in counts if count < len(varying)]
        chosen = dict(zip(fewer, self.choose(values, y, target, fewer), strict=True)) if fewer else {}
        selections = [np.sort(chosen.get(count, varying)) for count in counts]
        firsts = varying if len(varying) else np.arange(values.shape[1])
        return [own if len(own) else firsts[:count] for own, count in zip(selections, counts, strict=True)]

    def fit(self, values: Array, y: Array, target: Target) -> SelectedColumns:
        [columns] = self.selections(values, y, target, [self.keep])
        variance = float(values[:, columns].var(axis=0, dtype=np.float64).sum())
        return SelectedColumns(columns, values.shape[1], variance or 1.0)

    def memory(self, rows: int, columns: int) -> int:
        return 32 * 256 * columns + 8 * rows * min(self.keep, columns)


def f_statistics(values: Array, y: Array, target: Target) -> Array:
    """Return each column's F statistic against the classes or the number, or its mean over the findings.

    It equals scikit-learn's `f_classif` and `f_regression`, but is summed in float64 without a copy of the values.
    Each finding counts only the rows where it is known. A constant column gets -1.
    """
    outputs = target.output_matrix(y).astype(np.float64)
    known = ~np.isnan(target.truth(y)) if target.labels_in_columns else np.ones((len(y), 1), bool)
    counts = np.maximum(known.sum(axis=0), 1)
    centred = (outputs - outputs.sum(axis=0) / counts) * known
    products = np.zeros((values.shape[1], outputs.shape[1]))
    sums, squares = np.zeros((2, values.shape[1], known.shape[1]))
    for rows in row_slices(len(values)):
        chunk = values[rows].astype(np.float64)
        products += chunk.T @ centred[rows]
        sums += chunk.T @ known[rows]
        squares += np.square(chunk, out=chunk).T @ known[rows]
    total = squares - sums**2 / counts
    if target.has_classes:
        sizes = outputs.sum(axis=0)
        explained = (products**2 / np.maximum(sizes, 1)).sum(axis=1, keepdims=True)
        freedom = max(int(np.count_nonzero(sizes)) - 1, 1)
    else:
        explained = products**2 / np.maximum(np.square(centred).sum(axis=0), 1e-300)
        freedom = 1
    proportion = np.divide(explained, total, out=np.zeros_like(total), where=total > 0)
    ratio = proportion / np.maximum(1 - proportion, _LEAST_UNEXPLAINED)
    statistics = (ratio * np.maximum(counts - freedom - 1, 1) / freedom).mean(axis=1)
    return np.where(squares.any(axis=1), statistics, -1.0)


@dataclass(frozen=True)
class Anova(Selector):
    """Keep the columns with the largest F statistics, as scikit-learn's `SelectKBest` does."""

    name = "anova"

    def choose(self, values: Array, y: Array, target: Target, counts: Sequence[int]) -> list[Array]:
        """Rank the columns once, and take the first of them for each count."""
        order = np.argsort(-f_statistics(values, y, target), kind="stable")
        return [order[:count] for count in counts]

    def description(self) -> str:
        return f"were reduced by SelectKBest(k={self.keep}) to those with the largest {_F_STATISTIC}"


@dataclass(frozen=True)
class Mrmr(Selector):
    """Keep columns by minimum redundancy and maximum relevance, in the form FCQ, as `mrmr_selection` does.

    Each next column has the largest F statistic divided by its mean absolute correlation with those before it.
    """

    name = "mrmr"

    def choose(self, values: Array, y: Array, target: Target, counts: Sequence[int]) -> list[Array]:
        """Choose the largest count greedily, and take the first columns of that order for the others."""
        order = np.array(list(islice(self._in_order(values, y, target), max(counts))))
        return [order[:count] for count in counts]

    @staticmethod
    def _in_order(values: Array, y: Array, target: Target) -> Iterator[int]:
        relevance = f_statistics(values, y, target)
        redundancy = np.zeros(len(relevance))
        scores = relevance
        while True:
            best = int(scores.argmax())
            yield best
            relevance[best] = -1
            column = np.ascontiguousarray(values[:, best])
            # All columns that vary have the same length, since they are standardised.
            redundancy += np.maximum(np.abs(column @ values) / (column @ column), _LEAST_CORRELATION)
            scores = relevance / redundancy

    def description(self) -> str:
        return (
            f"were reduced to at most {self.keep} by mRMR (in the form FCQ), in which each next "
            f"column has the largest {_F_STATISTIC} divided by its mean absolute correlation with those before it"
        )


STEPS = [Anova(4), Mrmr(4)]
