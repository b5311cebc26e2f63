"""Rank the cells of a grid by their corrected scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from ..learning.estimators.base import Params
from ..learning.intervals import ClassTotals, Estimate
from ..plugin import Array
from ..support.errors import FeaturekitError
from .bootstrap import Selection
from .cells import Cell
from .plan import VALIDATION, Plan

_FEW_GROUPS = 10
"""With this many in a class, half of the possible gain from more data is allowed for. It was chosen in simulation."""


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
