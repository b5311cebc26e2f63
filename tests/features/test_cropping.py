"""`crop=lungs`, and images whose lung mask fails."""

import cv2
import numpy as np
import pytest
from makers import noise, write
from seeds import draw_phantom

import featurekit as fk
from featurekit.extractors.lungs.segmenters import Lungs
from featurekit.features import registry
from featurekit.features.extraction.views import Views, segmenters_of
from featurekit.features.spec import parse
from featurekit.images.cropping import WHOLE
from featurekit.images.prepare import prepare, resize_mask

CHEST = draw_phantom("clear", 0, size=256).image
ONE_LUNG = np.zeros((256, 256), bool)
ONE_LUNG[50:190, 50:110] = True
SPECS = ["pixels:crop=lungs", "pixels:size=16,mask=lungs", "pixels:size=16,mask=lungs,region=outside"]


def view(spec, pixels=CHEST, mask=None):
    views = Views(pixels, segmenters_of(extractor := parse(spec)))
    views.masks |= {} if mask is None else {"lungs": mask}
    return views.view(extractor)


def test_the_crop_is_the_lungs_box_with_its_margin():
    lungs = np.zeros((256, 256), bool)
    lungs[50:150, 30:110] = lungs[50:150, 150:230] = True
    pixels = noise(0, (512, 768))
    seen = view("pixels:size=64,crop=lungs,mask=lungs", pixels, lungs)
    part = np.s_[2 * (50 - 6) : 2 * (150 + 6), 3 * (30 - 12) : 3 * (230 + 12)]
    np.testing.assert_array_equal(seen.image, prepare(pixels[part], 64))
    assert np.mean(seen.mask == resize_mask(resize_mask(lungs, pixels.shape)[part], (64, 64))) > 0.97


def test_every_extractor_takes_the_crop():
    for name in set(registry.extractor_names()) - {"onnx", "timm", "cnn"}:  # those need a file or a model's name
        assert view(f"{name}:crop=lungs").box != WHOLE


def test_a_lost_lung_is_made_up_for_but_mask_keeps_what_was_found():
    assert view("pixels:crop=lungs", mask=ONE_LUNG).box.right > 0.7
    kept = view("pixels:size=256,mask=lungs", mask=ONE_LUNG)
    np.testing.assert_array_equal(kept.mask, ONE_LUNG)
    assert kept.doubt == "the mask is one piece, not two lungs"


def test_a_small_chest_on_a_black_sheet_is_found():
    sheet = np.pad(cv2.resize(CHEST, (100, 100), interpolation=cv2.INTER_AREA), ((50, 350), (300, 100)))
    seen = view("pixels:crop=lungs", sheet, np.zeros((256, 256), bool))
    np.testing.assert_allclose(seen.box, [0.1, 0.6, 0.3, 0.8], atol=0.06)
    assert view("pixels:size=2,mask=lungs", sheet, np.zeros((256, 256), bool)).mask.any()


def test_an_image_with_no_lungs_is_kept_and_named_wherever_it_is_served(tmp_path, monkeypatch):
    for number in range(8):
        write(tmp_path / f"in/{'ab'[number % 2]}/{number}.png", draw_phantom("clear", number, size=64).image)
    write(odd := tmp_path / "in/a/odd.png", noise(0, (64, 64)))
    found = Lungs.__call__(Lungs(), CHEST)
    monkeypatch.setattr(Lungs, "__call__", lambda _, image: found & (cv2.Laplacian(image, cv2.CV_32F).std() < 40))
    store = fk.open(tmp_path / "store")
    options = {"match": r"1 of 9 images has a doubtful mask \(a/odd.png\): .* an estimated region"}
    store.add(tmp_path / "in", as_is=True)  # the image check would leave the noise out
    for counts in ((9, 0), (0, 9)):
        with pytest.warns(fk.FeaturekitWarning, **options):
            result = fk.extract(tmp_path / "in", SPECS, store=store)
        assert result.complete
        assert {(each.computed, each.cached) for each in result.sets} == {counts}
    for name in store.archive.names("features"):
        (rows := store.archive.rows("features", name)).compact(rows.segments(), store.dataset().keys)
    for spec in SPECS:
        features = store.load(spec)
        assert list(features.doubtful_masks) == ["a/odd.png"]
        np.testing.assert_array_equal(features.X[features.ids == "a/odd.png"], [fk.extractor(spec)(odd)])
    fk.bench(store, features=SPECS[0], classifiers="softmax", folds=2)
    [row] = fk.fit(store, audit=False).predict(odd).itertuples()
    assert row.predicted in "ab"
    assert "an estimated region" in row.note


@pytest.mark.filterwarnings("ignore:.*doubtful mask")
def test_stored_masks_give_the_rows_that_new_ones_do(tmp_path):
    write(tmp_path / "in/0.png", CHEST)
    write(tmp_path / "in/1.png", noise(0, (64, 64)))
    store = fk.open(tmp_path / "store")
    store.add(tmp_path / "in", as_is=True)
    for spec in SPECS:
        fk.extract(tmp_path / "in", spec, store=store)
        np.testing.assert_array_equal(store.load(spec).X, fk.extractor(spec).transform(sorted(tmp_path.glob("in/*"))))
