"""An estimator for a handful of facts: a few yes-or-no questions."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..learning.estimators.base import Estimator, Fitted
from ..learning.estimators.trees import Tree, Trees
from ..learning.pipeline import TrainingRows


@dataclass(frozen=True)
class SmallTree(Estimator):
    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        from sklearn.tree import DecisionTreeClassifier

        for params in self.candidates:
            leaves = params["leaves per class"] * train.classes
            model = DecisionTreeClassifier(max_leaf_nodes=leaves, class_weight="balanced", random_state=train.seed)
            nodes = model.fit(train.scaled, train.y).tree_
            tree = Tree(nodes.children_left, nodes.children_right, nodes.feature, nodes.threshold, nodes.value[:, 0])
            yield Fitted(params, Trees.of([tree]))


TREE = SmallTree("tree", {"leaves per class": [1, 8]})
