"""Figures of the winner's predictions, on validation or on test data."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from ..evaluation.result import BenchResult
from ..plugin import Array
from .chart import BLUE, GREY, INK, ORANGE, Chart, cell_text, colour, drawing, legend, shaded_grid
from .text import part_title, short

if TYPE_CHECKING:
    import pandas as pd

SIDE = 2.7
_BINS, _LEAST_IN_BIN = 10, 15


def confusion(result: BenchResult, on: str) -> Chart:
    """Counts, shaded by their share of the true class. A class that the data lacks has no row."""
    plan, (rows, predicted, _) = result.plan, result.predicted(on)
    names = [short(name, 22) for name in plan.classes]
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (plan.y[rows], predicted), 1)
    present = np.flatnonzero(counts.any(axis=1))
    counts = counts[present]
    shares = counts / counts.sum(axis=1, keepdims=True)
    side = max(2.4 / len(names), 0.4)
    with drawing(side * len(names), side * len(present), part_title(plan, on), names) as (chart, axes):
        shaded_grid(axes, shares, names, [names[number] for number in present], 0)
        for (row, column), count in np.ndenumerate(counts):
            share = shares[row, column]
            cell_text(axes, row, column, f"{count}\n{share:.0%}" if len(names) <= 5 else str(count), share)
        axes.set(xlabel="Predicted", ylabel="Label")
    return chart


def roc_points(scores: Array, positive: Array) -> tuple[Array, Array]:
    """False and true positive rates at every threshold."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    false, true = (np.append(0, side[order].cumsum()[ends] / side.sum()) for side in (~positive, positive))
    return false, true


def _unit_square(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
    axes.grid()


def roc(result: BenchResult, on: str) -> Chart:
    """Each class against the rest. Two classes would mirror each other, so only the second is drawn."""
    plan, (rows, _, probabilities) = result.plan, result.predicted(on)
    y, names = plan.y[rows], [short(name) for name in plan.classes]
    with drawing(SIDE, SIDE, part_title(plan, on), names) as (chart, axes):
        _unit_square(axes, "False positive rate", "Sensitivity")
        entries = []
        for number in range(1 if len(names) == 2 else 0, len(names)):
            if 0 < np.count_nonzero(y == number) < len(y):
                false, true = roc_points(probabilities[:, number], y == number)
                [line] = axes.plot(false, true, color=colour(number), linewidth=1.6)
                entries.append((line, f"{names[number]}: AUC {np.trapezoid(true, false):.3f}"))
        if entries:
            legend(axes, entries)
        else:
            axes.text(0.02, 0.9, "A curve needs two classes.")
    return chart


def calibration(result: BenchResult, on: str) -> Chart:
    """How often the predicted class is right, against its probability, in bins of equal counts."""
    plan, (rows, predicted, probabilities) = result.plan, result.predicted(on)
    confidence, right = probabilities.max(axis=1), predicted == plan.y[rows]
    bins = np.array_split(np.argsort(confidence, kind="stable"), np.clip(len(rows) // _LEAST_IN_BIN, 1, _BINS))
    said, seen = (np.array([values[members].mean() for members in bins]) for values in (confidence, right))
    error = np.average(np.abs(said - seen), weights=[len(members) for members in bins])
    with drawing(SIDE, SIDE, part_title(plan, on)) as (chart, axes):
        _unit_square(axes, "Probability of the predicted class", "Share that is right")
        [line] = axes.plot(said, seen, color=BLUE, linewidth=1.6, marker="o", markersize=4)
        legend(axes, [(line, f"Expected calibration error {error:.3f}")])
    return chart


def error_rates(metrics: "pd.DataFrame", title: str) -> Chart:
    """Each class's FPR and FNR with their intervals, from `BenchResult.metrics`."""
    rates = {name: metrics[metrics["metric"] == name].iloc[1:] for name in ("FPR", "FNR")}
    names = [short(name, 22) for name in rates["FPR"]["class"]]
    with drawing(2.4, max(2.2, 0.42 * len(names)), title, names) as (chart, axes):
        entries: list[tuple[Any, str]] = []
        for (name, rate), shift, fill in zip(rates.items(), (-0.19, 0.19), (BLUE, ORANGE), strict=True):
            places = np.arange(len(names)) + shift
            entries.append((axes.barh(places, rate["score"].fillna(0), 0.36, color=fill), name))
            axes.hlines(places, rate["low"], rate["high"], color=INK, linewidth=0.9)
            for place, score, end in zip(places, rate["score"], rate["high"].fillna(0), strict=True):
                text = "n/a" if np.isnan(score) else f"{score:.3f}"
                axes.annotate(text, (end, place), (3, 0), textcoords="offset points", va="center", fontsize=8)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlim=(0, max(0.05, axes.get_xlim()[1] * 1.15)), ylim=(len(names) - 0.5, -0.5), xlabel="Error rate")
        axes.locator_params("x", nbins=5)
        axes.grid(axis="x")
        legend(axes, entries, ncols=2)
    return chart
