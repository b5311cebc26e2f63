import cv2
import numpy as np
import pytest
from makers import dicom, noise
from seeds import draw_phantom
from skimage import data

from featurekit.images.correction import CORRECTIONS, Correction, corrected_key, correction_of
from featurekit.images.decoding import decode, read_image
from featurekit.images.image_check import Picture, name_picture
from featurekit.images.phantoms import CLASSES
from featurekit.images.prepare import prepare
from featurekit.images.radiograph import as_pixels, own_levels, scale_of, stated_limits
from featurekit.migrations.content_keys import revised_key, same_file
from featurekit.support.hashing import bytes_key


def spoiled(pixels, correction):
    """The 8-bit picture that needs this correction."""
    return np.rot90(255 - pixels if correction.invert else pixels, -correction.turns)


def named(pixels):
    return name_picture(prepare(np.ascontiguousarray(pixels), 64))


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_every_pose_of_a_chest_is_named_and_undone(correction):
    for number, size in enumerate((32, 64, 200)):
        chest = draw_phantom(CLASSES[number], number, size=size, severity=2).image[:, 2:]
        picture = named(spoiled(chest, correction))
        assert picture == Picture("frontal", correction=correction)
        np.testing.assert_array_equal(picture.correction.apply(spoiled(chest, correction)), chest)
        assert Picture.from_row(picture.to_row().tolist()) == picture


def test_a_small_chest_in_a_wide_frame_is_a_chest():
    framed = np.pad(draw_phantom("clear", 1, size=96).image, ((40, 150), (110, 80)))
    assert named(np.rot90(framed)) == Picture("frontal", correction=Correction(3))


def test_other_pictures_are_excluded_and_masks_are_told_from_them():
    lungs = draw_phantom("clear", 1).lungs.astype(np.uint8)
    labels = lungs * (1 + (np.arange(256) > 128)).astype(np.uint8)
    compressed = cv2.imdecode(cv2.imencode(".jpg", lungs * 255)[1], cv2.IMREAD_GRAYSCALE)
    small_subject = np.pad(noise(0, (80, 80)), 88)
    pictures = [named(each) for each in (lungs, labels, compressed, data.chelsea(), data.page(), small_subject)]
    assert [picture.kind for picture in pictures] == ["mask"] * 3 + ["other"] * 3
    assert all(picture.excluded for picture in pictures)


def test_a_key_tells_its_correction_and_its_file():
    file_hash = bytes_key(b"a file")
    keys = [corrected_key(file_hash, correction) for correction in CORRECTIONS]
    assert keys[0] == file_hash
    assert tuple(map(correction_of, keys)) == CORRECTIONS
    assert all(same_file(key, file_hash) for key in keys)
    assert not correction_of(revised_key(file_hash))


def test_a_corrected_dicom_file_has_the_levels_and_the_spacing_of_the_upright_one():
    levels = noise(0, (300, 400)).astype(np.uint16) * 9
    upright = decode(dicom(levels, PixelSpacing=[1.2, 0.9])).pixels
    wrong = decode(dicom(np.rot90(4095 - levels, -1).copy(), PixelSpacing=[0.9, 1.2])).pixels
    corrected = Correction(1, invert=True).apply(wrong)
    np.testing.assert_allclose(own_levels(corrected), own_levels(upright))
    np.testing.assert_array_equal(prepare(corrected, 0, "none"), prepare(upright, 0, "none"))
    assert stated_limits(corrected) == stated_limits(upright)
    assert scale_of(corrected).spacing == scale_of(upright).spacing == (1.2, 0.9)
    assert scale_of(corrected).aspect == pytest.approx(4 / 3)


def test_levels_with_no_limits_are_inverted_within_their_range():
    inverted = Correction(invert=True).apply(as_pixels(np.array([[-100.0, 0], [50, 900]])))
    assert inverted.tolist() == [[900, 800], [750, -100]]


def test_real_films_that_it_was_not_trained_on(shared):
    films = [prepare(read_image(path), 64) for path in sorted((shared / "data/india/images").iterdir())]
    assert not any(picture.excluded or picture.correction for picture in map(name_picture, films))
    poses = [CORRECTIONS[1 + number % 7] for number in range(len(films))]
    assert sum(named(spoiled(film, pose)).correction != pose for film, pose in zip(films, poses, strict=True)) <= 1
    laterals = sorted((shared / "data/not_frontal/lateral").iterdir())[-75:]
    assert sum(named(read_image(path)).kind == "lateral" for path in laterals) >= 73
