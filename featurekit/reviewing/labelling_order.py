"""Choose the unlabelled images that would teach a model the most.

It runs k-means, weighted by uncertainty, and takes the image that is nearest to each centre. With no model yet, all
weights are equal, which gives typical images of every kind.
"""

import numpy as np

from ..support.arrays import Array
from ..support.parallel import single_threaded

_BATCH = 50


def labelling_order(embedding: Array, uncertainty: Array, groups: Array, seed: int) -> Array:
    """Return up to fifty of the rows, the most useful first, with one image for each patient."""
    from sklearn.cluster import KMeans

    if not len(embedding):
        return np.arange(0)
    weights = np.nan_to_num(uncertainty, nan=1) + 1e-6
    count = min(_BATCH, len(np.unique(embedding, axis=0)))
    with single_threaded():
        clusters = KMeans(count, n_init=1, random_state=seed).fit(embedding, sample_weight=weights)
    nearest = clusters.transform(embedding).argmin(axis=0)
    chosen = nearest[np.argsort(-np.bincount(clusters.labels_, weights, count), kind="stable")]
    return np.asarray(chosen[np.sort(np.unique(groups[chosen], return_index=True)[1])])
