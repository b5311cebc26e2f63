"""Draw what lies on top of a chest in a radiograph: lettering, tubes, leads and implants."""

import string

import cv2
import numpy as np

from ..plugin import Array, Image

SIDE = 256
_LETTERS = list(string.ascii_uppercase + string.digits + "  :-")


def clutter(count: int, seed: int) -> Image:
    """`(count, 2, 256, 256)` opacities: a sheet of hardware and a sheet of lettering."""
    rng = np.random.default_rng(seed)
    return np.array([(_hardware(rng), _lettering(rng)) for _ in range(count)])


def _hardware(rng: np.random.Generator) -> Array:
    sheet = np.zeros((SIDE, SIDE), np.uint8)
    t = np.linspace(0, 1, 40)[:, None]
    bezier = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    for _ in range(rng.integers(1, 8)):
        path = (bezier @ rng.uniform(-0.2 * SIDE, 1.2 * SIDE, (4, 2))).astype(np.int32)
        level = int(rng.integers(70, 256))
        cv2.polylines(sheet, [path], False, level, int(rng.choice([1, 1, 1, 2, 2, 4])), cv2.LINE_AA)
        if rng.random() < 0.5:
            cv2.circle(sheet, path[-1].tolist(), int(rng.integers(2, 7)), level, cv2.FILLED, cv2.LINE_AA)
    if rng.random() < 0.4:
        implant = (rng.uniform(40, SIDE - 40, 2).tolist(), rng.uniform(16, 44, 2).tolist(), rng.uniform(0, 180))
        cv2.ellipse(sheet, implant, int(rng.integers(150, 256)), cv2.FILLED, cv2.LINE_AA)
    return sheet


def _lettering(rng: np.random.Generator) -> Array:
    sheet = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(rng.integers(1, 5)):
        text = "".join(rng.choice(_LETTERS, rng.choice([1, 1, 2, 6, 12])))
        corner = (rng.beta(0.5, 0.5, 2) * (SIDE - 24) + (0, 16)).astype(int).tolist()
        font, weight = int(rng.integers(0, 4)), int(rng.integers(1, 3))
        cv2.putText(sheet, text, corner, font, rng.uniform(0.25, 0.8), 255, weight, cv2.LINE_AA)
    if rng.random() < 0.2:
        tail = rng.integers(30, SIDE - 30, 2)
        cv2.arrowedLine(sheet, tail.tolist(), (tail + rng.integers(-25, 25, 2)).tolist(), 255, 2, tipLength=0.4)
    return sheet
