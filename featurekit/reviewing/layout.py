"""Place images on a plane, so that similar ones lie close together."""

import numpy as np

from ..support.arrays import Array

_MOST_LANDMARKS = 2500
_PERPLEXITY = 30
_NEIGHBOURS = 5


def layout(embedding: Array) -> Array:
    """Return `(rows, 2)` places from 0 to 1, by t-SNE.

    In a large collection, t-SNE places a random sample. Each other image goes to the median place of its nearest
    images in that sample, with a little noise so that the points do not hide each other.
    """
    from sklearn.manifold import TSNE
    from sklearn.neighbors import NearestNeighbors

    random = np.random.default_rng(0)
    if len(embedding) <= _NEIGHBOURS or embedding.shape[1] < 2 or not np.ptp(embedding, axis=0).any():
        return random.random((len(embedding), 2))
    landmarks, others = np.split(random.permutation(len(embedding)), [_MOST_LANDMARKS])
    places = np.empty((len(embedding), 2))
    tsne = TSNE(perplexity=min(_PERPLEXITY, (len(landmarks) - 1) / 3), max_iter=500, random_state=0)
    places[landmarks] = tsne.fit_transform(embedding[landmarks])
    if len(others):
        search = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(embedding[landmarks])
        nearest = landmarks[search.kneighbors(embedding[others], return_distance=False)]
        noise = random.normal(0, 0.006 * np.ptp(places[landmarks]), (len(others), 2))
        places[others] = np.median(places[nearest], axis=1) + noise
    return np.asarray((places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9))
