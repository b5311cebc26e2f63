"""A random forest on binned columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isqrt

import numpy as np

from ..pipeline import TrainingRows
from .base import Estimator, Fitted, Params, Size
from .bins import BINS, Bins
from .cart import grow
from .description import Description, Inputs, library_call
from .trees import Trees

_DEPARTURES = (
    "The random forest was featurekit's own, with the Gini splits and the averaged leaf shares of scikit-learn's "
    "RandomForestClassifier but other random numbers, and departed from it as follows: splits were sought only "
    f"between {BINS} quantile bins of each column's training values; a column with one bin in a node did not count "
    "towards max_features; and, in place of class weights, each tree's bootstrap sample drew every class equally often "
    "on average."
)


@dataclass(frozen=True)
class Forest(Estimator):
    """Each tree draws every class equally often, and each split tries the square root of the number of columns."""

    whole = ("trees", "leaf")
    cost = 3

    def describe(self, params: Params, inputs: Inputs) -> Description:
        settings = {"n_estimators": params["trees"], "min_samples_leaf": params["leaf"], "max_features": "sqrt"}
        like = library_call("a forest like RandomForestClassifier", settings, inputs.variance)
        return like._replace(departures=[_DEPARTURES])

    def memory(self, size: Size) -> int:
        nodes: int = max(self.grid["trees"]) * size.train * 2 // (3 * min(self.grid["leaf"]))
        return size.train * (size.columns + 768) + nodes * (130 + 16 * size.classes)

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        """A smaller forest is the first trees of the largest."""
        bins, chances = Bins.of(train.scaled), train.weights / len(train)
        for leaf in self.grid["leaf"]:
            random = np.random.default_rng(train.seed)
            draws = (random.multinomial(len(train), chances) for _ in range(max(self.grid["trees"])))
            trees = [grow(bins, train.y, drawn, isqrt(len(bins.codes)), leaf, random) for drawn in draws]
            for count in self.grid["trees"]:
                yield Fitted({"trees": count, "leaf": leaf}, Trees.of(trees[:count]))


ESTIMATORS = [Forest("rf", {"trees": [50, 100, 200], "leaf": [2]})]
