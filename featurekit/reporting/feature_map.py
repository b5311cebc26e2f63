"""The winner's features on their first two principal components."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogue import FeatureSet, resolve
from ..data import library
from ..data.text import unify
from ..encoding import encode_in_parallel
from ..errors import FeaturekitError
from ..evaluation.folds import Scaling, join_scaled
from ..evaluation.plan import Plan
from ..evaluation.result import BenchResult
from ..parallel import single_threaded
from ..plugin import Array
from ..store import Archive
from .chart import GREY, Chart, colour, drawing, legend
from .text import short

MOST_POINTS = 2000
_MOST_COLOURS = 10
_MOST_TO_LEARN_FROM = 300


@dataclass(frozen=True)
class Projection:
    rows: Array
    """Positions in the plan, in a random order, so that no class is drawn over another."""
    points: Array
    shares: Array
    """Of the training images' variance, on each axis."""


def benched_set(archive: Archive, result: BenchResult, spec: str) -> FeatureSet:
    """One of the run's feature sets, if its spec still means what it did."""
    found = resolve(archive, spec)
    if found.version != result.about["sets"][spec]:
        raise FeaturekitError(f"{spec} has changed since the bench; extract it and run `featurekit bench` again")
    return found


def _values(archive: Archive, found: FeatureSet, plan: Plan, rows: Array, training: Array, jobs: int | None) -> Array:
    keys = plan.table["key"][rows].tolist()
    if found.provided:
        datasets = [library.current(archive, name, jobs) for name in plan.datasets]
        masked = {key: own for each in datasets for key, own in zip(each.keys, found.keys(each), strict=True)}
        keys = [masked.get(key, key) for key in keys]
    values = found.rows.take(keys)
    if encoder := found.encoder:
        with single_threaded():
            state = encoder.fit([values[row] for row in training[:_MOST_TO_LEARN_FROM]], plan.scheme.seed)
        values = encode_in_parallel(encoder, state, values, jobs)
    return np.asarray(values)


def project(archive: Archive, result: BenchResult, jobs: int | None = None) -> Projection:
    """Scales, codebooks and axes are learned from training images, and test images are placed on them."""
    from sklearn.utils.extmath import randomized_svd

    plan = result.plan
    rows = np.random.default_rng(plan.scheme.seed).permutation(len(plan.y))[:MOST_POINTS]
    training = np.flatnonzero(plan.table["part"][rows] == "")
    sets = [benched_set(archive, result, spec) for spec in result.about["fusions"][result.winner.cell.features]]
    blocks = [_values(archive, found, plan, rows, training, jobs) for found in sets]
    joined = join_scaled([Scaling.fit(block[training]) for block in blocks], blocks)
    joined = np.pad(joined, ((0, 0), (0, 1)))  # a single column still gives two axes
    with single_threaded():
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
