"""A model in scikit-learn's metrics and displays, its card, and what `predict` says about it."""

import json

import numpy as np
import pandas as pd
import pytest
from makers import write
from matplotlib.figure import Figure
from seeds import draw_phantom
from sklearn import metrics
from sklearn.calibration import CalibrationDisplay

import featurekit as fk

LBP = "lbp:size=64,grid=2"


def model_of(store, phantoms, **options):
    """A model, and some of its training images' paths and features."""
    fk.bench(store, features=LBP, classifiers={"ridge": {"alpha": [1]}}, folds=2, control=False, jobs=1, **options)
    some = store.load(LBP)[::8]
    return fk.fit(store, audit=False, jobs=1), [phantoms / name for name in some.ids], some


def test_a_classifier_works_in_scorers_and_displays(store, phantoms):
    positive = store.dataset().labels[0]
    model, paths, some = model_of(store, phantoms, target=positive)
    y = np.where(some.y == positive, positive, f"not {positive}")
    table = model.predict(paths)
    assert table.attrs["thresholds"] == model.cutoffs
    assert type(table[["id"]]) is pd.DataFrame
    accuracy = np.mean(table["predicted"] == y)
    assert metrics.accuracy_score(y, table) == metrics.get_scorer("accuracy")(model, paths, y) == accuracy
    area = metrics.roc_auc_score(y == positive, table[f"p_{positive}"])
    assert metrics.get_scorer("roc_auc")(model, paths, y) == pytest.approx(area)

    axes = Figure().subplots()
    assert metrics.RocCurveDisplay.from_estimator(model, paths, y, pos_label=positive, ax=axes).roc_auc == area
    matrix = metrics.ConfusionMatrixDisplay.from_estimator(model, paths, y, ax=axes).confusion_matrix
    assert matrix.trace() / len(y) == accuracy
    calibration = CalibrationDisplay.from_estimator(model, paths, y, pos_label=positive, ax=axes)
    np.testing.assert_array_equal(calibration.y_prob, table[f"p_{positive}"])
    with pytest.raises(fk.SpecError, match="cannot be fitted again"):
        model.fit(paths, y)


@pytest.mark.parametrize(("labels", "scorer"), [(["a|b", "a", "b", "No Finding"], "f1_micro"), ([*range(12)], "r2")])
def test_findings_and_numbers_work_in_scorers(store, phantoms, tmp_path, labels, scorer):
    pd.DataFrame({"file": store.dataset().ids, "label": np.resize(labels, 60)}).to_csv(tmp_path / "t.csv", index=False)
    store.add(phantoms, labels=tmp_path / "t.csv", jobs=1)
    model, _, _ = model_of(store, phantoms)
    some = store.load(LBP)[:6]
    paths = [phantoms / name for name in some.ids]
    table = model.predict(paths)
    if some.findings:
        said = np.column_stack([table[f"p_{name}"] > model.cutoffs[name] for name in some.findings])
        expected = metrics.f1_score(some.y, said, average="micro")
        assert 0 <= metrics.get_scorer("roc_auc")(model, paths, some.y) <= 1
    else:
        expected = metrics.r2_score(some.y, table["predicted"])
    assert metrics.get_scorer(scorer)(model, paths, some.y) == pytest.approx(expected)
    assert some.task in model.card()


def test_a_failed_image_is_no_label(model, tmp_path):
    (tmp_path / "broken.png").write_bytes(b"not a picture")
    with pytest.warns(fk.FeaturekitWarning), pytest.raises(fk.ImageError, match=r"broken.png"):
        model.predict_proba([tmp_path / "broken.png"])


def test_predict_states_its_thresholds_and_notes_training_images(saved, few, cli):
    write(few / "unseen.png", draw_phantom("clear", 999, size=128).image)
    result = cli("predict", saved, few, "--json")
    notes = {row["id"]: row["note"] for row in json.loads(result.stdout)["predictions"]}
    assert notes.pop("unseen.png") is None
    assert all("trained on this image" in note for note in notes.values())
    assert "threshold" in result.stderr
    assert "Noted (3)" in result.stderr


def test_info_prints_the_card(model, saved, cli, tmp_path):
    card = cli("info", saved, "--store", tmp_path / "none").stdout
    headings = [line.split()[0] for line in card.splitlines() if not line.startswith(" ")]
    assert headings == ["Task", "Features", "Classifier", "Training", "Threshold", "Validation", "Limits", "Settings"]
    assert all(
        text in " ".join(card.split()) for text in (*model.classes, LBP, "60 images", "2-fold", "on an external cohort")
    )
    assert json.loads(cli("info", saved, "--json").stdout)["classes"] == model.classes
    assert "not a file" in cli("info", tmp_path / "missing.fkm", code=1).stderr
