"""A report for each task. The features are imported, so that each test knows what a model can learn."""

import csv
import dataclasses
import io
import re
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest
from seeds import generator
from sklearn.metrics import average_precision_score, roc_auc_score

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.auditing.check_results import Audit, CheckResult
from featurekit.learning.metrics.intervals import Estimate
from featurekit.reporting.doubtful_masks import doubtful_masks
from featurekit.reporting.figures.chart import COHORT_COLOURS, Chart
from featurekit.reporting.figures.feature_map import project, separation
from featurekit.reporting.page import Page
from featurekit.reporting.study import load_study
from featurekit.reporting.text.audit_section import check_groups
from featurekit.reporting.text.verdict import in_brief, points
from featurekit.support.errors import SpecError

RIDGE = {"ridge": {"alpha": 0.1}}
BORDER = CheckResult(
    "border", "problem", "Edge", "It gives 0.9, where chance is 0.500. Marks.", "Mask.", Estimate(0.9, 0.8, 1), 0.5
)


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """`good` tells the label at both sites, but is shifted at the other; `local` tells it at home alone, and
    `half` in one ward.
    """
    home, random = tmp_path_factory.mktemp("clinic"), generator()
    store, tables = fk.open(home / "store"), {}
    for away, (name, count) in enumerate((("main", 120), ("other", 80))):
        (folder := home / name).mkdir()
        number, noise = np.arange(count), random.normal(size=(4, count))
        sick, wide = number % 2, number // 2 % 2
        table = tables[name] = pd.DataFrame({"file": [f"{each}.png" for each in number]}).assign(
            label=np.where(sick, "tb", "normal"),
            patient_id=[f"{name}{each}" for each in number],
            age=random.integers(20, 90, count),
            view=np.where(random.random(count) < 0.3 + 0.4 * sick, "AP", "PA"),
            ward=np.where(wide, "=A<b>", "B"),
            score=(5 * sick + noise[0]).round(2),
            seen=[
                "|".join(["Mass"] * one + ["Edema"] * two + ["Hernia"] * (not at)) or "No Finding"
                for at, one, two in zip(number, sick, wide, strict=True)
            ],
        )
        for file in table["file"]:
            cv2.imwrite(str(folder / file), random.integers(0, 256, (32, 32), np.uint8))
        table.to_csv(home / f"{name}.csv", index=False)
        store.add(folder, name=name, labels=home / f"{name}.csv", label_column="label", positive="tb")
        columns = {
            "good": 6 * sick + 8 * away + noise[1],
            "local": 6 * sick * (1 - away) + noise[2],
            "half": sick * (12 - 14 * wide) + noise[3] / 2,
        }
        for key, values in columns.items():
            store.import_features(np.column_stack([values, number % 7]), key, ids=list(table["file"]), dataset=name)
    return SimpleNamespace(store=store, table=tables["main"], home=home)


@pytest.fixture(autouse=True)
def _no_drawing(monkeypatch):
    monkeypatch.setattr(Chart, "picture", lambda *_: b'<svg width="1pt" height="1pt"/>')


def study_of(clinic, features, by=(), **options):
    result = fk.bench(clinic.store, features=features, classifiers=RIDGE, folds=3, control=False, jobs=1, **options)
    return load_study(clinic.store.archive, audit=False, jobs=1, progress=False, result=run_of(result), by=by)


def said(study):
    return {point.claim: point for point in points(study)}


def rows(page, name):
    return list(csv.DictReader(io.StringIO(page.tables[name].csv().decode("utf-8-sig"))))


def test_a_shifted_threshold_is_told_from_lost_ranking(clinic):
    fall = "The score does not hold on the external cohort, nor is it shown to beat chance."
    shifted, lost = (study_of(clinic, f"imported:{name}", external="other") for name in ("good", "local"))
    assert "Most of the loss is in the threshold" in said(shifted)[fall].detail
    assert "calibrate" in said(shifted)["The winner gets most images of “normal” wrong on the external cohort."].detail
    assert "Most of the loss is in ranking" in said(lost)[fall].detail

    page = Page(shifted, names=False)
    site = {row["Scored on"]: float(row["Balanced accuracy"]) for row in rows(page, "new-site")}
    assert site["Validation"] == shifted.result.scores["validation"].score
    assert site["External, as it is"] == shifted.result.headline.score
    assert min(site[f"External, calibrated on {count} patients"] for count in (25, 50)) > 0.9
    assert "to try 100 local ones" in page.html(note="", images=False)
    assert "another hospital" not in page.html(note="", images=False)
    assert float(rows(page, "separation")[0]["AUC"]) > 0.85
    fills = {
        text.get_text(): line.get_color()
        for axes in page.charts["map-dataset"].axes
        for text, line in zip(axes.get_legend().get_texts(), axes.lines, strict=True)
    }
    assert fills == {"main": COHORT_COLOURS["validation"], "other": COHORT_COLOURS["external"]}
    assert page.charts["roc-external"].axes[0].lines[1].get_color() == fills["other"]


def test_alike_cohorts_are_not_told_apart(clinic):
    study = study_of(clinic, "table:age", external="other")
    assert separation(study.plan, project(study.archive, study.result), "dataset").score < 0.66


def test_no_specificity_at_the_required_sensitivity_is_a_problem(clinic):
    """Half of the sick score lowest of all, so balanced accuracy at the usual threshold would look fair."""
    study = study_of(clinic, "imported:half", sensitivity=0.9, metric="auc")
    claim = "With the threshold for a sensitivity of 90%, specificity is not shown to beat guessing in validation."
    assert said(study)[claim].severity == "problem"
    assert claim in in_brief(study, study.result.winner)["text"]
    points = said(study_of(clinic, "imported:good", specificity=0.9, external="other"))
    assert points["The threshold does not give a specificity of 90% on the external cohort."].severity == "problem"


def test_a_balanced_binary_report(clinic):
    study = study_of(
        clinic, ["imported:half", "table:age,view"], by="ward", balance="view", external="other", test_all=True
    )
    page, frame = Page(study, names=False), fk.BenchResult(study.result).predictions("other")
    truth, options = (frame["label"] == "tb", frame["p_tb"]), {"sample_weight": frame["weight"]}
    false, true = page.charts["roc-external"].axes[0].lines[1].get_data()
    assert np.trapezoid(true, false) == pytest.approx(roc_auc_score(*truth, **options))
    recall, precision = page.charts["precision-recall-external"].axes[0].lines[1].get_data()
    assert -np.trapezoid(precision, recall) == pytest.approx(average_precision_score(*truth, **options))

    sick = clinic.table[clinic.table["label"] == "tb"]
    [row] = [row for row in rows(page, "data") if (row["Data"], row["Class"]) == ("Training data", "tb")]
    assert row["Age, median (IQR)"].startswith(f"{sick['age'].median():g} (")
    assert row["View"].startswith(f"AP: {(sick['view'] == 'AP').sum()} (")
    assert {"by-view", "by-age", "by-ward"} <= set(page.tables)
    assert re.search("sensitivity is .* for “B” and .* for “=A<b>”", study.subgroups["by-ward"].gaps())

    html = page.html(note="", images=False)
    for expected in (
        "Do not choose a row by this column",
        "By sex and source.",
        "Kamiran",
        "became the training median",
        "computed outside featurekit",
    ):
        assert expected in html
    assert "A<b>" not in html
    assert "codebook" not in html
    assert said(study)["The data was not audited."].severity == "not checked"


def test_findings_have_a_table_with_the_unscored_ones(clinic):
    study = study_of(clinic, "imported:good", target="seen")
    page, frame = Page(study, names=True), fk.BenchResult(study.result).predictions()
    table = {row["Finding"]: row for row in rows(page, "metrics-validation")}
    assert list(table) == ["Edema", "Mass", "Mean", "Hernia (not scored)"]
    for name in ("Edema", "Mass"):
        area = roc_auc_score(frame["label"].str.contains(name), frame[f"p_{name}"])
        assert float(table[name]["AUC"]) == pytest.approx(area, abs=1e-3)
    assert float(table["Mean"]["AUC"]) == study.result.headline.score
    assert said(study)["1 finding could not be learned or scored."].severity == "not checked"
    labels = frame.set_index("id")["label"]
    for row in rows(page, "mistakes"):
        assert (row["Label"].removeprefix("no ") in labels[row["File"]]) != row["Label"].startswith("no ")
        assert row["Label"] != row["Predicted"]
    assert "to first order" in page.html(note="", images=True)
    with pytest.raises(SpecError, match="no confusion matrix"):
        fk.BenchResult(study.result).plot_confusion()


def test_for_an_error_less_is_better(clinic):
    study = study_of(clinic, ["imported:good", "table:age"], target="score", external="other")
    page, frame = Page(study, names=True), fk.BenchResult(study.result).predictions()
    problems = [point for point in page.verdict_points if point.severity == "problem"]
    assert [point.claim[:46] for point in problems] == ["The score does not hold on the external cohort"]
    assert "Most of the loss is in the scale" in problems[0].detail
    assert said(study)["The winner beats the table's columns."].severity == "ok"
    errors = frame["predicted"] - frame["label"]
    lines = [line.get_ydata()[0] for line in page.charts["bland-altman-external"].axes[0].lines]
    assert lines == pytest.approx(errors.mean() + np.array([-1.96, 0, 1.96]) * errors.std())
    assert rows(page, "mistakes")[0]["File"] == frame["id"][errors.abs().idxmax()]
    assert "Guessing the median gives" in page.html(note="", images=True)
    assert "not shown to beat guessing the median" in in_brief(study, study.result.entries[1])["text"]
    with pytest.raises(SpecError, match="plot_scatter"):
        fk.BenchResult(study.result).plot_roc()
    with pytest.raises(SpecError, match="there is no column 'height in cm'"):
        fk.report(clinic.store, clinic.home / "r.html", by="height in cm")


@pytest.mark.filterwarnings("ignore:With a doubtful mask")
def test_advice_fits_what_was_done(store):
    fk.extract(None, ["pixels:size=4", "pixels:size=4,crop=lungs"], store=store)
    fk.bench(store, features=["pixels:size=4", "pixels:size=4,crop=lungs"], classifiers=RIDGE, folds=2, control=False)
    outside = dataclasses.replace(BORDER, kind="outside-lungs", title="Around")
    study = load_study(store.archive, audit=Audit("main", 60, [BORDER, outside]), jobs=1, progress=False)
    rows = {study.feature_scope(row): row for row in study.result.entries}

    def detail(row):
        return next(point.detail for point in points(study, row) if "without looking" in point.claim)

    assert f"`fit -f pixels:size=4,crop=lungs -c ridge --run {study.result.name}`" in detail(rows["whole"])
    assert "fit -f" not in detail(rows["lungs"])
    assert all("not blind to the rest" in detail(row) for row in rows.values())
    assert check_groups(study) == [([BORDER, outside], "Marks.", "")]


def test_failed_masks_are_counted_and_named_on_request(clinic, phantoms, tmp_path):
    folder, store = tmp_path / "images", fk.open(tmp_path / "store")
    for image in sorted(phantoms.glob("c*/*_0.png")):
        (folder / image.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / image.parent.name / image.name).write_bytes(image.read_bytes())
    (folder / "clear" / "Canary.png").write_bytes((clinic.home / "main" / "0.png").read_bytes())
    store.add(folder, as_is=True)
    with pytest.warns(fk.FeaturekitWarning, match="doubtful mask"):
        doubted = fk.extract(None, "pixels:size=4,crop=lungs", store=store).doubtful_masks
    fk.bench(store, classifiers=RIDGE, folds=2, control=False)
    study = load_study(store.archive, audit=False, jobs=1, progress=False)
    assert "clear/Canary.png" in doubted
    assert set(study.plan.table["id"][list(doubtful_masks(study))]) == set(doubted)
    hidden, named = (Page(study, names=names) for names in (False, True))
    assert f"failed its checks for {len(doubted)} of 21 images" in hidden.html(note="", images=False)
    assert b"Canary" not in b"".join(hidden.exports("svg").values())
    assert {row["File"] for row in rows(named, "masks")} == set(doubted)
