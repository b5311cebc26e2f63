"""For findings, numbers and balancing weights, the library call that a description names gives our scores."""

import re
from functools import partial

import numpy as np
import pytest
from folds import target_of
from seeds import generator, seeded
from sklearn.ensemble import RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import r2_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier, XGBRegressor

from featurekit.learning.estimators import choose, defaults, for_task, named
from featurekit.learning.estimators.description import InputShape
from featurekit.learning.estimators.forest import Bins
from featurekit.learning.estimators.perceptron import Adam, PerceptronLayers
from featurekit.learning.estimators.solvers.regression_tree import grow_by_squares, padded
from featurekit.learning.estimators.trees import Trees
from featurekit.learning.pipeline import Rows, TrainingRows

LIBRARY = (SVC, SVR, LogisticRegression, Ridge, RidgeClassifier, KernelRidge, XGBClassifier, XGBRegressor)
CALLS = {each.__name__: each for each in LIBRARY}


class WithIntercept(KernelRidge):
    def _get_kernel(self, X, Y=None):
        return super()._get_kernel(X, Y) + 1e5


def problem(task, balanced=False, width=12, count=120):
    random = generator(width)
    X = random.normal(3, 2, (count + 40, width)).astype(np.float32)
    signal = (X[:count, :3] - 3) / 2 + random.normal(0, 0.7, (count, 3))
    findings = np.where(random.random((count, 3)) < 0.2, np.nan, signal > [0, 0.5, 1])
    y = {"multilabel": findings, "regression": 40 + 9 * signal[:, 0]}.get(
        task, (signal + np.arange(3) / 2).argmax(axis=1)
    )
    train = TrainingRows(
        [X[:count]], y, target_of(task, y), 0, (), random.uniform(0.2, 2, y.shape) if balanced else None
    )
    return train, Rows(train.pipeline, [X[count:]])


def both(estimator, params, train, test):
    """Our scores, the description, its call, and the two sides as it says they were scaled."""
    description = estimator.describe(params, InputShape.of(train))
    call = eval(re.search(r"\w+\(.*?\)", description.text)[0], dict(CALLS))
    if isinstance(call, KernelRidge):  # as its departure says
        assert "plus a large constant" in description.departures[0]
        call = WithIntercept(call.alpha, kernel=call.kernel, gamma=call.gamma)
    sides = [side.standardised.astype(float) if description.variance else side.unscaled for side in (train, test)]
    return estimator.fit(train, params).predictor(test), description.text, call, *sides


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize(
    ("name", "params", "width"),
    [
        ("svm-linear", {"C": 10}, 12),
        ("svm-rbf", {"C": 10, "gamma": 0.5}, 12),
        ("svm-cubic", {"C": 0.1, "gamma": 1}, 12),
        ("softmax", {"C": 10}, 12),
        ("softmax", {"C": 100}, 200),
    ],
)
def test_each_finding_is_the_librarys_on_the_rows_where_it_is_known(name, params, width, balanced):
    train, test = problem("multilabel", balanced, width)
    ours, text, call, X, new = both(named(name), params, train, test)
    for at, known in enumerate(~np.isnan(train.y.T)):
        y = train.y[known, at]
        weights = compute_sample_weight("balanced", y) * train.balance[known, at] if balanced else None
        assert ("sample_weight" in text) == balanced
        np.testing.assert_allclose(ours[:, at], call.fit(X[known], y, weights).decision_function(new), atol=0.03)


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize(
    ("name", "params", "width"),
    [
        ("svm-linear", {"C": 1}, 12),
        ("svm-rbf", {"C": 10, "gamma": 0.5}, 12),
        ("ridge", {"alpha": 0.3}, 12),
        ("ridge", {"alpha": 0.3}, 200),
        ("ridge-rbf", {"alpha": 0.3, "gamma": 0.5}, 12),
        ("xgboost", {"rounds": 5, "depth": 3, "rate": 0.3}, 12),
    ],
)
def test_a_regression_is_the_librarys_on_the_standardised_target(name, params, width, balanced, monkeypatch):
    # Both sides solve to a tight tolerance. At the default one, where libsvm stops depends on rounding.
    monkeypatch.setattr("sklearn.svm.SVR", partial(SVR, tol=1e-6))
    monkeypatch.setitem(CALLS, "SVR", partial(SVR, tol=1e-6))
    train, test = problem("regression", balanced, width)
    ours, text, call, X, new = both(named(name), params, train, test)
    mean, spread = train.y.mean(), train.y.std()
    call.fit(X, (train.y - mean) / spread, sample_weight=train.weights)
    assert "standardised target" in text
    np.testing.assert_allclose(ours[:, 0], mean + spread * call.predict(new), atol=0.005 * spread)


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize(("name", "width"), [("ridge", 12), ("ridge", 200), ("ridge-rbf", 12)])
def test_ridge_is_the_librarys_for_classes_and_findings(name, width, balanced):
    params = {"alpha": 0.3} | ({"gamma": 2} if name == "ridge-rbf" else {})
    train, test = problem("multiclass", balanced, width)
    ours, _, call, X, new = both(named(name), params, train, test)
    weights = compute_sample_weight("balanced", train.y) * (train.balance if balanced else 1)
    if name == "ridge":
        theirs = call.fit(X, train.y, weights).decision_function(new) + 1 / 3  # ours sum to zero over the classes
    else:
        theirs = call.fit(X, np.eye(3)[train.y] * 2 - 2 / 3, weights).predict(new)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)

    train, test = problem("multilabel", balanced, width)
    ours, _, call, X, new = both(named(name), params, train, test)
    targets = np.zeros(train.y.shape)
    for at, known in enumerate(~np.isnan(train.y.T)):
        targets[known, at] = (2 * train.y[known, at] - 1) * compute_sample_weight("balanced", train.y[known, at])
    np.testing.assert_allclose(ours, call.fit(X, targets * (train.balance if balanced else 1)).predict(new), atol=1e-4)


def test_each_findings_trees_are_xgboosts_where_bins_lose_nothing():
    train, test = problem("multilabel", balanced=True)
    train, test = (
        TrainingRows([train.blocks[0].round()], train.y, train.target, 0, (), train.balance),
        train.blocks[0].round(),
    )
    params = {"rounds": 5, "depth": 3, "rate": 0.3}
    ours, _, call, X, _ = both(named("xgboost"), params, train, Rows(train.pipeline, [test]))
    for at, known in enumerate(~np.isnan(train.y.T)):
        call.fit(X[known], train.y[known, at], sample_weight=train.weights[known, at])
        np.testing.assert_allclose(ours[known, at], call.predict(X[known], output_margin=True), atol=1e-5)


@pytest.mark.parametrize("task", ["multiclass", "multilabel", "regression"])
def test_kernel_ridge_with_every_row_a_landmark_is_exact(task):
    train, test = problem(task, balanced=True)
    params = {"alpha": 1, "gamma": 1}
    exact, rough = (named("ridge-rbf").fit(train, params | more).predictor(test) for more in ({}, {"landmarks": 120}))
    np.testing.assert_allclose(rough, exact, atol=1e-3 * train.units.spread)


@pytest.mark.parametrize("width", [12, 200])
def test_the_linear_solver_for_findings_is_linear_svc_with_a_free_bias(width):
    train, test = problem("multilabel", balanced=True, width=width)
    ours = named("svm-linear").fit(train, {"C": 1, "solver": "linear"}).predictor(test)
    for at, known in enumerate(~np.isnan(train.y.T)):
        peer = LinearSVC(dual=False, tol=1e-8, intercept_scaling=100)
        peer.fit(train.scaled[known], train.y[known, at], train.weights[known, at])
        np.testing.assert_allclose(ours[:, at], peer.decision_function(test.scaled), atol=0.03)


def test_the_linear_solver_for_numbers_comes_close_to_the_exact_svm():
    train, test = problem("regression", balanced=True, count=300)
    exact, rough = (
        named("svm-linear").fit(train, {"C": 1} | more).predictor(test) for more in ({}, {"solver": "linear"})
    )
    assert r2_score(exact, rough) > 0.95


@pytest.mark.parametrize("outputs", [1, 5])
def test_a_tree_for_numbers_splits_as_scikit_learns_does_where_bins_lose_nothing(outputs):
    random = generator(outputs)
    rows, y, draws = random.random((60, 6), np.float32), random.normal(size=(60, outputs)), random.integers(1, 9, 60)
    tree = grow_by_squares(tuple(Bins.of(rows)), padded(y), y.astype(np.float32), draws, 6, 6, random)
    peer = DecisionTreeRegressor(min_samples_leaf=6, random_state=seeded()).fit(rows, y, sample_weight=draws)
    np.testing.assert_allclose(Trees.of([tree]).totals(rows), peer.predict(rows).reshape(60, -1), atol=1e-5)


def test_the_forest_for_numbers_predicts_much_as_scikit_learns():
    train, test = problem("regression")
    peer = RandomForestRegressor(150, min_samples_leaf=2, max_features="sqrt", random_state=seeded())
    theirs = peer.fit(train.scaled, train.y).predict(test.scaled)
    assert r2_score(theirs, named("rf").fit(train, {"trees": 400, "leaf": 2}).predictor(test)) > 0.9


@pytest.mark.parametrize("task", ["multilabel", "regression"])
def test_the_perceptron_takes_scikit_learns_steps(task):
    train, test = problem(task)
    kind, y = (MLPRegressor, train.targets[:, 0]) if task == "regression" else (MLPClassifier, train.targets)
    peer = kind(hidden_layer_sizes=(16,), alpha=0.5, learning_rate_init=0.01, batch_size=120, random_state=seeded())
    peer.partial_fit(train.scaled, y, **({"classes": range(3)} if task == "multilabel" else {}))
    del peer._optimizer
    network = PerceptronLayers([each.copy() for each in peer.coefs_], [each.copy() for each in peer.intercepts_], task)
    adam = Adam(network, 0.01, 0.5)
    for _ in range(20):
        peer.partial_fit(train.scaled, y)
        adam.step(train.scaled, train.targets, np.ones(y.shape))
    ours = network.activations(test.scaled)[-1]
    if task == "regression":
        np.testing.assert_allclose(ours[:, 0], peer.predict(test.scaled), atol=1e-4)
    else:
        np.testing.assert_allclose(1 / (1 + np.exp(-ours)), peer.predict_proba(test.scaled), atol=1e-4)


def test_the_perceptron_does_not_keep_the_noise_of_its_start_on_wide_features():
    train, test = problem("regression", width=1000, count=40)
    scores = named("mlp").fit(train, {"epochs": 10, "rate": 1e-3, "alpha": 1e-2}).predictor(test)
    assert scores.std() < 0.5 * train.y.std()


def test_a_regression_has_ridge_in_place_of_softmax_and_has_it_once():
    names = [each.name for each in defaults("regression")]
    assert (names.count("ridge"), names.count("softmax")) == (1, 0)
    linear, stacked = for_task(choose([{"softmax": {"C": [4]}}, "mlp+softmax"]), "regression")
    assert (linear.name, linear.candidates) == ("ridge", [{"alpha": 0.25}])
    assert stacked == named("mlp+ridge")
    given = [{"ridge-rbf": grid} for grid in ({}, {"alpha": 2}, {"gamma": 1})]
    assert [choose([each])[0].for_task("regression").grid["gamma"] for each in given] == [[0.5], [0.5], [1]]
