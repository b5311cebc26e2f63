"""Fit one of the bench's classifiers, and keep what it learned as a `Scorer`."""

import json
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..evaluation.classifiers import Classifier, Params
from ..evaluation.classifiers.neural import Perceptron, Softmax
from ..evaluation.classifiers.svm import Svm, apply_kernel, chi2_base, fit_svm, squared_lengths
from ..evaluation.classifiers.trees import Boosting, Forest
from ..evaluation.folds import Fold
from ..plugin import Array
from .scorers import Layers, Linear, Scorer, SupportVectors, Trees


def learn(classifier: Classifier, fold: Fold, params: Params) -> Scorer:
    match classifier:
        case Svm():
            return _svm(classifier.kernel, fold, params)
        case Softmax():
            return _softmax(classifier.fit(fold, params))
        case Perceptron():
            *_, network = classifier.epochs(fold, params)
            return Layers(network.weights, network.biases)
        case Forest():
            return _forest(classifier.fit(fold, params))
        case Boosting():
            return _boosting(classifier.fit(fold, params), fold)
    raise TypeError(f"{classifier.name} has no plain form")


def _softmax(fitted: Any) -> Linear:
    weights, biases = fitted.coef_.T, fitted.intercept_
    if len(biases) == 1:
        weights, biases = weights * [-0.5, 0.5], biases * [-0.5, 0.5]
    return Linear(weights, biases)


def _svm(kernel: str, fold: Fold, params: Params) -> SupportVectors:
    gamma = params.get("gamma", 1)
    if kernel == "chi2":
        rows, base, typical = chi2_base(fold)
    else:
        precise = fold.train.astype(np.float64)
        rows, base, typical = fold.train, precise @ precise.T, 1.0
    lengths = squared_lengths(rows)
    fitted = fit_svm(apply_kernel(kernel, gamma, base, lengths, lengths), fold.y, params["C"])

    # libsvm keeps, for each vector, a weight against each class but its own.
    classes, owners = len(fitted.classes_), fold.y[fitted.support_]
    weights = np.column_stack(
        [
            fitted.dual_coef_[second - 1] * (owners == first) + fitted.dual_coef_[first] * (owners == second)
            for first, second in combinations(range(classes), 2)
        ]
    )
    vectors = rows[fitted.support_]
    if kernel == "linear":  # one plane for each pair, and no training row
        vectors, weights = weights.T @ vectors, np.eye(weights.shape[1])
    return SupportVectors(kernel, gamma / typical, classes, vectors, weights, fitted.intercept_)


class _Tree(NamedTuple):
    left: Array
    """-1 at a leaf."""
    right: Array
    columns: Array
    thresholds: Array
    values: Array


def _joined(trees: list[_Tree]) -> Trees:
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, columns, thresholds, values = map(np.concatenate, zip(*trees, strict=True))
    inner = left >= 0
    children = np.where(inner, np.array([left, right]) + np.repeat(roots, sizes), np.arange(len(left))).T
    return Trees(
        roots.astype(np.int32),
        np.where(inner, columns, 0).astype(np.int32),
        thresholds,
        children.astype(np.int32),
        values.astype(np.float32),
    )


def _forest(fitted: Any) -> Trees:
    trees = [estimator.tree_ for estimator in fitted.estimators_]
    return _joined(
        [
            _Tree(tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.value[:, 0] / len(trees))
            for tree in trees
        ]
    )


def _boosting(booster: Any, fold: Fold) -> Trees:
    dump = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    classes = int(fold.y.max()) + 1
    outputs = np.eye(classes)[1:] if classes == 2 else np.eye(classes)  # two classes have one margin
    trees = []
    for tree, output in zip(dump["trees"], dump["tree_info"], strict=True):
        left, right, columns = (np.array(tree[name]) for name in ("left_children", "right_children", "split_indices"))
        numbers = np.array(tree["split_conditions"], np.float32)  # a threshold or, at a leaf, its value
        thresholds = np.nextafter(numbers, np.float32(-np.inf))  # XGBoost sends an equal value right
        trees.append(_Tree(left, right, columns, thresholds, np.outer(numbers, outputs[output])))
    joined, row = _joined(trees), fold.train[:1]
    margins = booster.inplace_predict(row, predict_type="margin").reshape(-1) @ outputs
    return replace(joined, offsets=margins - joined.totals(row)[0])
