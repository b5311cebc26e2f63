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
from ..learning.intervals import ClassTotals, Estimate, Share
from ..plugin import Array
from ..support.errors import FeaturekitError
from .cells import Cell
from .plan import VALIDATION, Plan

_FEW_GROUPS = 10
"""With this many in a class, half of the possible gain from more data is allowed for. It was chosen in simulation."""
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

    @property
    def params(self) -> Params:
        return self.cell.candidates[self.candidate]

    @property
    def scores(self) -> Array:
        """The best candidate's, for the plan's `scored` rows."""
        return np.asarray(np.asarray(self.cell.scores)[self.candidate])


def rank(plan: Plan, cells: Sequence[Cell]) -> tuple[list[Standing], Estimate]:
    """The cells that have scores, best first, and the score of the whole search, corrected over all of them."""
    scored = [(cell, cell.scores) for cell in cells if cell.scores is not None]
    if not scored:
        raise FeaturekitError(f"no cell gave a score; {cells[0].classifier} on {cells[0].features}: {cells[0].note}")
    y, groups = plan.y[plan.scored], plan.groups[plan.scored]
    correct = np.concatenate([plan.target.decide(scores) == y for _, scores in scored])
    selection = Selection(correct, y, groups, plan.scheme.seed, plan.inflation(VALIDATION))
    ends = accumulate(len(cell.candidates) for cell, _ in scored)
    spans = [(cell, slice(end - len(cell.candidates), end)) for (cell, _), end in zip(scored, ends, strict=True)]
    entries = [(cell, span, selection.corrected(span)) for cell, span in spans]
    entries.sort(key=lambda entry: -round(entry[2].score, 12))
    leader = selection.best(entries[0][1])
    standings, raised = [], _allowance(plan)
    for cell, span, corrected in entries:
        best = selection.best(span)
        standings.append(
            Standing(
                cell, raised(corrected), float(selection.plain[best]), best - span.start, selection.tied(best, leader)
            )
        )
    return standings, raised(selection.corrected())


def _allowance(plan: Plan) -> Callable[[Estimate], Estimate]:
    """Raise an interval's upper end by what the final model may gain from training on the held-out images too.

    The learning curve is taken to saturate like n / (n + h), and to matter less as the classes grow.
    """
    train, chance = plan.final.train, plan.target.chance()
    more_data = len(train) / np.mean([len(split.train) for split in plan.splits]) - 1
    groups = np.count_nonzero(ClassTotals(plan.y[train], plan.groups[train]).cases, axis=0)
    scarcity = _FEW_GROUPS / (_FEW_GROUPS + 1 / np.mean(1 / groups))

    def raised(estimate: Estimate) -> Estimate:
        gain = max(estimate.score - chance, 0) * (1 - estimate.score) / (1 - chance) * more_data * scarcity
        return replace(estimate, high=float(min(estimate.high + gain, 1)))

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
    """Candidates that compete on the same rows, from `(candidates, rows)` booleans that say where each is right."""

    def __init__(self, correct: Array, y: Array, groups: Array, seed: int, inflation: float = 1) -> None:
        self._correct, self._totals, self._inflation = correct, ClassTotals(y, groups), inflation
        self._draws = resample(self._totals.cases, seed)
        self._resampled = self._balanced_accuracy(self._draws)
        self.plain: Array = self._balanced_accuracy(np.ones_like(self._draws[:1]))[0]
        """Each candidate's balanced accuracy, uncorrected."""

    def _balanced_accuracy(self, weights: Array) -> Array:
        """`(weightings, candidates)`, from a weight for each group. A class with no weight scores nothing."""
        labels, total = self._totals.labels, np.zeros((len(weights), len(self._correct)))
        for label in range(labels.max() + 1):
            groups, hits = self._totals.groups[labels == label], self._correct[:, labels == label].T.astype(np.float32)
            for start in range(0, len(weights), _DRAWS_AT_ONCE):
                some = slice(start, start + _DRAWS_AT_ONCE)
                by_row = weights[some].take(groups, axis=1).astype(np.float32)
                total[some] += by_row @ hits / by_row.sum(axis=1, keepdims=True, dtype=np.float64).clip(1)
        return np.asarray(total / (labels.max() + 1)).round(12)  # so that rounding never breaks a tie

    def corrected(self, among: slice = slice(None)) -> Estimate:
        """What choosing the best of these candidates scores on data that had no say in the choice."""
        chosen = self._resampled[:, among].argmax(axis=1)
        hits, turns, variance = np.zeros(self._correct.shape[1]), np.zeros(self._correct.shape[1]), 0.0
        for candidate in np.unique(chosen):
            correct, draws = self._correct[among][candidate], self._draws[chosen == candidate]
            # The small term serves a group that is alone in its class, and so never left out.
            left_out = ((draws == 0).sum(axis=0) + 1e-9 * len(draws))[self._totals.groups]
            hits += left_out * correct
            turns += left_out
            # The averaged outcomes vary less than those of the one candidate that is finally used.
            variance += self._totals.balanced(correct).variance * len(draws) / DRAWS
        score, centre, _ = self._totals.balanced(hits / turns)
        return Share(score, centre, variance).estimate(self._inflation)

    def best(self, among: slice) -> int:
        """The position, among all candidates, of the best of these."""
        return range(len(self.plain))[among][self.plain[among].argmax()]

    def tied(self, candidate: int, leader: int) -> bool:
        """A paired test: true unless the interval of the leader's lead lies above zero."""
        lead = self._correct[leader].astype(int) - self._correct[candidate]
        return self._totals.balanced((lead + 1) / 2).estimate().low <= 0.5
