"""Our linear SVM solver beside scikit-learn's: every C of the grid, on one fold."""

import warnings
from itertools import combinations

import numpy as np
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import featurekit as fk
from featurekit.learning.estimators import ESTIMATORS
from featurekit.learning.estimators.linear_svm import fit_linear_svm
from featurekit.learning.pipeline import TrainingRows

from . import timed


def _our_svm(train, penalty):
    fit_linear_svm(train.scaled, train.y, penalty * train.weights, 0)


def _their_svm(train, penalty):
    """With liblinear's own default tolerance, which is looser than scikit-learn's."""
    for pair in combinations(range(train.classes), 2):
        rows = np.isin(train.y, pair)
        LinearSVC(C=penalty, loss="hinge", tol=0.1).fit(train.scaled[rows], train.y[rows], train.weights[rows])


def solve(store, spec, ours):
    features = fk.open(store).load(spec)
    rows = features.groups % 5 > 0
    train = TrainingRows([features.X[rows]], np.unique(features.y[rows], return_inverse=True)[1], 0)
    solver, penalties = _our_svm if ours else _their_svm, ESTIMATORS["svm-linear"].grid["C"]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        solver(train, penalties[0])  # compiles
        seconds, _ = timed(lambda: [solver(train, penalty) for penalty in penalties])
    return {"seconds": seconds}
