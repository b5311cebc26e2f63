"""Provided masks: which of their pixels count, and which stored rows that leaves valid."""

import io
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from makers import write
from PIL import Image
from seeds import draw_phantom

import featurekit as fk
from featurekit.datasets.mask_files import match_masks
from featurekit.features.extraction.views import doubt_of
from featurekit.images.decoding import decode, read_image
from featurekit.images.mask_regions import UnclearMaskError, binarise, thresholded

SPEC = "lbp:grid=1,mask=provided"
PHANTOM = draw_phantom("clear", 1, size=256)
LUNGS, LEFT = PHANTOM.lungs, np.arange(256) < 128
WHITE = LUNGS.astype(np.uint8) * 255


def jpeg(pixels, quality=75):
    data = io.BytesIO()
    Image.fromarray(pixels).save(data, "JPEG", quality=quality)
    return decode(data.getvalue()).pixels


def painted(left, right, ground=0):
    colours = np.where(LUNGS[..., None], np.where(LEFT[:, None], left, right), ground).astype(np.uint8)
    return colours[..., 0] if colours.shape[2] == 1 else colours


def label_map(heart=85, body=170, lungs=255):
    levels = np.zeros((256, 256), np.uint8)
    levels[:, 16:-16], levels[140:200, 100:160] = body, heart
    return np.where(LUNGS, np.uint8(lungs), levels)


def same_as_lungs(mask):
    return (mask != LUNGS).sum() < 0.04 * LUNGS.sum()


@pytest.mark.parametrize(
    "colours", [((240, 60, 90), (40, 110, 30)), (255, 100), (255, 128), ((200, 0, 0), (0, 0, 90), 255)]
)
def test_two_lungs_count_whatever_their_colours(colours):
    np.testing.assert_array_equal(binarise(painted(*colours)), LUNGS)
    assert same_as_lungs(binarise(jpeg(painted(*colours))))


def test_whole_numbers_of_any_type_are_labels():
    extract = fk.extractor("lbp")
    expected = extract(PHANTOM.image, LUNGS)
    np.testing.assert_array_equal(extract(PHANTOM.image, painted(1, 2).astype(np.int64)), expected)
    np.testing.assert_array_equal(extract(PHANTOM.image, [LUNGS & LEFT, LUNGS & ~LEFT]), expected)
    np.testing.assert_array_equal(extract(PHANTOM.image, label_map(), mask_values=255), expected)
    np.testing.assert_array_equal(extract(PHANTOM.image, ~LUNGS, mask_values=0), expected)
    with pytest.raises(fk.FeaturekitError, match="mask_values="):
        extract(PHANTOM.image, label_map())


def test_soft_and_compressed_masks_are_cut_at_half_their_height():
    soft = [cv2.GaussianBlur(WHITE, (0, 0), sigma) for sigma in (1, 4, 12)]
    for form in [*soft, soft[1] / np.float32(255), jpeg(soft[1]), jpeg(WHITE, 10), jpeg(painted((200, 0, 0), 200))]:
        np.testing.assert_array_equal(binarise(form), np.atleast_3d(form).max(axis=2) > form.max() / 2)


@pytest.mark.parametrize("levels", [(85, 170, 255), (1, 2, 3), (128, 0, 255), (255, 0, 128), (2, 0, 1)])
def test_a_label_map_needs_its_values(levels):
    with pytest.raises(UnclearMaskError, match=", ".join(map(str, sorted({0, *levels}))) + "; .*--mask-values"):
        binarise(label_map(*levels))
    np.testing.assert_array_equal(binarise(label_map(*levels), str(levels[2])), LUNGS)


def test_values_may_be_colours_or_compressed_but_must_be_there():
    np.testing.assert_array_equal(binarise(painted((240, 60, 90), (40, 110, 30)), "40/110/30"), LUNGS & ~LEFT)
    assert same_as_lungs(binarise(jpeg(label_map()), "255"))
    with pytest.raises(UnclearMaskError, match="0, 85, 170, 255, not 3"):
        binarise(label_map(), "3")
    with pytest.raises(fk.FeaturekitError, match="'lungs' is not understood"):
        fk.extractor("lbp")(PHANTOM.image, LUNGS, mask_values="lungs")


@pytest.mark.parametrize("folder", ["ManualMask/{}Mask", "{}", "masks/{} lung", "{}_masks/tb"])
def test_a_left_and_a_right_mask_are_joined(folder):
    sides = [f"{folder.format(side)}/1.png" for side in ("left", "right")]
    assert match_masks(["tb/1.png"], sides) == {"tb/1.png": "//".join(sides)}


def test_classes_named_left_and_right_keep_their_own_masks():
    names = ["left/1.png", "right/1.png"]
    assert match_masks(names, names) == dict(zip(names, names, strict=True))


def test_add_asks_for_the_values_and_rows_follow_them(tmp_path):
    images, masks, store = tmp_path / "images", tmp_path / "maps", fk.open(tmp_path / "store")
    write(images / "1.png", PHANTOM.image)
    write(masks / "1.png", label_map())
    with pytest.raises(fk.FeaturekitError, match=r"1\.png: .* 0, 85, 170, 255.*--mask-values"):
        store.add(images, masks=masks)
    store.add(images, masks=masks, mask_values=255)
    fk.extract(None, SPEC, store=store)
    np.testing.assert_array_equal(store.load(SPEC).X[0], fk.extractor(SPEC)(PHANTOM.image, LUNGS))
    store.add(images, mask_values=[85, 255])
    with pytest.warns(fk.FeaturekitWarning, match=r"1 of 1 image has a doubtful mask \(1.png\): the mask is one piece"):
        assert fk.extract(None, SPEC, store=store).sets[0].computed == 1
    store.add(images, mask_values="255,7")
    assert fk.extract(None, SPEC, store=store).sets[0].computed == 0


def test_a_segmenter_learns_from_joined_masks_with_their_values(tmp_path):
    pairs = pytest.importorskip("featurekit.training.pairs")
    write(tmp_path / "images/1.png", PHANTOM.image)
    for side, half in (("left", LEFT), ("right", ~LEFT)):
        write(tmp_path / f"maps/{side}Mask/1.png", label_map() * half)
    [pair] = pairs.read_pairs([pairs.MaskedFolder(tmp_path / "images", tmp_path / "maps", values="255")])
    np.testing.assert_array_equal(pair.mask, LUNGS)


@pytest.mark.filterwarnings("ignore:.*doubtful mask")
@pytest.mark.filterwarnings("ignore:.* mixes rows made with")  # the old rows are from one release of NumPy
def test_rows_of_0_2_0_are_kept_only_for_masks_that_are_read_as_before(tmp_path):
    """featurekit 0.2.0 wrote the store, with a row for each image but `sides.png`. Never make it again."""
    shutil.unpack_archive(Path(__file__).parents[1] / "migrations/masks-0.2.0.zip", tmp_path)
    data, store = tmp_path / "data", fk.open(tmp_path / "store")
    with pytest.warns(fk.FeaturekitWarning, match=r"map\.png"), pytest.raises(fk.FeaturekitError, match="4 of the 9"):
        store.load(SPEC)
    (data / "masks/map.png").unlink()
    (data / "images/map.png").unlink()
    [done] = fk.extract(data, SPEC, store=store).sets
    assert (done.cached, done.computed) == (5, 3)  # in two colours, in a padded DICOM file, and in two files
    features = store.load(SPEC)
    for image, row in zip(features.ids, features.X, strict=True):
        parts = list(data.glob(f"*ask*/{Path(image).stem}.*"))
        np.testing.assert_allclose(row, fk.extractor(SPEC)(data / image, parts), atol=1e-6)


def test_real_masks_are_read_as_before_and_seldom_doubted(shared):
    pictures = [read_image(path) for path in sorted(shared.glob("data/masks_*/masks/*.png"))[::5]]
    masks = list(map(binarise, pictures))
    assert all(map(np.array_equal, masks, map(thresholded, pictures)))
    assert sum(doubt_of(mask) is not None for mask in masks) < 0.02 * len(masks)
