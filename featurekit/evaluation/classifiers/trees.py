"""Tree ensembles. A smaller one is the first trees of the largest."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import isqrt
from typing import Any

import numpy as np

from ...plugin import Array
from ..calibration import softmax
from ..folds import Fold, join_unscaled
from .base import Params, Staged
from .bins import BINS, Bins
from .cart import grow
from .description import WEIGHTED, Description, Inputs, library_call
from .nodes import Nodes, Tree

BOOSTING_BINS = 32
_FOREST_DEPARTURES = (
    "The random forest was featurekit's own, with the Gini splits and the averaged leaf shares of scikit-learn's "
    "RandomForestClassifier but other random numbers, and departed from it as follows: splits were sought only "
    f"between {BINS} quantile bins of each column's training values; a column with one bin in a node did not count "
    "towards max_features; and, in place of class weights, each tree's bootstrap sample drew every class equally often "
    "on average."
)


@dataclass(frozen=True)
class _Ensemble(Staged):
    @abstractmethod
    def fit(self, fold: Fold, params: Params) -> list[list[Tree]]:
        """The trees that each step adds."""

    @abstractmethod
    def probabilities(self, totals: Array, steps: int) -> Array: ...

    def test_rows(self, fold: Fold) -> Array:
        return fold.test

    def stages(self, fold: Fold, params: Params, stops: list[int]) -> Iterator[Array]:
        steps, totals = self.fit(fold, params | {self.stage: stops[-1]}), np.zeros(1)
        rows = self.test_rows(fold)
        for start, stop in pairwise([0, *stops]):
            totals = totals + Nodes.of([tree for step in steps[start:stop] for tree in step]).totals(rows)
            yield self.probabilities(totals, stop)


@dataclass(frozen=True)
class Forest(_Ensemble):
    """Each tree draws every class equally often, and each split tries the square root of the number of columns."""

    stage = "trees"
    cost = 3

    def describe(self, params: Params, inputs: Inputs) -> Description:
        settings = {"n_estimators": params["trees"], "min_samples_leaf": params["leaf"], "max_features": "sqrt"}
        like = library_call("a forest like RandomForestClassifier", settings, inputs.variance)
        return like._replace(departures=[_FOREST_DEPARTURES])

    def fit(self, fold: Fold, params: Params) -> list[list[Tree]]:
        bins = fold.once("bins", lambda: Bins.of(fold.train))
        random, chances = np.random.default_rng(fold.seed), fold.weights / len(fold.y)
        tries = isqrt(len(bins.codes))
        return [
            [grow(bins, fold.y, random.multinomial(len(chances), chances), tries, params["leaf"], random)]
            for _ in range(params["trees"])
        ]

    def probabilities(self, totals: Array, steps: int) -> Array:
        return totals / steps


@dataclass(frozen=True)
class Boosting(_Ensemble):
    """XGBoost's own classifier, on every column. Only its trees are kept, as plain arrays.

    It takes unscaled features: rounding in a scale can merge two close values, which moves its bins.
    """

    stage = "rounds"
    cost = 6

    @staticmethod
    def _settings(params: Params, seed: int) -> Params:
        return {
            "n_estimators": params["rounds"],
            "max_depth": params["depth"],
            "learning_rate": params["rate"],
            "max_bin": BOOSTING_BINS,
            "colsample_bylevel": 0.3,
            "base_score": 0.5,  # what it would estimate for equal classes, and it adds nothing to the trees' sum
            "random_state": seed,
        }

    def describe(self, params: Params, inputs: Inputs) -> Description:
        return library_call("XGBClassifier", self._settings(params, inputs.seed), None, WEIGHTED)

    def test_rows(self, fold: Fold) -> Array:
        return join_unscaled(fold.scalings, fold.blocks[1])

    def fit(self, fold: Fold, params: Params) -> list[list[Tree]]:
        from xgboost import XGBClassifier

        model = XGBClassifier(**self._settings(params, fold.seed), n_jobs=1)
        rows = join_unscaled(fold.scalings, fold.blocks[0])
        booster = model.fit(rows, fold.y, sample_weight=fold.weights).get_booster()
        trees = iter(json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"])
        classes = int(fold.y.max()) + 1
        outputs = np.eye(classes)[1:] if classes == 2 else np.eye(classes)  # two classes have one margin
        return [[_plain(next(trees), output) for output in outputs] for _ in range(params["rounds"])]

    def probabilities(self, totals: Array, steps: int) -> Array:
        return softmax(totals, 1)


def _plain(tree: dict[str, Any], output: Array) -> Tree:
    left, right, columns = (np.array(tree[name]) for name in ("left_children", "right_children", "split_indices"))
    numbers = np.array(tree["split_conditions"], np.float32)  # the least value that goes right, or a leaf's value
    return Tree(left, right, columns, np.nextafter(numbers, np.float32(-np.inf)), np.outer(numbers, output))
