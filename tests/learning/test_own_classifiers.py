"""A user's scikit-learn classifier weights the classes equally, whatever it is wrapped in."""

import numpy as np
import pytest
from folds import Fold, sweep
from seeds import generator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import featurekit as fk
from featurekit.learning.estimators import choose


def piped(last):
    return Pipeline([("scale", StandardScaler()), ("last", last)])


def predictions(estimator):
    """One row in ten is positive. With equal weights about 40% are called so, and with none hardly any."""
    y = (np.arange(1000) % 10 == 0).astype(int)
    X = (generator(0).normal(size=(1000, 2)) + 0.55 * y[:, None]).astype(np.float32)
    [scored] = sweep(choose([estimator])[0], Fold([X], [X], y, 0))
    return scored.scores.argmax(axis=1)


@pytest.mark.parametrize("bare", [LogisticRegression(), GaussianNB()], ids=repr)
@pytest.mark.parametrize(
    "wrap",
    [
        piped,
        lambda bare: make_pipeline(StandardScaler(), piped(bare)),
        lambda bare: GridSearchCV(piped(bare), {"scale__with_mean": [True]}, cv=2),
        lambda bare: piped(GridSearchCV(bare, {}, cv=2)),
        lambda bare: GridSearchCV(piped(SVC()), {"last": [bare]}, cv=2),
        lambda bare: VotingClassifier([("a", piped(bare)), ("b", bare)], voting="soft"),
    ],
    ids=["pipeline", "nested", "search", "search inside", "search over steps", "voting"],
)
def test_a_wrapped_classifier_predicts_as_the_bare_one(wrap, bare):
    np.testing.assert_array_equal(predictions(wrap(bare)), predictions(bare))


@pytest.mark.parametrize(
    "estimator",
    [
        CalibratedClassifierCV(piped(LogisticRegression()), cv=2),
        CalibratedClassifierCV(LogisticRegression(class_weight="balanced"), cv=2),
        StackingClassifier([("a", piped(GaussianNB()))], cv=2),
        BaggingClassifier(piped(LogisticRegression()), 5),
        BaggingClassifier(LogisticRegression(class_weight="balanced"), 5),
        piped(AdaBoostClassifier(n_estimators=10)),
        piped(LogisticRegression(class_weight="balanced")),
        OneVsRestClassifier(piped(LogisticRegression())),
        FixedThresholdClassifier(LogisticRegression()),
        RFE(LogisticRegression(), n_features_to_select=2),
        GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}, cv=2),
        GridSearchCV(piped(LogisticRegression()), {"last": [LogisticRegression(), DecisionTreeClassifier()]}, cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_meta_estimator_weights_the_classes_once(estimator):
    before = repr(estimator)
    assert 0.2 < predictions(estimator).mean() < 0.6
    assert repr(estimator) == before


def test_weights_that_a_user_sets_stand():
    own = LogisticRegression(class_weight={0: 1, 1: 1})
    assert predictions(piped(own)).mean() == predictions(own).mean() < 0.05


def test_the_leaderboard_says_which_classifier_takes_no_weights(store):
    rows = [piped(KNeighborsClassifier()), piped(GaussianNB())]
    result = fk.bench(store, features="lbp:size=64,grid=2", classifiers=rows, folds=2, control=False)
    assert [cell.note for cell in result.cells] == ["takes no class weights", ""]
