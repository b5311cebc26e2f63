"""Rank the cells of a grid by their scores, corrected for having chosen the best of many candidates.

The correction is bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou & Borboudakis, Machine Learning 107,
2018): choose on a resample of the out-of-fold predictions, and score on what it left out. Outcomes are averaged for
each image first, so that a resample which leaves out nothing of some class still counts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..learning.calibration import Calibration
from ..learning.estimators.base import Params
from ..learning.metrics.definitions import Cases, Metric
from ..learning.metrics.intervals import Estimate, Totals
from ..learning.rules import FixedRule
from ..learning.targets import Rule
from ..support.arrays import Array
from ..support.errors import FeaturekitError
from .cells import Cell
from .default_model import is_default
from .plan import VALIDATION, Plan

DRAWS = 1000
_DRAWS_AT_ONCE = 100


@dataclass(frozen=True)
class LeaderboardEntry:
    """One classifier on one fusion of features, with its best candidate and its scores."""

    cell: Cell
    corrected: Estimate
    """The score, corrected for the choice among the cell's own hyperparameters."""
    uncorrected: float
    """The best candidate's plain score, as most papers would print it."""
    candidate: int
    tied: bool
    """True if a paired test cannot tell this entry from the selected model."""
    rule: Rule
    """The best candidate's calibration and thresholds, from its out-of-fold scores."""
    validation_rule: Rule
    """The cross-fitted form of `rule`, by which those same scores are judged."""

    @property
    def name(self) -> str:
        return f"{self.cell.features} / {self.cell.classifier}"

    @property
    def params(self) -> Params:
        """The hyperparameters of the best candidate."""
        return self.cell.candidates[self.candidate]

    @property
    def scores(self) -> Array:
        """The best candidate's out-of-fold scores, in the order of `Plan.scored`."""
        return np.asarray(np.asarray(self.cell.scores)[self.candidate])


class Search:
    """Every candidate of some cells, each with its rule, as they compete on the out-of-fold scores."""

    def __init__(self, plan: Plan, cells: Sequence[Cell]) -> None:
        target = plan.target
        metric = plan.target.metric
        cases = plan.cases(VALIDATION)
        totals = metric.totals(cases)
        if totals is None:
            raise FeaturekitError(f"the {metric.name} is not defined for these labels; choose another --metric")
        self.cases = cases
        all_scores = [scores for cell in cells for scores in np.asarray(cell.scores)]
        self.rules = [target.rule(cases, scores) for scores in all_scores]
        """The rule of each candidate, fitted on all its out-of-fold scores."""
        parts = cache(lambda: target.cross_fitting_parts(cases))
        self.candidates = [
            (scores, target.cross_fitted(cases, scores, rule, parts))
            for scores, rule in zip(all_scores, self.rules, strict=True)
        ]
        """The scores of each candidate, with the cross-fitted rule that judges them."""
        outcomes = np.empty((len(self.candidates), len(totals.strata)), np.float32)
        for number, candidate in enumerate(self.candidates):
            outcomes[number] = metric.outcomes(cases, target.metric_inputs(metric, *candidate))
        self.selection = Selection(metric, cases, outcomes, plan.scheme.seed)

    def out_of_bag(self) -> tuple[Array, Rule]:
        """Give each image the scores and the rule of a candidate that was chosen without the image's group.

        The correction averages over all such choices, which gives one metric. This takes one of them for each group,
        which gives plain predictions, and so any metric.
        """
        choices = self.selection.out_of_bag_choices()[np.unique(self.cases.groups, return_inverse=True)[1]]
        chosen, slopes, offsets, thresholds = np.empty((4, *self.candidates[0][0].shape))
        for candidate in np.unique(choices):
            rows = choices == candidate
            scores, rule = self.candidates[candidate]
            rule = rule.for_rows(rows)
            chosen[rows] = scores[rows]
            slopes[rows] = rule.calibration.inverse_temperature
            offsets[rows] = rule.calibration.offsets
            thresholds[rows] = rule.thresholds
        return chosen, FixedRule(Calibration(slopes, offsets), thresholds)


class Leaderboard(NamedTuple):
    """The ranked cells of a bench."""

    entries: list[LeaderboardEntry]
    """Best first."""
    corrected: Estimate
    """The selected model's score, corrected for its selection from all the candidates."""
    by_default: bool = False
    """The default model was selected over other entries, because none was shown to beat it. It was named beforehand,
    so `corrected` covers only the choice of its own hyperparameters."""


def rank(plan: Plan, cells: Sequence[Cell], tested: Mapping[str, Cell] | None = None) -> Leaderboard:
    """Return the cells that have scores, best first, and the score of the whole search, corrected over all of them.

    The default model comes first, unless a paired test shows that the best entry beats it.

    A saved run gives its `tested` cells, by key and with the selected one first. They keep their hyperparameters, and
    the selected one its place, even if the release that saved the run ranked by other methods.
    """
    scored = [cell for cell in cells if cell.scores is not None]
    if not scored:
        raise FeaturekitError(
            f"no entry could be scored ({cells[0].classifier} on {cells[0].features}: {cells[0].note})"
        )
    tested = tested or {}
    target = plan.target
    metric = plan.target.metric
    search = Search(plan, scored)
    cases = search.cases
    selection = search.selection
    candidates = search.candidates
    rules = search.rules

    def best_of(cell: Cell, span: slice) -> int:
        if cell.key in tested:
            return int(span.start) + cell.candidates.index(tested[cell.key].candidates[0])
        return selection.best(span)

    ends = accumulate(len(cell.candidates) for cell in scored)
    spans = [(cell, slice(end - len(cell.candidates), end)) for cell, end in zip(scored, ends, strict=True)]
    ranked = [(cell, span, selection.corrected(span)) for cell, span in spans]
    ranked.sort(key=lambda item: -metric.sign * round(item[2].score, 12))

    def is_tied(leader: int, other: int) -> bool:
        lead = target.difference(metric, cases, candidates[leader], candidates[other])
        return not lead or metric.sign * metric.worst(lead.estimate) <= 0

    default = next((item for item in ranked if is_default(item[0].features, item[0].classifier, target.task)), None)
    selected_key = next(iter(tested), None)
    if selected_key is None and default and is_tied(best_of(*ranked[0][:2]), best_of(*default[:2])):
        selected_key = default[0].key
    ranked.sort(key=lambda item: item[0].key != selected_key)
    leader = best_of(*ranked[0][:2])
    entries = []
    for cell, span, corrected in ranked:
        best = best_of(cell, span)
        tied = is_tied(leader, best)
        plain = float(selection.plain[best])
        entries.append(
            LeaderboardEntry(cell, corrected, plain, best - span.start, tied, rules[best], candidates[best][1])
        )
    if ranked[0] is default and len(entries) > 1:
        return Leaderboard(entries, entries[0].corrected, by_default=True)
    return Leaderboard(entries, selection.corrected())


def resample(cases: Array, seed: int) -> Array:
    """Return how often each bootstrap resample holds each group, as `(DRAWS, groups)`.

    `cases` has the groups' weights in each stratum. A group is drawn within the stratum where it weighs most.
    """
    random = np.random.default_rng(seed)
    strata = cases.argmax(axis=1)
    draws = np.zeros((DRAWS, len(cases)), np.uint8)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        for counts in draws:
            counts[members] = np.bincount(random.integers(len(members), size=len(members)), minlength=len(members))
    return draws


class Selection:
    """The bootstrap that corrects for choosing among candidates, from each candidate's outcomes on the same images."""

    def __init__(self, metric: Metric, cases: Cases, outcomes: Array, seed: int) -> None:
        totals = metric.totals(cases)
        assert totals is not None
        self._metric = metric
        self._cases = cases
        self._outcomes = outcomes
        self._totals: Totals = totals
        self._draws = resample(totals.cases, seed)
        self._resampled = metric.sign * self._scores(self._draws)
        self.plain: Array = np.array([totals.score(each) for each in outcomes]).round(12)
        """Each candidate's score, uncorrected."""

    def _scores(self, draws: Array) -> Array:
        """Return the `(draws, candidates)` scores, given how often each draw holds each group."""
        totals = self._totals
        total = np.zeros((len(draws), len(self._outcomes)))
        for stratum in range(totals.strata.max() + 1):
            own = totals.strata == stratum
            groups = totals.groups[own]
            weights = totals.weights[own]
            outcomes = self._outcomes[:, own].T
            for start in range(0, len(draws), _DRAWS_AT_ONCE):
                some = slice(start, start + _DRAWS_AT_ONCE)
                by_row = draws[some].take(groups, axis=1) * weights.astype(np.float32)
                total[some] += by_row @ outcomes / by_row.sum(axis=1, keepdims=True, dtype=np.float64).clip(1e-30)
        return np.asarray(total / (totals.strata.max() + 1)).round(12)  # so that rounding never breaks a tie

    def corrected(self, among: slice = slice(None)) -> Estimate:
        """Estimate what the best of these candidates scores on images that played no part in choosing it."""
        chosen = self._resampled[:, among].argmax(axis=1)
        sums, turns = np.zeros((2, self._outcomes.shape[1]))
        winners, wins = np.unique(chosen, return_counts=True)
        for candidate in winners:
            draws = self._draws[chosen == candidate]
            # The small term serves a group that is alone in its class, and so never left out.
            left_out = ((draws == 0).sum(axis=0) + 1e-9 * len(draws))[self._totals.groups]
            sums += left_out * self._outcomes[among][candidate]
            turns += left_out
        # The averaged outcomes vary less than those of the one candidate that is finally used. So each chosen
        # candidate gives an interval around the corrected score, and the limits are averaged.
        means = self._totals.means(sums / turns)
        intervals = [
            astuple(self._metric.interval(self._cases, self._totals, outcomes.astype(np.float64), means))
            for outcomes in self._outcomes[among][winners]
        ]
        _, low, high = np.average(intervals, axis=0, weights=wins).tolist()
        return Estimate(float(intervals[0][0]), low, high)

    def out_of_bag_choices(self) -> Array:
        """Return, for each group, the candidate that was chosen by the first resample that left the group out."""
        return np.asarray(self._resampled.argmax(axis=1)[(self._draws == 0).argmax(axis=0)])

    def best(self, among: slice) -> int:
        """Return the position, among all candidates, of the best of these."""
        return range(len(self.plain))[among][(self._metric.sign * self.plain[among]).argmax()]
