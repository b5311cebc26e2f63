"""Rank the cells of a grid by their corrected scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ..errors import FeaturekitError
from .bootstrap import Selection
from .classifiers import Params
from .grid import Cell
from .intervals import Estimate
from .plan import Plan


@dataclass(frozen=True)
class Standing:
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


def rank(plan: Plan, cells: Sequence[Cell]) -> tuple[list[Standing], Estimate]:
    """The cells that have scores, best first, and the score of the whole search, corrected over all of them."""
    scored = [(cell, cell.scores) for cell in cells if cell.scores is not None]
    if not scored:
        raise FeaturekitError(f"no cell gave a score; {cells[0].classifier} on {cells[0].features}: {cells[0].note}")
    y, groups = plan.y[plan.scored], plan.groups[plan.scored]
    correct = np.concatenate([scores.argmax(axis=2) == y for _, scores in scored])
    selection = Selection(correct, y, groups, plan.scheme.seed, plan.inflation)
    ends = accumulate(len(cell.candidates) for cell, _ in scored)
    spans = [(cell, slice(end - len(cell.candidates), end)) for (cell, _), end in zip(scored, ends, strict=True)]
    entries = [(cell, span, selection.corrected(span)) for cell, span in spans]
    entries.sort(key=lambda entry: -round(entry[2].score, 12))
    leader = selection.best(entries[0][1])
    standings = []
    for cell, span, corrected in entries:
        best = selection.best(span)
        standings.append(
            Standing(cell, corrected, float(selection.plain[best]), best - span.start, selection.tied(best, leader))
        )
    return standings, selection.corrected()
