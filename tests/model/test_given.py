"""Models whose features come, wholly or in part, from a table."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from clinics import add_clinic

import featurekit as fk
from featurekit.model.model import record_of

LBP = "lbp:size=64,grid=2"


@pytest.fixture
def clinic(store, phantoms, tmp_path):
    return add_clinic(store, phantoms, tmp_path / "main.csv")


def fitted(store, features, tmp_path):
    fk.bench(store=store, features=features, classifiers="softmax", folds=2, jobs=1)
    return fk.load_model(fk.fit(store, audit=False, jobs=1).save(tmp_path / "model.fkm"))


@pytest.mark.parametrize("features", [f"table:age,sex+{LBP}", f"{LBP}+imported:mine+table:sex"])
def test_a_model_makes_the_vectors_that_it_was_fitted_on(clinic, tmp_path, features):
    store, frame, dataset = clinic.store, clinic.frame, clinic.store.dataset()
    store.import_features(frame[["file", "Patient Age"]].assign(row=frame.index / 2), name="mine")
    model = fitted(store, features, tmp_path)
    rows = [0, 30, 59]  # the second has no age
    table = model.predict([dataset.path(row) for row in rows], table=frame.assign(row=frame.index / 2)[::-1], jobs=1)
    scores = record_of(model).scores([store.load(part.spec).X[rows] for part in record_of(model).parts])
    expected = record_of(model).target.probabilities(scores, record_of(model).calibration)
    np.testing.assert_allclose(table[[f"p_{name}" for name in model.classes]], expected, atol=1e-4)


def test_predict_takes_a_table_and_says_what_it_lacks(clinic, tmp_path, cli):
    model, dataset = fitted(clinic.store, "table:age,sex", tmp_path), clinic.store.dataset()
    images = [dataset.path(row) for row in (0, 58, 59)]
    (tmp_path / "new.csv").write_text(f"Image;Age;Gender\n{images[0].name};021Y;female\n{images[1].name};81,5;M\n")
    command = ("predict", tmp_path / "model.fkm", *images)
    table = pd.read_csv(io.StringIO(cli(*command, "--table", tmp_path / "new.csv", code=3).stdout))
    assert table["predicted"][:2].tolist() == [dataset.labels[0], dataset.labels[58]]
    assert table["note"][2] == "no table or header gives its age"
    assert model.predict(images[0], table={"age": 81, "sex": "F"})["predicted"][0] == dataset.labels[58]
    with pytest.raises(fk.SpecError, match="needs each image's age; give --table FILE"):
        model.predict(images)
    with pytest.raises(fk.SpecError, match="does not use the image"):
        model.explain(images[0], table=clinic.path)


def with_ferritin(clinic, features, tmp_path, cells, **options):
    """Fit a model on one column, which rises with the class, and return it with a way to predict single cells."""
    frame = clinic.frame.assign(ferritin=cells)
    clinic.save(frame)
    clinic.store.add(clinic.store.dataset().root, **options)
    if features.startswith("imported"):
        clinic.store.import_features(frame[["file", "ferritin"]], name="mine", **options)
    return fitted(clinic.store, features, tmp_path)


def predicted(model, clinic, cells):
    """Return each image's first probability, or its note where it has none."""
    files = clinic.frame["file"][: len(cells)]
    images = [clinic.store.dataset().path(row) for row in range(len(cells))]
    table = model.predict(images, table={"file": files, "ferritin": cells}, jobs=1)
    return table[f"p_{model.classes[0]}"].astype(object).fillna(table["note"]).tolist()


FERRITIN = 700 + 1500 * (np.arange(60) // 20) + np.arange(60) * 37 % 13 * 150


@pytest.mark.filterwarnings("ignore:.*failed:featurekit.FeaturekitWarning")
@pytest.mark.parametrize("features", ["table:ferritin", "imported:mine"])
def test_a_cell_is_read_as_in_training_whatever_else_is_in_the_batch(clinic, tmp_path, features):
    cells = ["-99", *(f"{value:,}" for value in FERRITIN[1:])]
    model = with_ferritin(clinic, features, tmp_path, cells, missing="ferritin=-99")
    [right] = predicted(model, clinic, ["3900"])
    assert predicted(model, clinic, ["3,900"]) == [right]
    batch = predicted(model, clinic, ["3,900", "2,5", "high", "3.900", "99999", "-99", ""])
    assert batch[0] == pytest.approx(right)
    assert "'high', is not a number" in batch[2]
    assert "could be 3900 or 3.9" in batch[3]
    assert "'99999', looks like a code" in batch[4]
    assert batch[5] == batch[6]

    # A model of 0.3.0 recorded no format. Its training values were whole numbers in the thousands.
    [part] = record_of(model).parts
    codebook = {name: value for name, value in part.codebook.items() if not name.startswith("format")}
    record_of(model).parts[0] = replace(part, codebook=codebook, formats=[])
    assert predicted(model, clinic, ["3,900"]) == [right]


def test_a_comma_that_training_never_saw_is_not_guessed(clinic, tmp_path):
    model = with_ferritin(clinic, "table:ferritin", tmp_path, FERRITIN)
    with pytest.warns(fk.FeaturekitWarning, match="'3,900', could be 3900 or 3.9"):
        predicted(model, clinic, ["3,900", "950"])


def test_a_category_does_not_depend_on_the_batch(clinic, tmp_path):
    model = with_ferritin(clinic, "table:ferritin", tmp_path, np.resize(["+", "-", "none", "01", "-", "", "-"], 60))
    together = predicted(model, clinic, ["-", "01", "none", "+"])
    assert [predicted(model, clinic, [cell])[0] for cell in ("-", "01", "none")] == pytest.approx(together[:3])


def test_capped_and_zeroed_ages_are_read_in_new_images(clinic, tmp_path):
    model, image = fitted(clinic.store, "table:age", tmp_path), clinic.store.dataset().path(0)

    def probability(age):
        return model.predict(image, table={"age": age})[f"p_{model.classes[0]}"][0]

    assert probability("65 or more") == probability(65)
    assert probability("000Y") == probability("") != probability(0)


def test_a_heat_map_holds_the_table_still(clinic, tmp_path):
    model = fitted(clinic.store, f"table:sex+{LBP}", tmp_path)
    image = clinic.store.dataset().path(0)
    explanation = model.explain(image, table={"sex": "F"})
    row = model.predict(image, table={"sex": "F"}).iloc[0]
    assert explanation.probability == pytest.approx(row[f"p_{explanation.label}"])
    assert explanation.heat.any()
