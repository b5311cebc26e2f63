"""Figures that compare the cells of a bench."""

import re

import numpy as np

from ..evaluation.plan import Plan
from ..evaluation.ranking import rank
from ..evaluation.run import Run
from ..plugin import Array
from .chart import BLUE, GREY, INK, ORANGE, Chart, cell_text, drawing, shaded_grid
from .text import short, without_folders

MOST_BOXES = 10


def _spec(text: str) -> str:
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
    down, across = [_spec(row) for row in rows], [short(without_folders(column), 24) for column in columns]
    height = 0.36 if any("\n" in name for name in down) or len(rows) < 8 else 0.26
    width = 0.56 if len(columns) > 3 else 0.9
    with drawing(width * len(columns), height * len(rows), "Balanced accuracy", down + across) as (chart, axes):
        shaded_grid(axes, values, across, down, low)
        for cell in result.cells:
            row, column = rows.index(cell.features), columns.index(cell.classifier)
            score = values[row, column]
            text = cell.status if cell.scores is None else f"{score:.3f}"
            weight = "bold" if cell is result.winner.cell else "normal"
            cell_text(axes, row, column, text, (score - low) / (1 - low), fontweight=weight)
    return chart


def split_scores(plan: Plan, scores: Array) -> list[float]:
    """Balanced accuracy on each split, over the classes that it has, from one candidate's `(rows, classes)` scores."""
    ends = np.cumsum([len(split.test) for split in plan.splits])[:-1]
    pairs = zip((split.test for split in plan.splits), np.split(scores, ends), strict=True)
    return [plan.target.score(plan.y[rows], part, plan.groups[rows]).score for rows, part in pairs]


def folds(result: Run) -> Chart:
    """The leading rows and the control, each at its best setting, with a dot for each split."""
    standings = result.standings[:MOST_BOXES]
    fills = [BLUE] * len(standings)
    if result.control_cell and result.control:
        standings, fills = [*standings, *rank(result.plan, [result.control_cell])[0]], [*fills, ORANGE]
    names = [
        f"{short(without_folders(each.cell.features))}\n{short(without_folders(each.cell.classifier))}"
        for each in standings
    ]
    spreads = [split_scores(result.plan, each.scores) for each in standings]
    with drawing(2.9, 0.4 * len(names), "Scores by split", names) as (chart, axes):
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
