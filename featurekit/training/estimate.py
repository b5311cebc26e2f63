"""Foretell how long training takes, from a step on noise."""

import time
from collections.abc import Sequence

import numpy as np

from ..evaluation.plan import Plan
from ..plugin import Device, Extractor
from ..support.parallel import job_count
from .design import CnnDesign
from .examples import Examples, inputs_of
from .loop import torch_device
from .supervised import Supervised, steps_per_epoch

_FORWARD = 1 / 3
"""The share of a step that its forward pass takes."""
_SETTLING = 0.15
"""About the share of an epoch's images that settle batch normalisation."""


def estimate(design: CnnDesign, plan: Plan, sides: Sequence[int], device: Device) -> float:
    """`sides` holds the number of training images of each network."""
    inputs, chosen = inputs_of(design), torch_device(device)
    pretrained, random = inputs.pretrained(), np.random.default_rng(0)
    rows = np.arange(min(design.batch, max(sides)))
    images = None if design.frozen else random.integers(0, 256, (len(rows), 1, design.size, design.size), np.uint8)
    stored, extracting = None, 0.0
    if inputs.stored:
        width, seconds = _time(inputs.stored, device)
        stored, extracting = random.random((len(rows), width), np.float32), seconds * len(plan.y) * (1 + design.copies)
    examples = Examples(rows, rows >= 0, rows % len(plan.classes), images, stored)
    step = Supervised(design, pretrained, examples, (rows, rows), {}, 0, chosen).seconds_per_step()

    learning = (round(side * (1 - design.validation) * (1 + design.copies)) for side in sides)
    steps = design.epochs * sum(steps_per_epoch(count, design.batch) for count in learning)
    passes = 0 if design.frozen else len(sides) * len(plan.y) / len(rows) + _SETTLING * steps
    return extracting + step * (steps + _FORWARD * (passes + design.validation * steps))


def _time(extractor: Extractor, device: Device) -> tuple[int, float]:
    """The width of an extractor's rows, and its seconds for each image."""
    runner, random = extractor.start(device), np.random.default_rng(0)
    for _ in range(2):  # the first call sets things up
        images = list(random.integers(0, 256, (runner.batch, extractor.size, extractor.size), np.uint8))
        started = time.perf_counter()
        width = len(runner.run(images, [None] * len(images))[0])
    return width, (time.perf_counter() - started) / (job_count(None) if runner.device == "cpu" else runner.batch)
