"""A feature matrix from a store, and from a NumPy file."""

import os
from collections import deque
from pathlib import Path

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


def look(folder):
    """The least that any check of every file costs: one `stat` of each."""
    paths = list(map(str, Path(folder).glob("*/*")))
    return {"seconds": timed(lambda: deque(map(os.stat, paths), 0), rounds=3)[0]}


def numpy(array):
    return {"seconds": timed(lambda: np.load(array))[0]}
