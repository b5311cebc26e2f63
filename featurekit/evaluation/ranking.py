"""Rank the cells of a grid by their scores, corrected for having chosen the best of many candidates.

The correction is bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou & Borboudakis, Machine Learning 107,
2018): choose on a resample of the out-of-fold predictions, and score on what it left out. Outcomes are averaged for
each image first, so that a resample which leaves out nothing of some class still counts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from ..learning.estimators.base import Params
from ..learning.intervals import Estimate, Mean, Totals
from ..learning.measures import Metric
from ..learning.targets import Rule
from ..plugin import Array
from ..support.errors import FeaturekitError
from .cells import Cell
from .plan import VALIDATION, Plan

_FEW_GROUPS = 10
"""With this many in a class, half of the possible gain from more data is allowed for. It was chosen in simulation."""
_SHARED_LUCK = 0.6
"""Near chance, much of a ranking's luck is shared between the images that choose and those that score, since they train
each other's folds. So the optimism that the bootstrap finds is raised by this share, and the factor on the variance by
this much. It was chosen in simulation."""
DRAWS = 1000
_DRAWS_AT_ONCE = 100


@dataclass(frozen=True)
class Standing:
    """One row of the leaderboard."""

    cell: Cell
    corrected: Estimate
    """Over the cell's own hyperparameters."""
    uncorrected: float
    """The best candidate's plain score, as most papers would print it."""
    candidate: int
    tied: bool
    """A paired test cannot tell it from the winner."""
    rule: Rule
    """The best candidate's calibration and thresholds, from its out-of-fold scores."""

    @property
    def name(self) -> str:
        return f"{self.cell.features} / {self.cell.classifier}"

    @property
    def params(self) -> Params:
        return self.cell.candidates[self.candidate]

    @property
    def scores(self) -> Array:
        """The best candidate's, for the plan's `scored` rows."""
        return np.asarray(np.asarray(self.cell.scores)[self.candidate])


def rank(plan: Plan, cells: Sequence[Cell]) -> tuple[list[Standing], Estimate]:
    """The cells that have scores, best first, and the score of the whole search, corrected over all of them."""
    scored = [cell for cell in cells if cell.scores is not None]
    if not scored:
        raise FeaturekitError(f"no cell gave a score; {cells[0].classifier} on {cells[0].features}: {cells[0].note}")
    target, metric, cases = plan.target, plan.target.metric, plan.cases(VALIDATION)
    if (totals := metric.totals(cases)) is None:
        raise FeaturekitError(f"the {metric.name} has no value on these labels; choose another --metric")
    candidates = [(scores, target.rule(cases, scores)) for cell in scored for scores in np.asarray(cell.scores)]
    outcomes = np.empty((len(candidates), len(totals.strata)), np.float32)
    for number, candidate in enumerate(candidates):
        outcomes[number] = metric.outcomes(cases, target.answers(metric, *candidate))
    chance = plan.chance() if metric.uses_ranks and not plan.scheme.holdout else None
    selection = Selection(metric, totals, outcomes, plan.scheme.seed, cases.inflation, chance)
    ends = accumulate(len(cell.candidates) for cell in scored)
    spans = [(cell, slice(end - len(cell.candidates), end)) for cell, end in zip(scored, ends, strict=True)]
    entries = [(cell, span, selection.corrected(span)) for cell, span in spans]
    entries.sort(key=lambda entry: -metric.sign * round(entry[2].score, 12))
    leader = selection.best(entries[0][1])
    standings, raised = [], _allowance(plan)
    for cell, span, corrected in entries:
        best = selection.best(span)
        lead = target.difference(metric, cases, candidates[leader], candidates[best])
        plain, tied = float(selection.plain[best]), not lead or metric.sign * metric.worst(lead.estimate) <= 0
        standings.append(Standing(cell, raised(corrected), plain, best - span.start, tied, candidates[best][1]))
    return standings, raised(selection.corrected())


def _allowance(plan: Plan) -> Callable[[Estimate], Estimate]:
    """Extend an interval's better end by what the final model may gain from training on the held-out images too.

    The learning curve is taken to saturate like n / (n + h), and to matter less as the classes grow.
    """
    train, metric, chance = plan.final.train, plan.target.metric, plan.chance()
    more_data = len(train) / np.mean([len(split.train) for split in plan.splits]) - 1
    groups = [len(np.unique(plan.groups[train[rows]])) for rows in plan.target.strata(plan.y[train]).T if rows.any()]
    scarcity = _FEW_GROUPS / (_FEW_GROUPS + 1 / np.mean(1 / np.array(groups)))

    def raised(estimate: Estimate) -> Estimate:
        gain = max(metric.skill(estimate.score, chance), 0) * (metric.perfect - estimate.score) * more_data * scarcity
        if metric.sign < 0:
            return replace(estimate, low=float(max(estimate.low + gain, metric.perfect)))
        return replace(estimate, high=float(min(estimate.high + gain, metric.perfect)))

    return raised


def resample(cases: Array, seed: int) -> Array:
    """How often each of `DRAWS` resamples has each group. They are drawn within each group's commonest class."""
    random, strata = np.random.default_rng(seed), cases.argmax(axis=1)
    draws = np.zeros((DRAWS, len(cases)), np.uint8)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        for counts in draws:
            counts[members] = np.bincount(random.integers(len(members), size=len(members)), minlength=len(members))
    return draws


class Selection:
    """Candidates that compete on the same images, from a row of a metric's outcomes for each.

    Given what `chance` scores, it allows for `_SHARED_LUCK`.
    """

    def __init__(
        self,
        metric: Metric,
        totals: Totals,
        outcomes: Array,
        seed: int,
        inflation: float = 1,
        chance: float | None = None,
    ) -> None:
        self._chance = chance
        self._metric, self._totals, self._outcomes, self._inflation = metric, totals, outcomes, inflation
        self._draws = resample(totals.cases, seed)
        self._resampled = metric.sign * self._scores(self._draws)
        self.plain: Array = np.array([totals.mean(each).score for each in outcomes]).round(12)
        """Each candidate's score, uncorrected."""

    def _scores(self, draws: Array) -> Array:
        """`(draws, candidates)`, from a count for each group. A stratum with no weight scores nothing."""
        totals, total = self._totals, np.zeros((len(draws), len(self._outcomes)))
        for stratum in range(totals.strata.max() + 1):
            own = totals.strata == stratum
            groups, weights, outcomes = totals.groups[own], totals.weights[own], self._outcomes[:, own].T
            for start in range(0, len(draws), _DRAWS_AT_ONCE):
                some = slice(start, start + _DRAWS_AT_ONCE)
                by_row = draws[some].take(groups, axis=1) * weights.astype(np.float32)
                total[some] += by_row @ outcomes / by_row.sum(axis=1, keepdims=True, dtype=np.float64).clip(1e-30)
        return np.asarray(total / (totals.strata.max() + 1)).round(12)  # so that rounding never breaks a tie

    def corrected(self, among: slice = slice(None)) -> Estimate:
        """What choosing the best of these candidates scores on data that had no say in the choice."""
        chosen = self._resampled[:, among].argmax(axis=1)
        sums, turns = np.zeros((2, self._outcomes.shape[1]))
        variance = 0.0
        for candidate in np.unique(chosen):
            outcomes, draws = self._outcomes[among][candidate], self._draws[chosen == candidate]
            # The small term serves a group that is alone in its class, and so never left out.
            left_out = ((draws == 0).sum(axis=0) + 1e-9 * len(draws))[self._totals.groups]
            sums += left_out * outcomes
            turns += left_out
            # The averaged outcomes vary less than those of the one candidate that is finally used.
            variance += self._metric.mean(self._totals, outcomes).variance * len(draws) / DRAWS
        score, centre, _ = self._metric.mean(self._totals, sums / turns)
        shared = 0 if self._chance is None else _SHARED_LUCK * min(1 - self._metric.skill(score, self._chance), 1) ** 4
        luck = shared * max(self.plain[among][chosen].mean() - score, 0)
        return self._metric.interval(Mean(score - luck, centre - luck, variance), self._inflation + shared)

    def best(self, among: slice) -> int:
        """The position, among all candidates, of the best of these."""
        return range(len(self.plain))[among][(self._metric.sign * self.plain[among]).argmax()]
