import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from seeds import generator
from sklearn import metrics

import featurekit as fk
from featurekit.api.results import run_of

BOTH = ["imported:all", "imported:noise"]


def scores_of(result, on, name):
    table = result.metrics(on)
    return table[table["class"] == name].set_index("metric")["score"]


@pytest.mark.parametrize("on", ["validation", "other"])
def test_a_binary_task_has_the_positive_class_s_metrics(study, on):
    result = study.bench(external="other", metric="auc")
    table, found = result.predictions(on), scores_of(result, on, "tb")
    y, called = table["label"] == "tb", table["predicted"] == "tb"
    expected = {
        "AUC": metrics.roc_auc_score(y, table["p_tb"]),
        "average precision": metrics.average_precision_score(y, table["p_tb"]),
        "sensitivity": metrics.recall_score(y, called),
        "specificity": metrics.recall_score(~y, ~called),
        "PPV": metrics.precision_score(y, called, zero_division=0),
        "NPV": metrics.precision_score(~y, ~called, zero_division=0),
        "Brier": metrics.brier_score_loss(y, table["p_tb"]),
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)
    assert result.headline.metric == "AUC"


@pytest.mark.parametrize(("option", "side"), [("sensitivity", "tb"), ("specificity", "normal")])
def test_a_fixed_threshold_reaches_the_test_data_and_the_model(study, option, side, tmp_path):
    result = study.bench(external="other", **{option: 0.9})
    own = result.predictions("validation").query("label == @side")
    assert 0.9 <= (own["predicted"] == side).mean() < 0.9 + 1 / len(own)
    model = fk.load_model(fk.fit(study.store, audit=False).save(tmp_path / "model.fkm"))
    with pytest.warns(fk.FeaturekitWarning, match="As a group"):
        new = model.predict(study.other.folder, table=study.other.features).set_index("id")
    tested = result.predictions("other").set_index("id").loc[new.index]
    assert new["predicted"].tolist() == tested["predicted"].tolist()
    assert ((new["p_tb"] > model.cutoffs["tb"]) == (new["predicted"] == "tb")).all()


def test_findings_are_scored_one_by_one_and_a_rare_one_stops_nothing(study):
    result = study.bench(target="listed")
    table = result.predictions()
    aucs = {}
    for name in ("Edema", "Mass"):
        y, found = table["label"].str.contains(name), scores_of(result, None, name)
        aucs[name] = metrics.roc_auc_score(y, table[f"p_{name}"])
        assert found["AUC"] == pytest.approx(aucs[name])
        assert found["average precision"] == pytest.approx(metrics.average_precision_score(y, table[f"p_{name}"]))
        assert found["sensitivity"] == pytest.approx(metrics.recall_score(y, table["predicted"].str.contains(name)))
    assert run_of(result).winner.uncorrected == pytest.approx(np.mean(list(aucs.values())))
    assert min(aucs.values()) > 0.8
    assert result.to_dict()["unscored_findings"] == {"Hernia": 1}
    assert "Hernia" in str(result)
    new = fk.fit(study.store, audit=False).predict(study.main.folder, table=study.main.features)
    assert [name for name in new if name.startswith("p_")] == ["p_Edema", "p_Mass"]


def test_a_regression_agrees_with_the_libraries(study):
    result = study.bench(target="brixia", classifiers="ridge")
    table, found = result.predictions(), scores_of(result, None, "average")
    y, said = table["label"], table["predicted"]
    expected = {
        "mean absolute error": metrics.mean_absolute_error(y, said),
        "root mean squared error": metrics.root_mean_squared_error(y, said),
        "R²": metrics.r2_score(y, said),
        "correlation": stats.pearsonr(y, said).statistic,
        "rank correlation": stats.spearmanr(y, said).statistic,
        "bias": (said - y).mean(),
        "upper limit of agreement": (said - y).mean() + 1.96 * (said - y).std(),
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)
    assert run_of(result).plan.chance() == pytest.approx((y - y.median()).abs().mean())
    assert result.headline.high < run_of(result).plan.chance()
    new = fk.fit(study.store, audit=False).predict(study.main.folder, table=study.main.features)
    assert new["predicted"].dtype == float


def test_the_lowest_error_leads(study):
    board = study.bench(BOTH, "ridge", target="brixia").leaderboard
    assert board["features"].tolist() == BOTH
    assert board["tied"].tolist() == [True, False]


def test_every_target_has_the_same_folds(study):
    folds = [
        study.bench(**asked).folds().filter(like="fold") for asked in ({}, {"target": "view"}, {"target": "listed"})
    ]
    assert folds[0].equals(folds[1])
    assert folds[0].equals(folds[2])


def delong(y, first, second):
    """The two-sided z-test of DeLong, DeLong & Clarke-Pearson (1988), from every pair of images."""
    wins = np.subtract(*(np.sign(np.subtract.outer(each[y], each[~y])) / 2 for each in (first, second)))
    spread = np.sqrt(wins.mean(axis=1).var(ddof=1) / y.sum() + wins.mean(axis=0).var(ddof=1) / (~y).sum())
    return wins.mean(), spread


def test_compare_agrees_with_delong_where_each_patient_has_one_image(study, tmp_path):
    one_each = tmp_path / "one.csv"
    study.other.table[::2].to_csv(one_each, index=False)
    study.store.add(study.other.folder, labels=one_each, label_column="label", name="single", jobs=1)
    result = study.bench(BOTH, external="single")
    [found] = fk.compare(*BOTH, store=study.store, metric="auc").query("on == 'single'").to_dict("records")
    first, second = (result.predictions("single", row) for row in BOTH)
    lead, spread = delong((first["label"] == "tb").to_numpy(), first["p_tb"].to_numpy(), second["p_tb"].to_numpy())
    assert found["difference"] == pytest.approx(lead)
    assert found["high"] - found["low"] == pytest.approx(2 * stats.norm.isf(0.025) * spread)
    assert stats.norm.isf(found["p"] / 2) == pytest.approx(lead / spread)


def test_every_row_is_tested_on_request_and_marked(study):
    plain, every = (study.bench(BOTH, external="other", test_all=asked) for asked in (False, True))
    assert "on other" not in plain.leaderboard
    assert every.leaderboard["on other"][0] == plain.headline.score
    assert "Do not select" in str(every)
    assert plain.predictions("other", 2).equals(every.predictions("other", 2))


def test_subgroups_show_sensitivity_and_numbers_are_banded(study):
    result = study.bench()
    table = result.predictions().merge(study.main.table[["file", "view"]], left_on="id", right_on="file")
    for line in result.scores_by("view").itertuples():
        own = table[table["view"] == line.value]
        y = own["label"] == "tb"
        assert (line.images, line.positives) == (len(own), y.sum())
        assert line.sensitivity == pytest.approx(metrics.recall_score(y, own["predicted"] == "tb"))
        assert line.auc == pytest.approx(metrics.roc_auc_score(y, own["p_tb"]))
    ages = result.scores_by("age")
    assert 2 < len(ages) < 10
    assert ages["images"].sum() == len(table)


def test_a_balanced_column_scores_chance(study):
    assert study.bench("table:view").headline.score > 0.65
    result = study.bench(["imported:all", "table:view"], balance="view")
    table = result.predictions().merge(study.main.table[["file", "view"]], left_on="id", right_on="file")
    y, weights = table["label"] == "tb", table["weight"]
    assert metrics.roc_auc_score(y, table["view"] == "AP", sample_weight=weights) == pytest.approx(0.5)
    expected = metrics.balanced_accuracy_score(table["label"], table["predicted"], sample_weight=weights)
    assert run_of(result).winner.uncorrected == pytest.approx(expected)
    alone = result.leaderboard.set_index("features").loc["table:view"]
    assert alone["low"] < 0.5 < alone["high"] + 0.05


def test_a_balanced_number_scores_chance(study, tmp_path):
    table = study.main.table.copy()
    table["age"] = (generator(0).normal(45, 12, 120).repeat(2) + 14 * (table["label"] == "tb")).round()
    table.to_csv(tmp_path / "aged.csv", index=False)
    study.store.add(study.main.folder, labels=tmp_path / "aged.csv", label_column="label", name="aged", jobs=1)
    scored = study.bench(dataset="aged", balance="age").predictions().merge(table, left_on="id", right_on="file")
    y = scored["label_x"] == "tb"
    assert metrics.roc_auc_score(y, scored["age"]) > 0.65
    assert metrics.roc_auc_score(y, scored["age"], sample_weight=scored["weight"]) == pytest.approx(0.5, abs=0.01)


def test_a_named_run_outlasts_experiments_and_gc(study, cli, tmp_path):
    kept = study.bench(name="Paper", sensitivity=0.8)
    study.bench("imported:noise")
    with pytest.raises(fk.FeaturekitError, match="a different run is already saved as"):
        study.bench("imported:noise", name="paper")
    study.store.gc(old_runs=True)
    assert study.store.run("paper").headline == kept.headline
    assert study.store.last_run().headline.features == "imported:noise"
    where = "--store", study.store.path
    assert [line["run"] for line in json.loads(cli("runs", *where, "--json").stdout) if line["named"]] == ["Paper"]
    assert "sensitivity of 80%" in cli("fit", *where, "--run", "paper", "--no-audit", "-o", tmp_path / "m.fkm").stdout
    assert "choose from paper" in cli("fit", *where, "--run", "papr", code=2).stderr


def test_the_command_line_prints_subgroups_and_comparisons(study, cli, tmp_path):
    where = "--store", study.store.path, "-j", 1
    rows = "-f", BOTH[0], "-f", BOTH[1], "-c", "softmax", "--no-control"
    text = cli("bench", *where, *rows, "--by", "view", "--by", "age", "--predictions", tmp_path / "p.csv").stdout
    assert "by view" in text
    assert "by age" in text
    assert {"label", "predicted", "p_tb"} <= set(pd.read_csv(tmp_path / "p.csv"))
    assert "<0.0001" in cli("compare", *where, "imported:all / softmax", "2").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitivity": 90}, "a proportion such as 0.9"),
        ({"sensitivity": 0.9, "specificity": 0.9}, "cannot set both"),
        ({"target": "brixia", "sensitivity": 0.9}, "no single threshold"),
        ({"metric": "mae"}, "choose from balanced_accuracy"),
        ({"target": "tbb"}, "has no target"),
        ({"balance": "label"}, "label"),
        ({"name": "../x"}, "is not a valid name for a run"),
    ],
)
def test_a_question_that_cannot_be_asked_says_why(study, options, message):
    with pytest.raises(fk.FeaturekitError, match=message):
        study.bench(**options)
