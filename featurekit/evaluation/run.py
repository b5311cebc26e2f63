"""`Run`: the record of one bench, and the statistics that follow from it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..datasets.migrations import upgraded_run
from ..features.catalogue import RUNS, FeatureSet, resolve, run_names
from ..learning.calibration import Calibration
from ..learning.estimators.base import Params
from ..learning.intervals import Estimate
from ..plugin import Array
from ..store import Archive
from ..support.errors import FeaturekitError, SpecError
from ..support.hashing import digest
from .cells import FAILED, BenchedSet, Cell
from .plan import VALIDATION, Plan
from .ranking import Standing, rank


class Setup(NamedTuple):
    """What applied to every cell of a run."""

    pca: int | None
    augment: int
    memory: int
    bench_version: int
    libraries: dict[str, str]


@dataclass(frozen=True)
class Headline(Estimate):
    """The winner's balanced accuracy, on data that had no say in choosing it."""

    features: str
    classifier: str
    params: Params
    """In the units of featurekit's grid, to give back to a bench."""
    scored_on: str
    """`validation` (corrected for the choice of winner), `test split`, or the external cohort's name."""
    estimator: str = ""
    """The same candidate in the terms of scikit-learn or XGBoost."""


class Predictions(NamedTuple):
    """The winner's predictions on one part of the data. The other arrays follow `rows`, its positions in the plan."""

    rows: Array
    y: Array
    scores: Array
    predicted: Array
    probabilities: Array


@dataclass(repr=False)
class Run:
    """An `on` argument is `validation`, `test split` or the external cohort's name; by default, the headline's."""

    plan: Plan
    cells: list[Cell]
    control_cell: Cell | None
    test_cell: Cell | None
    """The winner, fitted on all the training data and scored on the test data."""
    setup: Setup

    @cached_property
    def _ranking(self) -> tuple[list[Standing], Estimate]:
        return rank(self.plan, self.cells)

    @property
    def standings(self) -> list[Standing]:
        """The cells that have scores, best first."""
        return self._ranking[0]

    @property
    def winner(self) -> Standing:
        """The best row, with its best hyperparameters."""
        return self.standings[0]

    @property
    def sets(self) -> dict[str, BenchedSet]:
        """Every feature set that was benched, by its spec."""
        return {benched.spec: benched for cell in self.cells for benched in cell.sets}

    @property
    def complete(self) -> bool:
        """True if no cell failed."""
        return all(cell.status != FAILED for cell in self.cells)

    @property
    def scores(self) -> dict[str, Estimate]:
        """The winner's balanced accuracy on `validation`, corrected, and on each kind of test data."""
        return {VALIDATION: self._ranking[1]} | {on: self._score(*self._scores(on), on) for on in self.plan.tests}

    @cached_property
    def headline(self) -> Headline:
        """The figure to quote: on the external cohort, or else on the test split, or else in validation."""
        (on, estimate), cell = list(self.scores.items())[-1], self.winner.cell
        description = str(cell.description(self.winner.candidate) or "")
        score, low, high = estimate.score, estimate.low, estimate.high
        return Headline(score, low, high, cell.features, cell.classifier, self.winner.params, on, description)

    @cached_property
    def control(self) -> Estimate | None:
        """What an 8×8 thumbnail, too coarse for any fine sign, scores in the same validation."""
        return rank(self.plan, [self.control_cell])[1] if self.control_cell else None

    def calibration(self, standing: Standing) -> Calibration:
        """What turns a row's scores into probabilities, fitted on its out-of-fold scores."""
        return self.plan.target.calibrate(self.plan.y[self.plan.scored], standing.scores)

    def predicted(self, on: str | None = None) -> Predictions:
        """The winner's predictions, as arrays."""
        plan, on = self.plan, self._part(on)
        rows, scores = self._scores(on)
        if on == VALIDATION:
            probabilities = plan.target.cross_calibrated(plan.y[rows], scores, plan.groups[rows])
        else:
            probabilities = self.calibration(self.winner).probabilities(scores)
        return Predictions(rows, plan.y[rows], scores, plan.target.decide(scores), probabilities)

    def _part(self, on: str | None) -> str:
        return on or [VALIDATION, *self.plan.tests][-1]

    def _scores(self, on: str) -> tuple[Array, Array]:
        """Positions in the plan, and the winner's scores for them."""
        if on == VALIDATION:
            return self.plan.scored, self.winner.scores
        if on not in self.plan.tests or self.test_cell is None:
            raise SpecError(f"nothing was scored on '{on}'; choose from {', '.join([VALIDATION, *self.plan.tests])}")
        rows = self.plan.final.test
        chosen = self.plan.table["part"][rows] == on
        return rows[chosen], np.asarray(self.test_cell.scores)[0, chosen]

    def _score(self, rows: Array, scores: Array, on: str) -> Estimate:
        return self.plan.target.score(self.plan.y[rows], scores, self.plan.groups[rows], self.plan.inflation(on))

    def save(self, archive: Archive, row_keys: Iterable[str]) -> None:
        """Keep the run, with what `gc` must spare. The same bench again replaces its run, and makes it the latest."""
        cells = [*self.cells, self.control_cell, self.test_cell]
        keys = [cell.key for cell in cells if cell]
        records = json.dumps([cell and cell.to_record() for cell in cells], default=repr)  # a grid may hold any object
        versions = [benched.version for benched in self.sets.values()]
        needs = {"rows": sorted({*row_keys, *self.plan.table["key"]}), "cells": keys, "versions": versions}
        record = {"plan": self.plan.to_record(), "cells": json.loads(records), "setup": self.setup._asdict()}
        archive.shelf(RUNS, digest(keys)[:16]).put(record | {"needs": needs})

    @classmethod
    def latest(cls, archive: Archive) -> Self:
        """The store's latest run."""
        names = run_names(archive)
        if not (record := names and archive.shelf(RUNS, names[-1]).get()):
            raise FeaturekitError(f"{archive.root} holds no bench run; run `featurekit bench` first")
        record = upgraded_run(record)
        *cells, control, test = (saved and Cell.from_record(saved) for saved in record["cells"])
        if not all(cell.status == FAILED or cell.restore(archive).cached for cell in (*cells, control, test) if cell):
            raise FeaturekitError("some scores of the last bench are no longer in the store; run it again")
        return cls(Plan.from_record(record["plan"]), cells, control, test, Setup(**record["setup"]))


def unchanged_set(archive: Archive, benched: BenchedSet, spec: str | None = None) -> FeatureSet:
    """A run's feature set as the store has it now, if its spec, or else `spec`, still means what it did."""
    stored = resolve(archive, spec or benched.spec)
    if stored.version != benched.version:
        raise FeaturekitError(
            f"{benched.spec} has changed: the last bench used version {benched.version}, and today's is "
            f"{stored.version}; run `featurekit extract` and `featurekit bench` again"
        )
    return stored
