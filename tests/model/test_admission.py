"""The image check in `predict`."""

import cv2
import numpy as np
import pytest
from makers import noise, write
from seeds import draw_phantom
from skimage import data

import featurekit as fk
from featurekit.model import model_file
from featurekit.support.errors import ImageError

CHEST = draw_phantom("consolidation", 77, size=128).image[:, 4:]
NEGATIVE = np.rot90(255 - CHEST)


def test_a_rotated_negative_gets_the_upright_films_probabilities(model):
    table = model.predict([CHEST, NEGATIVE])
    upright, corrected = table.filter(like="p_").to_numpy()
    np.testing.assert_array_equal(corrected, upright)
    assert table["note"][1] == "corrected: turned 90° clockwise and inverted"
    assert not np.array_equal(model.predict(NEGATIVE, as_is=True).filter(like="p_").to_numpy()[0], upright)


def test_a_heat_map_and_a_provided_mask_are_corrected_with_the_image(fitted, tmp_path):
    for number in range(8):
        phantom = draw_phantom(("clear", "consolidation")[number % 2], number, size=64)
        write(tmp_path / "in" / "ab"[number % 2] / f"{number}.png", phantom.image)
        write(tmp_path / "in" / "ab"[number % 2] / f"{number}_mask.png", phantom.lungs)
    model = fitted(tmp_path / "in", "pixels:size=8,mask=provided")
    mask = draw_phantom("consolidation", 77, size=128).lungs[:, 4:]
    upright, corrected = model.explain(CHEST, mask=mask), model.explain(NEGATIVE, mask=np.rot90(mask))
    assert corrected.probability == upright.probability
    assert corrected.png() == upright.png()


def test_a_picture_of_another_kind_gets_no_class_and_no_probability(model, saved, cli, tmp_path):
    for name, pixels in {"cat": data.chelsea(), "blank": np.zeros((64, 64), np.uint8), "chest": CHEST}.items():
        write(tmp_path / f"{name}.png", pixels)
    with pytest.warns(fk.FeaturekitWarning, match="2 images failed"):
        table = model.predict(tmp_path).set_index("id")
    assert table.filter(regex="^p").isna().all(axis=1).tolist() == [True, True, False]
    assert "not a frontal chest" in table["note"]["cat.png"]
    assert "blank" in table["note"]["blank.png"]
    with pytest.raises(ImageError, match="not a frontal chest"):
        model.explain(tmp_path / "cat.png")
    assert "Unlike the training images (1 of 1)" in cli("predict", saved, tmp_path / "cat.png", "--as-is").stderr


def test_a_general_model_refuses_chests_and_draws_no_lungs(fitted, tmp_path):
    for number in range(10):
        write(tmp_path / "in" / "ab"[number % 2] / f"{number}.png", noise(number, (64, 64)))
    model = fitted(tmp_path / "in", "pixels:size=4")
    picture = noise(99, (64, 64))
    with pytest.warns(fk.FeaturekitWarning, match="it is a frontal chest"):
        table = model.predict([picture, CHEST], explain=tmp_path / "heat")
    assert table["predicted"].isna().tolist() == [False, True]
    assert "lung" not in f"{list(table)} {model.explain(picture)}"


def test_a_model_of_images_taken_as_they_are_takes_new_ones_so(fitted, phantoms):
    table = fitted(phantoms, "pixels:size=4", as_is=True).predict([NEGATIVE, data.chelsea()])
    assert table["predicted"].notna().all()
    assert table["note"].isna().all()


@pytest.mark.parametrize("of_chests", [True, False])
def test_an_earlier_model_is_checked_if_its_mean_image_is_a_chest(saved, tmp_path, of_chests):
    record = model_file.read_record(saved)
    del record["about"]["pictures"]
    if not of_chests:
        record["average"] = cv2.resize(data.camera(), (64, 64), interpolation=cv2.INTER_AREA)
    model_file.write_record(tmp_path / "old.fkm", record | {"format": 4})
    table = fk.load_model(tmp_path / "old.fkm").predict(NEGATIVE)
    assert table["note"].notna().all() == of_chests
