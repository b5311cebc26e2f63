"""Permutation importance and learning curves."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from clinics import add_clinic
from folds import target_of
from seeds import generator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.evaluation.learning_curve import learning_curve, smaller_splits
from featurekit.learning.coefficients import coefficients
from featurekit.learning.estimators import ESTIMATORS
from featurekit.learning.metrics.intervals import Estimate
from featurekit.learning.permutation import PermutedScores
from featurekit.learning.pipeline import Rows, TrainingRows
from featurekit.learning.steps import PCA, SELECTORS, Standardize
from featurekit.reporting.text.inspection import curve_summary

RIDGE = {"ridge": {"alpha": [1]}}


def bench(store, features, classifiers=RIDGE, **options):
    return fk.bench(store, features=features, classifiers=classifiers, control=False, jobs=1, **options)


def against_rest(store, **options):
    """Bench the first class against the rest, and return the result with its plan and matrix."""
    first = min(store.dataset().labels)
    result = bench(store, "imported:few", target=first, metric="auc", **options)
    plan = run_of(result).plan
    X = store.load("imported:few").X[plan.table["row"]].astype(float)
    return result, plan, X, plan.labels() == first


def ridge_peer():
    return make_pipeline(StandardScaler(), RidgeClassifier(8, class_weight="balanced"))


@pytest.mark.parametrize("name", ["ridge", "svm-rbf", "svm-linear", "svm-cubic", "ridge-rbf"])
@pytest.mark.parametrize("step", [None, SELECTORS["anova"](3), PCA(2)], ids=repr)
def test_updated_scores_equal_those_of_permuted_rows(name, step):
    random = generator()
    blocks = [random.normal(size=(60, width)).astype(np.float32) for width in (6, 4)]
    y = blocks[0][:, :3].argmax(axis=1)
    steps = [[Standardize(), *filter(None, [step])]] * 2
    train = TrainingRows([block[:45] for block in blocks], y[:45], target_of("classes", y), 0, steps)
    predictor = ESTIMATORS[name].fit(train, ESTIMATORS[name].candidates[1]).predictor
    order = random.permutation(15)
    permuted = PermutedScores(train.pipeline, predictor, [block[45:] for block in blocks], order[None])
    for columns in ([[0, 2], [1]], [[], []], [[*range(6)], [*range(4)]]):
        changed = [block[45:].copy() for block in blocks]
        for block, own in zip(changed, columns, strict=True):
            block[:, own] = block[order][:, own]
        [scores] = permuted([np.array(own, int) for own in columns])
        np.testing.assert_allclose(scores, predictor(Rows(train.pipeline, changed)), atol=2e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_coefficients_are_scikit_learns(classes):
    X = (generator().normal(size=(90, 4)) * [1, 10, 0.1, 3]).astype(np.float32)
    y = (X / X.std(axis=0) + generator(1).normal(size=X.shape))[:, :classes].argmax(axis=1)
    train = TrainingRows([X], y, target_of("classes", y), 0)
    peers = {
        "softmax": LogisticRegression(C=1 / 4, class_weight="balanced", tol=1e-8),
        "svm-linear": SVC(kernel="linear", C=1 / 4, class_weight="balanced"),
    }
    for name, peer in peers.items():
        predictor = ESTIMATORS[name].fit(train, {"C": 1}).predictor
        ours = coefficients(ESTIMATORS[name], predictor, train.pipeline, train.target)
        expected = peer.fit(StandardScaler().fit_transform(X), y).coef_
        np.testing.assert_allclose([blocks[0] for blocks in ours.values()], expected, atol=0.01)


def test_importance_equals_a_plain_script_and_groups_correlated_columns(planted):
    result, plan, X, y = against_rest(planted)
    table = result.importance(repeats=2, correlation=0.95).set_index("feature")
    assert set(table.index[:2]) == {"imported_0", "imported_3"}
    assert table["group"].nunique() == 7

    plain, permuted, weights = [], [[], []], []
    for number, (train, test) in enumerate(plan.splits):
        peer = ridge_peer().fit(X[train], y[train])
        plain.append(peer.decision_function(X[test]))
        weights.append(peer[-1].coef_.ravel())
        random = np.random.default_rng([0, number])
        for scores in permuted:
            changed = X[test]
            changed[:, [0, 3]] = changed[random.permutation(len(test))][:, [0, 3]]
            scores.append(peer.decision_function(changed))
    areas = [roc_auc_score(y[plan.scored], np.concatenate(scores)) for scores in (plain, *permuted)]
    best = table.loc["imported_0"]
    assert best["importance"] == pytest.approx(areas[0] - np.mean(areas[1:]), abs=5e-3)
    assert best["low"] < best["importance"] < best["high"]
    np.testing.assert_allclose(table["coefficient"].sort_index(), np.mean(weights, axis=0), atol=1e-3)


def test_importance_finds_planted_columns_and_omits_unselected_ones(planted):
    table = bench(planted, "imported:planted", select="anova", keep=5).importance(metric="auc")
    assert set(table["feature"][:3]) == {"imported_0", "imported_1", "imported_2"}
    assert len(table) <= 3 + 5 * 2


def test_joined_sets_are_permuted_whole_and_categories_together(store, phantoms, tmp_path):
    add_clinic(store, phantoms, tmp_path / "clinic.csv")
    result = bench(store, "brisk:size=128,words=16+table:age,sex", LogisticRegression(), folds=2)
    table = result.importance().set_index("feature")
    assert {"brisk:size=128,words=16", "table:age,sex"} == set(table.index[table.index == table["set"]])
    assert not table.index.str.startswith("brisk_").any()
    assert table.loc["table_sex=f", "group"] == table.loc["table_sex=m", "group"] == "table_sex"
    with pytest.raises(fk.FeaturekitError, match="your own estimator"):
        store.last_run().importance()


def test_a_rise_in_an_error_is_a_positive_importance(planted, phantoms, tmp_path):
    add_clinic(planted, phantoms, tmp_path / "clinic.csv")
    table = bench(planted, "imported:few", target="age").importance()
    assert table.attrs["metric"] == "mean absolute error"
    assert table["importance"][0] > 1


def test_the_learning_curve_equals_a_plain_script_on_nested_groups(planted):
    result, plan, X, y = against_rest(planted)
    curve = result.learning_curve()
    sizes = [*smaller_splits(plan), plan.splits]
    assert len(sizes) == len(curve) >= 3
    for splits, larger, point in zip(sizes, [*sizes[1:], plan.splits], curve.itertuples(), strict=True):
        scores = [ridge_peer().fit(X[train], y[train]).decision_function(X[test]) for train, test in splits]
        assert point.score == pytest.approx(roc_auc_score(y[plan.scored], np.concatenate(scores)), abs=5e-3)
        for small, large in zip(splits, larger, strict=True):
            assert set(small.train) <= set(large.train)
            assert set(plan.groups[small.train]).isdisjoint(plan.groups[np.setdiff1d(large.train, small.train)])


def test_the_verdict_follows_the_gain_from_doubling(planted):
    run = run_of(against_rest(planted)[0])
    curve = learning_curve(run, run.winner, run.plan.target.metric, jobs=1, progress=False)
    for limits, optimism, verdict in [
        ((0.02, 0.08), 0, "is likely to help:"),
        ((0.002, 0.01), 0, "only a little"),
        ((-0.01, 0.01), 0, "unlikely"),
        ((-0.02, 0.08), 0, "unclear"),
        ((0.02, 0.08), 0.03, "unclear"),
    ]:
        assert verdict in curve_summary(replace(curve, gain=Estimate(sum(limits) / 2, *limits), optimism=optimism))


@pytest.mark.parametrize(("command", "key"), [("importance", "importance"), ("learning-curve", "curve")])
def test_the_commands_write_a_table_and_a_plot(planted, cli, tmp_path, command, key):
    against_rest(planted)
    arguments = (command, "--store", planted.path, "-j", 1)
    assert "AUC" in cli(*arguments, "-o", tmp_path / "table.csv", "--plot", tmp_path / "plot.svg").stdout
    assert (tmp_path / "plot.svg").read_text().count("<svg") == 1
    printed = pd.DataFrame(json.loads(cli(*arguments, "--json").stdout)[key])
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "table.csv"), printed, check_dtype=False)
    assert "--plot" in cli(*arguments, "-o", tmp_path / "plot.png", code=2).stderr
