"""Fit one of the bench's classifiers, and keep what it learned as a `Scorer`."""

from dataclasses import replace

import numpy as np

from ..evaluation.classifiers import Classifier, Params
from ..evaluation.classifiers.neural import Perceptron, Softmax
from ..evaluation.classifiers.stacked import Stacked
from ..evaluation.classifiers.svm import Svm
from ..evaluation.classifiers.trees import Boosting, Forest
from ..evaluation.folds import Fold
from .scorers import Layers, Linear, Scorer, Stack, SupportVectors, Trees


def learn(classifier: Classifier, fold: Fold, params: Params) -> Scorer:
    match classifier:
        case Svm():
            return _svm(classifier, fold, params)
        case Softmax():
            weights, biases, _ = classifier.fit(fold, params)
            return Linear(weights, biases)
        case Perceptron():
            *_, network = classifier.epochs(fold, params)
            return Layers(network.weights, network.biases)
        case Forest() | Boosting():
            trees = Trees.of([tree for step in classifier.fit(fold, params) for tree in step])
            if isinstance(classifier, Forest):
                return replace(trees, values=trees.values / len(trees.roots))
            return replace(trees, offsets=np.zeros(trees.values.shape[1]), scaled=False)
        case Stacked():
            network, hidden = classifier.encode(fold, params)
            return Stack.of(
                network, hidden.scalings[0], learn(classifier.final, hidden, classifier.final_params(params))
            )
    raise TypeError(f"{classifier.name} has no plain form")


def _svm(classifier: Svm, fold: Fold, params: Params) -> SupportVectors:
    [(weights, biases, _)] = classifier.machines(fold, params, [params["C"]])
    kernel, classes = classifier.kernel, int(fold.y.max()) + 1
    if kernel == "linear":  # one plane for each pair, and no training row
        planes = weights.T if "solver" in params else weights.T @ fold.train
        return SupportVectors(kernel, 1.0, classes, planes, np.eye(len(planes)), biases)
    basis, used = classifier.basis(fold, params.get("landmarks")), weights.any(axis=1)
    return SupportVectors(kernel, params["gamma"] / basis.unit, classes, basis.vectors[used], weights[used], biases)
