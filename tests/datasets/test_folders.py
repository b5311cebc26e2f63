import os
import shutil

import cv2
import numpy as np
import pytest
from makers import noise, tree, write
from seeds import draw_phantom

import featurekit as fk
from featurekit.datasets.folders import list_folder, read_layout
from featurekit.datasets.mask_files import match_masks


@pytest.fixture
def empty(tmp_path):
    return fk.open(tmp_path / "store")


@pytest.mark.parametrize(
    ("ids", "labels", "splits"),
    [
        ("a/1 b/2", "a b", ". ."),
        ("1 2", ". .", ". ."),
        ("images/1 images/2", ". .", ". ."),
        ("a/1 a/2", "a a", ". ."),
        ("Train/a/1 validation/b/2 TEST/a/3", "a b a", "train val test"),
        ("train/a/1 validate/b/2", "a b", "train val"),
        ("a/train/1 b/test/2", "a b", "train test"),
        ("train/1 test/2", ". .", "train test"),
        ("a/images/1 b/Images/2", "a b", ". ."),
        ("zip/data/a/1 zip/data/b/2", "a b", ". ."),
        ("zip/train/a/1 zip/test/b/2", "a b", "train test"),
        ("zip/train/1 zip/test/2", ". .", "train test"),
        ("a/p1/1 a/p2/2 b/p3/3", "a a b", ". . ."),
    ],
)
def test_layouts(ids, labels, splits):
    assert read_layout(ids.split()) == tuple([word.strip(".") for word in text.split()] for text in (labels, splits))


def test_clutter_is_ignored_masks_are_no_images_and_any_script_works(tmp_path, empty):
    images = ["肺炎/images/a b.PNG", "肺炎/images/é.png", "Normal/images/a b.png", "normal /x.jpeg", "Normal/y.png"]
    clutter = ["Normal/._x.png", "__MACOSX/Normal/x.png", "Normal/.ipynb_checkpoints/x.png", ".DS_Store", "Thumbs.db"]
    masks = ["肺炎/masks/a b.png", "Normal/masks/a b.png", "Normal/y_mask.png"]
    root = tree(tmp_path / "in", *images, *clutter, *masks)
    (root / "README.txt").write_text("hello")
    (root / "Normal/loop").symlink_to(root)
    dataset = empty.add(root)
    assert sorted(dataset.ids) == sorted(images)
    assert dataset.class_counts() == {"Normal": 3, "肺炎": 2}
    assert dataset.left_out == {"README.txt": "not an image"}
    assert {image: mask for image, mask in zip(dataset.ids, dataset.masks, strict=True) if mask} == {
        images[0]: masks[0],
        images[2]: masks[1],
        images[4]: masks[2],
    }


@pytest.mark.parametrize("inside", [True, False])
def test_folders_that_all_link_to_each_other_are_each_listed_once(tmp_path, monkeypatch, inside):
    names = [f"c{number:02}" for number in range(12)]
    root = tmp_path / "in"
    root.mkdir()
    real = tree(root if inside else tmp_path / "far", *(f"{name}/1.png" for name in names))
    write(tmp_path / "another dataset/1.png")
    for name in names:
        if not inside:
            (root / name).symlink_to(real / name)
        (real / name / "up").symlink_to(tmp_path)
        for other in names:
            (real / name / other).symlink_to(real / other)
    (root / "all").symlink_to(real)
    (root / "ping").symlink_to("pong")
    (root / "pong").symlink_to("ping")
    scandir, allowed = os.scandir, iter(range(len(names) + 2))
    monkeypatch.setattr(os, "scandir", lambda path: (next(allowed), scandir(path))[1])
    listing = list_folder(root)
    monkeypatch.undo()
    assert (list(listing.images), listing.others) == ([f"{name}/1.png" for name in names], ["ping", "pong"])


def test_a_mask_goes_to_no_image_that_it_might_not_belong_to():
    assert match_masks(["a/1.png", "b/1.png", "a/2.jpg"], ["1.png", "2_mask.png"]) == {"a/2.jpg": "2_mask.png"}
    assert match_masks(["a/1.png"], ["b/1.png"]) == {}
    both = ["a/lung masks/1.png", "a/infection masks/1.png"]
    assert match_masks(["a/images/1.png"], both) == {"a/images/1.png": both[0]}


def test_a_spare_mask_is_listed_and_a_wrapper_is_no_masks_folder(tmp_path, empty):
    names = [f"images and masks/{name}.png" for name in ("images/1", "masks/1", "masks/2")]
    dataset = empty.add(tree(tmp_path / "in", *names))
    assert (dataset.ids, dataset.masks, list(dataset.left_out)) == tuple([name] for name in names)


def test_touched_files_are_read_once(tmp_path, empty, monkeypatch):
    before = empty.add(tree(tmp_path / "in", "a/1.png"))
    os.utime(tmp_path / "in/a/1.png", (0, 0))
    assert empty.dataset().keys == before.keys
    monkeypatch.setattr("featurekit.datasets.scanning.read_bytes", None)
    assert empty.dataset().keys == before.keys


def test_a_store_inside_the_folder_is_not_part_of_it(tmp_path):
    store = fk.open(tree(tmp_path, "a/1.png") / "featurekit-store")
    store.add(tmp_path)
    write(tmp_path / "a/2.png")
    assert store.add(tmp_path).left_out == {}


def test_patients_and_copies_are_linked_but_blanks_are_not(tmp_path, empty):
    chests = [draw_phantom("clear", number).image for number in range(8)]
    root = tmp_path / "in"
    for number, chest in enumerate(chests):
        write(root / f"a/{number}.png", chest)
    shutil.copy(root / "a/0.png", root / "a/exact.png")
    write(root / "a/near.jpg", cv2.resize(chests[1][8:-4, 6:-10], (180, 200), interpolation=cv2.INTER_AREA), quality=80)
    patients = {
        "0": "p",
        "1": "",
        "2": "q",
        "3": "Q ",
        "4": "",
        "5": "NA",
        "6": "NA",
        "7": "r",
        "exact": "r",
        "near": "",
    }
    (tmp_path / "t.csv").write_text(
        "file,patient\n" + "".join(f"{name},{patient}\n" for name, patient in patients.items())
    )
    dataset = empty.add(root, labels=tmp_path / "t.csv")
    members = {}
    for image, group in zip(dataset.ids, dataset.groups, strict=True):
        members.setdefault(group, []).append(image[2:-4])
    assert sorted(members.values()) == [["0", "7", "exact"], ["1", "near"], ["2", "3"], ["4"], ["5"], ["6"]]


def test_different_images_with_one_strong_pattern_are_no_copies(tmp_path, empty):
    stripes = 128 + 70 * np.sin(np.arange(64) / 1.5)
    for number in range(8):
        write(tmp_path / f"in/{number}.png", (stripes + noise(number, (64, 64)) / 8).astype(np.uint8))
    assert len(set(empty.add(tmp_path / "in").groups)) == 8


def test_the_patient_can_come_from_the_name(tmp_path, empty):
    root = tree(tmp_path / "in", "a/person1_x.png", "b/person1_y.png", "a/person12_x.png", "a/other.png")
    assert empty.add(root, group_pattern=r"person(\d+)").patients == ["", "12", "1", "1"]
    with pytest.raises(fk.FeaturekitError, match="matches no file name"):
        empty.add(root, group_pattern="subject")


def test_adding_again_keeps_the_options_and_another_folder_needs_replace(tmp_path, empty):
    root = tree(tmp_path / "in", "a/1.png", "b/2.png")
    empty.add(root, map={"a": "c"})
    write(root / "a/3.png")
    assert empty.add(root).class_counts() == {"b": 1, "c": 2}
    other = tree(tmp_path / "other", "x/1.png")
    with pytest.raises(fk.FeaturekitError, match=r"'main' already uses the folder .*--name OTHER, or with --replace"):
        empty.add(other)
    assert empty.add(other, name="second").name == empty.add(other).name == "second"
    assert empty.add(root, replace=True).class_counts() == {"a": 2, "b": 1}
    with pytest.raises(fk.FeaturekitError, match="is not a valid name for a dataset"):
        empty.add(other, name="../up")


def test_a_moved_dataset_recomputes_nothing(phantoms, tmp_path, empty, monkeypatch):
    first = shutil.copytree(phantoms, tmp_path / "first")
    before = empty.add(first, labels=first / "labels.csv")
    fk.extract(None, "pixels", store=empty)
    second = first.rename(tmp_path / "second")
    monkeypatch.setattr("featurekit.datasets.scanning.decode", None)
    assert fk.extract(second, "pixels", store=empty).sets[0].cached == 60
    assert (empty.dataset().root, empty.dataset().patients) == (str(second), before.patients)


def test_no_labels_extracts_and_the_bench_says_what_is_missing(tmp_path, empty):
    fk.extract(tree(tmp_path / "in", "1.png", "2.png"), "pixels", store=empty)
    assert empty.load("pixels").y.tolist() == ["", ""]
    with pytest.raises(fk.FeaturekitError, match=r"no labelled training images.*--labels"):
        fk.bench(empty)


def test_an_empty_folder_is_an_error_and_makes_no_store(tmp_path, empty):
    (tmp_path / "in").mkdir()
    with pytest.raises(fk.FeaturekitError, match="contains no PNG"):
        empty.add(tmp_path / "in")
    assert not empty.path.exists()
