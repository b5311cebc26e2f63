"""What it costs to get files to an extractor: a first extraction with one that does no work."""

import ctypes
import shutil
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numba.extending
import numpy as np
from PIL import Image

import featurekit as fk
from featurekit.datasets import building
from featurekit.features import registry
from featurekit.plugin import Extractor

_ROUNDS = 2
_LEAST_SAMPLES = 1500


@dataclass(frozen=True)
class Free(Extractor):
    name, version = "free", 1

    def __call__(self, image, mask):
        return image[0]


@numba.extending.intrinsic
def _pointer(_, address):
    kind = numba.types.CPointer(numba.int64)
    return kind(address), lambda context, builder, _, values: builder.inttoptr(values[0], context.get_value_type(kind))


def _processor_time(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def _extract(folder, store, spec):
    shutil.rmtree(store, ignore_errors=True)
    with patch.object(registry, "extractor_class", lambda _: Free):
        return fk.extract(folder, spec, store=store, jobs=1, progress=False)


def _around_search(before, after):
    """Call these two on either side of the search for copies."""
    search = building.near_copies

    def wrapped(*arguments):
        before()
        copies = search(*arguments)
        after()
        return copies

    return patch.object(building, "near_copies", wrapped)


def beside_pillow(folder, store, spec="free"):
    """Processor time on one thread. The two take turns, after a first extraction that also loads the kernels."""
    paths, marks = sorted(Path(folder).glob("*/*.png")), []

    def pillow():
        for path in paths:
            np.asarray(Image.open(path).convert("L").resize((Free.size, Free.size)))

    def ours():
        with _around_search(*[lambda: marks.append(time.process_time())] * 2):
            return _processor_time(lambda: _extract(folder, store, spec)), marks[-1] - marks[-2]

    first, _ = ours()
    own, theirs = map(min, zip(*((ours(), _processor_time(pillow)) for _ in range(_ROUNDS)), strict=True))
    return {"seconds": own[0], "search": own[1], "first": first, "pillow": theirs, "count": len(paths)}


def gil(folder, store, spec="free"):
    """The share of processor time that holds the GIL, outside the search for copies and inside it.

    A timer interrupts the process, and a compiled handler asks Python whether the running thread has the GIL.
    """
    counts, marks = np.zeros(2, np.int64), []
    address, has_gil = counts.ctypes.data, ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))

    @numba.cfunc("void(intc)")
    def sample(_):
        numba.carray(_pointer(address), 2)[has_gil()] += 1

    _extract(folder, store, spec)  # loads the kernels
    began = time.process_time()
    ctypes.CDLL(None).signal(signal.SIGPROF, ctypes.c_void_p(sample.address))
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    with _around_search(*[lambda: marks.append(counts.copy())] * 2):
        while counts.sum() < _LEAST_SAMPLES:
            images = _extract(folder, store, spec).sets[0].computed
    signal.setitimer(signal.ITIMER_PROF, 0)
    search = np.sum(marks[1::2], axis=0) - np.sum(marks[::2], axis=0)
    rest = counts - search
    seconds = (time.process_time() - began) / (images * len(marks) / 2) * rest.sum() / counts.sum()
    return {
        "seconds": seconds,
        "share": rest[1] / rest.sum(),
        "search": search[1] / max(1, search.sum()),
        "samples": int(rest.sum()),
    }
