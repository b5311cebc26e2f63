"""A whole bench: choose the feature sets, plan the splits, run the grid, and test the winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from ..datasets.dataset import Dataset
from ..features.catalogue import FeatureSet
from ..images.augment import require_augmentations
from ..learning.estimators import ESTIMATORS
from ..learning.estimators.base import Estimator
from ..learning.estimators.softmax import NETWORK
from ..plugin import require
from ..store import Archive
from ..support.errors import FeaturekitError
from .blocks import Block, cheapest_control, own_softmax, stored_block
from .budget import DEFAULT_MEMORY
from .cells import Cell
from .fusions import Member, Members, every_fusion, named_fusions
from .grid import BENCH_VERSION, Fusion, libraries, run_grid
from .plan import Plan, Scheme
from .planning import checked, make_plan
from .ranking import Standing
from .run import Run, Setup

R = TypeVar("R", bound=Run)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What applies to every row of a bench."""

    pca: int | None = None
    augment: int = 0
    control: bool = True
    memory: int = DEFAULT_MEMORY
    """In bytes."""
    jobs: int | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        require(self.pca is None or self.pca > 0, f"pca={self.pca} is not allowed; give a number of components")
        require_augmentations(self.augment)


class Bench:
    """Rows, each a classifier on a fusion, that are all scored on the same images.

    `datasets` is the one to bench and, if there is one, the external cohort.
    """

    def __init__(
        self,
        archive: Archive,
        datasets: Sequence[Dataset],
        plan: Plan,
        rows: Sequence[tuple[Members, Estimator]],
        settings: Settings,
    ) -> None:
        self._setup = Setup(settings.pca, settings.augment, settings.memory, BENCH_VERSION, libraries())
        sets = list(dict.fromkeys(member.stored for fusion, _ in rows for member in fusion))
        self.plan = plan = _on_common_rows(plan, sets, datasets)

        @cache
        def block(member: Member, logits: bool) -> Block:
            steps = {"components": member.components or settings.pca, "augmentations": settings.augment}
            own: dict[str, Any] = {"logits": True} if logits else steps
            return stored_block(archive, member.stored, plan, datasets, name=member.name, **own)

        self._pairs: list[tuple[Fusion, Estimator]] = [
            (tuple(block(member, classifier is NETWORK) for member in fusion), classifier)
            for fusion, classifier in rows
        ]
        self.blocks = {block for fusion, _ in self._pairs for block in fusion}
        self._controls = [((cheapest_control(archive, plan),), ESTIMATORS["svm-rbf"])] if settings.control else []
        self._run = partial(
            run_grid, archive, plan, memory=settings.memory, jobs=settings.jobs, progress=settings.progress
        )

    def run(self, kind: type[R]) -> R:
        """Score every row, and test the winner. `kind` is `Run`, or a subclass that presents one."""
        cells = self._run(self.plan.splits, [*self._pairs, *self._controls])
        control = cells.pop() if self._controls else None
        result = kind(self.plan, cells, control, None, self._setup)
        winner = result.winner  # a grid with no score at all is an error
        if self.plan.tests:
            [result.test_cell] = self.test(result, [winner])
            if result.test_cell.scores is None:
                raise FeaturekitError(
                    f"the winner, {winner.cell.classifier}, cannot score the test data: {result.test_cell.note}"
                )
        return result

    def test(self, result: Run, standings: Sequence[Standing]) -> list[Cell]:
        """Fit rows on all the training data, with their best hyperparameters, and score the test data."""
        pairs = {id(cell): pair for cell, pair in zip(result.cells, self._pairs, strict=True)}
        chosen = [(*pairs[id(standing.cell)], standing.params) for standing in standings]
        return self._run([self.plan.final], [(fusion, estimator.only(params)) for fusion, estimator, params in chosen])


def _on_common_rows(plan: Plan, sets: Sequence[FeatureSet], datasets: Sequence[Dataset]) -> Plan:
    for stored in sets:
        present = [np.isin(plan.rows(dataset.name), stored.usable_rows(dataset)) for dataset in datasets]
        plan = plan.without(~np.concatenate(present), f"no {stored.spec} features")
    return checked(plan)


def every_row(
    archive: Archive, plan: Plan, fusions: Sequence[Members], classifiers: Sequence[Estimator]
) -> list[tuple[Members, Estimator]]:
    """Each classifier on each fusion. A network's own softmax goes with that network alone."""
    rows = []
    for fusion in fusions:
        trained = len(fusion) == 1 and not fusion[0].components and own_softmax(archive, fusion[0].stored, plan.classes)
        rows += [(fusion, classifier) for classifier in classifiers if trained or classifier is not NETWORK]
    require(
        bool(rows),
        f"'{NETWORK.name}' needs a network trained on these classes; add -f cnn:path=FILE, or choose another",
    )
    return rows


def bench(
    archive: Archive,
    datasets: Sequence[Dataset],
    specs: Sequence[str],
    classifiers: Sequence[Estimator],
    scheme: Scheme,
    settings: Settings,
    kind: type[R],
) -> R:
    """Bench every classifier on `specs`, or on all that is stored, and save the run."""
    plan = make_plan(archive, datasets[0], scheme, *datasets[1:], jobs=settings.jobs)
    fusions = named_fusions(archive, specs) if specs else every_fusion(archive, datasets, plan)
    whole = Bench(archive, datasets, plan, every_row(archive, plan, fusions, classifiers), settings)
    result = whole.run(kind)
    result.save(archive, (key for block in whole.blocks for key in block.keys))
    return result
