"""The coefficients of a linear model, for standardised stored columns."""

from itertools import combinations

import numpy as np

from ..support.arrays import Array
from .estimators.base import Estimator, Predictor
from .estimators.linear import Linear
from .estimators.softmax import Softmax
from .estimators.svm import SupportVectors
from .pipeline import Pipeline, Rows
from .targets import Target


def coefficients(
    estimator: Estimator, predictor: Predictor, pipeline: Pipeline, target: Target
) -> dict[str, list[Array]]:
    """Return each block's change in a score for one standard deviation of each column; nothing unless it is linear.

    The keys name the scores. They are those of scikit-learn's `coef_`, so two classes have only the positive one.
    """
    means = Rows(pipeline, [block.standardization.mean[None] for block in pipeline.blocks])
    deviations = []
    for block in pipeline.blocks:
        scaling = block.standardization
        factor = scaling.factor * np.sqrt(scaling.variance)
        deviations.append(np.divide(1, factor, out=np.zeros(len(factor)), where=factor > 0))
    return {
        name: [own * deviation for own, deviation in zip(means.block_gradients(plane), deviations, strict=True)]
        for name, plane in _planes(estimator, predictor, target).items()
    }


def _planes(estimator: Estimator, predictor: Predictor, target: Target) -> dict[str, Array]:
    """Return the weights of the scaled columns in each score."""
    has_two_classes = target.has_classes and target.outputs == 2
    if isinstance(predictor, Linear):
        weights = predictor.weights
    elif isinstance(predictor, SupportVectors) and predictor.kernel == "linear":
        weights = predictor.vectors.T @ predictor.weights
        if not has_two_classes:
            pairs = (f"{first} against {second}" for first, second in combinations(target.classes, 2))
            return dict(zip(pairs, weights.T, strict=True))
        weights = np.hstack([-weights, weights])
    else:
        return {}
    if not has_two_classes:
        return dict(zip(target.scored_names, weights.T, strict=True))
    positive = target.scored_names[-1]
    factor = 2 if isinstance(estimator, Softmax) else 1  # the softmax gives each class half of the log odds
    return {positive: factor * weights[:, target.classes.index(positive)]}
