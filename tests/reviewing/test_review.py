"""`review` on imported features, in which the true label of each image is plain."""

import shutil

import numpy as np
import pandas as pd
import pytest
from makers import write
from PIL import Image
from seeds import generator

import featurekit as fk

COUNT = 60
TRUTH = np.arange(COUNT)
TASKS = {
    "binary": (np.where(TRUTH % 4, "normal", "sick"), "sick"),
    "multiclass": (np.array(["a", "b", "c"])[TRUTH % 3], "c"),
    "multilabel": (np.array(["No Finding", "Edema", "Mass", "Edema|Mass"])[TRUTH % 4], "Edema|Mass"),
    "regression": ((TRUTH % 15).astype(str), "14"),
}
"""Each task's true labels, and a wrong one for the second image."""


@pytest.fixture
def labelled(store, phantoms, tmp_path):
    """Gives the phantoms other labels and patients, and features that show the `truth`."""
    ids = store.dataset().ids

    def label(given, truth, patients=TRUTH, shift=0):
        pd.DataFrame({"file": ids, "label": given, "patient_id": [f"p{each}" for each in patients]}).to_csv(
            tmp_path / "table.csv", index=False
        )
        store.add(phantoms, labels=tmp_path / "table.csv", replace=True)
        if truth[0].isdigit():
            signal = truth.astype(float)[:, None] / 4
        else:
            signal = pd.Series(truth).str.get_dummies().to_numpy(float)
        values = np.tile(signal, 6) + shift
        store.import_features(values + generator().normal(0, 0.2, values.shape), "plain", ids=ids)
        return fk.review(store, features="imported:plain")

    return ids, label


@pytest.mark.parametrize("task", TASKS)
def test_a_wrong_label_comes_first_with_the_right_suggestion(labelled, task):
    ids, label = labelled
    truth, wrong = TASKS[task]
    table = label(np.where(TRUTH == 1, wrong, truth), truth)
    first = table.iloc[0]
    assert table.columns.tolist() == ["id", "label", "suggested", "label_score", "outlier_score", "problem"]
    assert (first["id"], first["label"], first["problem"]) == (ids[1], wrong, "probably wrong label")
    assert abs(int(first["suggested"]) - 1) <= 2 if task == "regression" else first["suggested"] == truth[1]
    assert first["label_score"] == table["label_score"].max()


def test_a_patient_cannot_vouch_for_their_own_wrong_labels(labelled):
    ids, label = labelled
    truth, wrong = TASKS["multiclass"]
    is_theirs = np.isin(TRUTH, [0, 3, 6, 9])
    own_look = np.where(is_theirs[:, None], np.linspace(-0.5, 0.5, 18), 0)
    table = label(np.where(is_theirs, wrong, truth), truth, np.where(is_theirs, 0, TRUTH), own_look)
    assert set(table.nlargest(4, "label_score")["id"]) == set(np.array(ids)[is_theirs])


def test_unlabelled_images_get_suggestions_and_an_order_with_one_for_each_patient(labelled):
    ids, label = labelled
    truth, _ = TASKS["multiclass"]
    table = label(np.where(TRUTH < 40, truth, ""), truth, TRUTH // 2).set_index("id").loc[ids[40:]]
    assert table["suggested"].tolist() == truth[40:].tolist()
    assert table["label_score"].isna().all()
    assert sorted(table["label_next"].dropna()) == list(range(1, 11))


def test_an_image_unlike_the_others_is_an_outlier(labelled):
    ids, label = labelled
    truth, _ = TASKS["binary"]
    table = label(truth, truth, shift=np.where(TRUTH == 7, 8, 0)[:, None]).set_index("id")
    assert table["outlier_score"].idxmax() == ids[7]
    assert "outlier" in table["problem"][ids[7]]


def test_a_confirmed_label_is_not_questioned_again(labelled, store):
    ids, label = labelled
    truth, wrong = TASKS["multiclass"]
    label(np.where(TRUTH == 1, wrong, truth), truth)
    store.corrections.relabel(ids[1], wrong)
    assert fk.review(store, features="imported:plain").set_index("id")["problem"][ids[1]] == ""


def test_a_folder_with_no_labels_gives_what_the_image_check_found(phantoms, tmp_path, cli):
    paths = sorted(phantoms.glob("*/*_0.png"))[:12]
    for number, path in enumerate(paths):
        write(tmp_path / f"export/={number}.png", np.rot90(Image.open(path), number == 0).copy())
    write(tmp_path / "export/noise.png", generator().integers(0, 256, (128, 128), dtype=np.uint8))
    output = tmp_path / "review.csv"
    shown = cli("review", tmp_path / "export", "-f", "lbp:size=64,grid=2", "-o", output, "--store", tmp_path / "new")
    table = pd.read_csv(output).set_index("id")
    assert "corrected by the image check (turned" in table["problem"]["'=0.png"]
    assert table["problem"]["noise.png"].startswith("left out by the image check")
    assert (table["label_next"].count(), table["outlier_score"].count()) == (12, 12)
    assert "ranks 12 unlabelled images" in shown.stdout


def test_duplicates_whose_labels_conflict_name_each_other(phantoms, tmp_path):
    folder = shutil.copytree(phantoms, tmp_path / "images", ignore=shutil.ignore_patterns("*.csv", "*_1.png"))
    other = next(path for path in sorted(folder.iterdir()) if path.is_dir() and path.name != "clear")
    shutil.copy(folder / "clear/patient0000_0.png", other / "copy.png")
    problems = fk.review(tmp_path / "new", folder=folder, features="lbp:size=64,grid=2").set_index("id")["problem"]
    assert "a duplicate has another label (clear/patient0000_0.png is 'clear')" in problems[f"{other.name}/copy.png"]
    assert "copy.png" in problems["clear/patient0000_0.png"]
