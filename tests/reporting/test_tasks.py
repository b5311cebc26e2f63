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
from reports import html_of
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
from featurekit.reporting.text.conclusion import conclusion
from featurekit.reporting.text.methods_brief import brief_methods
from featurekit.reporting.text.results_text import summary
from featurekit.reporting.text.verdict import in_brief, points
from featurekit.reporting.writers.exports import exported_files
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


def said(study, words):
    """The one point of the verdict whose claim has these words."""
    [point] = [point for point in points(study) if words in point.claim]
    return point


def concluded(study):
    return conclusion(study, points(study))


def page_of(study, **options):
    """A report, after the checks that every report must pass."""
    page = Page(study, **options)
    methods = " ".join(f"{title}. {text}" for title, text in brief_methods(study).items())
    assert len(methods.split()) <= 350
    assert all(point.remedy for point in page.points if point.is_concern or point.severity in ("problem", "caution"))
    prose = re.sub(r"<(style|code)>.*?</\1>|<[^>]*>", " ", html_of(page), flags=re.DOTALL)
    assert not re.findall(r"--[a-z]+|`|\bnan\b|\ue000|[Ww]inner", prose)
    return page


def rows(page, name):
    return list(csv.DictReader(io.StringIO(page.exhibits.tables[name].csv().decode("utf-8-sig"))))


def test_a_shifted_threshold_is_told_from_lost_ranking(clinic):
    shifted, lost = (study_of(clinic, f"imported:{name}", external="other") for name in ("good", "local"))
    assert "Most of the loss comes from a shifted threshold" in said(shifted, "Performance fell").detail
    assert "calibrate" in said(shifted, "misclassifies most images of “normal” in the external cohort").command
    assert "too high on average" in said(shifted, "the probabilities are").claim
    assert "could still tell “tb” from “normal”, but it raised more false alarms" in concluded(shifted).statement
    assert sum("Recalibrate" in step for step in concluded(shifted).next_steps) == 1
    assert "Most of the loss is a lower AUC" in said(lost, "Performance fell").detail
    assert concluded(lost).severity == "problem"
    assert "internal" in concluded(lost).statement

    page = page_of(shifted)
    site = {row["Scored on"]: float(row["Balanced accuracy"]) for row in rows(page, "new-site")}
    assert site["Internal validation"] == shifted.result.scores["validation"].score
    assert site["External, unchanged"] == shifted.result.headline.score
    assert min(site[f"External, recalibrated on {count} patients"] for count in (25, 50)) > 0.9
    assert "Recalibration on 100 patients could not" in html_of(page)
    assert "not tested on an external cohort" not in html_of(page)
    assert float(rows(page, "separation")[0]["AUC"]) > 0.85
    fills = {
        text.get_text(): line.get_color()
        for axes in page.exhibits.charts["map-dataset"].axes
        for text, line in zip(axes.get_legend().get_texts(), axes.lines, strict=True)
    }
    assert fills == {"main": COHORT_COLOURS["validation"], "other": COHORT_COLOURS["external"]}
    assert [line.get_color() for line in page.exhibits.charts["roc"].axes[0].lines[1::3]] == list(fills.values())


def test_the_summary_counts_the_predictions_and_applies_them_to_a_population(clinic):
    study = dataclasses.replace(study_of(clinic, "table:age,view", external="other"), prevalence=0.02)
    frame = fk.BenchResult(study.result).predictions("other")
    found, flagged = ((frame["predicted"][frame["label"] == label] == "tb").sum() for label in ("tb", "normal"))
    external, internal, population = summary(study)
    assert f"found {found} of 40 cases of “tb”" in external
    assert f"flagged {flagged} of 40 “normal” images" in external
    assert "of 60 cases" in internal
    assert f"raise {round(980 * flagged / 40)} false alarms in 1,000 people" in population

    page = page_of(study)
    [row] = [row for row in rows(page, "performance") if row["Metric"] == "Sensitivity"]
    assert [row[f"External cohort “other” {part}"] for part in ("count", "total")] == [str(found), "40"]
    ppv = float(rows(page, "predictive-values")[1]["PPV"])
    assert ppv == pytest.approx(0.02 * found / (0.02 * found + 0.98 * flagged))
    assert "Mercaldo" in page.bibliography.bibtex()


def test_a_prevalence_must_be_a_proportion_of_a_binary_task(clinic):
    study_of(clinic, "imported:good", target="score")
    for prevalence, cause in ((2, "prevalence=2 .* such as 0.02"), (0.02, "needs a binary task")):
        with pytest.raises(SpecError, match=cause):
            fk.report(clinic.store, clinic.home / "r.html", prevalence=prevalence)


def test_a_report_leaves_out_what_does_not_apply(clinic):
    page = page_of(study_of(clinic, "imported:good"))
    anchors = {section.anchor for section in page.document.supplement}
    assert not anchors & {"leaderboard", "site", "audit"}
    assert not re.search("corrected for (the|that) selection|bias-corrected", html_of(page))
    assert "This result is preliminary" in concluded(page.study).statement
    status = {row["Item"]: row["Status"] for row in rows(page, "tripod-ai")}
    assert len(status) == 52
    assert [status[item] for item in ("12a", "14", "17", "24")] == [
        "Covered",
        "Partly covered",
        "Authors",
        "Does not apply",
    ]


def test_alike_cohorts_are_not_told_apart(clinic):
    study = study_of(clinic, "table:age", external="other")
    assert separation(study.plan, project(study.archive, study.result), "dataset").score < 0.66


def test_no_specificity_at_the_required_sensitivity_is_a_problem(clinic):
    """Half of the sick score lowest of all, so balanced accuracy at the usual threshold would look fair."""
    study = study_of(clinic, "imported:half", sensitivity=0.9, metric="auc")
    claim = "At the threshold for a sensitivity of 90%, specificity is not shown to beat guessing"
    assert said(study, claim).severity == "problem"
    assert claim in in_brief(study, study.result.winner)["text"]
    shifted = study_of(clinic, "imported:good", specificity=0.9, external="other")
    assert said(shifted, "The threshold for a specificity of 90% gave only").severity == "problem"


def test_a_balanced_binary_report(clinic):
    study = study_of(
        clinic, ["imported:half", "table:age,view"], by="ward", balance="view", external="other", test_all=True
    )
    page, frame = page_of(study), fk.BenchResult(study.result).predictions("other")
    truth, options = (frame["label"] == "tb", frame["p_tb"]), {"sample_weight": frame["weight"]}
    false, true = page.exhibits.charts["roc"].axes[0].lines[4].get_data()
    assert np.trapezoid(true, false) == pytest.approx(roc_auc_score(*truth, **options))
    recall, precision = page.exhibits.charts["precision-recall-external"].axes[0].lines[1].get_data()
    assert -np.trapezoid(precision, recall) == pytest.approx(average_precision_score(*truth, **options))

    sick = clinic.table[clinic.table["label"] == "tb"]
    [row] = [row for row in rows(page, "data") if (row["Data"], row["Class"]) == ("Training data", "tb")]
    assert row["Age, median (IQR)"].startswith(f"{sick['age'].median():g} (")
    assert row["View"].startswith(f"AP: {(sick['view'] == 'AP').sum()} (")
    assert {"by-view", "by-age", "by-ward"} <= set(page.exhibits.tables)
    assert re.search(r"sensitivity was .* for “=A<b>” and .* for “B” \(P", said(study, "differs by ward").claim)

    html = html_of(page)
    for expected in (
        "Do not select an entry by this column",
        "nor the files give the sex and source",
        "Kamiran",
        "became the training median",
        "computed outside featurekit",
    ):
        assert expected in html
    assert "A<b>" not in html
    assert "codebook" not in html
    assert said(study, "The data was not audited.").severity == "not checked"


def test_findings_have_a_table_with_the_unscored_ones(clinic):
    study = study_of(clinic, "imported:good", target="seen")
    page, frame = page_of(study, names=True), fk.BenchResult(study.result).predictions()
    table = {row["Finding"]: row for row in rows(page, "metrics-validation")}
    assert list(table) == ["Edema", "Mass", "Mean", "Hernia (not scored)"]
    for name in ("Edema", "Mass"):
        area = roc_auc_score(frame["label"].str.contains(name), frame[f"p_{name}"])
        assert float(table[name]["AUC"]) == pytest.approx(area, abs=1e-3)
    assert float(table["Mean"]["AUC"]) == study.result.headline.score
    assert said(study, "“Hernia” could not be learned or scored.").severity == "not checked"
    labels = frame.set_index("id")["label"]
    for row in rows(page, "mistakes"):
        assert (row["Label"].removeprefix("no ") in labels[row["File"]]) != row["Label"].startswith("no ")
        assert row["Label"] != row["Predicted"]
    assert "bias-corrected" not in html_of(page)  # there was one candidate
    with pytest.raises(SpecError, match="no confusion matrix"):
        fk.BenchResult(study.result).plot_confusion()


def test_for_an_error_less_is_better(clinic):
    study = study_of(clinic, ["imported:good", "table:age"], target="score", external="other")
    page, frame = page_of(study, names=True), fk.BenchResult(study.result).predictions()
    problems = [point for point in page.points if point.severity == "problem"]
    assert [point.claim.partition(":")[0] for point in problems] == ["Performance fell in the external cohort"]
    assert "Most of the loss comes from a shifted scale" in problems[0].detail
    assert said(study, "better than one that uses only the table's columns").severity == "ok"
    errors = frame["predicted"] - frame["label"]
    lines = [line.get_ydata()[0] for line in page.exhibits.charts["bland-altman-external"].axes[0].lines]
    assert lines == pytest.approx(errors.mean() + np.array([-1.96, 0, 1.96]) * errors.std())
    assert rows(page, "mistakes")[0]["File"] == frame["id"][errors.abs().idxmax()]
    assert "guessing the median gives" in html_of(page)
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

    def point(row):
        return next(point for point in points(study, row) if "without looking" in point.claim)

    assert (
        point(rows["whole"]).command == f"featurekit fit -f pixels:size=4,crop=lungs -c ridge --run {study.result.name}"
    )
    assert not point(rows["lungs"]).command
    assert all("not blind to the rest" in point(row).detail for row in rows.values())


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
    assert f"failed its checks for {len(doubted)} of 21 images" in html_of(hidden)
    assert b"Canary" not in b"".join(exported_files(hidden, ["svg"]).values())
    assert {row["File"] for row in rows(named, "masks")} == set(doubted)
