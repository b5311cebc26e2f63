"""Figures of a run: the scores of its cells, and its winner's predictions."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix, roc_curve

from ..evaluation.plan import Plan
from ..evaluation.ranking import Standing, rank
from ..evaluation.run import Run
from ..learning.calibration import slope_and_intercept
from ..plugin import Array
from .chart import BLUE, GREY, INK, ORANGE, Chart, cell_text, colour, drawing, legend, shaded_grid
from .text import part_title, short, without_folders

_MOST_BOXES = 10
_SIDE = 2.7
_BINS, _LEAST_IN_BIN = 10, 15
_Curve = Callable[[Array, Array], tuple[Array, Array, str]]
"""From a class's probabilities and which images have it, to the points of a curve and a text for its legend."""


def _two_lines(text: str) -> str:
    """Specs may differ anywhere, so a long one is broken in two before anything is cut."""
    text = short(without_folders(text), 64)
    breaks = [match.end() for match in re.finditer("[+,:]", text)] if len(text) > 32 else []
    cut = min(breaks, key=lambda at: abs(2 * at - len(text)), default=0)
    return f"{text[:cut]}\n{text[cut:]}".strip()


def heat_map(result: Run) -> Chart:
    """Corrected scores. Features and classifiers are each in the order of their best."""
    scores = {(each.cell.features, each.cell.classifier): each.corrected.score for each in result.standings}
    ranked = [*(each.cell for each in result.standings), *result.cells]
    rows = list(dict.fromkeys(cell.features for cell in ranked))
    columns = list(dict.fromkeys(cell.classifier for cell in ranked))
    values = np.array([[scores.get((row, column), np.nan) for column in columns] for row in rows])
    low = min(np.nanmin(values) - 0.05, 0.9)
    down, across = [_two_lines(row) for row in rows], [short(without_folders(column), 24) for column in columns]
    height = 0.36 if any("\n" in name for name in down) or len(rows) < 8 else 0.26
    width = 0.56 if len(columns) > 3 else 0.9
    with drawing(width * len(columns), height * len(rows), "Balanced accuracy") as (chart, axes):
        shaded_grid(axes, values, across, down, low)
        for cell in result.cells:
            row, column = rows.index(cell.features), columns.index(cell.classifier)
            score = values[row, column]
            text = cell.status if cell.scores is None else f"{score:.3f}"
            weight = "bold" if cell is result.winner.cell else "normal"
            cell_text(axes, row, column, text, (score - low) / (1 - low), fontweight=weight)
    return chart


def split_scores(plan: Plan, standing: Standing) -> list[float]:
    """Balanced accuracy on each split, over the classes that it has, from one candidate's `(rows, classes)` scores."""
    ends = np.cumsum([len(split.test) for split in plan.splits])[:-1]
    pairs = zip((split.test for split in plan.splits), np.split(standing.scores, ends), strict=True)
    return [
        plan.target.score(plan.target.cases(plan.y[rows], plan.groups[rows]), part, standing.rule).score
        for rows, part in pairs
    ]


def folds(result: Run) -> Chart:
    """The leading rows and the control, each at its best setting, with a dot for each split."""
    standings = result.standings[:_MOST_BOXES]
    fills = [BLUE] * len(standings)
    if result.control_cell and result.control:
        standings, fills = [*standings, *rank(result.plan, [result.control_cell])[0]], [*fills, ORANGE]
    names = [
        f"{short(without_folders(each.cell.features))}\n{short(without_folders(each.cell.classifier))}"
        for each in standings
    ]
    spreads = [split_scores(result.plan, each) for each in standings]
    with drawing(2.9, 0.4 * len(names), "Scores by split") as (chart, axes):
        axes.boxplot(
            spreads,
            orientation="horizontal",
            widths=0.55,
            showfliers=False,
            medianprops={"color": INK},
            boxprops={"color": GREY},
            whiskerprops={"color": GREY},
            showcaps=False,
        )
        for place, (spread, fill) in enumerate(zip(spreads, fills, strict=True), 1):
            offsets = np.linspace(-0.15, 0.15, len(spread) + 2)[1:-1]
            axes.plot(spread, place + offsets, "o", color=fill, markersize=3.5, alpha=0.8, zorder=3)
        axes.set_yticks(range(1, len(names) + 1), names, fontsize=8)
        axes.set(ylim=(len(names) + 0.5, 0.5), xlabel="Balanced accuracy")
        axes.locator_params("x", nbins=5)
        axes.grid(axis="x")
    return chart


def confusion(result: Run, on: str) -> Chart:
    """Counts, shaded by their share of the true class. A class that the data lacks has no row."""
    plan, predictions = result.plan, result.predicted(on)
    names = [short(name, 22) for name in plan.classes]
    counts = confusion_matrix(predictions.cases.y, predictions.predicted, labels=range(len(names)))
    present = np.flatnonzero(counts.any(axis=1))
    counts = counts[present]
    shares = counts / counts.sum(axis=1, keepdims=True)
    side = max(2.4 / len(names), 0.4)
    with drawing(side * len(names), side * len(present), part_title(plan, on)) as (chart, axes):
        shaded_grid(axes, shares, names, [names[number] for number in present], 0)
        for (row, column), count in np.ndenumerate(counts):
            share = shares[row, column]
            cell_text(axes, row, column, f"{count}\n{share:.0%}" if len(names) <= 5 else str(count), share)
        axes.set(xlabel="Predicted", ylabel="Label")
    return chart


def _class_curves(result: Run, on: str, curve: _Curve, style: str, across: str, up: str, first: int = 0) -> Chart:
    """A curve for each class from the `first` on."""
    plan, predictions = result.plan, result.predicted(on)
    y, probabilities = predictions.cases.y, predictions.probabilities
    names = [short(name) for name in plan.classes]
    with drawing(_SIDE, _SIDE, part_title(plan, on)) as (chart, axes):
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
        axes.grid()
        entries = []
        for number in range(first, len(names)):
            if 0 < np.count_nonzero(y == number) < len(y):
                xs, ys, figures = curve(probabilities[:, number], y == number)
                [line] = axes.plot(xs, ys, style, color=colour(number), linewidth=1.6, markersize=3.5)
                entries.append((line, f"{names[number]}: {figures}"))
        if entries:
            legend(axes, entries)
        else:
            axes.text(0.02, 0.9, "A curve needs two classes.")
    return chart


def roc(result: Run, on: str) -> Chart:
    """Each class against the rest. Two classes would mirror each other, so only the second is drawn."""

    def curve(probabilities: Array, positive: Array) -> tuple[Array, Array, str]:
        false, true, _ = roc_curve(positive, probabilities)
        return false, true, f"AUC {np.trapezoid(true, false):.3f}"

    first = 1 if len(result.plan.classes) == 2 else 0
    return _class_curves(result, on, curve, "-", "False positive rate", "Sensitivity", first)


def calibration(result: Run, on: str) -> Chart:
    """How often an image has each class, against its probability of that class, in bins of equal counts."""

    def curve(probabilities: Array, positive: Array) -> tuple[Array, Array, str]:
        count = np.clip(len(positive) // _LEAST_IN_BIN, 2, _BINS)
        bins = np.array_split(np.argsort(probabilities, kind="stable"), count)
        mean, share = (np.array([values[members].mean() for members in bins]) for values in (probabilities, positive))
        slope, intercept = slope_and_intercept(probabilities, positive)
        return mean, share, f"slope {'n/a' if np.isnan(slope) else f'{slope:z.2f}'}, intercept {intercept:z.2f}"

    return _class_curves(result, on, curve, "o-", "Probability of the class", "Share that has the class")


def error_rates(metrics: pd.DataFrame, title: str) -> Chart:
    """Each class's FPR and FNR with their intervals, from `BenchResult.metrics`."""
    rates = {name: metrics[(metrics["metric"] == name) & (metrics["class"] != "average")] for name in ("FPR", "FNR")}
    names = [short(name, 22) for name in rates["FPR"]["class"]]
    with drawing(2.4, max(2.2, 0.42 * len(names)), title) as (chart, axes):
        entries = []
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
