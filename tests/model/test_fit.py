import json
import shutil

import cv2
import numpy as np
import pytest
from seeds import write_phantoms
from sklearn.neighbors import KNeighborsClassifier

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.features.registry import extractor_class
from featurekit.model.model import Model, record_of
from featurekit.support.errors import SpecError

LBP, BRISK, PIXELS = "lbp:size=64,grid=2", "brisk:size=128,words=16", "pixels:size=8"
QUICK = {"folds": 2, "control": False, "jobs": 1}


@pytest.mark.parametrize(
    ("classifier", "pca"), [("svm-rbf", None), ({"rf": {"trees": [5, 10]}}, 5), ("svm-chi2", None)]
)
def test_new_images_get_the_bench_s_probabilities_for_an_external_cohort(store, tmp_path, classifier, pca):
    other = write_phantoms(tmp_path / "other", 2, size=128, seed=7).parent
    store.add(other, name="other")
    fk.extract(None, [LBP, BRISK], store=store, jobs=1)
    result = fk.bench(store, features=f"{LBP}+{BRISK}", classifiers=classifier, external="other", pca=pca, **QUICK)
    model = fk.load_model(fk.fit(store, audit=False, jobs=1).save(tmp_path / "model.fkm"))

    assert model.about["images"] == [20, 20, 20]
    assert model.about["scores"][-1]["score"] == result.headline.score
    expected = result.predictions().set_index("id")
    found = model.predict(other).set_index("id").loc[expected.index]
    assert len(found) == 6
    assert list(found["predicted"]) == list(expected["predicted"])
    np.testing.assert_allclose(found.filter(like="p_"), expected.filter(like="p_"), atol=1e-4)


def test_the_dataset_s_own_test_split_is_trained_on(fitted, tmp_path):
    write_phantoms(tmp_path / "split" / "train", 4, size=64)
    write_phantoms(tmp_path / "split" / "test", 2, size=64, seed=1)
    assert fitted(tmp_path / "split", PIXELS).about["images"] == [6, 6, 6]


def test_another_row_of_the_leaderboard(store, cli, tmp_path):
    result = fk.bench(store, features=[LBP, BRISK], classifiers=["softmax", "svm-linear"], **QUICK)
    last = run_of(result).entries[-1]
    choice = ["-f", last.cell.features + ",contrast=minmax", "-c", last.cell.classifier]
    printed = json.loads(
        cli("fit", "--store", store.path, "-o", tmp_path / "m.fkm", *choice, "--no-audit", "--json").stdout
    )
    assert (printed["features"], printed["classifier"]) == (last.cell.features, last.cell.classifier)
    assert printed["params"] == last.params
    assert (
        record_of(fk.load_model(tmp_path / "m.fkm")).calibration.offsets.tolist()
        == last.rule.calibration.offsets.tolist()
    )
    assert (
        record_of(fk.fit(store, audit=False)).calibration.offsets.tolist()
        == run_of(result).winner.rule.calibration.offsets.tolist()
    )
    with pytest.raises(SpecError, match="no score for rf; bench it first"):
        fk.fit(store, classifier="rf")


def test_fit_needs_a_bench(store, cli):
    assert "run `featurekit bench` first" in cli("fit", "--store", store.path, code=1).stderr


def test_a_user_s_own_classifier_is_refused(store):
    fk.bench(store, features=LBP, classifiers=KNeighborsClassifier(), **QUICK)
    with pytest.raises(fk.FeaturekitError, match=r"KNeighborsClassifier\(\) is your own classifier"):
        fk.fit(store)


CHANGES = {
    "removed": lambda path: path.unlink(),
    "relabelled": lambda path: path.rename(path.parents[1] / "consolidation" / path.name),
    "edited": lambda path: cv2.imwrite(path, cv2.imread(path)[1:]),
    "added": lambda path: cv2.imwrite(path.with_name("new.png"), cv2.imread(path)[::-1]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_dataset_is_refused(change, fitted, tmp_path):
    folder = write_phantoms(tmp_path / "images", 4, size=64).parent
    fitted(folder, PIXELS)
    CHANGES[change](min((folder / "clear").iterdir()))
    with pytest.raises(fk.FeaturekitError, match="'main' has changed since the bench"):
        fk.fit(tmp_path / "own-store")


def test_renaming_changes_nothing_and_the_images_may_be_gone(fitted, tmp_path, few):
    folder = write_phantoms(tmp_path / "images", 4, size=64).parent
    before = fitted(folder, PIXELS).predict(few)
    min((folder / "clear").iterdir()).rename(folder / "clear" / "renamed.png")
    assert fk.fit(tmp_path / "own-store", audit=False).predict(few).equals(before)
    shutil.rmtree(folder)
    with pytest.warns(fk.FeaturekitWarning, match="cannot be reached"):
        assert fk.fit(tmp_path / "own-store", audit=False).predict(few).equals(before)


def test_changed_features_are_refused(store, monkeypatch):
    fk.bench(store, features=LBP, classifiers="softmax", **QUICK)
    monkeypatch.setattr(extractor_class("lbp"), "version", 99)
    with pytest.raises(fk.FeaturekitError, match="has changed: the bench used version"):
        fk.fit(store)


@pytest.mark.filterwarnings("ignore:.*doubtful mask")
def test_provided_masks(fitted, tmp_path, cli):
    folder, masks = write_phantoms(tmp_path / "images", 4, size=64).parent, tmp_path / "masks"
    masks.mkdir()
    images = sorted(folder.glob("*/*.png"))
    for number, image in enumerate(images):
        body = np.tile(np.uint8(170) * (np.arange(64) > 8), (64, 1))
        cv2.imwrite(masks / image.name, cv2.circle(body, (32, 32), 15 + number, 255, -1))
    spec = f"{LBP},mask=provided"
    model = fitted(folder, spec, masks=masks, mask_values=255)
    path = model.save(tmp_path / "m.fkm")

    found = model.predict(folder, masks=masks)
    assert list(found["predicted"]) == [image.parent.name for image in images]
    one = model.predict(cv2.imread(images[3]), masks=cv2.imread(masks / images[3].name))
    assert one["p_clear"][0] == found["p_clear"][3]
    assert "--masks" in cli("predict", path, folder, code=2).stderr
    assert "doubtful mask: the mask is one piece" in cli("predict", path, folder, "--masks", masks).stdout
    assert "255, not 3" in cli("predict", path, folder, "--masks", masks, "--mask-values", "3", code=1).stderr
    with pytest.raises(SpecError, match=r"images \(2\) and masks \(1\) differ"):
        model.predict(images[:2], masks=[masks / images[0].name])

    shutil.copy(masks / images[1].name, masks / images[0].name)
    with pytest.raises(fk.FeaturekitError, match=r"the masks of clear/patient0000_0\.png have changed"):
        fk.fit(tmp_path / "own-store")
    (masks / images[0].name).unlink()
    assert "it has no mask" in cli("predict", path, folder, "--masks", masks, code=3).stderr


def test_the_model_carries_the_verdict(phantoms, tmp_path, cli):
    folder, store = shutil.copytree(phantoms, tmp_path / "images"), tmp_path / "store"
    shutil.rmtree(folder / "ground-glass")
    for path in folder.glob("clear/*"):
        cv2.imwrite(path, cv2.rectangle(cv2.imread(path, cv2.IMREAD_GRAYSCALE), (0, 0), (20, 20), 255, -1))
    fk.extract(folder, PIXELS, store=store, jobs=1)
    fk.bench(store, classifiers="softmax", **QUICK)
    [line] = [
        line for line in cli("fit", "--store", store, "-o", tmp_path / "m.fkm").stdout.splitlines() if "Verdict" in line
    ]
    assert line.startswith("Verdict (problem): The training labels can be predicted without looking at disease:")
    assert "border" in line
    assert "have no patient identifier" in line
    assert fk.load_model(tmp_path / "m.fkm").verdict == line
    assert cli("predict", tmp_path / "m.fkm", path).stderr.splitlines()[0] == line
    assert "The data was not audited." in fk.fit(store, audit=False).verdict


def test_a_model_shows_only_what_is_documented():
    public = {name for name in dir(Model) if not name.startswith("_")}
    own = {"about", "card", "classes", "cutoffs", "explain", "features", "predict", "save", "to_dict", "verdict"}
    assert public == own | {"classes_", "fit", "predict_proba"}  # those are for scikit-learn
