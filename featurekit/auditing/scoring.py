"""Score a control on the bench's own folds, and judge it against chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..datasets.dataset import Dataset
from ..evaluation.blocks import Block
from ..evaluation.folds import checked
from ..evaluation.grid import run_grid
from ..evaluation.plan import Plan
from ..evaluation.ranking import rank
from ..learning.estimators.base import Estimator, Fitted
from ..learning.estimators.trees import Tree, Trees
from ..learning.intervals import Estimate
from ..learning.pipeline import TrainingRows
from ..store import Archive
from .findings import Finding, Severity

MAX_IMAGES = 4000
"""A kernel's cost grows with the square of the images, and a shortcut that matters shows in this many."""
_FEWEST = 20
"""The fewest images of a class in a sample, however many classes there are."""
_UNSAMPLED = "no place in the sample"
_FALSE_ALARMS = 0.005
"""The false alarm rate of each kind of control. It is low because a clean dataset should pass every kind."""
_CAUTION, _PROBLEM = 0.1, 0.3
"""Where each severity begins, as a share of the way from chance to a perfect score."""


@dataclass(frozen=True)
class SmallTree(Estimator):
    """A decision tree of a few leaves, for controls that see only a handful of facts."""

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        from sklearn.tree import DecisionTreeClassifier

        for params in self.candidates:
            leaves = params["leaves per class"] * train.classes
            model = DecisionTreeClassifier(max_leaf_nodes=leaves, class_weight="balanced", random_state=train.seed)
            nodes = model.fit(train.scaled, train.y).tree_
            tree = Tree(nodes.children_left, nodes.children_right, nodes.feature, nodes.threshold, nodes.value[:, 0])
            yield Fitted(params, Trees.of([tree]))


TREE = SmallTree("tree", {"leaves per class": [1, 8]})


class Control(NamedTuple):
    """How a control is reported. `meaning` and `advice` are shown only if it predicts the label."""

    kind: str
    name: str
    sees: str
    meaning: str
    advice: str
    at_worst: Severity = "problem"
    subject: str = ""


@dataclass(frozen=True)
class Scorer:
    """Scores the controls of one dataset."""

    archive: Archive
    dataset: Dataset
    plan: Plan
    jobs: int | None
    progress: bool

    @property
    def chance(self) -> float:
        return self.plan.chance()

    def score(self, block: Block, classifiers: Sequence[Estimator]) -> Estimate:
        """Corrected for the choice among the classifiers and their settings."""
        pairs = [((block,), classifier) for classifier in classifiers]
        cells = run_grid(self.archive, self.plan, self.plan.splits, pairs, jobs=self.jobs, progress=self.progress)
        return rank(self.plan, cells)[1]

    def grade(self, estimate: Estimate, among: int = 1) -> Severity:
        """A score counts if it is well above chance, and significant after Bonferroni correction for `among` tests."""
        normal = NormalDist()
        noise = (estimate.score - estimate.low) * normal.inv_cdf(1 - _FALSE_ALARMS / among) / normal.inv_cdf(0.975)
        excess = estimate.score - self.chance
        if not excess > max(noise, _CAUTION * (1 - self.chance)):
            return "ok"
        return "problem" if excess >= _PROBLEM * (1 - self.chance) else "caution"

    def judge(self, control: Control, estimate: Estimate, among: int = 1) -> Finding:
        """Grade a control's score, and put it into words."""
        sample = f" on a sample of {len(self.plan.y)} images" * (_UNSAMPLED in self.plan.left_out)
        text = f"{control.sees} gives a balanced accuracy of {estimate}{sample}, where chance is {self.chance:.3f}."
        if (severity := self.grade(estimate, among)) == "ok":
            title = f"{control.name} is not shown to predict the label"
            return Finding(control.kind, "ok", title, text, "", estimate, self.chance, control.subject)
        severity = control.at_worst if severity == "problem" else severity
        title, text = f"{control.name} predicts the label", f"{text} {control.meaning}"
        return Finding(control.kind, severity, title, text, control.advice, estimate, self.chance, control.subject)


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
