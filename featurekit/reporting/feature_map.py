"""The winner's features on their first two principal components, coloured by a column."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ..datasets import records
from ..evaluation.cells import BenchedSet
from ..evaluation.plan import Plan
from ..evaluation.run import Run, unchanged_set
from ..learning.pipeline import Pipeline, Rows, encode_block
from ..plugin import Array
from ..store import Archive
from ..support.parallel import single_threaded
from ..support.text import unify
from .chart import GREY, Chart, colour, drawing, legend
from .text import short

MOST_POINTS = 2000
_MOST_TO_LEARN_FROM = 300
_MOST_COLOURS = 10


class Projection(NamedTuple):
    rows: Array
    """Positions in the plan, in a random order, so that no class is drawn over another."""
    points: Array
    shares: Array
    """The share of the training images' variance on each axis."""


def project(archive: Archive, run: Run, jobs: int | None = None) -> Projection:
    """Scales, codebooks and axes are learned from training images, and test images are placed on them."""
    plan, sets = run.plan, run.winner.cell.sets
    rows = np.random.default_rng(plan.scheme.seed).permutation(len(plan.y))[:MOST_POINTS]
    training = np.flatnonzero(plan.table["part"][rows] == "")
    datasets = [records.current(archive, name, jobs) for name in plan.datasets]

    def block(benched: BenchedSet) -> Array:
        stored = unchanged_set(archive, benched)
        row_keys = {key: own for each in datasets for key, own in zip(each.keys, stored.keys(each), strict=True)}
        values = stored.rows.take([row_keys.get(key, key) for key in plan.table["key"][rows]])
        return encode_block(stored.encoder, values, training[:_MOST_TO_LEARN_FROM], plan.scheme.seed, jobs).matrix

    blocks = list(map(block, sets))
    with single_threaded():
        pipeline = Pipeline.fit([each[training] for each in blocks], [benched.components for benched in sets])
        joined = np.pad(Rows(pipeline, blocks).scaled, ((0, 0), (0, 1)))  # a single column still gives two axes
        _, strengths, axes = randomized_svd(joined[training], 2, random_state=0)
    return Projection(rows, joined @ axes.T, strengths**2 / (np.square(joined[training]).sum() or 1))


def feature_map(plan: Plan, projection: Projection, by: str) -> Chart:
    """The commonest values of a column have a colour each, and the others share grey."""
    values = np.array(unify(plan.column(by)[projection.rows].tolist()), object)
    common = sorted(value for value, _ in Counter(filter(None, values)).most_common(_MOST_COLOURS))
    fills = {value: colour(number) for number, value in enumerate(common)}
    names = {fills[value]: short(value, 40) for value in common}
    if set(values) - set(common):
        names[GREY] = "other or unknown"
    with drawing(3.2, 3.0, f"By {by}") as (chart, axes):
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
        entries = [(axes.plot([], [], "o", color=fill, markersize=5)[0], name) for fill, name in names.items()]
        legend(axes, entries, ncols=1 if max(map(len, names.values())) > 22 else 2, handletextpad=0)
    return chart
