"""Train one network of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from ..evaluation.plan import Plan
from ..learning.splits import assign_folds
from ..plugin import Array, Pretrained
from ..support.errors import FeaturekitError
from .architectures import Cnn
from .cnn_export import cnn_to_onnx
from .design import CnnDesign
from .examples import Examples
from .loop import Run, fit
from .resuming import CHECKPOINT
from .supervised import WATCHED, Supervised
from .watch import Watch

_SAVE_AFTER = 20


@dataclass(frozen=True)
class Trainer:
    design: CnnDesign
    pretrained: Pretrained | None
    examples: Examples
    plan: Plan
    device: torch.device
    progress: bool

    def train(self, side: Array, settings: Mapping[str, object], folder: Path, name: str) -> onnx.ModelProto:
        """Learn from the plan's positions `side` alone, going on from the checkpoint in `folder` if there is one."""
        design, seed = self.design, self.plan.scheme.seed
        task = Supervised(design, self.pretrained, self.examples, self._divide(side), settings, seed, self.device)
        run = Run(
            folder,
            steps=task.steps * design.epochs,
            checkpoint_every=task.steps,
            seed=seed,
            device=self.device,
            resume=(folder / CHECKPOINT).exists(),
            progress=self.progress,
            title=f"training {design.network}, {name}",
            watch=Watch(WATCHED, design.patience, design.plateau),
            save_after=_SAVE_AFTER,
        )
        fit(task, run)
        return self._export(task.network)

    def _export(self, network: Cnn) -> onnx.ModelProto:
        body: Any = network.body
        whole = self.pretrained and not self.design.frozen
        return cnn_to_onnx(network, body.graph() if whole else self._frozen_graph, self.design.size)

    @cached_property
    def _frozen_graph(self) -> bytes | None:
        return self.pretrained.graph() if self.pretrained else None

    def _divide(self, side: Array) -> tuple[Array, Array]:
        """Rows of the examples to learn from, and those of other groups that choose the epoch."""
        examples, plan, share = self.examples, self.plan, self.design.validation
        # Groups are numbered afresh, so that the draw depends on this side alone.
        _, first, inverse = np.unique(plan.groups[side], return_index=True, return_inverse=True)
        parts = assign_folds(plan.y[side], first[inverse], [1 - share, share], plan.scheme.seed)
        seen = np.flatnonzero(np.isin(examples.positions, side[parts == 0]))
        unseen = np.flatnonzero(np.isin(examples.positions, side[parts == 1]) & examples.original)
        if not len(unseen) or len(set(examples.y[seen])) < len(plan.classes):
            raise FeaturekitError(
                f"{len(side)} images are too few to learn every class and keep a validation share; "
                "add images, or train on more of them with a smaller --holdout or more --folds"
            )
        return seen, unseen
