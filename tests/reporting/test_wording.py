import dataclasses
import re
from types import SimpleNamespace

import numpy as np
import pytest
from reports import full_methods
from sources import source_files

import featurekit as fk
from featurekit.auditing.check_results import Audit, CheckResult
from featurekit.evaluation.ranking import Estimate
from featurekit.features.registry import extractor_class
from featurekit.images.phantoms import CLASSES
from featurekit.learning.estimators import ESTIMATORS
from featurekit.plugin import Training
from featurekit.reporting.figures.feature_map import project
from featurekit.reporting.study import load_study
from featurekit.reporting.tables.contents import leaderboard
from featurekit.reporting.text.calibration_points import calibration_point
from featurekit.reporting.text.conclusion import conclusion
from featurekit.reporting.text.methods_brief import brief_methods
from featurekit.reporting.text.model_names import estimator_name
from featurekit.reporting.text.references import Bibliography, library
from featurekit.reporting.text.verdict import points
from featurekit.reporting.text.wording import without_folders


def study_of(store):
    return load_study(store.archive, audit=False, jobs=1, progress=False)


def around(score):
    return Estimate(score, score - 0.02, score + 0.02)


def border(severity, score):
    return CheckResult("border", severity, "Edge", "", "", around(score), 1 / 3, ranking=around(score))


@pytest.mark.parametrize(
    ("external", "internal_border", "external_border", "severity", "statement", "shortcut"),
    [
        (0.51, border("problem", 0.84), border("ok", 0.5), "problem", "failed in external", "Much of this"),
        (0.80, border("problem", 0.84), border("ok", 0.5), "problem", "clearly worse", "Much of this"),
        (0.93, border("problem", 0.84), border("ok", 0.5), "ok", "a fair guide", "That matters less here"),
        (
            0.93,
            border("problem", 0.84),
            border("problem", 0.92),
            "problem",
            "a shortcut may",
            "Much of this",
        ),
        (0.93, border("ok", 0.34), border("ok", 0.5), "ok", "a fair guide", "found none"),
    ],
)
def test_the_conclusion_weighs_a_shortcut_against_external_validation(
    awkward, external, internal_border, external_border, severity, statement, shortcut
):
    cohort = Audit("other", 1, [], transferred=[external_border])
    study = dataclasses.replace(study_of(awkward.store), audit=Audit("main", 1, [internal_border], cohorts=[cohort]))
    study.result.control = None
    del study.results_on["test split"]
    study.transfers.clear()
    for on, score in (("validation", 0.94), ("other", external)):
        results = study.results_on[on]
        results.metrics["balanced accuracy"][0] = results.metrics["AUC"][0] = vars(results)["score"] = around(score)
    concluded = conclusion(study, points(study))
    assert concluded.severity == severity
    assert statement in concluded.statement
    assert shortcut in concluded.shown
    assert all(concluded.next_steps)
    assert any("without looking at disease" in limit for limit in concluded.limits) == shortcut.startswith("Much")


@pytest.mark.parametrize(
    ("slope", "intercept", "claim"),
    [
        (Estimate(2.0, 1.4, 2.6), around(0), "underconfident (calibration slope 2.0, where 1 is ideal)"),
        (
            Estimate(0.5, 0.3, 0.7),
            around(1),
            "overconfident (calibration slope 0.5, where 1 is ideal) and too low on average",
        ),
        (Estimate(2.0, 0.9, 3.1), around(0), None),
        (around(1.1), around(-0.2), None),
    ],
)
def test_miscalibration_is_noticed_if_it_is_large_and_significant(slope, intercept, claim):
    contrast = SimpleNamespace(name="tb", column=0)
    results = SimpleNamespace(
        contrasts=[contrast], calibrations={0: (slope, intercept)}, slug="external", where="in the external cohort"
    )
    point = calibration_point(results)
    assert claim in point.claim if claim else point is None


def test_the_methods_of_the_default_model_cite_its_networks_and_their_data(awkward):
    study = study_of(awkward.store)
    sets = {name: SimpleNamespace(name=name, extractor=extractor_class(name)()) for name in ("chest", "lesions")}
    study.sets.update(sets)
    study.result.winner.cell.sets = [SimpleNamespace(spec=name) for name in sets]
    study.result.setup = study.result.setup._replace(select="mrmr", corrected=3)
    bibliography = Bibliography()
    text = bibliography.numbered(" ".join(f"{title}. {text}" for title, text in brief_methods(study).items()))
    assert len(text.split()) <= 350
    cited = {reference.key for reference in bibliography.references}
    assert {"oquab2024", "ronneberger2015", "liu2020", "shih2019", "jaeger2014", "ding2005", "delong1988"} <= cited


def test_every_reference_is_cited_and_every_built_in_classifier_has_a_name():
    source = "".join(path.read_text("utf-8") for path in source_files() if "reporting" in path.parts)
    assert [key for key in library() if not re.search(f"['\"]{key}['\"]", source)] == []
    assert [name for name in [*ESTIMATORS, "network", "mlp+rf"] if "“" in estimator_name(name)] == []


def test_methods_tell_of_test_data_grids_and_controls_but_of_no_score(awkward):
    text, scores = full_methods(study_of(awkward.store)), awkward.result.scores
    for expected in (
        "The training data had 36 images",
        "in 18 independent groups",
        "8 candidates",
        "3-fold cross-validation",
        "resized to 32×32 pixels",
        "The test split had 12 images",
        "” had 12 images",
        "The grid of svm-rbf was C 0.1, 1, 10, 100; gamma 1.",
        "from an 8×8 thumbnail (RBF SVM)",
        f"featurekit {fk.__version__}",
    ):
        assert expected in text
    for score in (*scores.values(), awkward.result.control):
        assert f"{score.score:.3f}" not in text
    for untrue in (
        "border",
        "codebook",
        "principal",
        "joined",
        "chi2",
        "not available",
        "A network",
        "perceptron",
        "This applies",
    ):
        assert untrue not in text


def test_methods_tell_of_codebooks_components_and_repeats(store):
    fusion = "brisk:size=128,words=16+lbp:size=64,grid=2"
    fk.bench(store, features=fusion, classifiers="svm-linear", pca=4, holdout=0.3, repeats=2, control=False, seed=7)
    text = full_methods(study_of(store))
    for expected in ("codebooks", "4 principal components", "joined", "30% holdout, repeated 2 times", "seed 7"):
        assert expected in text
    for untrue in ("refit", "baseline", "left out 0"):
        assert untrue not in text


@pytest.mark.parametrize(("thumbnail", "is_concern"), [(0.89, True), (0.6, False)])
def test_a_thumbnail_that_rivals_the_model_is_a_concern_even_without_a_shortcut(store, thumbnail, is_concern):
    fk.bench(store, features="lbp:size=64,grid=2", classifiers="ridge", folds=2, control=False)
    check = CheckResult("thumbnail", "ok", "Thumbnail", "", "", around(thumbnail), 1 / 3)
    study = dataclasses.replace(study_of(store), audit=Audit("main", 1, [check]))
    vars(study.primary)["score"] = around(0.9)
    limits = conclusion(study, points(study)).limits
    assert any("about as well as the model" in limit for limit in limits) == is_concern


def test_a_report_on_phantoms_says_that_they_are_synthetic(store, awkward):
    fk.bench(store, features="lbp:size=64,grid=2", classifiers="ridge", folds=2, control=False)
    study = study_of(store)
    assert study.is_synthetic
    assert "synthetic chest images" in brief_methods(study)["Data"]
    assert not study_of(awkward.store).is_synthetic  # its patients have other ids


def test_methods_tell_that_the_auc_is_corrected_to_first_order(store):
    fk.bench(store, features="lbp:size=64,grid=2", classifiers="ridge", metric="auc", folds=2, control=False)
    assert "to first order" in full_methods(study_of(store))


def test_the_report_tells_of_augmentations_block_components_encoders_and_notes(store):
    fk.extract(None, "pixels", store=store, augment=1)
    stacked = {"mlp+softmax": {"mlp_epochs": 1, "C": 1}}
    fk.bench(store, features="pixels:pca=1", classifiers=stacked, augment=1, folds=2, control=False)
    study = study_of(store)
    study.result.winner.cell.note = "an approximate kernel"
    text = full_methods(study)
    for expected in (
        "1 augmentation (random rotation and shear)",
        "where a set is marked pca=N",
        "In mlp+softmax, the perceptron",
        "1 combination: an approximate kernel",
        "For pixels, images were",
        "weighted inversely to their size.",
    ):
        assert expected in text
    assert "an approximate kernel" in leaderboard(study).rows[0][-1]
    assert project(store.archive, study.result).shares == pytest.approx([1, 0], abs=1e-5)


def test_the_report_tells_of_a_trained_network(store, monkeypatch):
    training = Training(frozenset(), frozenset(), CLASSES, np.ones((64, 3)), np.zeros(3))
    monkeypatch.setattr(extractor_class("pixels"), "training", lambda _: training)
    fk.extract(None, "pixels", store=store)
    fk.bench(store, features="pixels", classifiers="network", folds=2, control=False)
    study = study_of(store)
    text = full_methods(study)
    assert "(pixels) was scored only on images that it had not seen" in text
    assert "own softmax." in text
    for untrue in ("standardised", "weighted"):
        assert untrue not in text
    assert study.winner_is_trained


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("onnx:path=/home/jo smith/a.onnx+lbp:mask=/srv/b.onnx,size=8", "onnx:path=a.onnx+lbp:mask=b.onnx,size=8"),
        (r"no onnx:path=C:\Users\jo\a.onnx features", "no onnx:path=a.onnx features"),
        ("/data/xrays is gone", "xrays is gone"),
        ("n/a for normal / other / covid/a.png", "n/a for normal / other / covid/a.png"),
    ],
)
def test_paths_lose_their_folders(text, expected):
    assert without_folders(text) == expected
