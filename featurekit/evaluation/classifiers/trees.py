"""Tree ensembles. A smaller one is the first trees of the largest."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from math import isqrt
from typing import Any

import numpy as np

from ...plugin import Array
from ..calibration import softmax
from ..folds import Fold
from .base import Params, Staged
from .bins import BINS, Bins
from .cart import grow
from .nodes import Nodes, Tree

_SPELL, _OFFERED, _PER_TREE = 5, 128, 40


@dataclass(frozen=True)
class _Ensemble(Staged):
    @property
    def team(self) -> str:
        return "trees"

    @abstractmethod
    def steps(self, fold: Fold, bins: Bins, params: Params) -> Iterator[list[Tree]]:
        """The trees that each step adds."""

    @abstractmethod
    def probabilities(self, totals: Array, steps: int) -> Array: ...

    def fit(self, fold: Fold, params: Params) -> list[list[Tree]]:
        bins = fold.once("bins", lambda: Bins.of(fold.train))
        return list(islice(self.steps(fold, bins, params), params[self.stage]))

    def stages(self, fold: Fold, params: Params, stops: list[int]) -> Iterator[Array]:
        steps, totals = self.fit(fold, params | {self.stage: stops[-1]}), np.zeros(1)
        for start, stop in pairwise([0, *stops]):
            totals = totals + Nodes.of([tree for step in steps[start:stop] for tree in step]).totals(fold.test)
            yield self.probabilities(totals, stop)


@dataclass(frozen=True)
class Forest(_Ensemble):
    """Each tree draws every class equally often, and each split tries the square root of the number of columns."""

    stage = "trees"
    cost = 3

    def steps(self, fold: Fold, bins: Bins, params: Params) -> Iterator[list[Tree]]:
        random, chances = np.random.default_rng(fold.seed), fold.weights / len(fold.y)
        tries = isqrt(len(bins.codes))
        while True:
            yield [grow(bins, fold.y, random.multinomial(len(chances), chances), tries, params["leaf"], random)]

    def probabilities(self, totals: Array, steps: int) -> Array:
        return totals / steps


@dataclass(frozen=True)
class Boosting(_Ensemble):
    """XGBoost with 32 bins and a few dozen columns per tree: as accurate here as its defaults, and far quicker.

    Its time grows with the columns that it is given, whether a tree may use them or not. So of a wide set it is
    offered only the most promising, and after a few rounds it goes on from its margins with a new offer.
    """

    stage = "rounds"
    cost = 3

    def steps(self, fold: Fold, bins: Bins, params: Params) -> Iterator[list[Tree]]:
        import xgboost

        random, classes, width = np.random.default_rng(fold.seed), int(fold.y.max()) + 1, len(bins.codes)
        offered, spell = (_OFFERED, _SPELL) if width > _OFFERED else (width, params["rounds"])
        outputs = np.eye(classes)[1:] if classes == 2 else np.eye(classes)  # two classes have one margin
        settings = {
            **(
                {"objective": "multi:softprob", "num_class": classes}
                if classes > 2
                else {"objective": "binary:logistic"}
            ),
            "max_depth": params["depth"],
            "eta": params["rate"],
            "colsample_bytree": min(1, _PER_TREE / offered),
            "base_score": 0.5,
            "nthread": 1,
        }
        every_code = np.repeat(np.arange(BINS // 2, dtype=np.uint8)[:, None], offered, axis=1)
        cuts = xgboost.QuantileDMatrix(every_code, nthread=1)
        margins = np.zeros((len(fold.y), len(outputs)), np.float32)
        while True:
            errors = (np.eye(classes)[fold.y] - softmax(margins @ outputs, 1)) * fold.weights[:, None]
            columns = _offer(fold.train, errors, offered, random)
            codes = np.ascontiguousarray(bins.codes[columns].T) // 2
            data = xgboost.QuantileDMatrix(codes, fold.y, weight=fold.weights, base_margin=margins, ref=cuts, nthread=1)
            booster = xgboost.Booster(settings | {"seed": random.integers(2**31)}, [data])
            for number in range(spell):
                booster.update(data, number)
            margins = booster.predict(data, output_margin=True, strict_shape=True)
            trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
            for start in range(0, len(trees), len(outputs)):
                yield [_plain(trees[start + at], columns, bins, output) for at, output in enumerate(outputs)]

    def probabilities(self, totals: Array, steps: int) -> Array:
        return softmax(totals, 1)


def _offer(rows: Array, errors: Array, count: int, random: np.random.Generator) -> Array:
    """The columns that correlate most with some class's errors, and for a quarter of `count` random ones."""
    strengths = np.abs(errors.T.astype(np.float32) @ rows)
    ranked = np.argsort(-strengths.max(axis=0), kind="stable")
    top = count - count // 4
    return np.sort(np.concatenate([ranked[:top], random.permutation(ranked[top:])[: count - top]]))


def _plain(tree: dict[str, Any], offered: Array, bins: Bins, output: Array) -> Tree:
    left, right, columns = (np.array(tree[name]) for name in ("left_children", "right_children", "split_indices"))
    numbers = np.array(tree["split_conditions"])  # the first pair of bins that goes right or, at a leaf, its value
    thresholds = bins.edges[offered[columns], np.where(left < 0, 0, 2 * numbers.astype(int) - 1)]
    return Tree(left, right, offered[columns], thresholds, np.outer(numbers, output))
