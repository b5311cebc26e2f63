"""Features that no extractor makes: a table's columns, and imported ones."""

import json

import numpy as np
import pandas as pd
import pytest
from clinics import add_clinic
from seeds import generator, write_phantoms
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.datasets.labels.retargeting import retarget
from featurekit.features.catalogue import resolve
from featurekit.features.table_columns import TableEncoder, as_cells

LBP = "lbp:size=64,grid=2"


@pytest.fixture
def clinic(store, phantoms, tmp_path):
    return add_clinic(store, phantoms, tmp_path / "main.csv")


@pytest.fixture
def cohort(store, tmp_path):
    folder = write_phantoms(tmp_path / "other", 4, seed=1, size=64).parent
    return add_clinic(store, folder, tmp_path / "other.csv", "other", ["female", "Male"])


def scores(store, features, **options):
    return fk.bench(store=store, features=features, classifiers="softmax", folds=2, jobs=1, **options)


def test_cells_are_encoded_as_by_scikit_learn():
    rng = generator()
    frame = pd.DataFrame({"age": rng.integers(20, 90, 60).astype(float), "view": rng.choice(["ap", "pa"], 60)})
    frame.loc[[3, 50], "age"], frame.loc[55, "view"] = np.nan, "only in the test rows"
    steps = (
        (SimpleImputer(strategy="median", add_indicator=True), ["age"]),
        (OneHotEncoder(handle_unknown="ignore"), ["view"]),
    )
    expected = make_column_transformer(*steps, sparse_threshold=0).fit(frame[:40]).transform(frame)
    rows = np.array([as_cells(list(map(str, frame[name]))) for name in frame]).T
    encoder = TableEncoder(("age", "view"))
    state = encoder.fit(list(rows[:40]), 0)
    np.testing.assert_array_equal([encoder.encode(row, state) for row in rows], expected)
    assert encoder.columns(state) == ["age", "age_missing", "view=ap", "view=pa"]


def test_columns_are_benched_loaded_and_never_stale(clinic):
    store, frame = clinic.store, clinic.frame
    features = store.load(f"table:age,sex+{LBP}")
    assert features.columns[:4] == ["table_age", "table_age_missing", "table_sex=f", "table_sex=m"]
    np.testing.assert_array_equal(features.X[:, 0], frame["Patient Age"].fillna(frame["Patient Age"].median()))
    specs = ["table:age,sex", f"{LBP}+table:age,sex"]
    assert run_of(scores(store, specs)).winner.corrected.score > 0.8
    assert all(cell.cached for cell in run_of(scores(store, specs)).cells)
    clinic.save(frame.assign(**{"Patient Age": frame["Patient Age"].mask(frame.index == 5, 1)}))
    assert not any(cell.cached for cell in run_of(scores(store, specs)).cells)
    assert store.load("table:age").X[5, 0] == 1


def test_columns_serve_an_external_cohort_and_augmentation(clinic, cohort):
    store, frame = clinic.store, cohort.frame
    assert scores(store, "table:age,sex", external="other", augment=1).scores["other"].score > 0.8
    assert store.load("table:age,sex", "other").columns == store.load("table:age,sex").columns
    cohort.save(frame.assign(sex=np.arange(len(frame)) % 2))
    with pytest.raises(fk.SpecError, match=r"table:sex.*f, m.*'main'.*0, 1.*'other'"):
        scores(store, "table:sex", external="other")


def test_columns_that_would_cheat_are_refused(clinic):
    frame = clinic.frame
    ages = [">89", *map(str, range(len(frame) - 1))]
    clinic.save(frame.assign(truth=frame["label"], note="seen in " + frame["file"], study_id=frame.index, years=ages))
    for name, message in {
        "label": "it is the label",
        "truth": "it is the label",
        "patient_id": "it is an id",
        "Study ID": "it is an id",
        "note": "60 different text values",
        "years": "has '>89' among numbers",
        "weight": "no column 'weight'; its columns are",
        "": "needs its columns",
        "age@abcd": "cannot be pinned",
    }.items():
        with pytest.raises(fk.SpecError, match=message):
            clinic.store.load(f"table:{name}")
    with pytest.raises(fk.SpecError, match="it is the label"):
        resolve(clinic.store.archive, "table:age").keys(retarget(clinic.store.dataset(), "age"))


def test_every_kind_of_source_gives_one_version(store, tmp_path):
    ids = store.dataset().ids
    values = generator().normal(size=(len(ids), 3)).astype(np.float32)
    frame = pd.DataFrame(values, index=ids).iloc[::-1]
    frame.to_csv(tmp_path / "a.csv")
    frame.to_csv(tmp_path / "b.csv", sep=";", decimal=",", index_label="Image")
    frame.rename(columns=str).to_parquet(tmp_path / "c.parquet")
    np.savez(tmp_path / "d.npz", features=values, filenames=[f"C:\\data\\{image[:-4]}.nrrd" for image in ids])
    np.savez(tmp_path / "e.npz", **dict(zip(ids, values, strict=True)))
    first = store.import_features(values, name="mine", ids=ids)
    for source in [frame, *tmp_path.glob("?.*")]:
        assert store.import_features(source, name="mine") == first, source
    np.testing.assert_array_equal(store.load("imported:mine").X, values)
    assert store.import_features(values + 1, name="mine", ids=ids).version != first.version
    store.gc()
    np.testing.assert_array_equal(store.load(f"imported:mine@{first.version[:8]}").X, values)
    assert [each["current"] for each in store.info()["features"] if "imported" in each["spec"]] == [True, False]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
def test_an_export_comes_back_without_its_labels_and_groups(store, tmp_path, suffix):
    exported = store.export(LBP, tmp_path / f"lbp.{suffix}")
    assert store.import_features(tmp_path / f"lbp.{suffix}", name="back").columns == exported.columns
    np.testing.assert_array_equal(store.load("imported:back").X, exported.X)


def test_pyradiomics_output_with_gaps_and_strangers(store, tmp_path, cli):
    ids = store.dataset().ids
    lines = ["Image,Mask,Label,diagnostics_Mask-original_VoxelNum,diagnostics_Versions,original_glcm_Id,f_1_11,f_11_1"]
    lines += [
        f"/data/{image},m.nrrd,1,{row},v3,{row / 2},{row / 2 or 'inf'},2"
        for row, image in enumerate([*ids[1:], "x.png"])
    ]
    (tmp_path / "p.csv").write_text("\n".join(lines))
    command = ("import", tmp_path / "p.csv", "--name", "pyrad", "--store", store.path)
    done = json.loads(cli(*command, "--json").stdout)
    assert done["columns"] == ["original_glcm_Id", "f_1_11", "f_11_1"]
    assert (done["images_without_rows"], done["rows_without_images"]) == (ids[:1], ["/data/x.png"])
    assert "Blank or infinite values (1)" in cli(*command).stdout
    with pytest.warns(fk.FeaturekitWarning, match="it has no values in p.csv"):
        assert store.load("imported:pyrad").X[0].tolist() == [0, np.median(range(1, len(ids) - 1)) / 2, 2]
    with pytest.warns(fk.FeaturekitWarning, match="it has no values in p.csv"):
        assert "imported:pyrad" in [
            cell.features for cell in run_of(scores(store, None)).cells if cell.scores is not None
        ]
    for line, message in [
        (lines[1].replace("inf", "1"), "already has other values on line 2"),
        ("y,,,,,high,,", "'high'"),
    ]:
        (tmp_path / "p.csv").write_text("\n".join([*lines, line]))
        assert message in cli(*command, code=1).stderr


def test_wrong_imports_are_explained(store):
    ids = store.dataset().ids
    for source, options, message in [
        (np.ones((60, 2)), {}, "give ids="),
        (np.ones((2, 60)), {"ids": ids}, "2 rows for 60 ids"),
        (np.ones((1, 2)), {"ids": ["x.png"]}, "names none of the images"),
        (pd.DataFrame({"file": ids, "label": 1}), {}, "no column of features"),
        ("absent.parquet", {}, "cannot read absent.parquet"),
    ]:
        with pytest.raises(fk.FeaturekitError, match=message):
            store.import_features(source, name="mine", **options)
    with pytest.raises(fk.SpecError, match="nothing has been imported"):
        store.load("imported:mine")


def test_each_cohort_is_imported_in_turn_and_a_changed_image_loses_its_row(clinic, cohort):
    store = clinic.store
    ours, theirs = (each.frame[["file", "Patient Age"]].assign(one=1) for each in (clinic, cohort))
    store.import_features(ours.dropna(), name="mine")
    store.import_features(ours, name="mine")
    with pytest.raises(fk.FeaturekitError, match="featurekit import FILE --name mine --dataset other"):
        store.load("imported:mine", "other")
    with pytest.raises(fk.FeaturekitError, match="lacks one, which imported:mine has for 'main'"):
        store.import_features(theirs.drop(columns="one"), name="mine", dataset="other")
    store.import_features(theirs.iloc[:, ::-1], name="mine", dataset="other")
    assert scores(store, "imported:mine,pca=1", external="other").scores["other"].score > 0.8
    changed = store.dataset("other").path(0)
    changed.write_bytes(changed.read_bytes() + b"\0")
    with pytest.raises(fk.FeaturekitError, match=r"1 of the .*not yet imported"):
        store.load("imported:mine", "other")


def test_the_label_under_another_name_is_not_imported(clinic):
    store, frame = clinic.store, clinic.frame
    codes = frame["label"].astype("category").cat.codes
    values = pd.DataFrame({"file": frame["file"], "outcome": codes, "flag": frame.index % 2, "age": frame.index})
    assert store.import_features(values, name="mine").skipped_columns == ["outcome"]
    with pytest.raises(fk.SpecError, match="has the column 'age', which is the label"):
        resolve(store.archive, "imported:mine").usable_rows(retarget(store.dataset(), "Patient Age"))


def test_imported_rows_outlast_gc_and_are_verified(store):
    ids, values = store.dataset().ids, generator().normal(size=(60, 3)).astype(np.float32)
    first = store.import_features(values, name="mine", ids=ids)
    before = set(store.archive.segments())
    store.import_features(-values, name="mine", ids=ids)
    latest = set(store.archive.segments()) - before
    store.gc(outdated=True, old_runs=True)
    np.testing.assert_array_equal(store.load(f"imported:mine@{first.version}").X, values)
    for path in latest:
        path.chmod(0o644)
        path.write_bytes(path.read_bytes()[:-9])
    assert len(store.verify(repair=True).damaged) == len(latest)
    with pytest.raises(fk.FeaturekitError, match="featurekit import FILE --name mine"):
        store.load("imported:mine")
    store.import_features(-values, name="mine", ids=ids)
    np.testing.assert_array_equal(store.load("imported:mine").X, -values)


@pytest.mark.parametrize(
    ("cells", "y", "labels"),
    [
        ([f"{row},5" for row in range(59)] + [""], [*np.arange(59) + 0.5, np.nan], ["label"]),
        (["b|a", "No Finding", "a|b?"] * 20, [[1, 1], [0, 0], [1, np.nan]] * 20, ["label", "label_a", "label_b"]),
    ],
)
def test_labels_are_loaded_and_exported_in_their_task_s_form(clinic, tmp_path, cells, y, labels):
    store = clinic.store
    clinic.save(clinic.frame.assign(label=cells))
    features = store.export(LBP, tmp_path / "a.npz")
    store.export(LBP, tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table.columns[: len(labels) + 2]) == ["id", *labels, "group"]
    for own in (features.y, np.load(tmp_path / "a.npz")["y"], table[labels[1:] or "label"]):
        np.testing.assert_array_equal(own, y)
    assert store.import_features(tmp_path / "a.csv", name="back").columns == features.columns


def test_numbers_that_a_spreadsheet_formatted_are_read_or_named(store, tmp_path):
    first, second = store.dataset().ids[:2]
    (tmp_path / "a.csv").write_text(f"file;count;mean\n{first};800;0,5\n{second};1.200;1.000,25\n")
    store.import_features(tmp_path / "a.csv", name="mine")
    with pytest.warns(fk.FeaturekitWarning, match="left out"):
        assert store.load("imported:mine").X.tolist() == [[800, 0.5], [1200, 1000.25]]
    (tmp_path / "a.csv").write_text(f"file,count,mean\n{first},1,0.5\n{second},2,(0.5)\n")
    with pytest.raises(fk.FeaturekitError, match=r"line 3.*'\(0.5\)'.*'mean'.*not a number"):
        store.import_features(tmp_path / "a.csv", name="mine")
