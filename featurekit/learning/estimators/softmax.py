"""Softmax classifiers: scikit-learn's logistic regression, kept as a plane for each class, and a network's own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

import numpy as np

from ...plugin import Array
from ..pipeline import Rows, TrainingRows
from .base import Estimator, Fitted, Params, Scorer
from .description import Description, Inputs, library_call

_SETTINGS = {"tol": 1e-5, "max_iter": 1000}
"""At scikit-learn's default tolerance, a weak penalty leaves 1% of predictions unsettled."""


@dataclass(frozen=True)
class Linear(Scorer):
    weights: Array
    biases: Array

    kind = "linear"

    def __call__(self, rows: Rows) -> Array:
        return np.asarray(rows.scaled @ self.weights + self.biases)


@dataclass(frozen=True)
class Softmax(Estimator):
    def describe(self, params: Params, inputs: Inputs) -> Description:
        settings = _penalty(params["C"] / inputs.variance) | {"class_weight": "balanced"} | _SETTINGS
        return library_call("LogisticRegression", settings, inputs.variance)

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        from sklearn.linear_model import LogisticRegression

        stretch = np.float32(np.sqrt(train.pipeline.variance))
        rows = train.scaled * stretch
        for params in self.candidates:
            settings = _penalty(params["C"] / train.pipeline.variance) | _SETTINGS
            model = LogisticRegression(**settings).fit(rows, train.y, sample_weight=train.weights)
            halves = np.array([-0.5, 0.5] if train.classes == 2 else 1)  # two classes share one plane
            weights, biases = (
                np.asarray(each * halves, np.float32) for each in (model.coef_.T * stretch, model.intercept_)
            )
            yield Fitted(params, Linear(weights, biases), model.n_iter_.max() < model.max_iter)


@cache
def _release() -> tuple[int, ...]:
    return tuple(map(int, version("scikit-learn").split(".")[:2]))


def _penalty(inverse: float) -> Params:
    """From 1.10, scikit-learn deprecates `C` here for `alpha`. The methods cite the installed release."""
    return {"alpha": 1 / inverse} if _release() >= (1, 10) else {"C": inverse}


ESTIMATORS = [Softmax("softmax", {"C": [1, 10, 100, 1000]})]


class _Logits(Scorer):
    def __call__(self, rows: Rows) -> Array:
        return rows.blocks[0]


@dataclass(frozen=True)
class NetworkHead(Estimator):
    """A trained network's own softmax. Nothing is fitted: in the bench, its block holds the network's logits."""

    def describe(self, params: Params, inputs: Inputs) -> Description:
        return Description("the network's own last layer", {}, None)

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        yield Fitted({}, _Logits())


NETWORK = NetworkHead("network", {})
