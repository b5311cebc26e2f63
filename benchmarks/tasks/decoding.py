"""From large files to small grey arrays."""

from pathlib import Path

import numpy as np
from PIL import Image

from featurekit.images.decoding import read_image
from featurekit.images.prepare import prepare
from featurekit.support.parallel import single_threaded

from . import timed

SIDE = 224


def _each(folder, read):
    paths = [path for path in sorted(Path(folder).iterdir()) if path.suffix != ".csv"]
    with single_threaded():
        return {"seconds": timed(lambda: [read(path) for path in paths], rounds=2)[0]}


def ours(folder):
    return _each(folder, lambda path: prepare(read_image(path), SIDE))


def pillow(folder):
    return _each(folder, lambda path: np.asarray(Image.open(path).convert("L").resize((SIDE, SIDE))))
