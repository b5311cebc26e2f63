"""Every metric, per class and averaged, each with its 95% interval."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..plugin import Array
from .intervals import UNDEFINED, Estimate, Z, around, group_totals, mean_share

AVERAGE = "average"
METRICS = (
    *("balanced accuracy", "accuracy", "one-against-rest accuracy"),
    *("sensitivity", "specificity", "precision", "F1", "FPR", "FNR", "AUC", "MCC", "Brier"),
)


def metric_rows(
    classes: Sequence[str], y: Array, probabilities: Array, predicted: Array, groups: Array, inflation: float = 1
) -> list[dict[str, Any]]:
    """A row for each metric and class. Averages are unweighted, over the classes that are present.

    The `AVERAGE` of MCC and of the Brier score is their usual multi-class form. `inflation` multiplies every variance.
    """
    truth, said = (np.eye(len(classes), dtype=bool)[labels] for labels in (y, predicted))
    tp, fn, fp, tn = (
        group_totals(cases, groups) for cases in (truth & said, truth & ~said, ~truth & said, ~truth & ~said)
    )
    sizes, present = tp + fn + fp + tn, np.flatnonzero(truth.any(axis=0))
    errors = group_totals((probabilities - truth) ** 2, groups)
    columns = [present, *np.arange(len(classes))[:, None]]

    share, auc, mcc = partial(_share, inflation), partial(_auc, groups, inflation), partial(_mcc, groups, inflation)

    def shares(hits: Array, cases: Array, undefined: Estimate = UNDEFINED) -> list[Estimate]:
        return [share(hits[:, some], cases[:, some], undefined) for some in columns]

    sensitivity, nothing = shares(tp, tp + fn), Estimate(0, 0, 1)
    brier = share(errors.sum(axis=1, keepdims=True) / 2, sizes[:, :1]).scaled(1 if len(classes) == 2 else 2)
    metrics = {
        "balanced accuracy": sensitivity[:1],
        "accuracy": [share(tp.sum(axis=1, keepdims=True), sizes[:, :1])],
        "one-against-rest accuracy": shares(tp + tn, sizes),
        "sensitivity": sensitivity,
        "specificity": shares(tn, tn + fp),
        "precision": shares(tp, tp + fp, nothing),
        "F1": shares(2 * tp, 2 * tp + fp + fn, nothing),
        "FPR": shares(fp, fp + tn),
        "FNR": shares(fn, fn + tp),
        "AUC": [auc(probabilities[:, some], truth[:, some]) for some in columns],
        "MCC": [mcc(y, predicted), *map(mcc, truth.T, said.T)],
        "Brier": [brier, *shares(errors, sizes)[1:]],
    }
    return [
        {"metric": metric, "class": name, **vars(estimate)}
        for metric in METRICS
        for name, estimate in zip([AVERAGE, *classes], metrics[metric], strict=False)
    ]


def _share(inflation: float, hits: Array, cases: Array, undefined: Estimate = UNDEFINED) -> Estimate:
    """The mean over columns, of which one with no case counts as `undefined`."""
    known = cases.any(axis=0)
    if not known.any():
        return undefined
    estimate = mean_share(hits[:, known], cases[:, known]).estimate(inflation)
    if known.all():
        return estimate
    ends = np.average([[*vars(estimate).values()], [*vars(undefined).values()]], 0, [known.sum(), (~known).sum()])
    return Estimate(*ends.tolist())


def _auc(groups: Array, inflation: float, scores: Array, positive: Array) -> Estimate:
    """The mean AUC of the columns. Its variance is DeLong's, between groups, and its interval is on the logit scale."""
    if positive.all(axis=0).any() or not positive.any(axis=0).all():
        return UNDEFINED
    placements = np.column_stack([_placements(*pair) for pair in zip(scores.T, positive.T, strict=True)])
    sides = np.hstack([positive, ~positive])
    share = mean_share(group_totals(np.tile(placements, 2) * sides, groups), group_totals(sides, groups), 0.5)
    margin = Z * 2 * (inflation * share.variance) ** 0.5 / (share.centre * (1 - share.centre))
    odds = share.centre / (1 - share.centre) * np.exp([-margin, margin])
    return around(share.score, *(odds / (1 + odds)))


def _placements(scores: Array, positive: Array) -> Array:
    """For each row, the share of the other side that it is rightly ranked against, with ties counted as half."""

    def below(side: Array) -> Array:
        ordered = np.sort(scores[side])
        return np.asarray((ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2)

    return np.asarray(np.where(positive, below(~positive) / (~positive).sum(), 1 - below(positive) / positive.sum()))


def _mcc(groups: Array, inflation: float, y: Array, predicted: Array) -> Estimate:
    """Matthews' correlation, with a delta-method interval."""
    y, predicted = y.astype(int), predicted.astype(int)
    counts = np.zeros((max(y.max(), predicted.max(), 1) + 1,) * 2)
    np.add.at(counts, (y, predicted), 1)
    # As for a share, a few imagined images keep a perfect or an empty row from seeming certain.
    agree = np.eye(len(counts), dtype=bool)
    imagined = np.where(agree, 1, 1 / (len(counts) - 1)) * Z**2 / 2 / len(counts)
    centre, slopes = _correlation(counts + imagined)
    variance = np.square(group_totals(slopes[y, predicted], groups)).sum() + (imagined * slopes**2).sum()
    count = len(np.unique(groups))
    margin = Z * np.sqrt(inflation * variance * (count + 1) / max(count - 1, 1))
    return around(_correlation(counts)[0], max(centre - margin, -1), min(centre + margin, 1))


def _correlation(counts: Array) -> tuple[float, Array]:
    """The MCC of a confusion matrix, and how much one more image in each cell would change it."""
    shares = counts / counts.sum()
    actual, called = shares.sum(axis=1), shares.sum(axis=0)
    spreads = 1 - actual @ actual, 1 - called @ called
    if min(spreads) < 1e-12:
        return 0.0, np.zeros_like(counts)
    products = (np.eye(len(counts)) - called[:, None] - actual + actual @ called) / np.sqrt(np.prod(spreads))
    correlation = float((shares * products).sum())
    rows, columns = ((2 - 2 * each) / spread - 1 for each, spread in zip((actual, called), spreads, strict=True))
    return correlation, (products - correlation / 2 * (rows[:, None] + columns)) / counts.sum()
