"""The full tables of metrics, for each class or finding and averaged, each with its 95% interval."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..plugin import Array
from .intervals import UNDEFINED, Estimate, Totals, Z, around, group_totals, mean_share
from .measures import AUC, AVERAGE_PRECISION, CORRELATION, MAE, R2, RMSE, Cases, estimate

AVERAGE = "average"
METRICS = (
    *("balanced accuracy", "accuracy", "one-against-rest accuracy"),
    *("sensitivity", "specificity", "precision", "F1", "FPR", "FNR", "AUC", "MCC", "Brier"),
)
"""Those that a recipe may ask for."""

Table: TypeAlias = dict[str, list[Estimate]]
"""For each metric, its unweighted average over the columns that have a positive, and then each column's own."""


def as_rows(table: Mapping[str, Sequence[Estimate]], names: Sequence[str]) -> list[dict[str, Any]]:
    return [
        {"metric": metric, "class": name, **vars(each)}
        for metric, estimates in table.items()
        for name, each in zip(names, estimates, strict=False)
    ]


def against_the_rest(cases: Cases, said: Array, ranks: Array, probabilities: Array) -> Table:
    """The metrics of each column of `cases.truth`. The other arguments have its shape."""
    truth, said, weights = cases.truth == 1, said == 1, cases.column_weights
    tp, fn, fp, tn = (
        group_totals(cell * weights, cases.groups)
        for cell in (truth & said, truth & ~said, ~truth & said, ~truth & ~said)
    )
    sizes, errors = tp + fn + fp + tn, group_totals((probabilities - truth) ** 2 * weights, cases.groups)
    columns = [np.flatnonzero(truth.any(axis=0)), *np.arange(truth.shape[1])[:, None]]
    parts = [(replace(cases, truth=cases.truth[:, some], weights=weights[:, some]), ranks[:, some]) for some in columns]
    share, nothing = partial(_share, cases.inflation), Estimate(0, 0, 1)

    def shares(hits: Array, among: Array, undefined: Estimate = UNDEFINED) -> list[Estimate]:
        return [share(hits[:, some], among[:, some], undefined) for some in columns]

    return {
        "one-against-rest accuracy": shares(tp + tn, sizes),
        "sensitivity": shares(tp, tp + fn),
        "specificity": shares(tn, tn + fp),
        "precision": shares(tp, tp + fp, nothing),
        "NPV": shares(tn, tn + fn, nothing),
        "F1": shares(2 * tp, 2 * tp + fp + fn, nothing),
        "FPR": shares(fp, fp + tn),
        "FNR": shares(fn, fn + tp),
        **{metric.name: [estimate(metric, *part) for part in parts] for metric in (AUC, AVERAGE_PRECISION)},
        "MCC": [UNDEFINED, *map(partial(matthews, cases), truth.T, said.T, weights.T)],
        "Brier": shares(errors, sizes),
    }


def brier(cases: Cases, probabilities: Array) -> Estimate:
    """The usual form for several classes, which is halved for two."""
    halves = ((probabilities - cases.truth) ** 2).sum(axis=1, keepdims=True) / 2
    errors, sizes = (
        group_totals(values * cases.weights[:, None], cases.groups) for values in (halves, np.ones_like(halves))
    )
    return _share(cases.inflation, errors, sizes).scaled(1 if probabilities.shape[1] == 2 else 2)


def of_numbers(cases: Cases, predicted: Array) -> Table:
    """A regression's metrics. The bias and the limits of agreement are Bland and Altman's."""
    table = {metric.name: [estimate(metric, cases, predicted)] for metric in (MAE, RMSE, R2, CORRELATION)}
    ranked = replace(cases, y=_ranks(cases.y))
    table["rank correlation"] = [estimate(CORRELATION, ranked, _ranks(predicted))]
    totals, errors = Totals(np.zeros(len(cases)), cases.groups, cases.weights), predicted - cases.y
    squares = (errors - np.average(errors, weights=cases.weights)) ** 2 * len(errors) / max(len(errors) - 1, 1)
    spread = np.average(squares, weights=cases.weights) ** 0.5
    reach = 1.96 * (squares / (spread or 1) + spread) / 2
    agreement = {"bias": errors, "lower limit of agreement": errors - reach, "upper limit of agreement": errors + reach}
    for name, outcomes in agreement.items():
        mean = totals.mean(outcomes)
        margin = mean.margin(cases.inflation) * totals.quantile / Z
        table[name] = [around(mean.score, mean.score - margin, mean.score + margin)]
    return table


def _ranks(values: Array) -> Array:
    _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[levels])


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


def matthews(cases: Cases, y: Array, predicted: Array, weights: Array) -> Estimate:
    """Matthews' correlation, with a delta-method interval."""
    if not weights.any():
        return UNDEFINED
    y, predicted = y.astype(int), predicted.astype(int)
    counts = np.zeros((max(y.max(), predicted.max(), 1) + 1,) * 2)
    np.add.at(counts, (y, predicted), weights)
    # As for a share, a few imagined images keep a perfect or an empty row from seeming certain.
    agree = np.eye(len(counts), dtype=bool)
    imagined = np.where(agree, 1, 1 / (len(counts) - 1)) * Z**2 / 2 / len(counts)
    centre, slopes = _correlation(counts + imagined)
    pulls = group_totals(slopes[y, predicted] * weights, cases.groups)
    variance = np.square(pulls).sum() + (imagined * slopes**2).sum()
    margin = Z * np.sqrt(cases.inflation * variance * (len(pulls) + 1) / max(len(pulls) - 1, 1))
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
