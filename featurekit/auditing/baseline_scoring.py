"""Score a shortcut baseline on the bench's own folds, and judge it against chance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..datasets.dataset import Dataset
from ..evaluation.grid import run_grid
from ..evaluation.grid_inputs import Block
from ..evaluation.plan import TEST_SPLIT, VALIDATION, Plan
from ..evaluation.ranking import rank
from ..evaluation.splits import checked
from ..learning.estimators.base import Estimator
from ..learning.metrics.definitions import AUC, BALANCED_ACCURACY, Cases, Metric, estimate
from ..learning.metrics.intervals import Estimate, Z
from ..store import Archive
from ..support.arrays import Array
from ..support.errors import FeaturekitError
from .check_results import NOT_CHECKED, CheckResult, Severity, cause_and_remedy

MAX_IMAGES = 4000
"""A kernel's cost grows with the square of the images, and a shortcut that matters shows in this many."""
_FEWEST = 20
"""The fewest images of a class or finding in a sample, however many there are."""
_UNSAMPLED = "no place in the sample"
_IN_TEST_SPLIT = "a place in the test split"
_FALSE_ALARMS = 0.005
"""The false alarm rate of each kind of baseline. It is low because a clean dataset should pass every kind."""
_CAUTION = 0.1
_PROBLEM = 0.3
"""Where each severity begins, as a proportion of the way from chance to a perfect score."""


class BaselineWording(NamedTuple):
    """How a baseline is reported. `meaning` and `advice` are shown only if it predicts the label."""

    kind: str
    name: str
    sees: str
    meaning: str
    advice: str
    at_worst: Severity = "problem"
    subject: str = ""


class Baseline(NamedTuple):
    """What a shortcut baseline sees of the images of a plan, and the classifiers that it chooses from."""

    kind: str
    block: Block
    estimators: Sequence[Estimator]
    subject: str = ""
    absent_from: Sequence[str] = ()
    """The external cohorts that lack its column."""


class Scored(NamedTuple):
    """What a baseline scored, or else why it could not be scored."""

    estimate: Estimate | None
    margin: float = 0
    """How far, with 95% confidence, luck may have flattered the score."""
    by_finding: Sequence[tuple[str, Estimate, float]] = ()
    """Each finding's AUC and margin, since their mean would hide a shortcut to one of them."""
    failure: str = ""
    ranking: Estimate | None = None
    """The `ranking_metric` of the best candidate, unless that is the leading metric. It is not corrected."""


@dataclass(frozen=True)
class BaselineScorer:
    """Scores the baselines of one dataset, which has the labels that the plan asks about."""

    archive: Archive
    dataset: Dataset
    plan: Plan
    jobs: int | None
    progress: bool

    @cached_property
    def chance(self) -> float:
        return self.plan.chance()

    @property
    def metric_name(self) -> str:
        return self.plan.target.name_of(self.plan.target.metric)

    @property
    def chance_clause(self) -> str:
        """The score to beat, as a clause."""
        return f"where {self.plan.target.metric.chance_clause(self.chance)}"

    def score(self, block: Block, estimators: Sequence[Estimator]) -> Scored:
        """Score a baseline in internal validation, corrected for the choice among the estimators and their settings."""
        pairs = [((block,), estimator.for_task(self.plan.target.task)) for estimator in estimators]
        cells = run_grid(self.archive, self.plan, self.plan.splits, pairs, jobs=self.jobs, progress=self.progress)
        try:
            entries, corrected, _ = rank(self.plan, cells)
        except FeaturekitError as error:
            return Scored(None, failure=str(error))
        target = self.plan.target
        cases = self.plan.cases(VALIDATION)
        best = entries[0]
        margin = abs(corrected.score - target.metric.worst(corrected))
        if target.metric.uses_ranks:
            margin = _plain_margin(target.metric, cases, target.ranks(best.scores, best.rule))
        by_finding = []
        for at, name in enumerate(target.classes if target.labels_in_columns else ()):
            finding_cases = replace(
                cases, y=cases.y[:, [at]], truth=cases.truth[:, [at]], weights=cases.weights[:, [at]]
            )
            ranks = best.scores[:, [at]]
            by_finding.append((name, estimate(AUC, finding_cases, ranks), _plain_margin(AUC, finding_cases, ranks)))
        ranking = None
        metric = target.ranking_metric
        if metric is not target.metric:
            ranking = target.score(cases, best.scores, best.rule, metric)
        return Scored(corrected, margin, by_finding, ranking=ranking)

    def judge(self, wording: BaselineWording, scored: Scored, among: int = 1) -> CheckResult:
        """Grade a baseline's score, and put it into words. It is one of `among` baselines of its kind."""
        if scored.estimate is None:
            cause, remedy = cause_and_remedy(scored.failure)
            title = f"{wording.name} was not checked"
            text = f"This shortcut baseline could not be scored: {cause}."
            return CheckResult(wording.kind, NOT_CHECKED, title, text, remedy, subject=wording.subject)
        severity = grade(self.plan.target.metric, scored.estimate.score, scored.margin, self.chance, among)
        text = f"A model that sees only {wording.sees} has {self._figure(scored.estimate)}, {self.chance_clause}."
        what = "the label"
        tests = among * len(scored.by_finding)
        plain = {
            name: auc
            for name, auc, margin in scored.by_finding
            if grade(AUC, auc.score, margin, 0.5, tests) == "problem"
        }
        if plain:
            name = max(plain, key=lambda name: plain[name].score)
            text += f" For '{name}' alone, its AUC is {plain[name]}."
            if severity == "ok":
                severity = "caution"
                what = f"'{name}'"
        title = f"{wording.name} does not predict the label well enough to be flagged"
        advice = ""
        if severity != "ok":
            severity = wording.at_worst if severity == "problem" else severity
            title = f"{wording.name} predicts {what}"
            text = f"{text} {wording.meaning}"
            advice = wording.advice
        result = CheckResult(wording.kind, severity, title, text, advice, scored.estimate, self.chance, wording.subject)
        return replace(result, ranking=scored.ranking)

    def _figure(self, score: Estimate) -> str:
        """Name the metric and give a score, as in `an AUC of 0.8`, with any sampling or balancing."""
        article = "an" if self.metric_name.lower().startswith(("a", "r²")) else "a"
        sample = f" on a sample of {len(self.plan.y)} images" if _UNSAMPLED in self.plan.left_out else ""
        column = self.plan.question.balance
        balance = f" after balancing for '{column}'" if column else ""
        return f"{article} {self.metric_name} of {score}{sample}{balance}"


def _plain_margin(metric: Metric, cases: Cases, ranks: Array) -> float:
    """Return the Wald margin of a ranking. The interval of an average precision is too wide near chance."""
    totals = metric.totals(cases)
    return totals.margin(metric.outcomes(cases, ranks), cases.inflation) if totals else np.inf


def grade(metric: Metric, score: float, margin: float, chance: float, among: int = 1) -> Severity:
    """Return the severity of a baseline's score.

    It is a concern if it is well beyond chance, and significant after Bonferroni correction for `among` tests.
    """
    skill = metric.skill(score, chance)
    noise = margin * NormalDist().inv_cdf(1 - _FALSE_ALARMS / among) / Z
    if not (skill > _CAUTION and abs(score - chance) > noise):
        return "ok"
    return "problem" if skill >= _PROBLEM else "caution"


def training_sample(plan: Plan) -> Plan:
    """Return a plan of the training images or, if they are too many, of a sample that keeps rare labels."""
    return _sampled(plan.without(plan.table["part"] != "", _IN_TEST_SPLIT))


def sample_with_cohorts(plan: Plan) -> Plan:
    """Return the images of `training_sample`, together with such a sample of each external cohort."""
    return _sampled(plan.without(plan.table["part"] == TEST_SPLIT, _IN_TEST_SPLIT))


def _sampled(plan: Plan) -> Plan:
    """Limit each cohort of a plan to about `MAX_IMAGES` images."""
    dropped = np.zeros(len(plan.y), bool)
    for rows in map(plan.part, [VALIDATION, *plan.tests]):
        if len(rows) > MAX_IMAGES:
            dropped[rows] = _beyond_sample(plan, plan.y[rows])
    return checked(plan.without(dropped, _UNSAMPLED)) if dropped.any() else plan


def _beyond_sample(plan: Plan, y: Array) -> Array:
    """Mark the labels that are left out of a sample of about `MAX_IMAGES`."""
    order = np.random.default_rng(plan.scheme.seed).permutation(len(y))
    strata = plan.target.strata(y)[order]
    # Other scores depend on how common each label is, so their sample must keep that.
    evenly = plan.target.has_classes and plan.target.metric in (BALANCED_ACCURACY, AUC)
    quotas = np.maximum(MAX_IMAGES * (1 / strata.shape[1] if evenly else strata.mean(axis=0)), _FEWEST)
    dropped = np.ones(len(order), bool)
    dropped[order[(strata & (strata.cumsum(axis=0) <= quotas + 1e-9)).any(axis=1)]] = False
    return dropped
