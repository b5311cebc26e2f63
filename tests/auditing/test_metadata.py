import re

import cv2
import numpy as np
import pytest
from seeds import generator

from featurekit.auditing.metadata_baselines import as_features, is_id, is_label


def concerns(findings):
    return {name: finding.severity for name, finding in findings.items() if finding.severity in ("problem", "caution")}


def test_noise_ids_and_the_label_again_raise_no_concern(with_columns):
    random = generator(0)
    findings = with_columns(
        **{f"noise{number}": random.integers(2 + number, size=30).repeat(2) for number in range(20)},
        serial=range(60),
        accession=[f"A{row // 2}" for row in range(60)],
        code=np.repeat([7, 8, 9], 20),
        clear=np.repeat([1, 0, 0], 20),
        note=lambda table: table["label"] + random.choice([", mild", ", severe"], 60),
        site=["north", "north", "south", "south"] * 15,
    )
    assert concerns(findings) == {}
    assert (
        "Columns skipped because they repeat the label: code, clear, note. "
        "Columns skipped because they are identifiers: serial, accession." in findings["skipped-columns"].text
    )
    assert findings["source"].estimate.score < 0.5


def test_telling_columns_are_named_and_graded(with_columns):
    random = generator(0)
    findings = with_columns(
        scanner=np.repeat(["a", "b", "c"], 20),
        age=np.repeat([5, 40, 70], 20) + random.integers(5, size=60),
        fever=np.repeat([36.5, 38.5, 40.5], 20) + random.random(60).round(3),
        sex=random.choice(["f", "m"], 30).repeat(2),
    )
    assert concerns(findings) == {"column/scanner": "problem", "column/age": "problem", "column/fever": "caution"}
    assert findings["column/scanner"].estimate.score == 1
    assert re.fullmatch(
        r"The balanced accuracy of each, where chance is 0.333: sex 0\.\d+ \(95% interval .*\)\.",
        findings["column"].text,
    )


def test_a_class_with_its_own_sources_is_named(with_columns):
    findings = with_columns(source=["a"] * 10 + ["b"] * 10 + ["c"] * 40)
    assert concerns(findings) == {"own-sources": "problem", "source": "problem"}
    assert "'clear' comes from a, b" in findings["own-sources"].text
    assert "consolidation" not in findings["own-sources"].text
    assert findings["source"].estimate.score == pytest.approx(2 / 3, abs=0.1)


def test_a_blank_source_is_not_another_source(with_columns):
    assert with_columns(source=["a"] * 20 + [""] * 40)["own-sources"].severity == "not checked"


def test_a_class_saved_in_colour_is_found(folder, audit_of):
    for path in folder.glob("clear/*"):
        cv2.imwrite(str(path), cv2.imread(str(path), cv2.IMREAD_COLOR))
    findings = audit_of(folder, labels=folder / "labels.csv")
    assert findings["file-property/mode"].severity == "problem"
    assert "file-property/size" not in findings


def test_numbers_keep_their_order_and_other_values_are_categories():
    features = as_features(["10", "9,5", "", "tall", "1e999"])
    assert features[:, 0].tolist() == [1, 0, -1, -1, -1]
    np.testing.assert_array_equal(features[:, 1:], np.eye(5)[:, 2:])


def test_a_rare_value_is_no_id_and_a_site_is_never_the_label():
    assert not is_id(["x"] + [""] * 9, range(10))
    labels = ["covid", "covid", "normal", "normal"]
    assert not is_label("HospitalName", ["covid ward", "covid ward", "normal ward", "normal ward"], labels)
    assert is_label("Finding Labels", ["a", "b", "c", "c"], labels)
    assert not is_label("stage", ["1", "2", "1", "2"], labels)
