"""The model's features on their first two principal components, and how well they reveal an image's origin."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ...datasets import records
from ...datasets.tables.columns import UNKNOWN, band_order, bands
from ...evaluation.cells import BenchedSet
from ...evaluation.plan import Plan
from ...evaluation.run import Run, unchanged_set
from ...learning.estimators import ESTIMATORS
from ...learning.metrics.definitions import AUC, estimate
from ...learning.metrics.intervals import VALIDATION_INFLATION, Estimate
from ...learning.pipeline import Pipeline, Rows, TrainingRows, encode_block
from ...learning.targets import MulticlassTarget
from ...store import Archive
from ...support.arrays import Array
from ...support.parallel import single_threaded
from ..presenters import presenter_for
from ..text.wording import short
from .chart import GREY, SIDE, Chart, cohort_colour, colour, drawing, legend

MOST_TO_SEPARATE = 600
SEPARATION_FOLDS = 5
MOST_POINTS = 2000
_MOST_TO_LEARN_FROM = 300
_MOST_COLOURS = 10


class Projection(NamedTuple):
    """A sample of the images, placed on the first two principal components of their features."""

    rows: Array
    """Positions in the plan, in a random order, so that no class is drawn over another."""
    points: Array
    shares: Array
    """The share of the training images' variance on each axis."""
    features: Array
    """The scaled features of `rows`."""


def _evenly(values: Array, order: Array, most: int) -> Array:
    """Choose up to `most` rows of `order`, in that order, with the values as evenly represented as possible."""
    turns = np.empty(len(order), int)
    for value in set(values[order]):
        own = values[order] == value
        turns[own] = np.arange(own.sum())
    return order[np.sort(np.argsort(turns, kind="stable")[:most])]


def project(archive: Archive, run: Run, jobs: int | None = None) -> Projection:
    """Place the images on two principal axes. Codebooks, pipeline and axes are fitted on training images alone."""
    plan = run.plan
    sets = run.winner.cell.sets_of(run.winner.candidate)
    order = np.random.default_rng(plan.scheme.seed).permutation(len(plan.y))
    rows = _evenly(plan.table["part"], order, MOST_POINTS)
    training = np.flatnonzero(plan.table["part"][rows] == "")
    datasets = [records.current(archive, name, jobs) for name in plan.datasets]

    def block(benched: BenchedSet) -> Array:
        stored = unchanged_set(archive, benched)
        row_keys = {key: own for each in datasets for key, own in zip(each.keys, stored.keys(each), strict=True)}
        values = stored.rows.take([row_keys.get(key, key) for key in plan.table["key"][rows]])
        return encode_block(stored.encoder, values, training[:_MOST_TO_LEARN_FROM], plan.scheme.seed, jobs).matrix

    blocks = list(map(block, sets))
    with single_threaded():
        steps = [benched.steps for benched in sets]
        pipeline = Pipeline.fit(steps, [values[training] for values in blocks], plan.y[rows[training]], plan.target)
        joined = np.pad(Rows(pipeline, blocks).scaled, ((0, 0), (0, 1)))  # a single column still gives two axes
        _, strengths, axes = randomized_svd(joined[training], 2, random_state=0)
    return Projection(rows, joined @ axes.T, strengths**2 / (np.square(joined[training]).sum() or 1), joined[:, :-1])


def separation(plan: Plan, projection: Projection, by: str) -> Estimate | None:
    """Return the cross-validated mean AUC with which a linear model tells a column's values apart.

    `None` unless two values have enough groups.
    """
    values = plan.column(by)[projection.rows]
    groups = plan.groups[projection.rows]
    enough = [value for value in set(values) - {""} if len(set(groups[values == value])) >= SEPARATION_FOLDS]
    if len(enough) < 2:
        return None
    rows = _evenly(values, np.flatnonzero(np.isin(values, enough)), MOST_TO_SEPARATE)
    target = MulticlassTarget(sorted(enough))
    y = np.searchsorted(np.array(target.classes, object), values[rows])
    features = projection.features[rows]
    folds = target.assign_folds(y, groups[rows], [1 / SEPARATION_FOLDS] * SEPARATION_FOLDS, plan.scheme.seed)
    scores = np.zeros((len(y), len(enough)))
    with single_threaded():
        for held in (folds == fold for fold in np.unique(folds)):
            seen, numbers = np.unique(y[~held], return_inverse=True)
            fold_target = MulticlassTarget([target.classes[number] for number in seen])
            train = TrainingRows([features[~held]], numbers, fold_target, plan.scheme.seed)
            predictor = ESTIMATORS["ridge"].fit(train, {"alpha": 0.1}).predictor
            scores[np.ix_(held, seen)] = predictor(Rows(train.pipeline, [features[held]]))
    return estimate(AUC, target.cases(y, groups[rows], inflation=VALIDATION_INFLATION), scores)


def _values(plan: Plan, by: str) -> list[str]:
    """Return the value of a column that colours each image. Numbers are banded."""
    if by == "label":
        return presenter_for(plan.target).figures.map_labels(plan)
    values: list[str] = plan.column(by).tolist()
    return values if by == "dataset" else ["" if band == UNKNOWN else band for band in bands(values)]


def feature_map(plan: Plan, projection: Projection, by: str) -> Chart:
    """Draw the map. The commonest values of a column have a colour each, and the others share grey."""
    values = np.array(_values(plan, by), object)[projection.rows]
    common = band_order(value for value, _ in Counter(filter(None, values)).most_common(_MOST_COLOURS))
    if by == "dataset":
        fills = {plan.datasets[0]: cohort_colour("validation")}
        fills |= {name: cohort_colour("external", number) for number, name in enumerate(plan.cohorts)}
    elif by == "label":  # a class has the colour of its curves
        own = plan.classes if set(common) <= set(plan.classes) and len(plan.classes) <= _MOST_COLOURS else common
        fills = {value: colour(own.index(value)) for value in common}
    else:  # from the other end of the palette, so that a source is not taken for a class
        fills = {value: colour(-1 - number) for number, value in enumerate(common)}
    names = {fill: short(value, 40) for value, fill in fills.items()}
    if set(values) - set(common):
        names[GREY] = "other or unknown"
    with drawing(SIDE, SIDE, f"By {by}") as (chart, axes):
        few = len(values) < 400
        axes.scatter(
            projection.points[:, 0],
            projection.points[:, 1],
            s=12 if few else 4,
            c=[fills.get(value, GREY) for value in values],
            alpha=0.7,
            linewidths=0,
            rasterized=not few,
        )
        across, up = (f"Component {n} ({share:.0%} of variance)" for n, share in enumerate(projection.shares, 1))
        axes.set(xlabel=across, ylabel=up)
        axes.locator_params(nbins=5)
        entries = [(axes.plot([], [], "o", color=fill, markersize=5)[0], name) for fill, name in names.items()]
        legend(axes, entries, ncols=1 if max(map(len, names.values())) > 14 else 2, handletextpad=0)
    return chart
