"""Score how unlike the other images each one looks, by the distance to its nearest neighbours."""

import numpy as np

from ..learning.estimators.gram_matrices import squared_lengths
from ..learning.pipeline import Rows
from ..support.arrays import Array
from ..support.parallel import batched, run_tasks
from .features import ReviewFeatures

_NEIGHBOURS = 10
_CHUNK = 1024


def outlier_scores(features: ReviewFeatures, jobs: int | None) -> Array:
    """Return each row's mean distance to its ten nearest images of other patients, over the median of those distances.

    A detector's columns are left out, since they measure disease, and a sick patient is no outlier.
    """
    pipeline = features.pipeline()
    sample = features.sample()
    references = Rows(pipeline, features.take(sample), reused=False).kernel_rows.scaled
    lengths = squared_lengths(references)
    count = min(_NEIGHBOURS, len(sample))

    def distances(rows: range) -> Array:
        chosen = np.array(rows)
        own = Rows(pipeline, features.take(chosen), reused=False).kernel_rows.scaled
        squares = squared_lengths(own)[:, None] + lengths - 2 * own @ references.T
        squares[features.groups[chosen, None] == features.groups[sample]] = np.inf
        nearest = np.sqrt(np.partition(squares, count - 1)[:, :count].clip(0))
        return np.asarray(np.ma.masked_invalid(nearest).mean(axis=1).filled(0))

    means = np.concatenate(list(run_tasks(distances, batched(range(len(features)), _CHUNK), jobs)))
    return np.asarray(means / (np.median(means) or 1))


def are_outliers(scores: Array) -> Array:
    """Mark the scores beyond Tukey's outer fence, which is three interquartile ranges above the third quartile."""
    first, third = np.nanquantile(scores, [0.25, 0.75])
    return np.asarray(scores > third + 3 * (third - first))
