"""Feed images to a model in batches of one fixed shape, so that a row does not depend on its neighbours."""

import re
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeAlias

import numpy as np

from featurekit.plugin import Array, FeaturekitError

Infer: TypeAlias = Callable[[Array], Array]
"""From `(batch, size, size)` images to `(batch, width)` rows."""

_OUT_OF_MEMORY = re.compile(r"failed to allocate|out of memory|alloc_failed|bad_alloc|available memory", re.I)


class Batches:
    """Calls `infer` on `size` inputs at a time, padded with zeros, and halves `size` when memory runs out.

    With `exclusive`, only one thread runs a batch at any time.
    """

    def __init__(self, infer: Infer, size: int, *, exclusive: bool) -> None:
        self.size = size
        self._infer = infer
        self._lock = threading.Lock() if exclusive else nullcontext()

    def __call__(self, inputs: Array) -> Array:
        rows: list[Array] = []
        while len(rows) < len(inputs):
            with self._lock:
                rows.extend(self._attempt(inputs[len(rows) : len(rows) + self.size]))
        return np.stack(rows)

    def _attempt(self, inputs: Array) -> list[Array]:
        """A row for each input, or none if the batch had to shrink."""
        batch = np.zeros((self.size, *inputs.shape[1:]), inputs.dtype)
        batch[: len(inputs)] = inputs
        try:
            return list(self._infer(batch)[: len(inputs)])
        except Exception as error:  # ONNX Runtime's errors share no base class
            if not _OUT_OF_MEMORY.search(str(error)):
                raise
            if self.size == 1:
                raise FeaturekitError(
                    "there is no memory for even one image; free some, lower size=, or change --device"
                ) from error
            self.size //= 2
            return []
