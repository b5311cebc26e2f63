import shutil

import cv2
import numpy as np
import pytest
from seeds import generator
from sklearn import metrics

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.evaluation.new_site_loss import transfer
from featurekit.learning.recalibration import reversal
from featurekit.learning.targets import MulticlassTarget
from featurekit.model import membership
from featurekit.model.drift import Batch, Drift
from featurekit.model.model import record_of

pytestmark = pytest.mark.filterwarnings("ignore:As a group")


@pytest.fixture
def local(study, tmp_path):
    """Copies the first images of the other cohort, and gives the arguments that calibrate on them."""

    def some(count, cohort=study.other):
        for name in cohort.table["file"][:count]:
            shutil.copy(cohort.folder / name, tmp_path)
        cohort.table[:count].to_csv(tmp_path / "labels.csv", index=False)
        return {
            "folder": tmp_path,
            "labels": tmp_path / "labels.csv",
            "label_column": "label",
            "table": cohort.features,
        }

    return some


def on_the_rest(study, model):
    rest = study.other.table[100:]
    table = model.predict([study.other.folder / name for name in rest["file"]], table=study.other.features)
    return table.assign(**{name: rest[name].to_numpy() for name in ("label", "brixia", "listed")})


def test_calibrating_mends_a_shifted_threshold(study, local, tmp_path):
    study.bench()
    model = fk.fit(study.store, audit=False)
    new = fk.load_model(fk.calibrate(model, **local(100)).save(tmp_path / "local.fkm"))
    before, after = (on_the_rest(study, each) for each in (model, new))
    scores = [metrics.balanced_accuracy_score(each["label"], each["predicted"]) for each in (before, after)]
    false, true, _ = metrics.roc_curve(after["label"] == "tb", after["p_tb"])
    assert scores[0] + 0.05 < scores[1] > (true + 1 - false).max() / 2 - 0.1
    assert after["p_tb"].mean() == pytest.approx(0.4, abs=0.12)
    assert before["p_tb"].argsort().equals(after["p_tb"].argsort())
    assert before.attrs["drift"] > 1 > after.attrs["drift"]
    gain = new.about["local"]
    assert gain["after"]["Brier score"] < gain["before"]["Brier score"]
    assert "Calibrated on 100 local images of 50 patients" in str(new)


def test_calibrating_keeps_a_required_sensitivity(study, local):
    study.bench(sensitivity=0.9)
    new = fk.calibrate(fk.fit(study.store, audit=False), **local(200))
    table = new.predict(study.other.folder, table=study.other.features).merge(
        study.other.table, left_on="id", right_on="file"
    )
    # Of 40 patients with two images each, 73 images in 80 give an expected sensitivity of 90%.
    assert metrics.recall_score(table["label"] == "tb", table["predicted"] == "tb") == pytest.approx(73 / 80)


def test_calibrating_removes_a_regression_s_bias(study, local):
    study.bench(target="brixia", classifiers="ridge")
    model = fk.fit(study.store, audit=False)
    before, after = (on_the_rest(study, each) for each in (model, fk.calibrate(model, **local(100))))
    assert abs((after["predicted"] - after["brixia"]).mean()) < 1.3 < (before["predicted"] - before["brixia"]).mean()


def test_each_finding_is_calibrated(study, local):
    study.bench(target="listed")
    after = on_the_rest(study, fk.calibrate(fk.fit(study.store, audit=False), **local(100)))
    for name in ("Edema", "Mass"):
        assert after[f"p_{name}"].mean() == pytest.approx(after["listed"].str.contains(name).mean(), abs=0.15)


def test_too_few_and_training_images_are_refused(study, local, cli, tmp_path):
    study.bench()
    model = fk.fit(study.store, audit=False)
    with pytest.raises(fk.FeaturekitError, match="from 15 patients, but at least 20 are needed"):
        fk.calibrate(model, **local(30))
    with pytest.raises(fk.FeaturekitError, match=r"60 images.*trained on"):
        fk.calibrate(model, **local(60, study.main))
    with pytest.raises(fk.FeaturekitError, match="5 patients with each class"):
        fk.calibrate(model, **local(100), where="label=normal")
    path = model.save(tmp_path / "model.fkm")
    assert "the model itself" in cli("calibrate", path, tmp_path, "-o", path, code=2).stderr


def as_jpeg(folder, table):
    """Save each image again, enlarged and compressed, under a new name and with no patient id."""
    for number, name in enumerate(table["file"]):
        pixels = cv2.resize(cv2.imread(str(folder / name), 0), (64, 64), interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(folder / f"copy{number}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])
        (folder / name).unlink()
    names = [f"copy{number}.jpg" for number in range(len(table))]
    table[["label"]].assign(file=names).to_csv(folder / "labels.csv", index=False)


def test_training_images_are_recognised_in_another_format(study, local, tmp_path):
    study.bench()
    arguments = local(60, study.main)
    as_jpeg(tmp_path, study.main.table[:60])
    with pytest.raises(fk.FeaturekitError, match=r"60 images.*trained on"):
        fk.calibrate(fk.fit(study.store, audit=False), **arguments)


def test_training_patients_are_recognised_with_the_user_s_key_alone(study, local, tmp_path, monkeypatch):
    study.bench()
    path = fk.fit(study.store, audit=False).save(tmp_path / "model.fkm")
    arguments, table = local(100), study.other.table[:100].copy()
    table.loc[:9, "patient_id"] = study.main.table["patient_id"][:10]
    table.to_csv(arguments["labels"], index=False)
    with pytest.warns(fk.FeaturekitWarning, match="10 images with the id of a patient"):
        assert fk.calibrate(path, **arguments).about["local"]["images"] == 90

    first = record_of(fk.load_model(path)).membership
    monkeypatch.setattr(membership, "key_path", lambda: tmp_path / "another user" / "key")
    with pytest.warns(fk.FeaturekitWarning, match="cannot be recognised here"):
        assert fk.calibrate(path, **arguments).about["local"]["images"] == 100
    # The same patients have other hashes under another key, so guessing ids tells a stranger nothing.
    second = record_of(fk.fit(study.store, audit=False)).membership
    assert len(first.patients) == len(second.patients) >= 120
    assert not np.isin(second.patients, first.patients).any()


@pytest.mark.parametrize(
    ("asked", "column", "change"),
    [
        ({}, "label", lambda labels: labels.map({"tb": "normal", "normal": "tb"})),
        ({"target": "brixia", "classifiers": "ridge"}, "brixia", lambda scores: (18 - scores).round(1)),
    ],
)
def test_reversed_labels_are_refused(study, local, asked, column, change):
    study.bench(**asked)
    arguments, table = local(100), study.other.table[:100]
    table.assign(**{column: change(table[column])}).to_csv(arguments["labels"], index=False)
    with pytest.raises(fk.FeaturekitError, match="no better than chance"):
        fk.calibrate(fk.fit(study.store, audit=False), **arguments)


def test_two_swapped_classes_among_four_are_named():
    target, y = MulticlassTarget(list("abcd")), np.arange(120) % 4
    scores = 3 * np.eye(4)[y] + generator(0).normal(size=(120, 4))
    rule, groups = target.rule(target.cases(y, np.arange(120)), scores), np.arange(120)
    assert reversal(target, target.cases(y, groups), scores, rule) == ""
    assert "'b' against 'd'" in reversal(target, target.cases(np.array([0, 3, 2, 1])[y], groups), scores, rule)


def test_a_shifted_threshold_is_told_from_lost_ranking(study):
    found = transfer(run_of(study.bench(external="other")), "other")
    name = "balanced accuracy"
    assert found.refitted[name] - found.away[name] > 0.05
    assert found.away["AUC"] == pytest.approx(found.home["AUC"], abs=0.1)
    assert [each.patients for each in found.local] == [25, 50]
    assert found.local[1].after[name] == pytest.approx(found.refitted[name], abs=0.04)


def test_drift_ignores_prevalence_and_sees_a_small_common_shift():
    random = generator(0)
    mixing = random.normal(size=(12, 200))

    def draw(y):
        hidden = random.normal(size=(len(y), 12)) + 3 * np.outer(y, np.eye(12)[0])
        return (hidden @ mixing + random.normal(size=(len(y), 200))).astype(np.float32)

    def drift(block):
        batch = Batch([fitted])
        for row in block:
            batch.add([row[None]])
        return batch.drift

    y = np.arange(300) % 2
    fitted = Drift.fit(draw(y), np.eye(2, dtype=bool)[y], np.arange(300))
    assert np.mean([drift(draw(np.full(count, sick))) > 1 for count in [10, 20, 80] * 10 for sick in (0, 1)]) < 0.04
    assert drift(draw(y[:80]) + 2 * random.normal(size=200).astype(np.float32)) > 1
    assert drift(draw(y[:9])) is None
