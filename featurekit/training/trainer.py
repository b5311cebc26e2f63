"""Train a design's networks with torch, one at a time, or estimate how long that takes."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..support.arrays import Array
from ..support.errors import FeaturekitError
from .cnn_export import cnn_to_onnx
from .design import CnnDesign
from .examples import Examples, Experiment, inputs_of, read_examples
from .files import CHECKPOINT
from .loop import Schedule, fit, torch_device
from .supervised import Supervised, steps_per_epoch

_SAVE_AFTER = 20
_FORWARD_SHARE = 1 / 3
"""The proportion of a step's time that its forward pass takes."""
_BATCH_NORM_SHARE = 0.15
"""Roughly the proportion of an epoch's images that batch normalisation's statistics are taken from."""


class Trainer:
    """The state that the networks of all folds share: the device, the pretrained weights and the examples."""

    def __init__(self, experiment: Experiment, design: CnnDesign) -> None:
        self.experiment = experiment
        self.plan = experiment.plan
        self.design = design
        self.device = torch_device(experiment.device)
        self.inputs = inputs_of(design)
        self.pretrained = self.inputs.backbone.pretrained() if self.inputs.backbone else None

    @cached_property
    def examples(self) -> Examples:
        return read_examples(self.experiment, self.design)

    @cached_property
    def _frozen_graph(self) -> bytes | None:
        return self.pretrained.graph() if self.pretrained else None

    def train(self, side: Array, settings: Mapping[str, object], folder: Path, name: str) -> onnx.ModelProto:
        """Learn from the plan's positions `side` alone, going on from the checkpoint in `folder` if there is one."""
        design = self.design
        seed = self.plan.scheme.seed
        task = Supervised(design, self.pretrained, self.examples, self._divide(side), settings, seed, self.device)
        schedule = Schedule(
            folder,
            steps=task.steps * design.epochs,
            checkpoint_every=task.steps,
            seed=seed,
            device=self.device,
            resume=(folder / CHECKPOINT).exists(),
            progress=self.experiment.progress,
            title=f"training {design.network}, {name}",
            stopping=task.stopping,
            save_after=_SAVE_AFTER,
        )
        fit(task, schedule)
        body: Any = task.network.body
        backbone = body.graph() if self.pretrained and not design.frozen else self._frozen_graph
        return cnn_to_onnx(task.network, backbone, design.size)

    def _divide(self, side: Array) -> tuple[Array, Array]:
        """Divide the examples of one training side into those to learn from and those that choose the epoch."""
        examples = self.examples
        plan = self.plan
        share = self.design.validation
        # Groups are numbered afresh, so that the draw depends on this side alone.
        _, first, inverse = np.unique(plan.groups[side], return_index=True, return_inverse=True)
        parts = plan.target.assign_folds(plan.y[side], first[inverse], [1 - share, share], plan.scheme.seed)
        training = np.flatnonzero(np.isin(examples.positions, side[parts == 0]))
        validation = np.flatnonzero(np.isin(examples.positions, side[parts == 1]) & examples.original)
        if not len(validation) or len(set(examples.y[training])) < len(plan.classes):
            raise FeaturekitError(
                f"{len(side)} images are too few to learn every class and keep some for validation; add images, or "
                "train on more of them with a smaller --holdout or more --folds"
            )
        return training, validation

    def estimate(self, sizes: Sequence[int]) -> float:
        """Estimate the seconds to train a network on each of `sizes` images, by timing one step on noise."""
        design = self.design
        count = len(self.plan.y)
        random = np.random.default_rng(0)
        rows = np.arange(min(design.batch, max(sizes)))
        images = None if design.frozen else random.integers(0, 256, (len(rows), 1, design.size, design.size), np.uint8)
        stored = None
        extracting = 0.0
        if self.inputs.stored:
            width, seconds = self.experiment.time_extractor(self.inputs.stored)
            stored = random.random((len(rows), width), np.float32)
            extracting = seconds * count * (1 + design.copies)
        examples = Examples(rows, rows >= 0, rows % len(self.plan.classes), images, stored)
        step = Supervised(design, self.pretrained, examples, (rows, rows), {}, 0, self.device).seconds_per_step()

        learning = (round(size * (1 - design.validation) * (1 + design.copies)) for size in sizes)
        steps = design.epochs * sum(steps_per_epoch(size, design.batch) for size in learning)
        passes = 0 if design.frozen else len(sizes) * count / len(rows) + _BATCH_NORM_SHARE * steps
        return extracting + step * (steps + _FORWARD_SHARE * (passes + design.validation * steps))
