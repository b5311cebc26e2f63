import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from makers import tree

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.extractors.texture.lbp import Lbp
from featurekit.features.catalogue import run_names

LBP = "lbp:size=64,grid=2"


def files(store):
    return {path: path.read_bytes() for path in store.path.rglob("*") if path.is_file()}


def flip(path, dataset):
    with h5py.File(path) as file:
        at = file[dataset].id.get_offset() + 5
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def test_damage_is_refused_then_repaired_then_recomputed(store, cli):
    before = store.load(LBP).X
    flip(next(store.path.glob("features/lbp-*/*.h5")), "values")
    with pytest.raises(fk.StoreError, match="damaged; run `featurekit verify --repair`"):
        store.load(LBP)
    assert "1 damaged" in cli("verify", "--store", store.path, code=1).stdout
    cli("verify", "--repair", "--store", store.path)
    assert fk.extract(None, LBP, store=store).sets[0].computed == 60
    np.testing.assert_array_equal(store.load(LBP).X, before)
    assert store.verify().damaged == []


@pytest.mark.parametrize("kind", ["surveys/thumbnails-1", "surveys/headers-*", "specs/lbp-*", "cells/*", "runs/*"])
def test_the_bench_recovers_from_damage_anywhere(store, kind):
    def run():
        return fk.bench(store, classifiers="softmax", external=None).headline

    before = run()
    for path in store.path.glob(f"{kind}/*.h5"):
        path.write_bytes(path.read_bytes()[:-40])
    assert store.verify(repair=True).damaged
    shutil.rmtree(store.path / "cells")
    fk.extract(None, LBP, store=store)
    assert run() == before


def test_gc_drops_only_what_nothing_needs(phantoms, tmp_path):
    images = shutil.copytree(phantoms, tmp_path / "images")
    store = fk.open(tmp_path / "store")
    fk.extract(images, LBP, store=store)
    (images / "clear/patient0000_0.png").unlink()
    store.add(images)
    fk.bench(store, classifiers="softmax")
    (images / "clear/patient0000_1.png").unlink()
    store.add(images)
    headline = fk.bench(store, classifiers="softmax").headline
    kept = store.load(LBP).X

    before = files(store)
    assert store.gc(dry_run=True, old_runs=True).rows == 8  # two images: features, thumbnails, headers and kinds
    assert files(store) == before
    assert store.gc().rows == 4  # the first run still needs the second image
    report = store.gc(old_runs=True)
    assert (report.rows, report.runs, report.cells) == (4, 1, 2)
    np.testing.assert_array_equal(store.load(LBP).X, kept)
    assert store.last_run().headline == headline
    assert store.gc().merged_segments == 0


def test_gc_keeps_augmentations_and_hashes_their_keys_only_if_there_are_any(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("featurekit.features.maintenance.augmentation_key")
        assert store.gc().rows == 0
    fk.extract(None, LBP, store=store, augment=1)
    assert store.gc().rows == 0
    assert fk.extract(None, LBP, store=store, augment=1).sets[0].cached == 120


def test_gc_keeps_any_number_of_augmentations_and_drops_those_of_a_removed_image(tmp_path):
    store, images = fk.open(tmp_path / "store"), tree(tmp_path / "images", "a/1.png", "a/2.png", "b/3.png")
    fk.extract(images, "pixels", store=store, augment=25)
    (images / "a/2.png").unlink()
    store.add(images)
    assert store.gc().rows == 25 + 4
    assert fk.extract(None, "pixels", store=store, augment=25).sets[0].cached == 2 * 26


def test_gc_keeps_a_named_run_with_its_cells_and_rows(phantoms, tmp_path):
    images, store = shutil.copytree(phantoms, tmp_path / "images"), fk.open(tmp_path / "store")
    fk.extract(images, "pixels", store=store)
    options = {"classifiers": "softmax", "folds": 2, "control": False}
    fk.bench(store, name="First", **options)
    removed = (images / "clear/patient0000_0.png").rename(tmp_path / "removed.png")
    store.add(images)
    for seed in (1, 2):
        fk.bench(store, seed=seed, **options)
    named, _, latest = run_names(store.archive)

    report = store.gc(old_runs=True)
    assert (report.rows, report.runs, report.cells) == (0, 1, 1)
    assert run_names(store.archive) == [named, latest]
    removed.rename(images / "clear/patient0000_0.png")
    assert fk.extract(images, "pixels", store=store).sets[0].computed == 0
    assert all(cell.cached for cell in run_of(fk.bench(store, **options)).cells)


def test_an_outdated_version_stays_pinned_until_gc_is_told(store, monkeypatch):
    old = store.load(LBP)
    monkeypatch.setattr(Lbp, "version", Lbp.version + 1)
    with pytest.raises(fk.FeaturekitError, match="not extracted"):
        store.load(LBP)
    store.gc()
    np.testing.assert_array_equal(store.load(f"lbp@{old.version[:8]}").X, old.X)
    assert [each["current"] for each in store.info()["features"]] == [True, False]
    assert store.gc(outdated=True).outdated_sets == [f"{LBP}@{old.version}"]
    with pytest.raises(fk.FeaturekitError, match="no such version"):
        store.load(f"lbp@{old.version}")


def test_gc_keeps_an_outdated_version_that_a_run_used(store, monkeypatch):
    fk.bench(store, features=LBP, classifiers="softmax")
    monkeypatch.setattr(Lbp, "version", Lbp.version + 1)
    assert store.gc(outdated=True).outdated_sets == []


def test_loading_needs_neither_the_images_nor_the_right_to_write(tmp_path, monkeypatch):
    store = fk.open(tmp_path / "store")
    fk.extract(tree(tmp_path / "images", "a/1.png", "b/2.png"), ["brisk", "lbp"], store=store)
    shutil.rmtree(tmp_path / "images")
    before = files(store)

    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("pathlib.Path.mkdir", refuse)
    with pytest.warns(fk.FeaturekitWarning, match="images cannot be reached") as said:
        assert fk.open(store.path).load("lbp+brisk").X.shape == (2, 2891 + 128)
    assert len(said) == 1
    assert files(store) == before


def test_every_export_holds_the_same_features(store, tmp_path):
    features = store.load(LBP)
    for name in ("f.csv", "f.parquet", "f.npz", "f.h5"):
        store.export(LBP, tmp_path / name)
    for frame in (pd.read_csv(tmp_path / "f.csv"), pd.read_parquet(tmp_path / "f.parquet")):
        np.testing.assert_array_equal(frame[features.columns].to_numpy(np.float32), features.X)
        assert (frame.id.tolist(), frame.label.tolist()) == (features.ids.tolist(), features.y.tolist())
    with np.load(tmp_path / "f.npz", allow_pickle=False) as arrays, h5py.File(tmp_path / "f.h5") as file:
        np.testing.assert_array_equal(arrays["X"], features.X)
        np.testing.assert_array_equal(file["X"], features.X)
        assert file["ids"].asstr()[:].tolist() == arrays["ids"].tolist() == features.ids.tolist()
        assert file["version"].asstr()[()] == arrays["version"] == features.version
    with pytest.raises(fk.FeaturekitError, match=r"cannot tell the format of .*f\.mat"):
        store.export(LBP, tmp_path / "f.mat")


def test_names_stay_text_in_spreadsheets_terminals_and_notebooks(tmp_path, cli):
    store = fk.open(tmp_path / "store")
    fk.extract(tree(tmp_path / "images", "=1+1/a.png", "<b>\x1b[2J/b.png", "-1/é.png"), "pixels", store=store)
    store.export("pixels", tmp_path / "f.csv")
    assert pd.read_csv(tmp_path / "f.csv", dtype=str).label.tolist() == ["-1", "<b>\\x1b[2J", "'=1+1"]
    assert "&lt;b&gt;" in store._repr_html_()
    assert "<b>" not in store._repr_html_()
    assert "<b>\\x1b[2J" in cli("info", "--store", store.path).stdout


def test_an_error_of_the_store_is_a_featurekit_error(tmp_path):
    (tmp_path / "featurekit-store.json").write_text("?")
    with pytest.raises(fk.FeaturekitError, match=r"featurekit-store\.json is damaged") as caught:
        fk.open(tmp_path)
    assert isinstance(caught.value, fk.StoreError)
