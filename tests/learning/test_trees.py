import numpy as np
import pytest
import xgboost
from folds import Fold, sweep
from seeds import generator, seeded
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

from featurekit.learning.estimators import choose
from featurekit.learning.estimators.forest import BINS, Bins, grow
from featurekit.learning.estimators.trees import Trees


def problem(width, classes=3):
    X, y = make_classification(
        1200, width, n_informative=8, n_classes=classes, n_clusters_per_class=2, random_state=seeded()
    )
    X = X.astype(np.float32)
    return Fold([X[:400]], [X[400:]], y[:400], 0), y[400:]


def probabilities(fold, name, **grid):
    return [np.exp(each.scores) - 1e-3 for each in sweep(choose([{name: grid}])[0], fold)]


def tree(rows, y, draws, leaf):
    return grow(Bins.of(rows), y, draws, rows.shape[1], leaf, generator(0))


@pytest.mark.parametrize("count", [1, 7, 640])
def test_a_value_is_in_the_first_bin_whose_edge_it_does_not_pass(count):
    random = generator(count)
    adjacent = 1 + random.integers(3, size=count) * np.finfo(np.float32).eps
    rare = np.arange(count) == 0
    columns = [random.normal(size=count), random.poisson(1, count), adjacent, rare, ~rare, np.ones(count)]
    rows = np.tile(np.column_stack(columns), 12).astype(np.float32)
    codes, edges = Bins.of(rows)
    np.testing.assert_array_equal(codes, list(map(np.searchsorted, edges, rows.T)))
    assert [len(set(column)) for column in codes[2:6]] == [len(set(column)) for column in rows.T[2:6]]
    assert np.bincount(codes[0]).max() == -(-count // BINS)


def test_a_tree_that_can_be_checked_by_hand():
    rows = np.float32([[5, 1], [5, 2], [5, 3], [5, 4], [5, 9], [5, 10], [5, 11]])
    y, draws = np.array([0, 0, 0, 0, 1, 1, 0]), np.array([1, 1, 1, 1, 2, 1, 1])
    found = tree(rows, y, draws, leaf=2)  # three rows cannot be split again
    assert (found.left.tolist(), found.columns[0], found.thresholds[0]) == ([1, -1, -1], 1, 6.5)
    assert found.values.tolist() == [[5 / 8, 3 / 8], [1, 0], [1 / 4, 3 / 4]]
    assert Trees.of([tree(rows, y, draws, leaf=1)]).totals(rows).argmax(axis=1).tolist() == y.tolist()
    assert tree(rows[:, :1], y, draws, leaf=1).left.tolist() == [-1]


@pytest.mark.parametrize("seed", range(5))
def test_a_tree_splits_as_scikit_learns_does_where_bins_lose_nothing(seed):
    random = generator(seed)
    rows, y, draws = random.random((60, 6), np.float32), random.integers(3, size=60), random.integers(1, 200, 60)
    peer = DecisionTreeClassifier(min_samples_leaf=6, random_state=seeded()).fit(rows, y, sample_weight=draws)
    np.testing.assert_allclose(Trees.of([tree(rows, y, draws, 6)]).totals(rows), peer.predict_proba(rows), atol=1e-6)


def test_the_forest_is_as_accurate_as_scikit_learns():
    fold, truth = problem(20)
    [ours] = probabilities(fold, "rf", trees=500)
    peer = RandomForestClassifier(500, min_samples_leaf=2, class_weight="balanced", random_state=seeded())
    theirs = peer.fit(fold.train, fold.y).predict_proba(fold.test)
    assert np.abs(ours - theirs).mean() < 0.03
    assert balanced_accuracy_score(truth, ours.argmax(1)) > balanced_accuracy_score(truth, theirs.argmax(1)) - 0.02


@pytest.mark.parametrize(("width", "classes"), [(20, 2), (20, 3), (300, 3)])
def test_boosting_is_xgboost_on_the_features_as_they_are(width, classes):
    fold, _ = problem(width, classes)
    train, test = (np.exp(8 * side[0].clip(-9, 2)) for side in fold.blocks)  # any scaling would merge the small values
    settings = {"max_depth": 4, "learning_rate": 0.3, "max_bin": 32, "colsample_bylevel": 0.3, "base_score": 0.5}
    peer = xgboost.XGBClassifier(n_estimators=8, random_state=0, n_jobs=1, **settings)
    peer.fit(train, fold.y, sample_weight=fold.weights)
    [ours] = probabilities(Fold([train], [test], fold.y, 0), "xgboost", rounds=8)
    np.testing.assert_allclose(ours, peer.predict_proba(test), atol=1e-5)


def test_boosting_finds_one_column_of_thousands_that_has_no_linear_effect():
    X = generator(0).standard_normal((1000, 2048), np.float32)
    y = (np.abs(X[:, 7]) > 0.674).astype(int)
    [ours] = probabilities(Fold([X[:500]], [X[500:]], y[:500], 0), "xgboost", rounds=25)
    assert balanced_accuracy_score(y[500:], ours.argmax(axis=1)) > 0.95


@pytest.mark.parametrize(("name", "stage"), [("rf", "trees"), ("xgboost", "rounds")])
def test_a_stage_equals_a_fit_of_that_size(name, stage):
    fold, _ = problem(150)
    staged = probabilities(fold, name, **{stage: [3, 7, 12]})[1]
    np.testing.assert_allclose(staged, probabilities(fold, name, **{stage: 7})[0], atol=1e-9)
