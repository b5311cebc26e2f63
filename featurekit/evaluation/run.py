"""`Run`: the record of one bench, and the statistics that follow from it.

A cell holds the scores of one estimator on some features, for each candidate setting of its hyperparameters. An entry
is a cell that has been ranked on the leaderboard.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..features.catalogue import FeatureSet, GivenSet, resolve
from ..learning.estimators.base import Estimator, Params
from ..learning.metrics.definitions import Cases, Difference, Metric
from ..learning.metrics.intervals import UNDEFINED, Estimate
from ..learning.targets import Rule, Target
from ..store import Archive
from ..support.arrays import Array
from ..support.errors import FeaturekitError, SpecError
from .cells import FAILED, BenchedSet, Cell
from .plan import VALIDATION, Plan
from .ranking import Leaderboard, LeaderboardEntry, rank


class Setup(NamedTuple):
    """The options that applied to every cell of a run, and the versions of the code."""

    pca: int | None
    augment: int
    memory: int
    bench_version: int
    libraries: dict[str, str]
    select: str | None = None
    keep: Sequence[int] = ()
    snapshot: str | None = None
    corrected: int = 0
    """The number of images that reviewers had relabelled, labelled or excluded."""


@dataclass(frozen=True)
class Headline(Estimate):
    """The primary result: the selected model's leading metric, on images that were not used to select it."""

    features: str
    classifier: str
    params: Params
    """In the units of featurekit's grid, to give back to a bench."""
    scored_on: str
    """`validation` (corrected for the choice of winner), `test split`, or an external cohort's name."""
    estimator: str = ""
    """The same candidate in the terms of scikit-learn or XGBoost."""
    metric: str = ""


class Predictions(NamedTuple):
    """One entry's scores in validation or on some test data.

    `rows` are the images' positions in the plan, and `cases` and `scores` are in the same order.
    """

    target: Target
    rows: Array
    cases: Cases
    scores: Array
    rule: Rule
    """The rule from the out-of-fold scores. In validation it is cross-fitted, and serves these rows only."""

    @property
    def predicted(self) -> Array:
        """The predicted classes, findings or numbers, in the form of `cases.y`."""
        return self.target.decide(self.scores, self.rule)

    @property
    def probabilities(self) -> Array:
        return self.target.probabilities(self.scores, self.rule.calibration)

    @property
    def ranks(self) -> Array:
        """Values that order the images as their probabilities do, for each scored class or finding."""
        return self.target.ranks(self.scores, self.rule)

    def score(self, metric: Metric | None = None) -> Estimate:
        """Return a metric, by default the leading one. It is not corrected for any selection."""
        return self.target.score(self.cases, self.scores, self.rule, metric)

    def take(self, chosen: Array) -> "Predictions":
        """Return the predictions for some of the rows."""
        cases = self.cases.take(chosen)
        rule = self.rule.for_rows(chosen)
        return Predictions(self.target, self.rows[chosen], cases, self.scores[chosen], rule)

    def against(self, other: "Predictions", metric: Metric) -> Difference | None:
        """Test the difference from another entry on the same images, or return `None` if the metric is undefined."""
        return self.target.difference(metric, self.cases, (self.scores, self.rule), (other.scores, other.rule))


@dataclass(repr=False)
class Run:
    """The record of one bench: its plan, and the scores of every candidate.

    An `on` argument is `validation`, `test split` or an external cohort's name.

    By default it is the first external cohort, or else the test split, or else validation.
    """

    plan: Plan
    cells: list[Cell]
    control_cell: Cell | None
    tested: dict[str, Cell]
    """By their cells' keys, the rows that were fitted on all the training data and scored on the test data."""
    setup: Setup
    archive: Archive
    name: str = ""
    """What `--run` takes: the user's name for it, or else the id that it was saved under."""
    needed_rows: list[str] = field(default_factory=list)
    """The keys of the stored rows that it used."""
    estimators: dict[str, Estimator] = field(default_factory=dict)
    """The estimators by name, so that a user's own can be fitted again. A saved run has none."""

    @cached_property
    def _ranking(self) -> Leaderboard:
        return rank(self.plan, self.cells, self.tested)

    @property
    def entries(self) -> list[LeaderboardEntry]:
        """The leaderboard: an entry for each cell that has scores, best first."""
        return self._ranking.entries

    @property
    def winner(self) -> LeaderboardEntry:
        """The entry of the selected model."""
        return self.entries[0]

    @property
    def selected_by_default(self) -> bool:
        """True if the default model was selected because no other entry was shown to beat it."""
        return self._ranking.by_default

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
        """The winner's leading metric on `validation`, corrected, and on each kind of test data.

        It is NaN where the labels cannot define it, as on a cohort of one class.
        """
        tests = {on: self.predicted(on).score() if self.plan.defines(on) else UNDEFINED for on in self.plan.tests}
        return {VALIDATION: self._ranking.corrected} | tests

    @cached_property
    def headline(self) -> Headline:
        """The primary result: on the first external cohort, or else on the test split, or else in validation.

        Data whose labels cannot define the leading metric is passed over.
        """
        on = self.plan.primary
        winner = self.winner
        target = self.plan.target
        estimate = self.scores[on]
        return Headline(
            **vars(estimate),
            features=winner.cell.features,
            classifier=winner.cell.classifier,
            params=winner.params,
            scored_on=on,
            estimator=str(winner.cell.description(winner.candidate) or ""),
            metric=target.name_of(target.metric),
        )

    @cached_property
    def control(self) -> Estimate | None:
        """The validation score of a model that sees only an 8×8 thumbnail.

        If it is high, the labels can be guessed without seeing any fine sign of disease.
        """
        return rank(self.plan, [self.control_cell]).corrected if self.control_cell else None

    def is_tested(self, entry: LeaderboardEntry) -> bool:
        """Return True if an entry has scores on the test data."""
        return entry.cell.key in self.tested and self.tested[entry.cell.key].scores is not None

    def predicted(self, on: str | None = None, entry: LeaderboardEntry | None = None) -> Predictions:
        """Return an entry's predictions, by default the selected model's. On test data it must be in `tested`."""
        plan = self.plan
        on = self.part_name(on)
        entry = entry or self.winner
        if on == VALIDATION:
            return Predictions(plan.target, plan.scored, plan.cases(on), entry.scores, entry.validation_rule)
        cell = self.tested[entry.cell.key]
        if cell.scores is None:
            raise FeaturekitError(f"{entry.name} cannot score the test data: {cell.note}")
        scores = np.asarray(cell.scores[0, plan.table["part"][plan.final.test] == on])
        return Predictions(plan.target, plan.part(on), plan.cases(on), scores, entry.rule)

    def part_name(self, on: str | None) -> str:
        """Check an `on` argument, and fill in its default."""
        parts = [VALIDATION, *self.plan.tests]
        if on and on not in parts:
            raise SpecError(f"nothing was scored on '{on}'; choose from {', '.join(parts)}")
        return on or self.plan.by_priority[0]


def unchanged_set(archive: Archive, benched: BenchedSet, spec: str | None = None) -> FeatureSet:
    """Return a run's feature set from the store, or raise an error if its version has changed.

    `spec` is looked up in place of the benched spec, if it is given. It stands for what its extractor makes today,
    even in a snapshot.
    """
    stored = resolve(archive, spec or benched.spec)
    if spec and archive.snapshot and not isinstance(stored, GivenSet):
        stored = resolve(archive.at(None), spec)
    if stored.version != benched.version:
        raise FeaturekitError(
            f"{benched.spec} has changed: the bench used version {benched.version}, and the current version is "
            f"{stored.version}; run `featurekit extract` and `featurekit bench` again"
        )
    return stored
