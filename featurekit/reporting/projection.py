"""The winner's features on their first two principal components."""

from dataclasses import dataclass

import numpy as np

from ..catalogue import FeatureSet
from ..data import library
from ..encoding import encode_in_parallel
from ..evaluation.folds import Scaling, join_scaled
from ..evaluation.plan import Plan
from ..evaluation.result import BenchResult
from ..parallel import single_threaded
from ..plugin import Array
from ..store import Archive
from .benched import benched_set, winning_blocks

MOST_POINTS = 2000
_MOST_TO_LEARN_FROM = 300


@dataclass(frozen=True)
class Projection:
    rows: Array
    """Positions in the plan, in a random order, so that no class is drawn over another."""
    points: Array
    shares: Array
    """Of the training images' variance, on each axis."""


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
    specs, components = zip(*winning_blocks(result), strict=True)
    blocks = [_values(archive, benched_set(archive, result, spec), plan, rows, training, jobs) for spec in specs]
    with single_threaded():
        joined = join_scaled(list(map(Scaling.fit, (block[training] for block in blocks), components)), blocks)
        joined = np.pad(joined, ((0, 0), (0, 1)))  # a single column still gives two axes
        _, strengths, axes = randomized_svd(joined[training], 2, random_state=0)
    return Projection(rows, joined @ axes.T, strengths**2 / (np.square(joined[training]).sum() or 1))
