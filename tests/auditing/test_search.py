import cv2
import numpy as np
import pytest
from seeds import draw_phantom, generator

from featurekit.data import copies, neighbours
from featurekit.data.copies import SIDE, find_copies
from featurekit.data.prepare import prepare

CHANGES = {
    "jpeg": lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 0),
    "resize": lambda image: cv2.resize(image, (200, 150)),
    "crop": lambda image: image[6:-3, 2:-8],
    "gamma": lambda image: (image / np.float32(255)) ** 0.7,
    "text": lambda image: cv2.putText(image.copy(), "day 3", (4, 14), 0, 0.4, 255, 1),
}


@pytest.fixture(scope="module")
def chests():
    return [draw_phantom("clear", patient, size=128).image for patient in range(40)]


def thumbnails(images):
    return np.array([prepare(image, SIDE) for image in images])


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("count", [1, 40])
def test_changed_copies_are_found_and_nothing_else(chests, change, count):
    copied = range(min(count, 5))
    found = find_copies(thumbnails([*chests[:count], *(CHANGES[change](chests[at]) for at in copied)]), 1)
    assert [copy[:2] for copy in found] == [(at, count + at) for at in copied]


def test_a_split_keeps_only_pairs_across_it(chests):
    images = thumbnails([chests[0], CHANGES["jpeg"](chests[0]), *chests[1:], CHANGES["crop"](chests[1])])
    assert [copy[:2] for copy in find_copies(images, 1, split=20)] == [(2, 41)]


def test_jobs_do_not_change_the_result(chests):
    images = thumbnails([*chests, *map(CHANGES["crop"], chests)])
    assert find_copies(images, 1) == find_copies(images, 3) != []


def test_flat_noisy_and_lone_images_have_no_copies():
    noise = generator(0).integers(256, size=(20, SIDE, SIDE), dtype=np.uint8)
    for images in (noise, noise[:1], noise[:0], np.zeros_like(noise)):
        assert find_copies(images, 1) == []


@pytest.mark.parametrize("split", [0, 17])
def test_tiles_find_the_neighbours_that_a_full_sort_does(monkeypatch, split):
    monkeypatch.setattr(neighbours, "_ROWS", 7)
    monkeypatch.setattr(neighbours, "_COLUMNS", 11)
    signatures = generator(0).standard_normal((60, 6), np.float32)
    pairs = copies._candidates(signatures, split, 1)  # this normalises them
    match = signatures @ signatures.T
    np.fill_diagonal(match, -1)
    if split:
        match[:split, :split] = match[split:, split:] = -1
    nearest = [(row, column) for row in range(60) for column in np.argsort(-match[row])[:3]]
    assert set(map(tuple, pairs)) == {tuple(sorted(pair)) for pair in nearest if match[pair] > 0.6}
