"""From large files to small grey arrays."""

from pathlib import Path

import cv2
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


def opencv(folder):
    """The same steps as ours, in float32 so that 16-bit files keep their depth."""

    def read(path):
        pixels = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
        grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
        levels = cv2.normalize(grey, None, 0, 1, cv2.NORM_MINMAX, cv2.CV_32F)
        small = cv2.resize(levels, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        return cv2.normalize(small, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)

    return _each(folder, read)


def pillow(folder):
    return _each(folder, lambda path: np.asarray(Image.open(path).convert("L").resize((SIDE, SIDE))))
