"""A classifier for a handful of facts: a few yes-or-no questions."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..evaluation.classifiers import Classifier, Scored
from ..evaluation.classifiers.base import logits
from ..evaluation.folds import Fold


@dataclass(frozen=True)
class Tree(Classifier):
    def sweep(self, fold: Fold) -> Iterator[Scored]:
        from sklearn.tree import DecisionTreeClassifier

        for params in self.candidates:
            leaves = params["leaves per class"] * (int(fold.y.max()) + 1)
            tree = DecisionTreeClassifier(max_leaf_nodes=leaves, class_weight="balanced", random_state=fold.seed)
            yield Scored(params, logits(tree.fit(fold.train, fold.y).predict_proba(fold.test)))


TREE = Tree("tree", {"leaves per class": [1, 8]})
