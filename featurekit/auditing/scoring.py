"""Score a control on the bench's own folds, and judge it against chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..evaluation.blocks import Block
from ..evaluation.grid import run_grid
from ..evaluation.plan import Plan
from ..evaluation.planning import checked
from ..evaluation.ranking import rank
from ..learning.estimators import Estimator
from ..learning.intervals import Estimate
from ..store import Archive
from .findings import Severity

MAX_IMAGES = 4000
"""A kernel's cost grows with the square of the images, and a shortcut that matters shows in this many."""
_FEWEST = 20
"""Images of a class in a sample, however many classes there are."""
_UNSAMPLED = "no place in the sample"
_FALSE_ALARMS = 0.005
"""For each kind of control. There are several kinds, and a clean dataset should pass them all."""
_CAUTION, _PROBLEM = 0.1, 0.3
"""Shares of the way from chance to a perfect score."""


@dataclass(frozen=True)
class Scorer:
    archive: Archive
    plan: Plan
    jobs: int | None
    progress: bool

    @property
    def chance(self) -> float:
        return self.plan.target.chance()

    def score(self, block: Block, classifiers: Sequence[Estimator]) -> Estimate:
        """Corrected for the choice among the classifiers and their settings."""
        pairs = [((block,), classifier) for classifier in classifiers]
        cells = run_grid(self.archive, self.plan, self.plan.splits, pairs, jobs=self.jobs, progress=self.progress)
        return rank(self.plan, cells)[1]

    def grade(self, estimate: Estimate, among: int = 1) -> Severity:
        """A score counts if it is well above chance, and further than luck takes the best of `among` tries."""
        normal = NormalDist()
        luck = (estimate.score - estimate.low) * normal.inv_cdf(1 - _FALSE_ALARMS / among) / normal.inv_cdf(0.975)
        excess = estimate.score - self.chance
        if not excess > max(luck, _CAUTION * (1 - self.chance)):
            return "ok"
        return "problem" if excess >= _PROBLEM * (1 - self.chance) else "caution"

    def figure(self, estimate: Estimate) -> str:
        sample = f" on a sample of {len(self.plan.y)} images" * (_UNSAMPLED in self.plan.left_out)
        return f"a balanced accuracy of {estimate}{sample}, where chance is {self.chance:.3f}"


def training_sample(plan: Plan) -> Plan:
    """The training images or, of too many, a seeded sample in which small classes stay whole."""
    plan = plan.without(plan.table["part"] != "", "a place in the test split")
    if len(plan.y) <= MAX_IMAGES:
        return plan
    order = np.random.default_rng(plan.scheme.seed).permutation(len(plan.y))
    dropped = np.zeros(len(order), bool)
    for number in range(len(plan.classes)):
        dropped[order[plan.y[order] == number][max(MAX_IMAGES // len(plan.classes), _FEWEST) :]] = True
    return checked(plan.without(dropped, _UNSAMPLED))
