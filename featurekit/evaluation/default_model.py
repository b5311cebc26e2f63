"""The model that `run` fits when it is given no options, and that a bench prefers among equals."""

from typing import Any

from ..learning.estimators import Estimator, choose
from ..learning.tasks import BINARY, MULTICLASS, MULTILABEL, REGRESSION

EXTRACTORS = ("chest", "lesions")
FEATURES = "+".join(EXTRACTORS)
_FOR_CLASSES = {"svm-rbf": {"C": [0.1, 10], "gamma": [1.15]}}
"""At the small C the model leans on the lesion columns, which transfer best. The large C learns any other question."""
WITHOUT_LESIONS = {"svm-rbf": {"C": [10], "gamma": [1.15]}}
CLASSIFIERS: dict[str, Any] = {
    BINARY: _FOR_CLASSES,
    MULTICLASS: _FOR_CLASSES,
    MULTILABEL: "ridge-rbf",
    REGRESSION: "ridge-rbf",
}
"""Linear models tie with these in cross-validation and then lose at another hospital, so `run` does not try them."""


def default_estimator(task: str, features: str = FEATURES) -> Estimator:
    """Return the estimator that `run` fits for a task, with its grid."""
    classifier = CLASSIFIERS[task]
    if classifier is _FOR_CLASSES and features != FEATURES:
        classifier = WITHOUT_LESIONS
    return choose([classifier])[0].for_task(task)


def is_default(features: str, classifier: str, task: str) -> bool:
    """Return whether a leaderboard's entry has the default model's features and classifier."""
    return features == FEATURES and classifier == default_estimator(task).name
