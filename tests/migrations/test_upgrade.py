"""A store and a model that featurekit 0.2.0 wrote, with their phantoms. Never make `store-0.2.0.zip` again.

0.2.0 read the files in `same/` as they are read now. It took another depth for those in `depth/`, which matters only
to `contrast=none`, and it read other pixels from those in `pixels/`.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import featurekit as fk
from featurekit.datasets import records, scanning
from featurekit.evaluation.network_leakage import seen_rows
from featurekit.evaluation.options import SplitOptions
from featurekit.evaluation.study_design import make_plan
from featurekit.plugin import Training
from featurekit.store import Archive
from featurekit.support.hashing import file_key

STRETCHED, UNSTRETCHED = SPECS = "pixels", "pixels:contrast=none"


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("store-0.2.0.zip"), tmp_path)
    return tmp_path


def sums(features):
    return dict(zip(features.ids.tolist(), features.X.sum(axis=1, dtype=float).tolist(), strict=True))


def stored_by_0_2_0(old):
    return json.loads((old / "expected.json").read_text())


@pytest.mark.filterwarnings("ignore:.*cannot be reached")
def test_with_its_folder_out_of_reach_the_store_serves_what_it_holds(old):
    store, expected = fk.open(old / "store"), stored_by_0_2_0(old)
    for spec in SPECS:
        assert sums(store.load(spec)) == pytest.approx(expected[spec])
    assert scanning.read_headers(Archive(store.path), store.dataset().keys)["width"] == ["48"] * 17


@pytest.mark.filterwarnings("ignore:.* mixes rows made with")  # the old rows are from one release of NumPy
def test_only_what_is_read_differently_is_extracted_again(old):
    store, before = fk.open(old / "store"), stored_by_0_2_0(old)
    dataset = store.add(old / "images")
    assert dataset.left_out == {"same/blank.png": scanning.BLANK}
    assert dataset.columns["file:age"][dataset.ids.index("same/plain.dcm")] == "45"
    for spec, stale in ((STRETCHED, 6), (UNSTRETCHED, 10)):
        version = next(each["version"] for each in store.info()["features"] if each["spec"] == spec)
        for name in (spec, f"pixels@{version}"):
            with pytest.raises(fk.FeaturekitError, match=f"{stale} of the 16 images"):
                store.load(name)

    assert [each.computed for each in fk.extract(None, SPECS, store=store).sets] == [6, 10]
    store.gc()
    for spec, folders in ((STRETCHED, {"pixels"}), (UNSTRETCHED, {"pixels", "depth"})):
        features = store.load(spec)
        np.testing.assert_array_equal(
            features.X, fk.extractor(spec).transform([old / "images" / image for image in features.ids])
        )
        changed = {image for image, total in sums(features).items() if total != pytest.approx(before[spec][image])}
        assert changed == {image for image in dataset.ids if Path(image).parent.name in folders}


def test_the_first_load_serves_no_row_of_a_guessed_depth(old):
    shutil.rmtree(old / "images/pixels")
    (old / "images/same/blank.png").unlink()
    archive = Archive(old / "store")
    recorded = records.recorded(archive, "main")
    rows = [row for row, image in enumerate(recorded.ids) if (old / "images" / image).exists()]
    records._save(archive, replace(recorded.subset(rows), root=str(old / "images")))
    with pytest.raises(fk.FeaturekitError, match="4 of the 10 images"):
        fk.open(old / "store").load(UNSTRETCHED)


def test_a_network_of_0_2_0_is_known_to_have_seen_an_image_that_is_now_read_differently(old):
    store = fk.open(old / "store")
    plan = make_plan(store.archive, store.add(old / "images"), SplitOptions(2))
    training = Training(frozenset([file_key(old / "images/pixels/window.dcm")]), frozenset(), (), None, None)
    assert plan.table["id"][seen_rows(store.archive, plan, "net", training)].tolist() == ["pixels/window.dcm"]


def test_a_new_store_gives_the_same_keys(old):
    upgraded, new = (fk.open(old / name).add(old / "images") for name in ("store", "new"))
    assert upgraded.keys == new.keys


def test_8_bit_images_are_not_decoded_again(old, monkeypatch):
    images = old / "images"
    keys = {path.relative_to(images).as_posix(): file_key(path) for path in images.glob("*/*")}
    read = []
    monkeypatch.setattr(scanning, "read_bytes", lambda path: read.append(Path(path)) or Path(path).read_bytes())
    problems = scanning.survey(Archive(old / "store"), images, list(keys), keys, 1, kinds=None, progress=False)[1]
    assert {path.name for path in set(images.glob("*/*")) - set(read)} == {"8-bit.png", "8-bit.jpg"}
    assert len(scanning.surveyed_keys(Archive(old / "store"))) == 16
    assert problems == {"same/blank.png": scanning.BLANK}


def test_a_model_without_a_contrast_step_predicts_as_it_did(old):
    predicted = fk.load_model(old / "none.fkm").predict(old / "images/same/8-bit.png").filter(like="p_")
    expected = stored_by_0_2_0(old)["probabilities"]
    np.testing.assert_allclose(predicted, [expected], atol=1e-4)
