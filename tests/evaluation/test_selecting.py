"""Feature selection in the bench, the report and a saved model."""

import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.learning.steps import SELECTORS
from featurekit.model.model import record_of
from featurekit.reporting.study import load_study
from featurekit.reporting.tables.inspection import selection_table
from featurekit.reporting.text.methods import paragraphs

LBP = "lbp:size=64,grid=2"
RIDGE = {"ridge": {"alpha": [1]}}


def bench(store, features, classifiers=RIDGE, **options):
    return fk.bench(store, features=features, classifiers=classifiers, control=False, jobs=1, **options)


@pytest.mark.parametrize("select", SELECTORS)
def test_noise_scores_chance_and_planted_columns_are_found(planted, select):
    """Selecting before the folds would score about 0.75 on this noise."""
    assert bench(planted, "imported:noise", select=select, keep=[5, 20], repeats=2).headline.score < 0.55
    result = bench(planted, "imported:planted", select=select, keep=10)
    assert result.headline.score > 0.65
    assert set(result.selected_features().query("frequency == 1")["feature"]) >= {"0", "1", "2"}


def test_each_keep_is_a_candidate_with_the_scores_of_a_scikit_learn_pipeline(planted):
    result = bench(planted, "imported:planted", select="anova", keep=[10, 2])
    run = run_of(result)
    [cell] = run.cells
    assert cell.candidates == [{"keep": 2, "alpha": 1}, {"keep": 10, "alpha": 1}]
    assert "best of 2 candidates" in str(result)
    X, y = planted.load("imported:planted").X[run.plan.table["row"]].astype(float), run.plan.y
    for keep, scores in zip((2, 10), cell.scores, strict=True):
        peer = make_pipeline(StandardScaler(), SelectKBest(k=keep), RidgeClassifier(keep, class_weight="balanced"))
        expected = np.vstack(
            [peer.fit(X[train], y[train]).decision_function(X[test]) for train, test in run.plan.splits]
        )
        np.testing.assert_allclose(scores - scores.mean(1)[:, None], expected - expected.mean(1)[:, None], atol=1e-3)


def test_a_selected_model_predicts_as_a_scikit_learn_pipeline(store, phantoms, tmp_path):
    result = bench(store, LBP, {"softmax": {"C": [4]}}, select="anova", keep=[4, 8], folds=2)
    model = fk.load_model(fk.fit(store, audit=False, jobs=1).save(tmp_path / "model.fkm"))
    keep = result.headline.params["keep"]
    features = store.load(LBP)
    features = features[:, features.X.std(axis=0) > 0]
    classifier = LogisticRegression(C=4 / keep, class_weight="balanced", tol=1e-8)
    peer = make_pipeline(StandardScaler(), SelectKBest(k=keep), classifier).fit(features.X.astype(float), features.y)
    some = features[::10]
    expected = softmax(record_of(model).calibration.logits(peer.decision_function(some.X.astype(float))), axis=1)
    np.testing.assert_allclose(model.predict_proba([phantoms / name for name in some.ids]), expected, atol=5e-3)
    kept = [name.removeprefix("lbp_") for name in np.array(features.columns)[peer[1].get_support()]]
    assert model.to_dict()["selected_features"] == {LBP: kept}


def test_a_saved_run_keeps_the_selection_for_its_report(planted, cli):
    features = "imported:few+brisk:size=128,words=16"
    options = ("-c", "ridge", "--select", "mrmr", "--keep", 2, "--keep", 3, "--pca", 2, "--folds", 2, "--no-control")
    printed = json.loads(cli("bench", "-f", features, *options, "--store", planted.path, "--json").stdout)
    assert (printed["select"], printed["keep"]) == ("mrmr", [2, 3])
    keep = printed["headline"]["params"]["keep"]
    study = load_study(planted.archive, audit=False, jobs=1, progress=False)
    table = selection_table(study.result)
    assert {row[0] for row in table.rows} == {"imported:few"}  # a visual word is another in each fold
    assert sum(row[2] for row in table.rows) == 2 * keep
    methods = paragraphs(study)
    assert "keeping 2 and 3 features" in methods["Search"]
    assert f"at most {keep} by mRMR" in methods["Final model"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"keep": 3}, "needs --select"), ({"select": "mrnr"}, "mrmr"), ({"select": "anova", "keep": [0]}, "keep=0")],
)
def test_wrong_options_are_named(store, options, message):
    with pytest.raises(fk.SpecError, match=message):
        bench(store, LBP, **options)


def test_the_terminal_shows_the_ten_best_entries(planted, cli):
    specs = [f"imported:few,pca={count}" for count in range(1, 7)]
    arguments = ["bench", *(word for spec in specs for word in ("-f", spec)), "-c", "ridge", "-c", "ridge-rbf"]
    arguments += ["--folds", 2, "--no-control", "--store", planted.path]

    def entries(text):
        return sum(line.startswith("imported:few") for line in text.splitlines())

    short = cli(*arguments).stdout
    assert entries(short) == 10
    assert "2 more entries" in short
    assert entries(cli(*arguments, "--all").stdout) == entries(str(planted.last_run())) == 12
