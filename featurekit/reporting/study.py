"""Everything that a report describes: a bench run, its datasets and their audit."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import auditing
from ..datasets import records
from ..datasets.dataset import Dataset
from ..evaluation import saving
from ..evaluation.plan import Plan
from ..evaluation.run import unchanged_set
from ..features.catalogue import FeatureSet
from ..features.opening import as_list
from ..learning.intervals import Estimate
from ..plugin import Array
from ..store import Archive
from ..support.arguments import require_type
from ..support.errors import FeaturekitError
from ..support.text import normalise
from .result import BenchResult


@dataclass(frozen=True)
class Study:
    """A bench run, with its datasets as their folders are now."""

    archive: Archive
    result: BenchResult
    datasets: dict[str, Dataset]
    audit: auditing.Audit | None
    jobs: int | None

    @property
    def plan(self) -> Plan:
        return self.result.plan

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        return self.result.scores

    def part(self, on: str) -> Array:
        """The plan's positions of a kind of test data or, for validation, of all the training data."""
        return np.flatnonzero(self.plan.table["part"] == (on if on in self.plan.tests else ""))

    @cached_property
    def sets(self) -> dict[str, FeatureSet]:
        """The run's feature sets, but for any whose plugin or file has gone or changed."""
        sets = {}
        for spec, benched in self.result.sets.items():
            with suppress(FeaturekitError):
                sets[spec] = unchanged_set(self.archive, benched)
        return sets

    @cached_property
    def trained(self) -> list[str]:
        """The specs of the networks that learned from labelled images."""
        return [spec for spec, stored in self.sets.items() if stored.extractor and stored.extractor.training()]

    @property
    def winner_is_trained(self) -> bool:
        return any(benched.spec in self.trained for benched in self.result.winner.cell.sets)

    @cached_property
    def changed(self) -> bool:
        """True if images or labels have come, gone or changed since the bench."""
        table = self.plan.table
        now = {
            (name, key, normalise(label))
            for name, dataset in self.datasets.items()
            for key, label in zip(dataset.keys, dataset.labels, strict=True)
        }
        then = set(zip(table["dataset"], table["key"], map(normalise, table["label"]), strict=True))
        count = len(self.plan.y) + sum(map(len, self.plan.left_out.values()))
        return not then <= now or count != sum(map(len, self.datasets.values()))


def load_study(
    archive: Archive,
    audit: "auditing.Audit | bool",
    jobs: int | None,
    *,
    progress: bool,
    result: BenchResult | None = None,
    run: str | None = None,
    skip: str | Sequence[str] = (),
) -> Study:
    """The study of `result`, or else of a saved run; by default, the latest."""
    require_type("audit", audit, auditing.Audit | bool)
    records.require_names(archive)
    result = result or saving.load(BenchResult, archive, run)
    main, *external = result.plan.datasets
    datasets = {
        name: result.plan.question.posed(records.current(archive, name, jobs, progress=progress))
        for name in (main, *external)
    }
    audited = auditing.audit_of(archive, result.plan, audit, as_list(skip), jobs, progress=progress)
    return Study(archive, result, datasets, audited, jobs)
