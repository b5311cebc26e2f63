"""A snapshot gives the same data, whatever happens to the files, the table and the code."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from clinics import add_clinic
from makers import write
from seeds import draw_phantom

import featurekit as fk
from featurekit.features import registry

PIXELS, WORDS = "pixels", "brisk:size=128,words=16"
SPECS = (PIXELS, WORDS, "table:age", "imported:mine", f"{PIXELS}+imported:mine")


@pytest.fixture
def clinic(store, phantoms, tmp_path):
    """A dataset whose files may be changed, with the snapshot `v1`."""
    store.add(shutil.copytree(phantoms, tmp_path / "images"), replace=True, jobs=1)
    made = add_clinic(store, tmp_path / "images", tmp_path / "clinic.csv")
    fk.extract(None, PIXELS, store=store, jobs=1)
    store.import_features(np.random.default_rng(0).normal(size=(60, 2)), "mine", ids=made.frame["file"].tolist())
    store.snapshot("v1")
    return made


def disturb(clinic):
    """Relabel, regroup, edit and delete images, replace the import, and collect all that can be."""
    folder = clinic.path.with_name("images")
    frame = clinic.frame.copy()
    frame.loc[0, "label"] = frame["label"].iloc[-1]
    frame.loc[1, "patient_id"] = frame["patient_id"].iloc[-1]
    frame.loc[2, "sex"] = "X"
    clinic.save(frame)
    write(folder / frame["file"][3], draw_phantom("clear", 999, size=64).image)
    for name in frame["file"][4:8]:
        (folder / name).unlink()
    clinic.store.add(folder, jobs=1)
    clinic.store.import_features(np.random.default_rng(1).normal(size=(60, 3)), "mine", ids=frame["file"].tolist())
    clinic.store.gc(outdated=True, old_runs=True)


def everything(store, **options):
    loaded = [store.load(spec, **options) for spec in SPECS]
    return [(each.version, each.task, each.to_pandas(metadata=True)) for each in loaded]


def assert_same(first, second):
    for (*about, table), (*other_about, other) in zip(first, second, strict=True):
        assert about == other_about
        pd.testing.assert_frame_equal(table, other)


def test_it_survives_every_change_until_it_is_deleted(clinic, cli):
    store = clinic.store
    before = everything(store)
    assert store.snapshot("V1")["changes"] == []
    disturb(clinic)
    assert_same(everything(store, snapshot="v1"), before)
    assert len(store.load(PIXELS, snapshot="v1", where="sex=F")) == 30

    [described] = store.info()["snapshots"]
    changes = "\n".join(described["changes"])
    for change in ("4 images removed", "1 image edited", "1 image relabelled", "regrouped", "1 image with other"):
        assert change in changes
    assert "imported:mine" in changes
    assert "1 image relabelled" in cli("info", "--store", store.path).stdout
    assert "exists" in cli("snapshot", "v1", "--store", store.path, code=1).stderr

    assert store.gc().rows == 0
    cli("snapshot", "v1", "--delete", "--store", store.path)
    assert store.gc().rows > 0
    with pytest.raises(fk.SpecError, match="no snapshot 'v1'"):
        store.load(PIXELS, snapshot="v1")


def test_bench_report_and_fit_need_no_files(clinic, cli, tmp_path):
    store = clinic.store
    how = {"features": PIXELS, "classifiers": "ridge", "folds": 2, "control": False, "jobs": 1}
    expected = fk.bench(store, **how).predictions()
    disturb(clinic)
    assert fk.fit(store, snapshot="v1", audit=False, jobs=1).about["count"] == 60  # the bench came before it
    shutil.rmtree(tmp_path / "images")
    clinic.path.unlink()
    pd.testing.assert_frame_equal(fk.bench(store, snapshot="v1", **how).predictions(), expected)
    assert len(store.last_run().learning_curve()) > 1
    model = fk.fit(store, audit=False, jobs=1)
    assert (model.about["count"], model.about["snapshot"]) == (60, "v1")
    exported = cli("export", PIXELS, "-o", tmp_path / "a.npz", "--snapshot", "v1", "--store", store.path, "--json")
    assert json.loads(exported.stdout)["rows"] == 60


def test_an_outdated_version_is_loaded_and_benched_but_not_fitted(clinic, monkeypatch):
    store = clinic.store
    before = store.load(PIXELS)
    monkeypatch.setattr(registry.extractor_class(PIXELS), "version", 999)
    fk.extract(None, PIXELS, store=store, jobs=1)
    store.gc(outdated=True)
    assert store.load(PIXELS).version != before.version
    assert store.load(PIXELS, snapshot="v1", where="sex=F,M").version == before.version
    result = fk.bench(store, classifiers="ridge", snapshot="v1", folds=2, control=False, jobs=1)
    assert f"{PIXELS}@{before.version}" in result.sets
    with pytest.raises(fk.FeaturekitError, match=r"pixels.* has changed"):
        fk.fit(store, features=f"{PIXELS}@{before.version}", audit=False)


def test_what_it_lacks_is_named_and_damage_is_found(clinic):
    store = clinic.store
    with pytest.raises(fk.SpecError, match=r"has .*pixels.* but not lbp;"):
        store.load("lbp", snapshot="v1")
    with pytest.raises(fk.SpecError, match="is not a valid name for a snapshot"):
        store.snapshot("../v2")
    segment = next(store.path.glob("features/pixels-*/*.h5"))
    data = bytearray(segment.read_bytes())
    data[data.index(store.load(PIXELS).X[0].tobytes())] ^= 1
    segment.write_bytes(data)
    with pytest.raises(fk.StoreError, match="damaged"):
        store.load(PIXELS, snapshot="v1")
