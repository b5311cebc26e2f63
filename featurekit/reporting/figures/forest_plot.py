"""The forest plot of the selected model's results in each cohort and in its subgroups."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...learning.metrics.intervals import Estimate
from ...support.display import capitalised
from ..cohort_results import CohortResults
from ..study import Study
from ..text.wording import brief, p_text, short
from .chart import GREY, Chart, cohort_colour, drawing

MOST_SUBGROUPS = 6
"""A column with more values is only in the supplement's tables."""
_MOST_PANELS = 3
# All lengths are in inches.
_ROW = 0.15
_LEAST_HEIGHT = 0.6
_WIDTH = 5.2
_WIDEST_PANEL = 2.3
_FIGURES = 0.95
"""The room for the figures to the right of a panel."""
_FONT = 7.5


class _Row(NamedTuple):
    """A whole cohort or a subgroup, with its `estimates`, or else the heading of a column, with its `p_values`."""

    name: str
    fill: str
    estimates: Mapping[str, Estimate] = {}
    p_values: Mapping[str, float] = {}
    is_cohort: bool = False


def _rows(study: Study, results: CohortResults, metrics: Sequence[str]) -> Iterator[_Row]:
    """Yield the row of one cohort, and then those of its subgroups that have a score."""
    fill = cohort_colour(results.slug, results.number)
    overall = {metric: results.overall(metric) for metric in metrics}
    yield _Row(short(results.title, 28), fill, overall, is_cohort=True)
    for by_column in study.subgroups.values():
        subgroups = by_column.by_cohort.get(results, [])
        scored = [each for each in subgroups if not all(math.isnan(each.metrics[name].score) for name in metrics)]
        if len(scored) > 1 and len(subgroups) <= MOST_SUBGROUPS:
            p_values = {test.metric: test.p for test in by_column.tests[results]}
            yield _Row(f"  {short(capitalised(by_column.column), 24)}", fill, p_values=p_values)
            for subgroup in scored:
                name = f"     {short(subgroup.value, 18)} (n = {subgroup.facts['images']:,})"
                yield _Row(name, fill, subgroup.metrics)


def _set_round_limits(axes: Axes) -> None:
    """Extend a panel to round numbers, with so few ticks that their labels cannot collide."""
    low, high = axes.dataLim.intervalx
    if low < high:
        ticks = MaxNLocator(nbins=2, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(low, high)
        if len(ticks) > 3:
            ticks = [tick for tick in ticks if tick in (ticks[0], 0, ticks[-1])]
        axes.set(xlim=(ticks[0], ticks[-1]), xticks=ticks)


def _draw_panel(axes: Axes, rows: Sequence[_Row], metric: str, title: str) -> None:
    """Draw one metric's estimates and intervals, with their figures to the right."""
    beside = axes.get_yaxis_transform()
    for place, row in enumerate(rows):
        estimate = row.estimates.get(metric)
        if metric in row.p_values:
            axes.text(
                1.06, place, p_text(row.p_values[metric]), transform=beside, va="center", size=_FONT, style="italic"
            )
        if estimate and not math.isnan(estimate.score):
            axes.plot([estimate.low, estimate.high], [place, place], color=row.fill, linewidth=1)
            axes.plot(
                estimate.score, place, "D" if row.is_cohort else "s", color=row.fill, markersize=3.5, clip_on=False
            )
            weight = "bold" if row.is_cohort else "normal"
            axes.text(1.06, place, brief(estimate), transform=beside, va="center", size=_FONT, weight=weight)
        if row.is_cohort and place:
            axes.axhline(place - 0.5, color=GREY, linewidth=0.5)
    axes.set(ylim=(len(rows) - 0.4, -0.6), yticks=[])
    axes.set_xlabel(title, size=8)
    axes.spines["left"].set_visible(False)
    axes.tick_params(labelsize=7)
    _set_round_limits(axes)
    axes.grid(axis="x")


def forest_plot(study: Study) -> Chart | None:
    """Draw a panel for each key metric. Return `None` if there is only one cohort, with no subgroups."""
    tables = study.presenter.tables
    metrics = list(dict.fromkeys([*study.presenter.verdict.tested_metrics(), *tables.key_metrics]))[:_MOST_PANELS]
    rows = [row for results in study.in_order for row in _rows(study, results, metrics)]
    if len(rows) == 1:
        return None
    step = min(_WIDTH / len(metrics), _WIDEST_PANEL)
    with drawing(step * len(metrics), max(_ROW * len(rows), _LEAST_HEIGHT), "") as (chart, first):
        for number, metric in enumerate(metrics):
            place = (number / len(metrics), 0, (1 - _FIGURES / step) / len(metrics), 1)
            axes = chart.add_axes(place) if number else first
            axes.set_position(place)
            _draw_panel(axes, rows, metric, capitalised(tables.overall_name(metric)))
        left = -1.5 / (step - _FIGURES)
        for line, row in enumerate(rows):
            weight = "bold" if row.is_cohort else "normal"
            first.text(
                left, line, row.name, transform=first.get_yaxis_transform(), va="center", size=_FONT, weight=weight
            )
    return chart
