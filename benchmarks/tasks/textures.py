"""Each texture descriptor on prepared images, and its usual implementation."""

from functools import partial
from pathlib import Path

from featurekit.features import registry
from featurekit.images.decoding import read_image
from featurekit.images.prepare import prepare
from featurekit.support.parallel import single_threaded

from ..inputs import spread
from . import timed
from .extraction import usual


def _per_image(describe, folder, rounds):
    images = [prepare(read_image(path), 512) for path in spread(Path(folder), 2)]  # the pool remembers its last
    with single_threaded():
        return {"seconds": timed(lambda: list(map(describe, images)), rounds)[0] / len(images)}


def ours(name, folder):
    return _per_image(partial(registry.extractor_class(name)(), mask=None), folder, 9)


def peer(name, folder):
    return _per_image(usual(name), folder, 1 if name == "bgp" else 9)
