"""A scatter plot of the winner's features, coloured by a column."""

from collections import Counter
from typing import Any

import numpy as np

from ..data.text import unify
from ..evaluation.plan import Plan
from .chart import GREY, Chart, colour, drawing, legend
from .projection import Projection
from .text import short

_MOST_COLOURS = 10


def feature_map(plan: Plan, projection: Projection, by: str) -> Chart:
    """The commonest values of a column have a colour each, and the others share grey."""
    values = np.array(unify(plan.column(by)[projection.rows].tolist()), object)
    common = sorted(value for value, _ in Counter(filter(None, values)).most_common(_MOST_COLOURS))
    fills = {value: colour(number) for number, value in enumerate(common)}
    names = {fills[value]: short(value, 40) for value in common}
    if set(values) - set(common):
        names[GREY] = "other or unknown"
    with drawing(3.2, 3.0, f"By {by}", names.values()) as (chart, axes):
        few = len(values) < 400
        axes.scatter(
            projection.points[:, 0],
            projection.points[:, 1],
            s=16 if few else 6,
            c=[fills.get(value, GREY) for value in values],
            alpha=0.7,
            linewidths=0,
            rasterized=not few,
        )
        across, up = (f"Component {n} ({share:.0%} of the variance)" for n, share in enumerate(projection.shares, 1))
        axes.set(xlabel=across, ylabel=up)
        axes.locator_params(nbins=5)
        entries: list[tuple[Any, str]] = [
            (axes.plot([], [], "o", color=fill, markersize=5)[0], name) for fill, name in names.items()
        ]
        legend(axes, entries, ncols=1 if max(map(len, names.values())) > 22 else 2, handletextpad=0)
    return chart
