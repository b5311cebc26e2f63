import cv2
import numpy as np
import pytest
from scipy import ndimage
from seeds import generator

from featurekit.extractors.lungs.segmenters import clean, doubt

RIGHT, LEFT = (75, 120, 38, 80), (180, 120, 38, 80)


def ovals(*shapes):
    sheet = np.zeros((256, 256), np.uint8)
    for x, y, width, height in shapes:
        cv2.ellipse(sheet, (x, y), (width, height), 0, 0, 360, 1, cv2.FILLED)
    return sheet > 0


def test_specks_go_and_holes_fill():
    lungs = ovals(RIGHT, LEFT)
    messy = (lungs | ovals((128, 240, 9, 9))) & ~ovals((75, 120, 10, 10))
    assert np.array_equal(clean(messy), lungs)


def test_a_speck_is_not_a_second_lung():
    assert np.array_equal(clean(ovals(RIGHT, (200, 200, 5, 5))), ovals(RIGHT))


@pytest.mark.parametrize("value", [False, True])
def test_empty_and_full_masks_stay(value):
    assert (clean(np.full((256, 256), value)) == value).all()


@pytest.mark.parametrize("seed", range(20))
def test_whole_filled_pieces_are_kept_as_scipy_finds_them(seed):
    mask = ndimage.gaussian_filter(generator(seed).normal(size=(96, 96)), 5) > 0.01
    labels, _ = ndimage.label(ndimage.binary_fill_holes(mask), np.ones((3, 3)))
    cleaned = clean(mask)
    kept = np.unique(labels[cleaned])
    areas = np.bincount(labels.ravel())[1:]
    assert np.array_equal(cleaned, np.isin(labels, kept))
    assert 1 <= len(kept) <= 2
    assert areas.argmax() + 1 in kept
    assert np.array_equal(clean(cleaned), cleaned)


def test_two_lungs_raise_no_doubt():
    assert doubt(ovals(RIGHT, LEFT)) is None


@pytest.mark.parametrize(
    ("mask", "reason"),
    [
        (ovals(), "no lungs were found"),
        (~ovals(), "covers 100%"),
        (ovals(RIGHT), "one piece"),
        (ovals(RIGHT, (180, 120, 20, 30)), "one lung is"),
        (ovals(RIGHT, LEFT).T, "not side by side"),
        (ovals(RIGHT, LEFT) & ~ovals((160, 120, 48, 60)), "ragged"),
    ],
)
def test_each_doubt(mask, reason):
    assert reason in doubt(mask)
