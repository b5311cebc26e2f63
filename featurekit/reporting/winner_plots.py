"""Figures of the winner's predictions, on validation or on test data."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_curve

from ..evaluation.run import Run
from ..learning.calibration import slope_and_intercept
from ..plugin import Array
from .chart import BLUE, GREY, INK, ORANGE, Chart, cell_text, colour, drawing, legend, shaded_grid
from .text import part_title, short

if TYPE_CHECKING:
    import pandas as pd

SIDE = 2.7
_BINS, _LEAST_IN_BIN = 10, 15


def confusion(result: Run, on: str) -> Chart:
    """Counts, shaded by their share of the true class. A class that the data lacks has no row."""
    plan, said = result.plan, result.predicted(on)
    names = [short(name, 22) for name in plan.classes]
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (said.y, said.predicted), 1)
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


class _Curve(NamedTuple):
    x: Array
    y: Array
    style: str
    figures: str


def _class_curves(
    result: Run, on: str, across: str, up: str, draw: Callable[[Array, Array], _Curve], first: int = 0
) -> Chart:
    """A curve for each class from the `first` on, drawn from its probabilities and from which images have it."""
    plan, (_, y, _, _, probabilities) = result.plan, result.predicted(on)
    names = [short(name) for name in plan.classes]
    with drawing(SIDE, SIDE, part_title(plan, on), names) as (chart, axes):
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
        axes.grid()
        entries = []
        for number in range(first, len(names)):
            if 0 < np.count_nonzero(y == number) < len(y):
                curve = draw(probabilities[:, number], y == number)
                [line] = axes.plot(curve.x, curve.y, curve.style, color=colour(number), linewidth=1.6, markersize=3.5)
                entries.append((line, f"{names[number]}: {curve.figures}"))
        if entries:
            legend(axes, entries)
        else:
            axes.text(0.02, 0.9, "A curve needs two classes.")
    return chart


def roc(result: Run, on: str) -> Chart:
    """Each class against the rest. Two classes would mirror each other, so only the second is drawn."""

    def draw(probabilities: Array, positive: Array) -> _Curve:
        false, true, _ = roc_curve(positive, probabilities)
        return _Curve(false, true, "-", f"AUC {np.trapezoid(true, false):.3f}")

    return _class_curves(result, on, "False positive rate", "Sensitivity", draw, int(len(result.plan.classes) == 2))


def calibration(result: Run, on: str) -> Chart:
    """How often an image has each class, against its probability of that class, in bins of equal counts."""

    def draw(probabilities: Array, positive: Array) -> _Curve:
        count = np.clip(len(positive) // _LEAST_IN_BIN, 2, _BINS)
        bins = np.array_split(np.argsort(probabilities, kind="stable"), count)
        said, seen = (np.array([values[members].mean() for members in bins]) for values in (probabilities, positive))
        slope, intercept = slope_and_intercept(probabilities, positive)
        figures = f"slope {'n/a' if np.isnan(slope) else f'{slope:z.2f}'}, intercept {intercept:z.2f}"
        return _Curve(said, seen, "o-", figures)

    return _class_curves(result, on, "Probability of the class", "Share that has the class", draw)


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
