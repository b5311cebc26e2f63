"""Turn an index of the kinds that pandas and AnnData take into positions."""

from typing import Any

import numpy as np

from ..support.arrays import Array
from ..support.text import some


def positions_of(index: Any, names: Array, noun: str) -> Array:
    """Return the positions among `names` that a mask, a slice, positions or names select.

    >>> names = np.array(["a", "b", "c"])
    >>> [positions_of(index, names, "image").tolist() for index in (["c", "a"], -1, [True, False, True])]
    [[2, 0], [2], [0, 2]]
    """
    every = np.arange(len(names))
    if isinstance(index, slice) or index is ...:
        return np.asarray(every[index])
    if hasattr(index, "iloc") and index.ndim == 1 and index.dtype.kind == "b":
        index = _aligned(index, names, noun)
    wanted = np.atleast_1d(index)
    if wanted.dtype.kind in "OT":
        wanted = np.array(wanted.tolist())
    if not wanted.size:
        return every[:0]
    if wanted.ndim != 1 or wanted.dtype.kind not in "biuU":
        raise TypeError(f"select {noun}s by a boolean mask, a slice, positions or names, not by {wanted.dtype} values")
    if wanted.dtype.kind == "U":
        return _named(wanted.tolist(), names, noun)
    if wanted.dtype.kind == "b" and len(wanted) != len(names):
        raise IndexError(f"the mask has {len(wanted)} values, but there are {len(names)} {noun}s")
    return np.asarray(every[wanted])


def _aligned(mask: Any, names: Array, noun: str) -> Array:
    """Put a boolean Series that is indexed by name in the order of `names`. A missing value is False."""
    values = mask.to_numpy(bool, na_value=False)
    own = mask.index.to_numpy()
    if mask.index.inferred_type != "string" or np.array_equal(own, names):
        return np.asarray(values)
    return np.asarray(values[_named(names.tolist(), own, f"value in the mask for the {noun}")])


def _named(wanted: list[str], names: Array, noun: str) -> Array:
    position = {name: at for at, name in enumerate(names.tolist())}
    unknown = [name for name in wanted if name not in position]
    if unknown:
        raise KeyError(f"there is no {noun} {some(unknown, 3)}; the names look like {some(names[:2])}")
    return np.array([position[name] for name in wanted], int)
