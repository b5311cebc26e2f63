"""The selection steps choose the columns that scikit-learn, or the definition of mRMR, chooses."""

import numpy as np
import pytest
from folds import target_of
from seeds import generator
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import lasso_path
from sklearn.preprocessing import StandardScaler

from featurekit.learning.steps import SELECTORS, Standardization
from featurekit.learning.steps.selection import f_statistics
from featurekit.learning.tasks import TASKS

COUNTS = [1, 4, 12]
every_task = pytest.mark.parametrize("task", TASKS)
every_selector = pytest.mark.parametrize("name", SELECTORS)


def labels_of(signal, task, random):
    return {
        "binary": (signal.sum(axis=1) > 0.5).astype(int),
        "multiclass": signal.argmax(axis=1),
        "multilabel": np.where(random.random(signal.shape) < 0.1, np.nan, signal > 0.3),
        "regression": 40 + 9 * signal.sum(axis=1) + random.normal(size=len(signal)),
    }[task]


def correlated_problem(task):
    """Forty columns that share six causes, of which three give the labels."""
    random = generator(1)
    causes = random.normal(size=(150, 6))
    values = causes @ random.normal(size=(6, 40)) + random.normal(size=(150, 40))
    return values.astype(np.float32), labels_of(causes[:, :3], task, random)


def chosen(name, values, y, task, counts=COUNTS):
    standardised = Standardization.of(values)(values)
    return [own.tolist() for own in SELECTORS[name](1).selections(standardised, y, target_of(task, y), counts)]


def sklearn_f(values, y, task):
    values = values.astype(float)
    if task == "multilabel":
        return np.mean([f_classif(values[~np.isnan(own)], own[~np.isnan(own)])[0] for own in y.T], axis=0)
    return (f_regression if task == "regression" else f_classif)(values, y)[0]


@every_task
def test_anova_is_select_k_best(task):
    values, y = correlated_problem(task)
    expected = sklearn_f(values, y, task)
    ours = f_statistics(Standardization.of(values)(values), y, target_of(task, y))
    np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=1e-5)
    selectors = [SelectKBest(lambda *_: expected, k=count).fit(values, np.zeros(len(y))) for count in COUNTS]
    assert chosen("anova", values, y, task) == [each.get_support(indices=True).tolist() for each in selectors]


@every_task
def test_mrmr_follows_its_definition(task):
    values, y = correlated_problem(task)
    relevance = sklearn_f(values, y, task)
    correlations = np.abs(np.corrcoef(values.T)).clip(1e-3)
    order = [int(relevance.argmax())]
    while len(order) < max(COUNTS):
        rest = [column for column in range(40) if column not in order]
        order.append(max(rest, key=lambda column: relevance[column] / correlations[column, order].mean()))
    assert chosen("mrmr", values, y, task) == [sorted(order[:count]) for count in COUNTS]


@every_task
def test_the_lasso_follows_scikit_learns_path(task):
    values, y = correlated_problem(task)
    outputs = np.nan_to_num(StandardScaler().fit_transform(target_of(task, y).truth(y).astype(float)))
    outputs = outputs[:, 0] if outputs.shape[1] == 1 else outputs
    _, weights, _ = lasso_path(StandardScaler().fit_transform(values.astype(float)), outputs, tol=1e-9, max_iter=10**5)
    lengths = np.abs(weights) if weights.ndim == 2 else np.linalg.norm(weights, axis=0)
    first_with = [((lengths > 1e-12).sum(axis=0) >= count).argmax() for count in COUNTS]
    expected = [sorted(np.argsort(-lengths[:, at])[:count]) for at, count in zip(first_with, COUNTS, strict=True)]
    assert chosen("lasso", values, y, task) == expected


@every_selector
@every_task
def test_three_planted_columns_are_found_among_two_thousand(name, task):
    random = generator(2)
    values = random.normal(size=(400, 2003)).astype(np.float32)
    planted = [7, 1000, 2002]
    count = 10 if name == "mrmr" else 3  # its quotient favours a few noise columns that happen to be uncorrelated
    [columns] = chosen(name, values, labels_of(values[:, planted], task, random), task, [count])
    assert set(planted) <= set(columns)


@every_selector
def test_a_count_gives_the_same_columns_alone_as_among_others(name):
    values, y = correlated_problem("multiclass")
    assert chosen(name, values, y, "multiclass", [4]) == chosen(name, values, y, "multiclass")[1:2]


@every_selector
def test_constant_columns_are_never_kept_and_a_perfect_one_is(name):
    y = np.arange(20) % 2
    values = np.column_stack([np.ones(20), generator().normal(size=(20, 2)), y, np.zeros(20)]).astype(np.float32)
    assert chosen(name, values, y, "binary", [1, 3, 9]) == [[3], [1, 2, 3], [1, 2, 3]]


def test_the_lasso_counts_equal_columns_once():
    values, y = correlated_problem("regression")
    [twice] = chosen("lasso", np.hstack([values, -3 * values]), y, "regression", [6])
    assert sorted(column % 40 for column in twice) == chosen("lasso", values, y, "regression", [6])[0]
