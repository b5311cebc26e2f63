"""A feature matrix from a store, and from a NumPy file."""

import numpy as np
import psutil

import featurekit as fk

from . import timed


def save(store, spec, array):
    X = fk.open(store).load(spec).X
    np.save(array, X)
    return {"shape": X.shape, "bytes": X.nbytes}


def ours(store, spec):
    opened = fk.open(store)
    return {"before": psutil.Process().memory_info().rss, "seconds": timed(lambda: opened.load(spec))[0]}


def numpy(array):
    return {"seconds": timed(lambda: np.load(array))[0]}
