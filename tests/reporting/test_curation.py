"""The methods count every relabelling and exclusion, and name no file or patient."""

import pandas as pd
import pytest
from makers import tree

import featurekit as fk
from featurekit.datasets.labels.retargeting import retarget
from featurekit.reporting.study import load_study
from featurekit.reporting.text.methods_curation import curation
from featurekit.reporting.text.methods_data import data


def described(tmp_path, rows, target=None, **options):
    frame = pd.DataFrame(rows)
    frame.to_csv(tmp_path / "t.csv", index=False)
    root = tree(tmp_path / "in", *frame["file"])
    dataset = fk.open(tmp_path / "store").add(root, labels=tmp_path / "t.csv", replace=True, **options)
    return " ".join(curation(retarget(dataset, target) if target else dataset, "it", {}))


@pytest.mark.filterwarnings("ignore:Unreadable:featurekit.FeaturekitWarning")
def test_each_cohort_has_its_own_counts(store, tmp_path):
    names = [f"secret{row}.png" for row in range(16)]
    root = tree(tmp_path / "in", *names, "secret-spare.png")
    (root / names[0]).write_bytes(b"broken")
    labels = ["opacity"] * 5 + ["clear"] * 6 + ["other"] * 3 + ["", "opacity"]
    frame = pd.DataFrame({"file": names, "label": labels, "patient": [f"secret-{row}p" for row in range(16)]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    where = ["label=opacity,clear,", "patient=" + ",".join(frame["patient"][:-1])]
    store.add(root, name="delhi", labels=tmp_path / "t.csv", map="opacity=consolidation", where=where)
    fk.extract(None, "lbp:size=64,grid=2", store=store)
    options = {"classifiers": "softmax", "folds": 2, "jobs": 1, "control": False}
    fk.bench(store, features="lbp:size=64,grid=2", external="delhi", target="consolidation", **options)
    training, _, external = " ".join(data(load_study(store.archive, audit=False, jobs=1, progress=False))).partition(
        "“delhi”"
    )
    assert "20 images labelled 'clear' were counted as 'not consolidation'" in training
    assert "excluded" not in training
    for expected in (
        "4 images labelled 'opacity' were counted as 'consolidation'",
        "3 images because of their class (3 'other')",
        "1 image because of its patient;",
        "1 file with no row in the table",
        "1 file that could not be read",
        "1 image with no label",
    ):
        assert expected in external
    assert "secret" not in training + external


def test_votes_are_counted(tmp_path):
    rows = {"file": ["a.png"] * 3 + ["b.png"] * 2 + ["c.png"] * 2, "label": list("xxyxyyy")}
    text = described(tmp_path, rows, vote=True)
    assert "1 image on which the readers disagreed was given the readers' majority" in text
    assert "1 image on which the readers disagreed was left unlabelled" in text


def test_changes_to_findings_are_counted(tmp_path):
    files = ["a.png", "b.png", "c.png"]
    rows = {"file": files, "Edema": ["-1.0", "", ""], "Nodule": ["1", "1", "0"]}
    text = described(tmp_path, rows, label_column=["Edema", "Nodule"], map=["-1=", "=0", "Nodule=Mass"])
    assert "'-1.0' for a finding was read as unknown in 1 image" in text
    assert "a blank entry for a finding was read as absent in 2 images" in text
    assert "'Nodule' was counted as 'Mass' in 2 images" in text
    text = described(tmp_path, {"file": files, "label": ["Nodule|Edema", "Mass", "Edema"]}, "Mass", map="Nodule=Mass")
    assert "'Nodule' was counted as 'Mass' in 1 image" in text
    assert "1 image was counted as 'not Mass'" in text
