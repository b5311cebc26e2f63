"""Models whose features come, wholly or in part, from a table."""

import io

import numpy as np
import pandas as pd
import pytest
from clinics import add_clinic

import featurekit as fk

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
    store.import_features(frame[["file", "Patient Age"]].assign(row=frame.index), name="mine")
    model = fitted(store, features, tmp_path)
    rows = [0, 30, 59]  # the second has no age
    table = model.predict([dataset.path(row) for row in rows], table=frame.assign(row=frame.index)[::-1], jobs=1)
    scores = model.scores([store.load(part.spec).X[rows] for part in model.parts])
    expected = model.target.probabilities(scores, model.calibration)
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
    with pytest.raises(fk.SpecError, match="reads no pixels"):
        model.explain(images[0], table=clinic.path)


def test_a_heat_map_holds_the_table_still(clinic, tmp_path):
    model = fitted(clinic.store, f"table:sex+{LBP}", tmp_path)
    image = clinic.store.dataset().path(0)
    explanation = model.explain(image, table={"sex": "F"})
    row = model.predict(image, table={"sex": "F"}).iloc[0]
    assert explanation.probability == pytest.approx(row[f"p_{explanation.label}"])
    assert explanation.heat.any()
