"""The image check in a dataset, from `add` to the report."""

import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from makers import noise, write
from seeds import draw_phantom

import featurekit as fk
from featurekit.api import extract, workflow
from featurekit.datasets import scanning
from featurekit.images.image_check import Picture, are_general

SPECS = ["pixels:size=8", "pixels:size=8,mask=provided"]


def chest(number):
    """A phantom that is not square, and its mask."""
    phantom = draw_phantom(("clear", "consolidation")[number % 2], number, size=96)
    return phantom.image[:, 4:-4], phantom.lungs[:, 4:-4].astype(np.uint8) * 255


def chests(root, count, spoil=False):
    """With `spoil`, a/0.png is a turned negative, b/1.png is upside down, and a/form.png is no chest."""
    for number in range(count):
        image, mask = chest(number)
        if spoil and number < 2:
            image, mask = (np.rot90(each, number + 1) for each in (image if number else 255 - image, mask))
        write(root / "ab"[number % 2] / f"{number}.png", image)
        write(root / "ab"[number % 2] / f"{number}_mask.png", mask)
    if spoil:
        write(root / "a/form.png", noise(0, (64, 64)))
    return root


def test_corrected_films_and_their_masks_give_the_features_of_upright_ones(tmp_path, cli):
    clean, spoiled = fk.open(tmp_path / "clean-store"), fk.open(tmp_path / "store")
    fk.extract(chests(tmp_path / "clean", 6), SPECS, store=clean)
    printed = cli("add", chests(tmp_path / "in", 6, spoil=True), "--store", spoiled.path).stdout
    extracted = cli("extract", "-e", SPECS[0], "-e", SPECS[1], "--store", spoiled.path).stdout
    assert "corrected 2 images and excluded 1" in extracted
    for spec in SPECS:
        np.testing.assert_array_equal(spoiled.load(spec).X, clean.load(spec).X)
    assert "Corrected (1): a/0.png: turned 90° clockwise and inverted" in printed
    assert "Corrected (1): b/1.png: turned 180°" in printed
    assert "Left out (1): a/form.png: not a frontal chest radiograph" in printed


def test_one_pass_corrects_too_and_spends_nothing_on_what_is_left_out(tmp_path):
    root, once, twice = chests(tmp_path / "in", 6, spoil=True), fk.open(tmp_path / "once"), fk.open(tmp_path / "twice")
    [made] = fk.extract(root, SPECS[0], store=once, jobs=1).sets
    twice.add(root)
    fk.extract(None, SPECS[0], store=twice)
    np.testing.assert_array_equal(once.load(SPECS[0]).X, twice.load(SPECS[0]).X)
    [name] = once.archive.names("features")
    assert len(once.archive.rows("features", name).index().keys) == made.computed == 6


def test_as_is_is_remembered_until_it_is_taken_back(tmp_path, cli):
    add = ("add", chests(tmp_path / "in", 4, spoil=True), "--store", tmp_path / "store", "--json")
    summaries = [json.loads(cli(*add, *flags).stdout) for flags in (["--as-is"], [], ["--check"])]
    assert [(each["images"], len(each["corrected"])) for each in summaries] == [(5, 0), (5, 0), (4, 2)]


def test_a_store_from_before_the_check_extracts_only_the_corrected_images_again(tmp_path, monkeypatch):
    store = fk.open(tmp_path / "store")
    record = store.add(chests(tmp_path / "in", 6, spoil=True), as_is=True).to_record()
    fk.extract(None, SPECS[0], store=store)
    del record["dataset"]["picture_log"], record["dataset"]["options"]["as_is"]
    record["dataset"] |= {"format": 4, "snapshot": "earlier"}
    store.archive.shelf("datasets", "main").put(record)
    monkeypatch.delattr(scanning, "decode")  # the stored thumbnails are enough
    with pytest.raises(fk.FeaturekitError, match=r"2 of the 6 images.*a/0\.png"):
        store.load(SPECS[0])
    [made] = fk.extract(None, SPECS[0], store=store).sets
    assert (made.computed, made.cached) == (2, 4)


def test_corrected_thumbnails_survive_gc_and_are_made_again_if_lost(tmp_path):
    store = fk.open(tmp_path / "store")
    dataset = store.add(chests(tmp_path / "in", 4, spoil=True))
    thumbnails = scanning.thumbnail_rows(store.archive)
    before = thumbnails.take(dataset.keys)
    store.gc()
    np.testing.assert_array_equal(thumbnails.take(dataset.keys), before)
    thumbnails.clear()
    assert store.dataset().keys == dataset.keys
    np.testing.assert_array_equal(thumbnails.take(dataset.keys), before)


def test_a_doubtful_film_is_kept_and_noted(tmp_path, monkeypatch, cli):
    monkeypatch.setattr(scanning, "name_picture", lambda _: Picture("frontal", sure=False))
    printed = cli("add", chests(tmp_path / "in", 2), "--store", tmp_path / "store").stdout
    assert "Kept (2): a/0.png, b/1.png: the image check is not sure" in printed
    [check] = [each for each in fk.audit(tmp_path / "store").findings if each.kind == "doubtful-images"]
    assert check.files == ["a/0.png", "b/1.png"]


@pytest.mark.parametrize(
    ("frontal", "lateral", "other", "general"),
    [(9, 0, 1, False), (48, 50, 2, False), (1, 9, 0, True), (4, 0, 6, True), (0, 0, 1, True)],
)
def test_a_dataset_is_general_if_it_is_mostly_something_else(frontal, lateral, other, general):
    assert are_general(Counter(frontal=frontal, lateral=lateral, other=other)) == general


def test_the_audit_and_the_report_list_what_the_check_did(tmp_path):
    root, output = chests(tmp_path / "in", 12, spoil=True), tmp_path / "report.html"
    result = fk.run(root, store=tmp_path / "store", extractors=SPECS[0], classifiers="softmax", folds=2, output=output)
    files = {check.kind: check.files for check in result.audit.findings}
    assert (files["excluded-images"], files["corrected-images"]) == (["a/form.png"], ["a/0.png", "b/1.png"])
    page = output.read_text("utf-8")
    assert "1 image was turned 180°" in page
    assert "kept, but turned 90° clockwise and inverted" in page
    assert "1 file in which the image check found no frontal chest" in page
    assert "form.png" not in page


def test_run_takes_whole_images_of_a_general_dataset_and_says_nothing_of_lungs(tmp_path, monkeypatch, cli):
    monkeypatch.setattr(workflow, "EXTRACTORS", ["pixels:crop=lungs"])
    monkeypatch.setattr(extract, "GENERAL_EXTRACTOR", "pixels:size=4")
    monkeypatch.chdir(tmp_path)
    for number in range(20):
        write(tmp_path / "in" / "ab"[number % 2] / f"{number}.png", noise(number, (64, 64)) // (1 + number % 2))
    write(tmp_path / "in/a/chest.png", np.rot90(chest(0)[0]))
    printed = cli("run", "in", "--folds", 2).stdout
    store = fk.open()
    assert "general dataset" in printed
    assert (len(store.dataset()), store.dataset().corrected) == (21, {})
    assert (len(store.archive.names("features")), store.archive.names("masks")) == (1, [])
    assert len(store.load("pixels:size=4")) == 21
    page = re.sub(r"base64,[^\"]*", "", (tmp_path / "report.html").read_text("utf-8"))
    assert "lung" not in (printed + page).replace(str(tmp_path), "").lower()


def test_an_error_tells_of_a_class_that_the_check_left_out(tmp_path):
    for number in range(6):
        write(tmp_path / f"in/chest/{number}.png", chest(number)[0])
        write(tmp_path / f"in/other/{number // 2}.png", noise(number, (64, 64)))
    with pytest.raises(fk.FeaturekitError, match=r"left out 3 images.*--as-is"):
        fk.run(tmp_path / "in", store=tmp_path / "store", extractors=SPECS[0], output=tmp_path / "report.html")


def test_a_cohort_of_another_kind_is_a_problem(tmp_path):
    store = fk.open(tmp_path / "store")
    store.add(chests(tmp_path / "in", 8))
    for number in range(4):
        write(tmp_path / "other" / "ab"[number % 2] / f"{number}.png", noise(number, (64, 64)))
    store.add(tmp_path / "other", name="other")
    [cohort] = fk.audit(store, external="other", folds=2).cohorts
    assert [check.severity for check in cohort.findings if check.kind == "other-pictures"] == ["problem"]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("imagesTr/case_{}_0000.png", "labelsTr/case_{}.png"),
        ("scans/{}.png", "annotations/{}.png"),
        ("{}.png", "{}_seg.png"),
        ("x/{}.jpg", "y/gt_{}.png"),
    ],
)
def test_masks_are_paired_whatever_they_are_called(tmp_path, image, mask):
    for number in range(4):
        pixels, lungs = chest(number)
        write(tmp_path / "in" / image.format(number), pixels)
        write(tmp_path / "in" / mask.format(number), lungs // 255)
    store = fk.open(tmp_path / "store")
    dataset = store.add(tmp_path / "in")
    assert dataset.ids == [image.format(number) for number in range(4)]
    assert dataset.masks == [mask.format(number) for number in range(4)]
    assert len(set(dataset.labels)) == 1
    assert fk.extract(None, SPECS[1], store=store).sets[0].computed == 4
    (tmp_path / "in/notes.txt").touch()
    (tmp_path / "in" / image.format(0)).touch()
    assert replace(store.dataset(), cache=dataset.cache, left_out={}) == dataset


def test_masks_of_no_image_stop_and_ask(tmp_path):
    for number in range(4):
        write(tmp_path / f"in/a/{number}.png", chest(number)[0])
        write(tmp_path / f"in/b/{number + 10}.png", chest(number)[1])
    store = fk.open(tmp_path / "store")
    with pytest.raises(fk.FeaturekitError, match=r"4 files .* look like masks.*b/10\.png.*--as-is"):
        store.add(tmp_path / "in")
    assert len(store.add(tmp_path / "in", as_is=True)) == 8
