import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial import distance
from seeds import generator

from featurekit.support.errors import FeaturekitError
from featurekit.training.pairs import TEST, TRAIN, VALIDATION, MaskedFolder, dice, read_pairs, split_pairs


def source(root):
    return MaskedFolder(root / "images", root / "masks")


@pytest.fixture(scope="module")
def pairs(drawn):
    return read_pairs([source(drawn)], [drawn / "table.csv"])


@pytest.fixture
def copied(drawn, tmp_path):
    return shutil.copytree(drawn, tmp_path / "copied")


def test_dice_agrees_with_scipy():
    first, second = generator(0).random((2, 500)) > 0.6
    assert dice(first, second) == pytest.approx(1 - distance.dice(first, second))
    assert dice(first & False, second & False) == 1


def test_rows_are_excluded_whatever_the_case(drawn):
    kept = read_pairs([source(drawn)], [drawn / "table.csv"], exclude=[("Licence", "CLOSED")])
    assert [pair.patient for pair in kept] == [f"p{number // 2}" for number in range(18)]


def test_each_table_speaks_for_the_images_beside_it(drawn, copied):
    (copied / "table.csv").write_text((drawn / "table.csv").read_text().replace(".png,p", ".png,q"))
    both = read_pairs([source(drawn), source(copied)], [drawn / "table.csv", copied / "table.csv"])
    assert "".join(pair.patient[0] for pair in both) == "p" * 20 + "q" * 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": [("licence", "clsoed")]}, "--exclude licence=clsoed matches no image"),
        ({"exclude": [("license", "closed")]}, "--exclude license=closed matches no image"),
        ({"exclude": [("licence", "closed"), ("licence", "open")]}, "leaves no image"),
        ({"group_column": "who"}, "no column 'who'; give --group-column one of file, patient_id"),
    ],
)
def test_mistakes_in_options_are_named(drawn, options, message):
    with pytest.raises(FeaturekitError, match=message):
        read_pairs([source(drawn)], [drawn / "table.csv"], **options)


def test_an_image_without_a_row_is_refused(copied):
    (copied / "table.csv").write_text("file,patient_id\n0_0,p0\n")
    with pytest.raises(FeaturekitError, match=r"0_1\.png is in no table"):
        read_pairs([source(copied)], [copied / "table.csv"])


def test_a_mask_of_another_shape_is_named(copied):
    cv2.imwrite(copied / "masks" / "3_0_mask.png", np.eye(40, 90, dtype=np.uint8))
    with pytest.raises(FeaturekitError, match=r"3_0_mask\.png: its mask is 90×40"):
        read_pairs([source(copied)])


@pytest.mark.parametrize("seed", range(3))
def test_a_patient_stays_on_one_side(pairs, seed):
    roles = split_pairs(pairs, validation=0.1, test=0.2, seed=seed)
    assert np.array_equal(roles[::2], roles[1::2])
    assert [(roles == role).sum() for role in (TRAIN, VALIDATION, TEST)] == [14, 2, 4]


def test_the_seed_picks_the_patients(pairs):
    first, second = (split_pairs(pairs, validation=0.1, test=0.2, seed=seed) for seed in (0, 1))
    assert not np.array_equal(first, second)


def test_a_copy_of_a_held_out_image_is_held_out_under_any_name(pairs):
    alone = split_pairs(pairs, validation=0.1, test=0.2, seed=0)
    original = pairs[alone.argmax()]
    brighter = (255 * (original.image / 255) ** 0.7).astype(np.uint8)
    trained = pairs[alone.argmin()]
    copy = replace(original, key="another", patient=trained.patient, image=brighter)
    roles = split_pairs([*pairs, copy], validation=0.1, test=0.2, seed=0)
    assert roles[-1] == roles[alone.argmin()] == TEST


def test_one_patient_is_too_few(pairs):
    with pytest.raises(FeaturekitError, match=r"too few distinct patients \(1\)"):
        split_pairs(pairs[:2], validation=0.1, test=0, seed=0)
