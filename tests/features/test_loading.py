"""Slicing, metadata, conditions, several datasets and the search for similar images."""

import pickle
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from clinics import add_clinic
from makers import write
from PIL import Image
from seeds import draw_phantom
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import featurekit as fk

LBP = "lbp:size=64,grid=2"


@pytest.fixture
def clinic(store, phantoms, tmp_path):
    made = add_clinic(store, phantoms, tmp_path / "clinic.csv")
    rows = np.arange(len(made.frame))
    made.save(
        made.frame.assign(
            view=np.where(rows % 3, "PA", "ap"),
            visits=rows % 4,
            accession=[f"A{row:05}" for row in rows],
            surname="Canary",
            remark=[f"seen by the doctor on the ward at {row % 2} in the night" for row in rows],
        )
    )
    return made


def test_every_kind_of_index_keeps_rows_together(clinic):
    features = clinic.store.load(LBP)
    whole = features.to_pandas(metadata=True)
    old = features.metadata.age > 60
    expected = np.flatnonzero(clinic.frame["Patient Age"] > 60)
    indices = [old, old[::-1], old.to_numpy(), old.astype("boolean"), expected, list(features.ids[expected])]
    for index in [*indices, whole.index[expected], slice(expected[0], None)]:
        part = pickle.loads(pickle.dumps(features[index]))
        pd.testing.assert_frame_equal(part.to_pandas(metadata=True), whole.iloc[expected])
    assert features[5:][[-1, 0]].metadata.index.tolist() == features.ids[[-1, 5]].tolist()
    one = features[features.ids[3], [features.columns[2]]]
    assert (one.shape, one.X.item()) == ((1, 1), features.X[3, 2])
    assert features[[]].to_pandas(metadata=True).empty
    assert [len(part) for part in train_test_split(features, test_size=10)] == [50, 10]
    for index, error in [("nobody.png", KeyError), ([True], IndexError), (60, IndexError), (0.5, TypeError)]:
        with pytest.raises(error):
            features[index]


def test_metadata_is_typed_and_identifies_nobody(clinic, tmp_path):
    metadata = clinic.store.load(LBP).metadata
    assert set(metadata) == {"age", "sex", "view", "visits", "format", "mode", "width", "height"}
    assert [str(metadata[name].dtype) for name in ("age", "visits", "sex")] == ["float64", "int64", "category"]
    np.testing.assert_array_equal(metadata.age, clinic.frame["Patient Age"])
    for suffix in ("csv", "parquet", "npz", "h5"):
        clinic.store.export(LBP, tmp_path / f"all.{suffix}", metadata=True)
    with h5py.File(tmp_path / "all.h5") as file, np.load(tmp_path / "all.npz") as arrays:
        sexes = [file["metadata_sex"].asstr()[:], arrays["metadata_sex"], pd.read_csv(tmp_path / "all.csv")["sex"]]
    for read in [*sexes, pd.read_parquet(tmp_path / "all.parquet")["sex"]]:
        assert list(read) == list(clinic.frame["sex"])


def test_where_selects_as_a_mask_does(clinic):
    store = clinic.store
    features = store.load(LBP)
    label = features.y[0]
    part = store.load(LBP, where=["view=AP", f"label={label}", "gender=f,m"])
    expected = features[(features.metadata.view == "ap") & (features.y == label)]
    pd.testing.assert_frame_equal(part.to_pandas(), expected.to_pandas())
    with pytest.raises(fk.FeaturekitError, match=r"'LL'.*'PA'"):
        store.load(LBP, where="view=LL")
    with pytest.raises(fk.SpecError, match="no column 'ward'"):
        store.load(LBP, where="ward=1")


def test_a_near_miss_names_what_is_stored(store):
    with pytest.raises(fk.FeaturekitError, match=f"the store has {LBP}"):
        store.load("lbp")


def test_several_datasets_share_groups_and_spellings(store, phantoms, tmp_path):
    main = store.load(LBP)
    label = main.y[0].upper()
    folder = tmp_path / "other" / label
    folder.mkdir(parents=True)
    shutil.copy(phantoms / main.ids[0], folder / "exact.png")
    Image.open(phantoms / main.ids[10]).save(folder / "near.jpg", quality=95)
    write(tmp_path / "other/unseen/new.png", draw_phantom("clear", 999, size=128).image)
    store.add(folder.parent, name="other", jobs=1)
    fk.extract(None, LBP, store=store, jobs=1)
    both = store.load(LBP, ["main", "other"])
    np.testing.assert_array_equal(both.X, np.vstack([main.X, store.load(LBP, "other").X]))
    assert both.metadata.dataset.value_counts().to_dict() == {"main": 60, "other": 3}
    assert set(both.y) == {*main.y, "unseen"}
    groups = dict(zip(both.ids, both.groups, strict=True))
    assert groups[f"other/{label}/exact.png"] == groups[f"main/{main.ids[0]}"]
    assert groups[f"other/{label}/near.jpg"] == groups[f"main/{main.ids[10]}"]
    assert len(set(both.groups)) == len(set(main.groups)) + 1
    assert store.load(LBP, ["main", "other"], where="label=unseen").ids.tolist() == ["other/unseen/new.png"]


def test_similar_is_a_brute_force_search_without_the_same_patient(store, phantoms):
    features = store.load(LBP)
    row = int(np.flatnonzero(np.bincount(features.groups)[features.groups] > 1)[0])
    varying = features.X[:, features.X.std(axis=0) > 0].astype(float)
    scaled = StandardScaler().fit_transform(varying) / varying.shape[1] ** 0.5
    [distances], [order] = NearestNeighbors(n_neighbors=60, algorithm="brute").fit(scaled).kneighbors(scaled[[row]])
    others = features.groups[order] != features.groups[row]
    for image in (features.ids[row], phantoms / features.ids[row]):
        found = store.similar(image, k=5, features=LBP)
        assert found["id"].tolist() == features.ids[order[others]][:5].tolist()
        np.testing.assert_allclose(found["distance"], distances[others][:5], rtol=1e-4)
    assert store.similar(features.ids[row], 99, features=LBP, same_patient=True)["id"].tolist() == list(
        features.ids[order[1:]]
    )
    assert set(store.similar(features.ids[0], features=LBP, where=f"label={features.y[-1]}")["label"]) == {
        features.y[-1]
    }
    for spec in (LBP, None):
        nearest = store.similar(np.array(Image.open(phantoms / features.ids[row])), k=1, features=spec).iloc[0]
        assert (nearest["id"], nearest["distance"]) == (features.ids[row], pytest.approx(0, abs=1e-4))
    with pytest.raises(fk.SpecError, match="neither a file nor the id"):
        store.similar("nobody.png", features=LBP)


def test_a_later_search_sees_an_edited_table_and_a_deleted_image(phantoms, tmp_path):
    folder = shutil.copytree(phantoms, tmp_path / "images")
    store = fk.open(tmp_path / "own")
    clinic = add_clinic(store, folder, tmp_path / "clinic.csv")
    fk.extract(None, "pixels", store=store, jobs=1)
    image = clinic.frame["file"][0]
    nearest = store.similar(image)["id"][0]
    clinic.save(clinic.frame.assign(label=clinic.frame["label"].mask(clinic.frame["file"] == nearest, "changed")))
    assert store.similar(image)["label"][0] == "changed"
    (folder / nearest).unlink()
    assert nearest not in store.similar(image)["id"].tolist()
