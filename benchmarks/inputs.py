"""Folders of images to measure on: generated ones, and parts of others."""

import shutil
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from joblib import Parallel, delayed
from PIL import Image

from featurekit.images.phantoms import CLASSES, draw_phantom

SIDE = 128
_BODIES = 64
_DOWN, _ACROSS = np.mgrid[-1:1:32j, -1:1:32j].astype(np.float32)


@cache
def _body(number):
    """Blurred, so that the images that share it share no fine detail."""
    return cv2.GaussianBlur(draw_phantom("clear", number, size=SIDE).image * np.float32(0.7) + 30, (0, 0), 4)


def _enlarged(field):
    return cv2.resize(field, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def draw(number):
    """A chest with its own pose and mottle, so no near copy of another. Its sign may be too faint to find."""
    random = np.random.default_rng(number)
    pose = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), random.normal(0, 3), random.uniform(0.92, 1.1))
    image = cv2.warpAffine(_body(int(random.integers(_BODIES))), pose, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
    x, y = random.choice([-0.42, 0.42]), random.uniform(-0.3, 0.25)
    patch = np.exp(-((_ACROSS - x) ** 2 + (_DOWN - y) ** 2) * 25)
    haze = 0.5 * np.exp(-((np.abs(_ACROSS) - 0.5) ** 2) * 30 - _DOWN**2 * 4)
    sign = random.uniform(5, 90) * (0, patch, haze)[number % len(CLASSES)]
    image += _enlarged((sign + 12 * random.standard_normal((32, 32))).astype(np.float32))
    image += _enlarged(7 * random.standard_normal((64, 64), np.float32))
    return image.clip(0, 255).astype(np.uint8)


def generated(folder: Path, count: int) -> list[Path]:
    """The first `count` generated images, in class folders. Those that `folder` lacks are written."""
    paths = [folder / CLASSES[number % len(CLASSES)] / f"{number:06d}.png" for number in range(count)]
    for label in CLASSES:
        (folder / label).mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(paths):
        if not path.exists():
            path.write_bytes(cv2.imencode(".png", draw(number))[1].tobytes())
    return paths


def enlarged(folder: Path, count: int, side: int) -> Path:
    """Generated images at full size, with noise that makes their files about as large as those of ChestX-ray14."""

    def write(number):
        if not (path := folder / CLASSES[number % len(CLASSES)] / f"{number:06d}.png").exists():
            image = cv2.resize(draw(number).astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
            image += np.random.default_rng(number).standard_normal(image.shape, np.float32)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(path)

    Parallel(-1, "threading")(map(delayed(write), range(count)))
    return folder


def spread(folder: Path, count: int) -> list[Path]:
    """At most `count` of the images in class folders, evenly spaced so that every class has its share."""
    paths = sorted(folder.glob("*/*.png"))
    return [paths[at] for at in np.linspace(0, len(paths) - 1, min(count, len(paths))).astype(int)]


def gather(paths: list[Path], folder: Path, place=shutil.copyfile) -> Path:
    """Put the images in class folders under `folder`, unless they are there."""
    for path in paths:
        target = folder / path.parent.name / path.name
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            place(path, target)
    return folder
