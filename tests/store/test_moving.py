"""Projects that are moved or copied, and folders that go offline."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from makers import noise, tree, write
from seeds import generator, write_phantoms

import featurekit as fk

NAMES = ["a/1.png", "a/2.png", "b/3.png"]
CARRY = pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])


def label(folder, labels):
    rows = [f"{name},{label}\n" for name, label in zip(NAMES, labels, strict=True)]
    (folder / "t.csv").write_text("file,label\n" + "".join(rows))
    return folder / "t.csv"


def project(folder, images="images", store="store"):
    folder.mkdir()
    store = fk.open(folder / store)
    store.add(tree(folder / images, *NAMES), labels=label(folder, "xxy"))
    fk.extract(None, "pixels", store=store)
    return store


def forget_homes(store):
    """Leave the records as 0.2.0 wrote them."""
    for path in store.archive.segments():
        with h5py.File(path, "r+") as file:
            file.pop("home", None)


@CARRY
@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(("images", "store"), [("images", "store"), (".", "store"), ("data/raw", "out/store")])
def test_a_project_follows_its_own_images_and_table(tmp_path, carry, old, images, store):
    original = project(tmp_path / "first", images, store)
    if old:
        forget_homes(original)
    carry(tmp_path / "first", new := tmp_path / "deeper/second")
    label(new, "yxx")
    moved = fk.open(new / store)
    assert moved.load("pixels").y.tolist() == list("yxx")
    assert Path(moved.add(new / images).root) == new / images
    assert carry is shutil.move or original.dataset().labels == list("xxy")


def test_a_copy_is_followed_though_its_classes_were_renamed(tmp_path):
    fk.open(tmp_path / "first/store").add(tree(tmp_path / "first/images", "a/1.png"))
    new = shutil.copytree(tmp_path / "first", tmp_path / "second")
    (new / "images/a").rename(new / "images/b")
    assert fk.open(new / "store").dataset().labels == ["b"]


@CARRY
def test_a_table_is_followed_though_the_images_lie_elsewhere(tmp_path, carry):
    project(tmp_path / "first", images=tmp_path / "shared")
    carry(tmp_path / "first", new := tmp_path / "deeper/second")
    assert fk.open(new / "store").dataset().options.labels == [str(new / "t.csv")]
    label(new, "yxx")
    assert fk.open(new / "store").dataset().labels == list("yxx")


@pytest.mark.parametrize("old", [False, True])
def test_a_store_moved_alone_finds_its_folder_and_can_move_on_with_it(tmp_path, old):
    store = project(tmp_path / "first")
    if old:
        forget_homes(store)
    store = fk.open(shutil.move(store.path, tmp_path / "store"))
    assert store.dataset().root == str(tmp_path / "first/images")
    fk.extract(None, "pixels", store=store)
    for name in ("first", "store"):
        shutil.move(tmp_path / name, tmp_path / "both" / name)
    assert fk.open(tmp_path / "both/store").dataset().root == str(tmp_path / "both/first/images")


def test_namesakes_beside_a_store_moved_alone_are_not_taken_silently(tmp_path):
    store = project(tmp_path / "first")
    for number, name in enumerate(NAMES):
        write(tmp_path / "other/images" / name, noise(number))
    store = fk.open(shutil.move(store.path, tmp_path / "other/store"))
    with pytest.warns(fk.FeaturekitWarning, match="holds other images"):
        assert store.dataset().root == str(tmp_path / "first/images")
    shutil.rmtree(tmp_path / "other/images")
    label(tmp_path / "other", "zzz")
    with pytest.warns(fk.FeaturekitWarning, match=r"now reads .*t\.csv instead of"):
        store.dataset()


def test_an_old_store_is_not_drawn_to_a_copy_of_its_images(tmp_path):
    project(tmp_path / "first")
    shutil.copytree(tmp_path / "first/images", tmp_path / "second/images")
    store = fk.open(tmp_path / "second/store")
    store.add(tmp_path / "first/images")
    forget_homes(store)
    assert store.dataset().root == str(tmp_path / "first/images")


@pytest.mark.parametrize(("carry", "old"), [(shutil.move, False), (shutil.move, True), (shutil.copytree, False)])
def test_a_file_in_a_spec_moves_with_the_project(tmp_path, carry, old):
    first, second = tmp_path / "first", tmp_path / "my copy, 2"
    write_phantoms(first / "images", 4, size=64)
    np.save(first / "f.npy", generator().normal(size=(3, 3, 4)))
    store = fk.open(first / "store")
    fk.extract(first / "images", f"bsif:size=32,filters={first / 'f.npy'}", store=store)
    fk.bench(store, classifiers="softmax", folds=2, control=False)
    if old:
        forget_homes(store)
    carry(first, second)
    moved, spec = fk.open(second / "store"), f"bsif:size=32,filters={second / 'f.npy'}"
    assert [(each["spec"], each["current"]) for each in moved.info()["features"]] == [(spec, True)]
    assert list(moved.last_run().sets) == [spec]
    assert fk.fit(moved, features=spec).classes == list(moved.dataset().class_counts())


@pytest.mark.parametrize("gone", ["images", "t.csv"])
@pytest.mark.parametrize("command", ["info", "gc", "audit"])
def test_a_command_says_once_that_the_record_stands_in(tmp_path, cli, gone, command):
    store = project(tmp_path / "first")
    (tmp_path / "first" / gone).rename(tmp_path / "away")
    assert cli(command, "--store", store.path).stderr.count(f"{gone} cannot be reached") == 1


def behind_a_link(path, far):
    path.symlink_to(path.rename(far))
    return lambda: far.rename(far.with_name("away"))


def behind_a_mount(path, far):
    def unmount():
        path.rename(far)
        path.mkdir()
        os.utime(path, (0, 0))

    return unmount


@pytest.mark.parametrize(
    ("place", "prepare"),
    [
        *((place, prepare) for place in ("b", "b/p", "masks") for prepare in (behind_a_link, behind_a_mount)),
        ("b/p/2.png", behind_a_link),
    ],
)
def test_files_that_are_offline_are_not_taken_for_deleted(tmp_path, place, prepare):
    root = tree(tmp_path / "in", "a/1.png", "b/p/2.png", "c/3.png")
    for name in "1234":
        write(root / f"masks/{name}.png", np.pad(np.full((8, 8), 255, np.uint8), 8))
    disconnect = prepare(root / place, tmp_path / "far")
    store = fk.open(tmp_path / "store")
    store.add(root)
    before = store.dataset()
    fk.extract(None, "pixels", store=store)
    disconnect()
    write(root / "c/4.png")
    with pytest.warns(fk.FeaturekitWarning, match=f"{place}, which cannot be reached") as said:
        after, tidied, _ = store.add(root), store.gc(), fk.extract(None, "pixels", store=store)
    assert len(said) == 3
    assert (after.ids, after.mask_keys[:3], tidied.rows) == ([*before.ids, "c/4.png"], before.mask_keys, 0)


def test_deleted_files_and_links_are_gone_and_a_broken_link_is_named(tmp_path):
    root, store = tree(tmp_path / "in", *NAMES, "c/4.png"), fk.open(tmp_path / "store")
    behind_a_link(root / "c", tmp_path / "far")
    store.add(root)
    (root / "b/3.png").unlink()
    (root / "c").unlink()
    assert store.dataset().ids == NAMES[:2]
    (root / "d").symlink_to(tmp_path / "nowhere")
    with pytest.warns(fk.FeaturekitWarning, match="a broken link in .*: d$"):
        assert store.add(root).ids == NAMES[:2]
