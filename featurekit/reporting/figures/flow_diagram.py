"""The flow diagram of included and excluded images."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ..cohort_results import CohortResults
from ..flow import ImageFlow
from ..tables.characteristics import patient_count
from ..text.wording import count_of, short
from .chart import GREY, INK, Chart, cohort_colour, drawing

# All lengths are in inches.
_COLUMN = 3.2
_GUTTER = 0.25
_MOST_ACROSS = 2
_LINE = 0.145
_PADDING = 0.06
_ARROW = 0.14
_CHARACTER = 0.058
_EXCLUSIONS_LEFT = 0.85
_MOST_CLASSES = 5


class _Box(NamedTuple):
    """A box whose first line is in bold."""

    lines: list[str]
    left: float
    width: float
    edge: str = GREY

    @property
    def height(self) -> float:
        return len(self.lines) * _LINE + 2 * _PADDING


class _Column(NamedTuple):
    """The boxes of one dataset, from top to bottom. The analysed parts stand side by side."""

    assessed: _Box
    excluded: _Box
    analysed: list[_Box]


def _box(lines: Sequence[str], left: float, width: float, edge: str = GREY) -> _Box:
    """Make a box, wrapping each line after the first to its width."""
    characters = int((width - 2 * _PADDING) / _CHARACTER)
    heading, *others = lines
    wrapped = [part for line in others for part in textwrap.wrap(line, characters, subsequent_indent="   ")]
    return _Box([short(heading, characters - 4), *wrapped], left, width, edge)


def _analysed(results: CohortResults) -> list[str]:
    """Count a cohort's images, its patients if they are known, and its classes if they are few."""
    plan = results.run.plan
    patients = patient_count(plan, results.images)
    images = count_of(len(results.images), "image")
    lines = [results.cohort, f"{images} of {count_of(patients, 'patient')}" if patients else images]
    counts = results.target.counts(plan.y[results.images])
    if len(counts) <= _MOST_CLASSES:
        lines += [f"{count:,} “{short(name, 22)}”" for name, count in counts.items()]
    return lines


def _column(flow: ImageFlow) -> _Column:
    exclusions = [f"{count:,} {short(reason, 90)}" for reason, count in flow.exclusions.items()]
    width = (_COLUMN + _ARROW) / len(flow.cohorts)
    return _Column(
        _box([f"{count_of(flow.assessed, 'image')} assessed"], 0, _COLUMN),
        _box([f"{flow.excluded:,} excluded", *exclusions], _EXCLUSIONS_LEFT, _COLUMN - _EXCLUSIONS_LEFT),
        [
            _box(_analysed(results), number * width, width - _ARROW, cohort_colour(results.slug, results.number))
            for number, results in enumerate(flow.cohorts)
        ],
    )


def _draw_box(axes: Axes, box: _Box, left: float, top: float) -> None:
    left += box.left
    axes.add_patch(Rectangle((left, top), box.width, box.height, fill=False, edgecolor=box.edge, clip_on=False))
    for number, line in enumerate(box.lines):
        middle = top + _PADDING + (number + 0.5) * _LINE
        axes.text(left + _PADDING, middle, line, va="center", fontsize=8, fontweight="normal" if number else "bold")


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    style = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0, "mutation_scale": 7}
    axes.annotate("", end, start, arrowprops=style)


def _levels(row: Sequence[_Column]) -> tuple[float, float, float]:
    """Return how far below the top of a row its exclusions start, its analysed parts start, and it ends."""
    exclusions = row[0].assessed.height + _ARROW
    analysed = exclusions + max(column.excluded.height for column in row) + 2 * _ARROW
    return exclusions, analysed, analysed + max(box.height for column in row for box in column.analysed)


def _draw_column(axes: Axes, column: _Column, left: float, top: float, levels: tuple[float, float, float]) -> None:
    """Draw one dataset's boxes, and the arrows between them."""
    exclusions, analysed, _ = (top + level for level in levels)
    stem = _EXCLUSIONS_LEFT / 2
    _draw_box(axes, column.assessed, left, top)
    _draw_box(axes, column.excluded, left, exclusions)
    branch = exclusions + _PADDING + _LINE / 2
    _arrow(axes, (left + stem, branch), (left + _EXCLUSIONS_LEFT, branch))
    fork = analysed - _ARROW
    ends = [left + stem + box.left for box in column.analysed]
    axes.plot([ends[0], ends[0], ends[-1]], [top + column.assessed.height, fork, fork], color=INK, linewidth=0.8)
    for box, end in zip(column.analysed, ends, strict=True):
        _arrow(axes, (end, fork), (end, analysed))
        _draw_box(axes, box, left, analysed)


def flow_diagram(flows: Sequence[ImageFlow]) -> Chart:
    """Draw a column for each dataset: the images that were assessed, those excluded, and those analysed."""
    columns = list(map(_column, flows))
    rows = [columns[start : start + _MOST_ACROSS] for start in range(0, len(columns), _MOST_ACROSS)]
    width = len(rows[0]) * (_COLUMN + _GUTTER) - _GUTTER
    height = sum(_levels(row)[-1] + _GUTTER for row in rows) - _GUTTER
    with drawing(width, height, "") as (chart, axes):
        axes.set(xlim=(0, width), ylim=(height, 0))
        axes.set_axis_off()
        top = 0.0
        for row in rows:
            levels = _levels(row)
            for number, column in enumerate(row):
                _draw_column(axes, column, number * (_COLUMN + _GUTTER), top, levels)
            top += levels[-1] + _GUTTER
    return chart
