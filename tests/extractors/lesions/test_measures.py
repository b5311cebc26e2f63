"""The columns of `lesions`, and the boxes of an explanation, from maps that are made by hand."""

import numpy as np
import pytest
from scipy.special import expit
from seeds import generator

from featurekit.extractors.lesions.measures import column_names, measure
from featurekit.images.correction import Correction
from featurekit.images.cropping import WHOLE, Box
from featurekit.model.lesion_maps import LesionMap
from featurekit.plugin import Detection

LUNGS = np.zeros((16, 16), np.float32)
LUNGS[2:14, 1:7] = LUNGS[2:14, 9:15] = 1


def columns(logits, lungs=LUNGS):
    values = np.concatenate([column.vector for column in measure(logits.astype(np.float32), lungs)])
    return dict(zip(column_names(["nodule"]), values, strict=True))


def test_each_column_follows_its_definition():
    logits = generator(0).normal(0, 3, (5, 2, 16, 16))
    found = columns(logits)
    rows, across = np.indices((16, 16))
    regions = {"": True, "right_": across < 8, "left_": across >= 8}
    regions |= {f"{zone}_": (rows - 2) // 4 == at for at, zone in enumerate(("upper", "middle", "lower"))}
    for name, region in regions.items():
        inside = logits[:, 1, (LUNGS > 0) & region]
        assert found[f"nodule_{name}strength"] == pytest.approx(np.sort(inside)[:, -4:].mean(), rel=1e-5)
        assert found[f"nodule_{name}extent"] == pytest.approx(expit(inside).mean(), rel=1e-5)
    peaks = np.sort(logits[:, 0, LUNGS > 0])[:, -4:].mean(axis=1)
    assert (found["any_strength"], found["any_probability"]) == pytest.approx((peaks.mean(), expit(peaks).mean()))


def test_a_mirrored_film_swaps_the_lungs_and_nothing_outside_them_counts():
    logits = generator(1).normal(0, 3, (1, 2, 16, 16))
    found, mirrored = columns(logits), columns(np.where(LUNGS > 0, logits, 50)[..., ::-1])
    for name, value in found.items():
        twin = name.replace("right", "left") if "right" in name else name.replace("left", "right")
        assert mirrored[twin] == pytest.approx(value, rel=1e-5)


def test_a_single_faint_patch_of_lung_gives_finite_columns():
    lungs = np.zeros_like(LUNGS)
    lungs[3, 3] = 0.1
    assert np.isfinite(list(columns(generator(2).normal(size=(5, 2, 16, 16)), lungs).values())).all()


def detection(*spots):
    kinds = {"nodule": np.zeros((16, 16), np.float32), "scar": np.zeros((16, 16), np.float32)}
    for kind, place, probability in spots:
        kinds[kind][place] = probability
    return Detection(np.maximum(*kinds.values()), kinds, 0.4)


def test_boxes_are_in_the_pixels_of_the_image_with_the_most_probable_first():
    found = detection(("nodule", np.s_[2:6, 8:12], 0.8), ("scar", np.s_[10:14, 0:4], 1))
    lesions = LesionMap.of(found, Box(0.25, 0.5, 0.75, 1), np.zeros((800, 1600), np.uint8))
    assert [box.kind for box in lesions.boxes] == ["scar", "nodule"]
    np.testing.assert_allclose(
        [box[2:] for box in lesions.boxes], [(800, 450, 200, 100), (1200, 250, 200, 100)], atol=20
    )
    assert 0 < lesions.probabilities[160, 126] < lesions.probabilities[160, 130]  # no hard edge at the crop


@pytest.mark.parametrize("turns", range(4))
def test_the_boxes_of_a_turned_film_are_in_the_pixels_of_its_file(turns):
    upright = np.zeros((320, 480), np.uint8)
    upright[40:120, 240:360] = 255
    file = np.rot90(upright, -turns)
    [box] = LesionMap.of(detection(("nodule", np.s_[2:6, 8:12], 0.8)), WHOLE, Correction(turns).apply(file)).boxes
    inside = file[box.y : box.y + box.height, box.x : box.x + box.width]
    assert inside.mean() > 0.9 * 255
    assert inside.sum() > 0.9 * file.sum()
