"""Every metric, per class and averaged, with intervals from resampling groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..plugin import Array
from .bootstrap import Resamples, estimate

AVERAGE = "average"
METRICS = (
    "balanced accuracy",
    "accuracy",
    "one-against-rest accuracy",
    *("sensitivity", "specificity", "precision", "F1", "FPR", "FNR", "AUC", "MCC", "Brier"),
)
_DRAWS_AT_ONCE = 50


def _ratio(top: Array, bottom: Array, otherwise: float = np.nan) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.full(top.shape, otherwise, float), where=bottom > 0))


def _auc(scores: Array, positive: Array, weights: Array) -> Array:
    """The weighted chance that a positive outranks a negative, with ties counted as half."""
    order = np.argsort(scores, kind="stable")
    starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    ups, downs = (np.add.reduceat(weights[:, order] * side[order], starts, axis=1) for side in (positive, ~positive))
    return _ratio((ups * (downs.cumsum(axis=1) - downs / 2)).sum(axis=1), ups.sum(axis=1) * downs.sum(axis=1))


def _weighted(
    y: Array, probabilities: Array, predicted: Array, weights: Array
) -> dict[str, tuple[Array | None, Array]]:
    """Each metric's `(weightings, classes)` values, if it has any, and its overall value."""
    truth, said = (np.eye(probabilities.shape[1], dtype=bool)[labels] for labels in (y, predicted))
    tp, fn, fp, tn = (weights @ cases for cases in (truth & said, truth & ~said, ~truth & said, ~truth & ~said))
    total = weights.sum(axis=1)
    errors = weights @ (probabilities - truth) ** 2 / total[:, None]
    per_class = {
        "one-against-rest accuracy": (tp + tn) / total[:, None],
        "sensitivity": _ratio(tp, tp + fn),
        "specificity": _ratio(tn, tn + fp),
        "precision": _ratio(tp, tp + fp, 0),
        "F1": _ratio(2 * tp, 2 * tp + fp + fn, 0),
        "FPR": _ratio(fp, fp + tn),
        "FNR": _ratio(fn, fn + tp),
        "AUC": np.column_stack([_auc(*pair, weights) for pair in zip(probabilities.T, truth.T, strict=True)]),
    }
    present = truth.any(axis=0)
    averaged = {name: (values, values[:, present].mean(axis=1)) for name, values in per_class.items()}
    actual, called = tp + fn, tp + fp
    spread = (total**2 - (actual**2).sum(axis=1)) * (total**2 - (called**2).sum(axis=1))
    return {
        "balanced accuracy": (None, averaged["sensitivity"][1]),
        "accuracy": (None, tp.sum(axis=1) / total),
        **averaged,
        "MCC": (
            _ratio(tp * tn - fp * fn, np.sqrt(called * actual * (tn + fp) * (tn + fn)), 0),
            _ratio(tp.sum(axis=1) * total - (actual * called).sum(axis=1), np.sqrt(spread), 0),
        ),
        "Brier": (errors, errors.sum(axis=1) / (2 if truth.shape[1] == 2 else 1)),
    }


def metric_rows(
    classes: Sequence[str], y: Array, probabilities: Array, predicted: Array, groups: Array, seed: int
) -> list[dict[str, Any]]:
    """A row for each metric and class. Averages are unweighted, over the classes that are present.

    The `AVERAGE` of MCC and of the Brier score is their usual multi-class form.
    """
    resamples = Resamples(y, groups, seed)
    counts = np.vstack([np.ones_like(resamples.counts[:1]), resamples.counts])
    chunks = [
        _weighted(
            y,
            probabilities,
            predicted,
            counts[start : start + _DRAWS_AT_ONCE, resamples.group_of].astype(np.float64),
        )
        for start in range(0, len(counts), _DRAWS_AT_ONCE)
    ]
    rows = []
    for metric in METRICS:
        series = [(AVERAGE, np.concatenate([chunk[metric][1] for chunk in chunks]))]
        if chunks[0][metric][0] is not None:
            series += zip(classes, np.concatenate([chunk[metric][0] for chunk in chunks]).T, strict=True)
        rows += [
            {"metric": metric, "class": name, **vars(estimate(values[1:], float(values[0])))} for name, values in series
        ]
    return rows
