import json
import shutil

import numpy as np
import pandas as pd
import pytest
from makers import tree, write
from PIL import Image
from seeds import draw_phantom, generator, seeded, write_phantoms
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.extractors.keypoints.encoders import BagOfWords
from featurekit.extractors.texture.pixels import Pixels
from featurekit.learning.estimators import perceptron, softmax
from featurekit.learning.steps import Standardize
from featurekit.support.errors import SpecError

LBP, BRISK = "lbp:size=64,grid=2", "brisk:size=128,words=16"


def relabelled(store, phantoms, tmp_path, change):
    table = pd.read_csv(phantoms / "labels.csv")
    change(table).to_csv(tmp_path / "labels.csv", index=False)
    store.add(phantoms, labels=tmp_path / "labels.csv")
    return store


def quick(store, **options):
    return fk.bench(store, **{"features": LBP, "classifiers": "svm-rbf", "control": False} | options)


def test_shuffled_labels_give_intervals_that_hold_chance(store, phantoms, tmp_path):
    """One interval in twenty should miss, so it takes several to tell."""
    random = generator(0)

    def shuffle(table):
        by_patient = table.groupby("patient_id").label.first()
        by_patient[:] = random.permutation(by_patient)
        return table.assign(label=table.patient_id.map(by_patient))

    classifiers = ["svm-linear", "svm-cubic", "svm-rbf", "softmax"]
    results = [quick(relabelled(store, phantoms, tmp_path, shuffle), classifiers=classifiers) for _ in range(6)]
    assert sum(result.headline.low < 1 / 3 < result.headline.high for result in results) >= 4
    assert np.mean([result.headline.score for result in results]) == pytest.approx(1 / 3, abs=0.12)
    assert np.mean([result.leaderboard.uncorrected.max() - result.headline.score for result in results]) > 0.01


@pytest.mark.parametrize("scheme", [{}, {"folds": 3, "repeats": 2}, {"holdout": 0.3}, {"by_source": True}])
def test_no_group_straddles_a_split(store, phantoms, tmp_path, scheme):
    # Some patients are in two sources.
    relabelled(
        store, phantoms, tmp_path, lambda table: table.assign(source=["xyz"[row % 20 // 7] for row in range(60)])
    )
    result = quick(store, **scheme)
    patients = pd.read_csv(phantoms / "labels.csv", index_col="file").patient_id
    table = result.folds().set_index("id").filter(like="fold")
    for _, sides in table.items():
        train, test = (set(patients[sides.index[sides == side]]) for side in ("train", "test"))
        assert train
        assert test
        assert not train & test
    tested = (table == "test").sum(axis=1)
    assert tested.sum() == 18 if "holdout" in scheme else (tested == scheme.get("repeats", 1)).all()
    assert len(result.predictions()) == tested.sum()
    assert len(table.T.drop_duplicates()) == table.shape[1]


def test_no_encoder_or_scaler_sees_a_test_row(store, monkeypatch):
    seen = {"codebook": [], "scaling": []}
    fit_words, fit_scaling = BagOfWords.fit, Standardize.fit

    def words(self, descriptors, seed):
        seen["codebook"].append({found.tobytes() for found in descriptors})
        return fit_words(self, descriptors, seed)

    def scaling(self, train, y, target):
        if train.shape[1] > 16:
            seen["scaling"].append({row.tobytes() for row in train})
        return fit_scaling(self, train, y, target)

    monkeypatch.setattr(BagOfWords, "fit", words)
    monkeypatch.setattr(Standardize, "fit", scaling)
    table = quick(store, features=f"{LBP}+{BRISK}", pca=4, jobs=1).folds().set_index("id").filter(like="fold")
    for step, stored in (("codebook", store.descriptors(BRISK)), ("scaling", store.load(LBP))):
        row = {image: values.tobytes() for image, values in zip(stored.ids, stored.X, strict=True)}
        assert seen[step] == [{row[image] for image in sides.index[sides == "train"]} for _, sides in table.items()]


def test_only_new_cells_run_and_nothing_changed_is_served(phantoms, tmp_path):
    root, store = shutil.copytree(phantoms, tmp_path / "in"), fk.open(tmp_path / "store")
    fk.extract(root, LBP, store=store)

    def cached(**options):
        return quick(store, **options).leaderboard.sort_values("features").cached.tolist()

    first = quick(store)
    assert quick(store).headline == first.headline == store.last_run().headline
    fk.extract(None, "pixels", store=store)
    assert cached(features=()) == [True, False]
    (root / "clear/patient0000_0.png").rename(root / "clear/zzz.png")
    assert cached() == [True]
    for change in ({"seed": 1}, {"folds": 4}, {"pca": 3}, {"classifiers": {"svm-rbf": {"gamma": 2}}}):
        assert cached(**change) == [False]
    (root / "clear/zzz.png").rename(root / "consolidation/zzz.png")
    assert cached() == [False]
    write(root / "consolidation/zzz.png", draw_phantom("clear", 999, size=64).image)
    with pytest.raises(fk.FeaturekitError, match="changed"):
        quick(store)
    fk.extract(None, LBP, store=store)
    assert cached() == [False]


def test_the_job_count_changes_no_score(store):
    names = ["svm-chi2", "xgboost", "mlp", {"rf": {"trees": 10}}]
    scores = []
    for jobs in (1, 2):
        shutil.rmtree(store.path / "cells", ignore_errors=True)
        scores.append(
            [cell.scores for cell in run_of(quick(store, features=BRISK, classifiers=names, folds=2, jobs=jobs)).cells]
        )
    for one, two in zip(*scores, strict=True):
        np.testing.assert_array_equal(one, two)


@pytest.mark.filterwarnings("ignore:.*doubtful mask")
def test_grid_all_joins_networks_and_takes_no_control(store, monkeypatch):
    monkeypatch.setattr(Pixels, "family", "network")
    fk.extract(None, ["pixels", f"{BRISK},encoding=group-means", "lbp:mask=lungs,region=outside"], store=store)
    partners = [BRISK, "brisk:size=128,encoding=group-means,words=16"]
    expected = {LBP, "pixels", *partners, *(f"pixels+{partner}" for partner in partners)}
    assert set(fk.bench(store, grid="all", classifiers="svm-rbf").leaderboard.features) == expected


def test_bad_cells_are_reported_and_stop_nothing(store, cli, monkeypatch):
    def broken(*_):
        raise ValueError("out of luck")

    monkeypatch.setattr(perceptron.Perceptron, "path", broken)
    monkeypatch.setattr(softmax, "_ITERATIONS", 1)
    arguments = ["bench", "-f", LBP, "--pca", 5, "--store", store.path, "--json", "-c", "softmax", "-c", "svm-chi2"]
    cli(*arguments)
    rows = json.loads(cli(*arguments, "-c", "mlp", code=3).stdout)["leaderboard"]
    assert [(row["status"], row["score"] is None) for row in rows] == [
        ("not converged", False),
        ("n/a", True),
        ("failed", True),
    ]
    assert rows[2]["note"] == "ValueError: out of luck"
    with pytest.raises(fk.FeaturekitError, match=r"no entry could be scored.*out of luck"):
        quick(store, classifiers="mlp")
    monkeypatch.undo()
    assert quick(store, classifiers="mlp", pca=5).complete


def test_the_test_split_scores_the_winner_and_has_no_say_in_choosing_it(store, phantoms, tmp_path):
    def split(table):
        return table.assign(split=np.where(np.arange(60) % 20 < 13, "train", "Test"))  # divides three patients

    result = quick(relabelled(store, phantoms, tmp_path, split), classifiers=["svm-rbf", "softmax"])
    assert [len(ids) for ids in run_of(result).plan.left_out.values()] == [3]
    tested = result.predictions()
    assert (result.headline.scored_on, len(tested), len(result.predictions("validation"))) == ("test split", 18, 39)
    assert result.headline.score == pytest.approx(balanced_accuracy_score(tested.label, tested.predicted))

    relabelled(
        store, phantoms, tmp_path, lambda t: split(t).assign(label=lambda t: t.label.where(t.split == "train", "clear"))
    )
    again = quick(store, classifiers=["svm-rbf", "softmax"])
    assert again.leaderboard.cached.all()
    assert again.predictions().predicted.tolist() == tested.predicted.tolist()


def test_an_external_cohort_loses_what_it_shares(store, phantoms, tmp_path):
    table = write_phantoms(tmp_path / "other", 4, size=128, seed=1)
    shutil.copy(phantoms / "clear/patient0000_0.png", tmp_path / "other/exact.png")
    Image.open(phantoms / "clear/patient0003_0.png").resize((200, 200)).save(tmp_path / "other/near.jpg", quality=90)
    tree(tmp_path / "other", "patient.png", "sibling.png", "strange.png")
    rows = f"exact,CLEAR,e\nnear,clear,\npatient,clear,phantom-{seeded()}-6\nsibling,clear,e\nstrange,tumour,\n"
    table.write_text(table.read_text() + rows)
    store.add(table.parent, labels=table, name="other", as_is=True)
    with pytest.raises(fk.FeaturekitError, match=r"16 of the 17.*'other'.*not yet extracted"):
        quick(store, external="other")
    fk.extract(None, LBP, store=store)
    alone, result = quick(store), quick(store, external="other")
    assert {reason: sorted(ids) for reason, ids in run_of(result).plan.left_out.items()} == {
        "a class that the training data lacks": ["strange.png"],
        "a patient or a copy in the training data": ["exact.png", "near.jpg", "patient.png", "sibling.png"],
    }
    assert (result.headline.scored_on, len(result.predictions())) == ("other", 12)
    assert result.scores["validation"].score == alone.headline.score
    assert store.last_run().headline == result.headline
    store.add(phantoms, name="same")
    with pytest.raises(fk.FeaturekitError, match="no image of 'same' is left to score"):
        quick(store, external="same")


def test_a_class_from_one_source_cannot_be_left_out(store, phantoms, tmp_path):
    relabelled(store, phantoms, tmp_path, lambda table: table.assign(source=table.label + " hospital"))
    with pytest.raises(fk.FeaturekitError, match="'clear' comes only from 'clear hospital'"):
        quick(store, by_source=True)


def test_sets_with_different_failures_are_compared_on_the_same_images(store, monkeypatch):
    original = Pixels.__call__
    monkeypatch.setattr(
        Pixels,
        "__call__",
        lambda self, image, mask: original(self, image, mask) * (np.nan if image.sum() % 7 == 0 else 1),
    )
    with pytest.warns(fk.FeaturekitWarning, match="Failed in pixels"):
        failed = fk.extract(None, "pixels", store=store).sets[0].failed
    with pytest.warns(fk.FeaturekitWarning, match="left out"):
        result = quick(store, features=[LBP, "pixels"])
    assert sorted(run_of(result).plan.left_out["no pixels features"]) == sorted(failed)
    assert {cell.scores.shape[1] for cell in run_of(result).cells} == {60 - len(failed)}


def test_a_toml_grid_and_a_scikit_learn_classifier(store, tmp_path):
    (tmp_path / "grid.toml").write_text(f'features = ["{LBP}"]\n[classifiers.svm-rbf]\nC = 3\ngamma = [0.5, 2]\n')
    [cell] = run_of(fk.bench(store, grid=tmp_path / "grid.toml")).cells
    assert (cell.features, cell.candidates) == (LBP, [{"C": 3, "gamma": 0.5}, {"C": 3, "gamma": 2}])
    result = quick(store, classifiers=[(KNeighborsClassifier(), {"n_neighbors": [1, 3]})])
    assert result.headline.classifier == "KNeighborsClassifier()"
    assert store.last_run().headline == result.headline


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classifiers": "svm-rfb"}, "did you mean 'svm-rbf'"),
        ({"classifiers": {"rf": {"depth": 3}}}, "rf has no hyperparameter 'depth'"),
        ({"classifiers": {"rf": {"trees": 0.5}}}, "positive whole numbers"),
        ({"folds": 1}, "folds=1 is not allowed"),
        ({"holdout": 20}, "a proportion such as 0.2"),
        ({"jobs": 0}, "jobs=0 is not allowed"),
        ({"external": "main"}, "its own external cohort"),
        ({"dataset": "mian"}, "did you mean 'main'"),
    ],
)
def test_bad_options_name_the_cause(store, options, message):
    with pytest.raises(SpecError, match=message):
        quick(store, **options)


def test_scores_by_a_column(store, phantoms, tmp_path):
    result = quick(relabelled(store, phantoms, tmp_path, lambda table: table.assign(Sex=list("FFMm") * 15)))
    women = (
        result.predictions()
        .merge(pd.read_csv(tmp_path / "labels.csv")[["file", "Sex"]], left_on="id", right_on="file")
        .query("Sex == 'F'")
    )
    table = result.scores_by("sex")
    assert (table.value.tolist(), table.images.tolist()) == (["F", "M"], [30, 30])
    assert table.score[0] == pytest.approx(balanced_accuracy_score(women.label, women.predicted))
    with pytest.raises(SpecError, match="no column 'age'"):
        result.scores_by("age")
