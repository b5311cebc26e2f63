"""Figures of what a model depends on: its columns' importance, and its learning curve."""

import numpy as np

from ...evaluation.importance import Importance
from ...evaluation.learning_curve import LearningCurve
from ...learning.metrics.intervals import Limits
from ...support.display import capitalised
from ..text.wording import short, without_folders
from .chart import BLUE, GREY, INK, SIDE, Chart, colour, drawing, legend

_MOST_GROUPS = 20


def importance_plot(importance: Importance) -> Chart:
    """Draw a bar with its interval for each of the most important groups. Whole feature sets have another colour."""
    groups = importance.groups[:_MOST_GROUPS]
    places = np.arange(len(groups))
    scores, lows, highs = Limits.of(group.loss for group in groups)
    is_set = np.array([not group.columns for group in groups])
    title = "Permutation importance"
    if len(groups) < len(importance.groups):
        title += f" (top {len(groups)} of {len(importance.groups):,})"
    with drawing(3.2, max(0.5, 0.24 * len(groups)), title) as (chart, axes):
        kinds = ((is_set, colour(0), "a whole feature set"), (~is_set, BLUE, "a column, or correlated columns"))
        entries = [
            (axes.barh(places[own], scores[own], 0.7, color=fill), name) for own, fill, name in kinds if own.any()
        ]
        axes.hlines(places, lows, highs, color=INK, linewidth=0.9)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_yticks(places, [short(without_folders(group.name), 64) for group in groups], fontsize=8)
        change = "Fall" if importance.metric.sign > 0 else "Rise"
        axes.set(ylim=(len(groups) - 0.4, -0.6), xlabel=f"{change} in {importance.metric_name}")
        axes.locator_params("x", nbins=5)
        axes.grid(axis="x")
        if len(entries) > 1:
            legend(axes, entries, ncols=2)
    return chart


def curve_plot(curve: LearningCurve) -> Chart:
    """Draw the score and its 95% band against the number of training patients."""
    patients = [point.patients for point in curve.points]
    scores, lows, highs = Limits.of(point.score for point in curve.points)
    with drawing(SIDE + 1, SIDE, "Learning curve") as (chart, axes):
        axes.fill_between(patients, lows, highs, color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(patients, scores, "o-", color=BLUE, markersize=4)
        if lows.min() <= curve.chance <= highs.max():
            chance = axes.axhline(curve.chance, color=GREY, linewidth=0.8, linestyle="--")
            legend(axes, [(chance, curve.metric.chance_name)])
        axes.set(xlim=(0, 1.05 * patients[-1]), xlabel="Training patients", ylabel=capitalised(curve.metric_name))
        axes.locator_params(nbins=6)
        axes.grid()
    return chart
