"""A snapshot's matrix, and the images that are nearest to one of its rows."""

import numpy as np

import featurekit as fk

from . import timed

SNAPSHOT = "benchmark"
_COUNT = 10
_QUERIES = 5


def take(store):
    opened = fk.open(store)
    if SNAPSHOT in opened.snapshots:
        opened.delete_snapshot(SNAPSHOT)
    opened.snapshot(SNAPSHOT)


def load(store, spec):
    opened = fk.open(store)
    return {"seconds": timed(lambda: opened.load(spec, snapshot=SNAPSHOT))[0]}


def similar(store, spec):
    """`first` includes loading the features. `seconds` is the best of the searches that follow."""
    import pandas  # noqa: F401  (a notebook has it already)

    opened = fk.open(store)
    ids = iter(opened.dataset().ids[:: 2 * _QUERIES])
    first, _ = timed(lambda: opened.similar(next(ids), _COUNT, features=spec))
    return {"first": first, "seconds": timed(lambda: opened.similar(next(ids), _COUNT, features=spec), _QUERIES)[0]}


def brute_force(array):
    """`first` includes reading the file, standardising it and fitting."""
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import StandardScaler

    def prepared():
        X = StandardScaler(copy=False).fit_transform(np.load(array))
        search = NearestNeighbors(n_neighbors=_COUNT + 1, algorithm="brute").fit(X)
        search.kneighbors(X[:1])
        return X, search

    first, (X, search) = timed(prepared)
    return {"first": first, "seconds": timed(lambda: search.kneighbors(X[1:2]), _QUERIES)[0]}
