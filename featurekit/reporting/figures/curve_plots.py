"""Curves for each class or finding: ROC, precision–recall, calibration, and the decision curve."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D, Transform
from sklearn.metrics import precision_recall_curve, roc_curve

from ...support.arrays import Array
from ..cohort_results import CohortResults
from ..text.wording import short
from .chart import GREY, INK, LINE, SIDE, Chart, cohort_colour, colour, drawing, legend
from .curve_data import Contrast, calibration_bins, net_benefit, roc_band

_PANEL = 1.08
_MOST_ACROSS = 5
_STEP_ACROSS = 1.22
_STEP_DOWN = 1.36
_RATES = np.linspace(0, 1, 101)
_DIAGONAL = (0.0, 1.0)
_LINE_HEIGHT = 0.115
_ROC_AXES = ("1 − specificity", "Sensitivity")
_CALIBRATION_AXES = ("Predicted probability", "Observed proportion")


class CurveStyle(NamedTuple):
    """How the curves of several classes or findings share a figure."""

    most_overlaid: int
    """Up to this many curves share one pair of axes. If there are more, each has a small panel."""
    colour_by_cohort: bool = False
    """Whether an overlaid curve takes the colour of its cohort, instead of that of its class."""


class _Curve(NamedTuple):
    """The points and annotations of one curve. `figures` is the text beside its name, such as its AUC."""

    across: Array
    up: Array
    figures: str
    chance: tuple[float, float] = _DIAGONAL
    """The heights of the dashed line at the left and at the right."""
    band: Array | None = None
    """Two rows of heights, at `_RATES`."""
    bars: Array | None = None
    """Two rows of heights, at `across`."""
    point: tuple[float, float] | None = None
    """Where the threshold lies."""
    reach: float = 1
    """Where both axes end, if it has a panel to itself."""


class _Line(NamedTuple):
    """A curve with its name in the legend, and its colour."""

    name: str
    curve: _Curve
    fill: str


_CurveMaker: TypeAlias = Callable[[CohortResults, Contrast], _Curve]


def _draw(axes: Axes, curve: _Curve, fill: str, place: Transform, size: float) -> Line2D:
    """Draw one curve through the transform `place`, with lines scaled by `size`, and return its line."""
    axes.plot([0, curve.reach], curve.chance, color=GREY, linewidth=0.8, linestyle="--", transform=place)
    if curve.band is not None:
        axes.fill_between(_RATES, *curve.band, color=fill, alpha=0.16, linewidth=0, transform=place)
    if curve.bars is not None:
        axes.vlines(curve.across, *curve.bars, color=fill, linewidth=0.8, alpha=0.6, transform=place)
    style = "-" if curve.bars is None else "o-"
    [line] = axes.plot(curve.across, curve.up, style, color=fill, lw=1.6 * size, ms=3.5 * size, transform=place)
    if curve.point:
        axes.plot(*curve.point, "o", mfc="white", mec=INK, mew=1.3, ms=6 * size, zorder=4, transform=place)
    return line


def _cohort_colour(results: CohortResults) -> str:
    return cohort_colour(results.slug, results.number)


def _overlaid(title: str, lines: Sequence[_Line], axis_labels: tuple[str, str]) -> Chart:
    """Draw some curves on one pair of axes, with a legend."""
    with drawing(SIDE, SIDE, title) as (chart, axes):
        entries = []
        for name, curve, fill in lines:
            line = _draw(axes, curve._replace(reach=1, chance=_chance_to_one(curve)), fill, axes.transData, 1)
            entries.append((line, f"{name}: {curve.figures}"))
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=axis_labels[0], ylabel=axis_labels[1])
        axes.grid()
        if entries:
            legend(axes, entries, fontsize=8)
        else:
            axes.text(0.02, 0.9, "A curve needs two classes.")
    return chart


def _chance_to_one(curve: _Curve) -> tuple[float, float]:
    """Return the ends of the chance line when it is extended to axes that run to 1."""
    return curve.chance[0] / curve.reach, curve.chance[1] / curve.reach


def _panels(title: str, panels: dict[str, list[_Line]], axis_labels: tuple[str, str]) -> Chart:
    """Draw a small square for each class or finding. They share one `Axes`, as each would cost as much as a figure."""
    columns = min(len(panels), _MOST_ACROSS)
    most_lines = max(map(len, panels.values()))
    step_down = _STEP_DOWN + most_lines * _LINE_HEIGHT
    width = columns * _STEP_ACROSS
    height = -(-len(panels) // columns) * step_down
    scale = _PANEL * (1.4 if columns < 4 else 1)
    with drawing(width * scale, height * scale, title) as (chart, axes):
        entries = {}
        for number, (name, lines) in enumerate(panels.items()):
            row, column = divmod(number, columns)
            corner = Affine2D().translate(column * _STEP_ACROSS + 0.1, height - (row + 1) * step_down + 0.14)
            square = corner + axes.transData
            reach = max(line.curve.reach for line in lines)
            axes.plot([0, 1, 1, 0, 0], [0, 0, 1, 1, 0], color=LINE, linewidth=0.8, transform=square)
            top = 1.05 + most_lines * _LINE_HEIGHT
            axes.text(0, top, short(name, 20), fontsize=7.5, fontweight="bold", transform=square)
            for place, (cohort, curve, fill) in enumerate(lines, 1):
                entries[cohort] = _draw(axes, curve, fill, Affine2D().scale(1 / reach) + square, 0.75)
                figures = curve.figures.replace("intercept", "int.")
                ink = fill if most_lines > 1 else INK
                axes.text(0, top - place * _LINE_HEIGHT, figures, fontsize=7, color=ink, transform=square)
            for text, at, side in (("0", 0, "left"), (f"{reach:g}", 1, "right")):
                axes.text(at, -0.03, text, fontsize=6.5, ha=side, va="top", transform=square)
            axes.text(-0.03, 1, f"{reach:g}", fontsize=6.5, ha="right", va="top", transform=square)
        axes.set(xlim=(0, width), ylim=(0, height), xticks=[], yticks=[], xlabel=axis_labels[0], ylabel=axis_labels[1])
        axes.spines[:].set_visible(False)
        if len(entries) > 1:
            legend(axes, [(line, cohort) for cohort, line in entries.items()], below=0.28, ncols=2, fontsize=8)
    return chart


def _of_one_cohort(results: CohortResults, make: _CurveMaker, axis_labels: tuple[str, str], style: CurveStyle) -> Chart:
    """Draw the curve that `make` gives for each class or finding of one cohort."""
    curves = {contrast: make(results, contrast) for contrast in results.contrasts}
    own = _cohort_colour(results)
    if len(curves) > style.most_overlaid:
        panels = {contrast.name: [_Line(results.title, curve, own)] for contrast, curve in curves.items()}
        return _panels(results.title, panels, axis_labels)
    lines = [
        _Line(short(contrast.name, 22), curve, own if style.colour_by_cohort else colour(contrast.column))
        for contrast, curve in curves.items()
    ]
    return _overlaid(results.title, lines, axis_labels)


def _of_all_cohorts(all_results: Sequence[CohortResults], make: _CurveMaker, axis_labels: tuple[str, str]) -> Chart:
    """Draw the cohorts' curves over each other, in a panel for each class or finding if there are several."""
    panels: dict[str, list[_Line]] = {}
    for results in all_results:
        for contrast in results.contrasts:
            line = _Line(short(results.title, 34), make(results, contrast), _cohort_colour(results))
            panels.setdefault(contrast.name, []).append(line)
    if len(panels) > 1:
        return _panels("", panels, axis_labels)
    [lines] = panels.values()
    return _overlaid("", lines, axis_labels)


def _roc_curve(results: CohortResults, contrast: Contrast) -> _Curve:
    """Return an ROC curve with its 95% band and its operating point."""
    false, true, _ = roc_curve(contrast.positive, contrast.ranks, sample_weight=contrast.weights)
    area, sensitivity, specificity = (
        results.of(name, contrast.column).score for name in ("AUC", "sensitivity", "specificity")
    )
    band = roc_band(contrast, _RATES, results.predictions.cases.inflation, results.run.plan.scheme.seed)
    return _Curve(false, true, f"AUC {area:.3f}", band=band, point=(1 - specificity, sensitivity))


def _precision_recall_curve(results: CohortResults, contrast: Contrast) -> _Curve:
    """Return a precision–recall curve as steps, whose area is the average precision."""
    precision, recall, _ = precision_recall_curve(contrast.positive, contrast.ranks, sample_weight=contrast.weights)
    names = "average precision", "sensitivity", "PPV" if "PPV" in results.metrics else "precision"
    area, found, right = (results.of(name, contrast.column).score for name in names)
    steps = np.repeat(recall, 2)[1:-1], np.repeat(precision[:-1], 2)
    return _Curve(*steps, f"AP {area:.3f}", (contrast.prevalence,) * 2, point=(found, right) if found else None)


def _calibration_curve(results: CohortResults, contrast: Contrast) -> _Curve:
    """Return the observed proportion of positives against their mean probability, with 95% intervals."""
    means, proportions = zip(*calibration_bins(contrast, results.probabilities(contrast)), strict=True)
    seen, *ends = np.array([[proportion.score, proportion.low, proportion.high] for proportion in proportions]).T
    slope, intercept = (term.score for term in results.calibrations[contrast.column])
    figures = f"slope {'n/a' if np.isnan(slope) else f'{slope:z.2f}'}, intercept {intercept:z.2f}"
    reach = float(np.ceil(10 * max(*means, *ends[1])) / 10)
    return _Curve(np.array(means), seen, figures, (0, reach), bars=np.array(ends), reach=reach)


def roc(results: CohortResults, style: CurveStyle) -> Chart:
    """Draw the ROC curve of each class or finding in one cohort."""
    return _of_one_cohort(results, _roc_curve, _ROC_AXES, style)


def precision_recall(results: CohortResults, style: CurveStyle) -> Chart:
    """Draw the precision–recall curve of each class or finding in one cohort."""
    return _of_one_cohort(results, _precision_recall_curve, ("Recall (sensitivity)", "Precision (PPV)"), style)


def calibration(results: CohortResults, style: CurveStyle) -> Chart:
    """Draw the calibration curve of each class or finding in one cohort."""
    return _of_one_cohort(results, _calibration_curve, _CALIBRATION_AXES, style)


def cohort_rocs(all_results: Sequence[CohortResults]) -> Chart:
    """Draw the ROC curves of several cohorts in one figure."""
    return _of_all_cohorts(all_results, _roc_curve, _ROC_AXES)


def cohort_calibrations(all_results: Sequence[CohortResults]) -> Chart:
    """Draw the calibration curves of several cohorts in one figure."""
    return _of_all_cohorts(all_results, _calibration_curve, _CALIBRATION_AXES)


def decision_curve(results: CohortResults) -> Chart:
    """Draw the net benefit of acting above each probability, beside acting on every image and on none."""
    thresholds = _RATES[1:-1]
    with drawing(SIDE, SIDE, results.title) as (chart, axes):
        axes.set(xlim=(0, 1), xlabel="Threshold probability", ylabel="Net benefit")
        axes.grid()
        for contrast in results.contrasts:
            of_model, on_all = (
                net_benefit(contrast, probabilities, thresholds)
                for probabilities in (results.probabilities(contrast), np.ones(len(contrast.rows)))
            )
            [everyone] = axes.plot(thresholds, on_all, color=GREY, linewidth=1.1, linestyle="--")
            nobody = axes.axhline(0, color=INK, linewidth=0.8)
            [model] = axes.plot(thresholds, of_model, color=_cohort_colour(results), linewidth=1.6)
            axes.set_ylim(-0.2 * contrast.prevalence, 1.05 * contrast.prevalence)
            entries = [(model, "The model"), (everyone, "Treat all"), (nobody, "Treat none")]
            legend(axes, entries, ncols=3, columnspacing=0.8)
        if not results.contrasts:
            axes.text(0.02, 0.9, "A curve needs two classes.")
    return chart
