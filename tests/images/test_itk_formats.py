"""NRRD, NIfTI and MetaImage files, as SimpleITK writes them."""

import shutil
from itertools import product

import numpy as np
import pytest
from makers import noise, tree, write
from seeds import draw_phantom

import featurekit as fk
from featurekit.images.decoding import decode, read_bytes, read_image
from featurekit.images.mask_regions import binarise
from featurekit.images.radiograph import Scale, scale_of, spacing_of
from featurekit.model.inputs import gather
from featurekit.support.errors import ImageError

sitk = pytest.importorskip("SimpleITK")

SUFFIXES = [".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd"]
PICTURE = noise(0, (70, 90))


def save(path, image, compress=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(sitk.GetImageFromArray(image) if isinstance(image, np.ndarray) else image, path, compress)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_flipped_and_permuted_axes_give_the_same_picture_and_spacing(tmp_path, suffix):
    image = sitk.GetImageFromArray(PICTURE)
    image.SetSpacing((4, 5))
    for *flips, order in product([False, True], [False, True], [(0, 1), (1, 0)]):
        pixels = read_image(save(tmp_path / f"a{suffix}", sitk.PermuteAxes(sitk.Flip(image, flips), order), flips[0]))
        assert np.array_equal(pixels, PICTURE)
        assert scale_of(pixels) == Scale(1.25, (5, 4))


@pytest.mark.parametrize("suffix", [".nrrd", ".nii.gz", ".mha"])
@pytest.mark.parametrize("direction", [(1, 0, 0, 0, 1, 0, 0, 0, 1), (1, 0, 0, 0, 0, 1, 0, -1, 0)], ids=["LPS", "LIP"])
def test_a_volume_of_one_slice_is_a_picture_in_any_orientation(tmp_path, suffix, direction):
    image = sitk.GetImageFromArray(PICTURE[None])
    image.SetDirection(direction)
    for orientation in ("LPS", "RAS", "SAL", "PIR"):
        pixels = read_image(save(tmp_path / f"a{suffix}", sitk.DICOMOrient(image, orientation)))
        assert np.array_equal(pixels, PICTURE)
        assert spacing_of(pixels) is None


@pytest.mark.parametrize("suffix", [".nrrd", ".nii", ".mha"])
def test_depth_colour_and_labels_are_kept(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    for array in (PICTURE * np.uint16(200), PICTURE - np.int16(100), PICTURE / 7):
        assert np.array_equal(read_image(save(path, array)), array.astype(np.float32))
    colour = noise(1, (20, 30, 3))
    assert np.array_equal(read_image(save(path, sitk.GetImageFromArray(colour, isVector=True))), colour)
    labels = np.zeros((100, 100))
    labels[20:80, 10:40], labels[50, 70] = 1, 2
    assert np.array_equal(binarise(read_image(save(path, labels))), labels > 0)


def test_masks_give_the_features_of_their_png(tmp_path):
    phantom = draw_phantom("clear", 0, size=96)
    mask = np.zeros((96, 96), np.uint8)
    mask[15:70, 12:40], mask[20:60, 55:85] = 1, 1
    write(tmp_path / "in/a.png", phantom.image)
    store = fk.open(tmp_path / "store")

    def features(name):
        store.add(tmp_path / "in", masks=tmp_path / name)
        fk.extract(None, "intensity:mask=provided,size=64", store=store)
        return store.load("intensity:mask=provided,size=64").X

    write(tmp_path / "png/a.png", mask * np.uint8(255))
    expected = features("png")
    for suffix in [*SUFFIXES, ".seg.nrrd"]:
        save(tmp_path / f"masks{suffix}/a{suffix}", sitk.Flip(sitk.GetImageFromArray(mask), [True, True]))
        assert np.array_equal(features(f"masks{suffix}"), expected)


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_a_data_file_counts_in_the_key_and_is_no_file_of_its_own(tmp_path, suffix):
    pixels = PICTURE.astype(np.uint16)
    pixels[0, 0] = 8  # the data file then begins as an old DICOM file does
    save(tmp_path / f"project/in/a{suffix}", pixels)
    first = fk.open(tmp_path / "project/store").add(tmp_path / "project/in")
    assert (first.ids, first.left_out, first.unreadable) == ([f"a{suffix}"], {}, {})
    moved = shutil.move(tmp_path / "project", tmp_path / "moved")
    store = fk.open(moved / "store")
    assert store.dataset().keys == first.keys
    (moved / "in/a.raw").write_bytes(pixels[::-1].tobytes())
    assert store.dataset().keys != first.keys
    (moved / "in/a.raw").unlink()
    with pytest.raises(ImageError, match=r"its data file a\.raw cannot be read"):
        read_image(moved / f"in/a{suffix}")


def test_a_header_reads_no_file_outside_its_folder(tmp_path):
    header = save(tmp_path / "a.mhd", PICTURE).read_text()
    (tmp_path / "in").mkdir()
    for name, message in (("b.mhd", "outside its folder"), ("b.mha", "pixels are in another file")):
        (tmp_path / "in" / name).write_text(header.replace("a.raw", str(tmp_path / "a.raw")))
        with pytest.raises(ImageError, match=message):
            read_image(tmp_path / "in" / name)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_volumes_and_damaged_files_are_refused(tmp_path, suffix):
    with pytest.raises(ImageError, match="a volume of 9×8×3 voxels"):
        read_image(save(tmp_path / f"a{suffix}", noise(0, (3, 8, 9))))
    for compress in (False, True):
        data = read_bytes(save(tmp_path / f"a{suffix}", PICTURE, compress))
        with pytest.raises(ImageError, match="truncated"):
            decode(data[:-100])
    if suffix != ".nii":  # it has no checksum
        with pytest.raises(ImageError, match="corrupt"):
            decode(data[:-100] + bytes([data[-100] ^ 255]) + data[-99:])


def test_a_mask_that_is_a_volume_or_cropped_stops_add(tmp_path):
    root = tree(tmp_path / "in", "a.png")
    cropped = sitk.GetImageFromArray(np.ones((1, 8, 8), np.uint8))
    cropped.SetMetaData("Segmentation_ReferenceImageExtentOffset", "5 3 0")
    for mask, message in ((np.ones((2, 24, 24), np.uint8), "a volume"), (cropped, "cropped to its extent")):
        save(tmp_path / "masks/a.seg.nrrd", mask)
        with pytest.raises(fk.FeaturekitError, match=rf"a\.seg\.nrrd: it is .*{message}"):
            fk.open(tmp_path / "store").add(root, masks=tmp_path / "masks")


def test_a_slicer_segmentation_beside_its_image_is_its_mask(tmp_path):
    root = tree(tmp_path / "in", "a.png")
    save(root / "a.seg.nrrd", np.tri(24, dtype=np.uint8)[None])
    dataset = fk.open(tmp_path / "store").add(root)
    assert (dataset.ids, dataset.masks) == (["a.png"], ["a.seg.nrrd"])


def test_skipped_files_are_named_by_their_suffix(tmp_path, cli):
    root = tree(tmp_path / "in", "a.png")
    for folder in (root, tmp_path / "other"):
        write(folder / "a.gif")
        (folder / "scans.zip").write_bytes(b"PK\3\4")
        (folder / "notes.txt").write_text("notes")
    store = fk.open(tmp_path / "store")
    skipped = r"\(1 \.gif, 1 \.zip\): an archive must be unpacked"
    with pytest.raises(fk.FeaturekitError, match=f"contains no .*{skipped}"):
        store.add(tmp_path / "other")
    with pytest.raises(fk.FeaturekitError, match=f"no mask for any image.*{skipped}"):
        store.add(root, masks=tmp_path / "other")
    with pytest.warns(fk.FeaturekitWarning, match=skipped):
        gather(root)
    assert store.add(root).left_out == {
        "a.gif": "an unsupported format (.gif)",
        "notes.txt": "not an image",
        "scans.zip": "an archive (.zip), which must be unpacked first",
    }
    assert "unpack it first" in cli("add", root / "scans.zip", code=2).output
    with pytest.raises(ImageError, match="zip archive; unpack it"):
        read_image(root / "scans.zip")
