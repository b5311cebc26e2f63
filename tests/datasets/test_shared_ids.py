"""Where patients are unknown, other identifiers keep a patient's images together."""

import numpy as np
import pandas as pd
import pytest
from makers import dicom, noise, tree
from seeds import generator

import featurekit as fk
from featurekit.datasets.shared_ids import linking_columns

ROWS = np.arange(200)
PERSON = generator().permutation(200) // 4
CLASSES = np.where(PERSON % 2, "ill", "well")


def used(columns, classes=CLASSES, patients=("",) * 200, splits=("",) * 200):
    cells = {name: list(map(str, values)) for name, values in columns.items()}
    return list(linking_columns(cells, patients, ROWS.tolist(), list(classes), splits))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("record_id", PERSON * 3),
        ("AccessionNumber", PERSON * 977 + 100_000),
        ("StudyInstanceUID", [f"1.2.840.{person}" for person in PERSON]),
        ("Fallnummer", PERSON + 1),
        ("x", PERSON * 7919 + 13),
        ("x", [f"KX-{person}" for person in PERSON]),
        ("x", [f"1.2.840.{person}" for person in PERSON]),
    ],
)
def test_a_column_that_behaves_like_an_id_is_used(name, values):
    assert used({name: values}) == [name]


def test_measurements_and_coarse_ids_are_not_used():
    random = generator(1)
    columns = {
        "age": PERSON + 20,
        "pulse": random.normal(85, 18, 200).round().astype(int),
        "crp": random.uniform(0, 9, 200).round(1),
        "score": random.integers(0, 19, 200),
        "scanner_id": ROWS % 3,
        "study_id": ["TB-2024"] * 200,
        "diagnosis": [f"disease {'abcdefghijklmnopqrstuvwxyz'[200 // (row + 8)]}" for row in ROWS],
        "note": [f"seen again on day {row % 40}" for row in ROWS],
    }
    assert used(columns) == []


def test_the_folds_remain_possible():
    assert used({"record_id": PERSON, "box_id": ROWS // 4}) == ["record_id"]  # together they would chain all images
    assert used({"box_id": ROWS // 10}, classes=np.where(ROWS < 20, "ill", "well")) == []
    assert used({"box_id": ROWS % 50}, splits=np.where(ROWS < 40, "test", "train")) == []


def test_known_patients_need_no_other_id():
    assert used({"record_id": ROWS // 2}, patients=list(map(str, PERSON))) == []


@pytest.mark.parametrize("heading", ["record_id", "nhs_number", "folder"])
def test_add_groups_and_says_so(heading, tmp_path, cli):
    files = [f"visit-{row // 2}x/{row % 2}.png" for row in range(20)]
    columns = {"file": files, heading: 4_850_000_000 + np.arange(20) // 2 * 731}
    if heading == "folder":
        columns = {"folder": [file.partition("/")[0] for file in files]}
    pd.DataFrame(columns).assign(label="a").drop_duplicates().to_csv(tmp_path / "t.csv", index=False)
    command = ("add", tree(tmp_path / "in", *files), "--labels", tmp_path / "t.csv", "--store", tmp_path / "store")
    assert f"grouped by {'the folder' if heading == 'folder' else 'column'}" in cli(*command).stdout
    dataset = fk.open(tmp_path / "store").dataset()
    assert (dataset.groups[::2], len(set(dataset.groups))) == (dataset.groups[1::2], 10)
    assert {name for name in dataset.columns if not name.startswith("file:")} <= {"record_id"}


@pytest.mark.parametrize("cell", ["{}", "{}.dcm", "0{}"])
def test_an_id_that_repeats_the_file_s_name_is_no_patient(cell, tmp_path, cli):
    (tmp_path / "in").mkdir()
    for name in "123":
        (tmp_path / f"in/{name}.dcm").write_bytes(dicom(noise(int(name)), bits=8, PatientID=name))
    (tmp_path / "t.csv").write_text("file,subject\n" + "".join(f"{name}.dcm,{cell.format(name)}\n" for name in "123"))
    printed = cli("add", tmp_path / "in", "--labels", tmp_path / "t.csv", "--store", tmp_path / "store").stdout
    assert "only repeats the file name" in printed
    assert fk.open(tmp_path / "store").dataset().patients == [""] * 3
