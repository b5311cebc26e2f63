"""From uncompressed DICOM files of a detector's size to small grey arrays."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import apply_voi_lut

import featurekit as fk
from featurekit.support.parallel import single_threaded

from ..inputs import draw
from . import processor_time

SIDE = 224
_ROUNDS = 3
_BITS = 12


def write(folder, count, side):
    """Write 12-bit films with a window. Half of them are MONOCHROME1."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        if not (path := Path(folder, f"{number:04d}.dcm")).exists():
            image = cv2.resize(draw(number) * np.float32(16), (side, side), interpolation=cv2.INTER_CUBIC)
            image += 10 * np.random.default_rng(number).standard_normal(image.shape, np.float32)
            stored = image.clip(0, 2**_BITS - 1).astype(np.uint16)
            if number % 2 == 0:
                stored = 2**_BITS - 1 - stored
            file = pydicom.Dataset()
            file.set_pixel_data(stored, f"MONOCHROME{1 + number % 2}", _BITS)
            file.update({"SOPClassUID": uid.ComputedRadiographyImageStorage, "WindowCenter": 2048, "WindowWidth": 3600})
            file.save_as(path, enforce_file_format=True)


def _ours(folder, store):
    """A first extraction, which also hashes each file, looks for duplicates and writes the store."""
    fk.extract(folder, f"intensity:size={SIDE}", store=store, jobs=1)


def _script(folder, windowed):
    """The usual script: invert, stretch to 8 bits and resize. Many such scripts leave the window out."""
    images = []
    for path in sorted(Path(folder).glob("*.dcm")):
        file = pydicom.dcmread(path)
        levels = (apply_voi_lut(file.pixel_array, file) if windowed else file.pixel_array).astype(np.float32)
        if file.PhotometricInterpretation == "MONOCHROME1":
            levels = levels.max() - levels
        levels = (levels - levels.min()) / (levels.max() - levels.min())
        images.append(cv2.resize((levels * 255).astype(np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_AREA))
    return images


def beside_pydicom(folder, store):
    """Return the best processor time of each side for one file, on one thread. The sides take turns."""
    count = len(list(Path(folder).glob("*.dcm")))
    turns = []
    with single_threaded():
        for _ in range(_ROUNDS):
            shutil.rmtree(store, ignore_errors=True)
            ours = processor_time(_ours, folder, store)[0]
            turns.append([ours, *(processor_time(_script, folder, windowed)[0] for windowed in (True, False))])
    ours, windowed, plain = (np.min(turns, axis=0) / count).tolist()
    return {"seconds": ours, "windowed": windowed, "plain": plain, "count": count}
