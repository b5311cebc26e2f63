import shutil

import numpy as np
import pytest
from seeds import generator
from sklearn import metrics

import featurekit as fk
from featurekit.evaluation.transfer import transfer
from featurekit.model.drift import Batch, Drift

pytestmark = pytest.mark.filterwarnings("ignore:As a whole")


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
    assert metrics.recall_score(table["label"] == "tb", table["predicted"] == "tb") == pytest.approx(0.9)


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
    with pytest.raises(fk.FeaturekitError, match="from 15 patients, and it takes 20"):
        fk.calibrate(model, **local(30))
    with pytest.raises(fk.FeaturekitError, match="60 images of patients that the model was trained on"):
        fk.calibrate(model, **local(60, study.main))
    with pytest.raises(fk.FeaturekitError, match="5 patients with each class"):
        fk.calibrate(model, **local(100), where="label=normal")
    path = model.save(tmp_path / "model.fkm")
    assert "the model itself" in cli("calibrate", path, tmp_path, "-o", path, code=2).stderr


def test_a_shifted_threshold_is_told_from_lost_ranking(study):
    found = transfer(study.bench(external="other"), "other")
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
