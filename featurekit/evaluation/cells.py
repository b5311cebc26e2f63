"""A cell of the grid: one estimator on one fusion of feature sets, with every candidate's scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ..features.catalogue import CELLS
from ..learning.estimators.base import Estimator, Params
from ..learning.estimators.description import Description, InputShape, assignments, in_grid_units
from ..learning.steps import PCA, LinearTerm, Step
from ..migrations.model_pipeline import step_records
from ..store import Archive
from ..support.arrays import Array
from .selecting import KEEP, selector_of, split_keeps, steps_for

OK = "ok"
NOT_CONVERGED = "not converged"
NOT_APPLICABLE = "n/a"
FAILED = "failed"
STATUSES = (OK, NOT_CONVERGED, NOT_APPLICABLE, FAILED)
"""From best to worst. A cell has the worst status of its splits."""
_IN_RUN = ("features", "classifier", "key", "candidates", "status", "note", "descriptions")


class BenchedSet(NamedTuple):
    """One stored feature set of a cell, as it was when the cell was scored."""

    name: str
    """As the leaderboard shows it."""
    spec: str
    version: str
    encoding: str | None
    """The version together with its encoder's, if it has one."""
    steps: Sequence[Step]
    """The unfitted steps of its pipeline."""

    @property
    def components(self) -> int | None:
        """The number of principal components that were asked for, if any."""
        return next((step.components for step in self.steps if isinstance(step, PCA)), None)

    @property
    def is_linear_term(self) -> bool:
        """True if a kernel method adds it as a linear term."""
        return any(isinstance(step, LinearTerm) for step in self.steps)

    def to_record(self) -> list[Any]:
        """Return what a saved run keeps of it."""
        return [self.name, self.spec, self.version, self.encoding, [step.to_record() for step in self.steps]]

    @classmethod
    def from_record(cls, record: Sequence[Any]) -> Self:
        """Rebuild it from its `to_record`."""
        name, spec, version, encoding, steps = record
        return cls(name, spec, version, encoding, tuple(map(Step.from_record, step_records(steps))))


class KeptColumns(NamedTuple):
    """What a cell's feature selection gave for one value of `keep`."""

    keep: int
    inputs: InputShape
    times_chosen: list[dict[str, int]]
    """For each feature set, the number of splits that kept each column."""


@dataclass
class Cell:
    """One estimator on one fusion: its candidates, their scores and its status."""

    features: str
    classifier: str
    key: str
    candidates: list[Params]
    status: str = OK
    note: str = ""
    seconds: float = 0.0
    scores: Array | None = None
    """`(candidates, scored rows, outputs)`, the rows being those of every split in turn."""
    cached: bool = False
    inputs: InputShape | None = None
    """The widest that any split gave the estimator."""
    descriptions: list[Description] = field(default_factory=list)
    """Each candidate in its library's terms. A cell with no scores has none, nor has a run saved by 0.2.0."""
    sets: list[BenchedSet] = field(default_factory=list)
    """The stored feature sets. A shortcut baseline has none."""
    selections: list[KeptColumns] = field(default_factory=list)
    """One for each value of `keep`, if features were selected."""

    def sets_of(self, candidate: int) -> list[BenchedSet]:
        """Return the feature sets with the steps that one candidate has."""
        return [benched._replace(steps=steps_for(benched.steps, self.candidates[candidate])) for benched in self.sets]

    def estimator_params(self, candidate: int) -> Params:
        """Return a candidate's hyperparameters without `keep`, which belongs to the steps."""
        is_selected = any(selector_of(benched.steps) for benched in self.sets)
        return {key: value for key, value in self.candidates[candidate].items() if not (is_selected and key == KEEP)}

    def selection(self, candidate: int) -> KeptColumns | None:
        """Return what the feature selection gave for a candidate, if there was one."""
        return next((each for each in self.selections if each.keep == self.candidates[candidate][KEEP]), None)

    def description(self, candidate: int) -> Description | None:
        return self.descriptions[candidate] if len(self.descriptions) == len(self.candidates) else None

    def setting(self, candidate: int) -> str:
        """Describe what sets a candidate apart from the cell's others, in its library's terms."""
        if self.description(candidate):
            return assignments(_varied([each.settings for each in self.descriptions], candidate))
        return in_grid_units(_varied(self.candidates, candidate))

    def describe(self, estimator: Estimator) -> None:
        """Describe each candidate in its library's terms, once the shape of its input is known."""
        if self.selections:
            _, plain = split_keeps(estimator, self.sets[0].steps)
            pairs = [(each, plain.describe(one, each.inputs)) for each in self.selections for one in plain.candidates]
            self.descriptions = [own._replace(settings={KEEP: str(each.keep)} | own.settings) for each, own in pairs]
        elif self.inputs:
            self.descriptions = [estimator.describe(params, self.inputs) for params in self.candidates]

    def cache(self, archive: Archive) -> None:
        about = {"status": self.status, "note": self.note, "seconds": self.seconds, "inputs": self.inputs}
        if self.selections:
            about["selections"] = self.selections
        archive.shelf(CELLS, self.key).put({"about": about} | ({} if self.scores is None else {"scores": self.scores}))

    def restore(self, archive: Archive) -> Self:
        """Take the outcome from the cache, if it is there."""
        record = archive.shelf(CELLS, self.key).get()
        if record:
            vars(self).update(record["about"], scores=record.get("scores"), cached=True)
            self.inputs = self.inputs and InputShape(*self.inputs)
            self.selections = [KeptColumns(keep, InputShape(*shape), times) for keep, shape, times in self.selections]
        return self

    def to_record(self) -> dict[str, Any]:
        """Return what a saved run keeps. The scores stay in the cache."""
        record = {name: getattr(self, name) for name in _IN_RUN}
        return record | {"sets": [benched.to_record() for benched in self.sets]}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        cell = cls(**record)
        cell.descriptions = [Description(*each) for each in cell.descriptions]
        cell.sets = list(map(BenchedSet.from_record, cell.sets))
        return cell


def _varied(settings: Sequence[Params], chosen: int) -> Params:
    return {key: value for key, value in settings[chosen].items() if any(other[key] != value for other in settings)}
