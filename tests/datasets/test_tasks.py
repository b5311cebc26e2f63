"""Tasks, findings, numbers and typed columns."""

import json

import numpy as np
import pytest
from makers import tree
from seeds import generator

import featurekit as fk
from featurekit.datasets.labels.retargeting import finding_labels, finding_matrix, retarget
from featurekit.datasets.tables.columns import band_order, bands, column, find_column, numbers

SCORES = [str(score) for score in range(12)]
LISTS = ["Mass|Edema", "edema", "Edema", "no finding", "Mass | Hernia", ""]
CELLS = {"Edema": ["1.0", "", "-1.0", "0", ""], "Big Heart": ["", "TRUE", "no", "0.0", ""], "Hernia": [*"0000", ""]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tree(tmp_path_factory.mktemp("tasks") / "images", *(f"{row:02}.png" for row in range(14)))


@pytest.fixture
def add(folder, tmp_path):
    def add(columns, files=None, **options):
        columns = columns if isinstance(columns, dict) else {"label": columns}
        rows = list(zip(*columns.values(), strict=True))
        lines = [[f"{at:02}.png", *row] for at, row in zip(files or range(len(rows)), rows, strict=True)]
        (tmp_path / "t.tsv").write_text("\n".join(map("\t".join, [["file", *columns], *lines])))
        return fk.open(folder.parent / "store").add(folder, labels=tmp_path / "t.tsv", replace=True, jobs=1, **options)

    return add


@pytest.mark.parametrize(
    ("labels", "task", "positive"),
    [
        (["tb", "tb", "Normal"], "binary", "tb"),
        (["1.0", "1.0", "0"], "binary", "1.0"),
        (["COVID", "COVID", "nonCOVID"], "binary", "COVID"),
        (["not normal", "not normal", "normal"], "binary", "not normal"),
        (["nodule", "nodule", "No Finding"], "binary", "nodule"),
        (["viral", "viral", "bacterial"], "binary", "bacterial"),
        (["0", "1", "2"], "multiclass", ""),
        (["a;b", "a", "b"], "multiclass", ""),
        (SCORES, "regression", ""),
        (LISTS, "multilabel", ""),
    ],
)
def test_the_task_is_worked_out_and_a_subset_keeps_it(add, labels, task, positive):
    dataset = add(labels)
    assert (dataset.task, dataset.positive) == (task, positive)
    assert dataset.summary()["positive_is_guessed"] == (positive == "bacterial")
    part = dataset.subset([1]).subset([0])
    assert (part.task, part.positive, part.findings) == (task, positive, dataset.findings)


def test_lists_of_findings(add):
    expected = ["Edema|Mass", "Edema", "Edema", "No Finding", "Hernia|Mass", ""]
    dataset = add(LISTS)
    assert (dataset.labels, dataset.class_counts()) == (expected, {"Edema": 3, "Hernia": 1, "Mass": 2})
    for separator in ";,":
        assert add([label.replace("|", separator) for label in LISTS], task="multilabel").labels == expected
    assert add(["['a', 'b']", "['normal']"], task="multilabel").labels == ["a|b", "No Finding"]
    assert add(["a", "b", "b"], files=[0, 0, 1], task="multilabel").labels == ["a|b", "b"]
    assert add(LISTS, task="multiclass").labels[0] == "Mass|Edema"
    mapped = add(LISTS, map={"Edema": "", "Hernia": "Gap", "": "Gap"})
    assert mapped.labels == ["Mass", "No Finding", "No Finding", "No Finding", "Gap|Mass", "Gap"]
    assert add(LISTS, where="label=mass").labels == add(LISTS, where="Mass=1").labels == ["Edema|Mass", "Hernia|Mass"]
    assert add(LISTS, where="label=Edema,No Finding").labels == ["Edema", "Edema", "No Finding"]
    assert add(LISTS, positive="mass").labels == ["Mass", "not Mass", "not Mass", "not Mass", "Mass", ""]


def test_a_column_for_each_finding(add):
    names = ["edema", "big_heart", "Hernia"]
    dataset = add(CELLS, label_column=names, map="-1=")
    assert dataset.labels == ["Edema|Big Heart?", "Big Heart|Edema?", "Edema?", "No Finding", ""]
    assert (dataset.task, dataset.findings) == ("multilabel", ["Big Heart", "Edema", "Hernia"])
    assert not dataset.columns.keys() & CELLS.keys()
    filled = add(CELLS, label_column=names, map=["=0", "-1=", "Big Heart=Cardiomegaly"], where="Edema=1,0")
    assert (filled.task, filled.labels) == ("multilabel", ["Edema", "Cardiomegaly", "No Finding", "No Finding"])
    with pytest.raises(fk.FeaturekitError, match=r"'Edema', t.tsv, line 4.*'-1.0'.*--map '-1='"):
        add(CELLS, label_column=names)
    clear = {"a": ["", "1"], "b": ["", ""], "No Finding": ["1", ""]}
    assert add(clear, label_column=list(clear)).labels == ["No Finding", "a|b?"]


def test_readers_vote_on_each_finding_and_average_their_numbers(add):
    votes = {"a": [*"11010"], "b": [*"01100"]}
    assert add(votes, files=[0, 0, 0, 1, 1], label_column=["a", "b"], vote=True).labels == ["a|b", "a?"]
    assert add(SCORES, files=[0, *range(11)], vote=True).labels[:2] == ["0.5", "2"]


def test_numbers_as_labels(add):
    dataset = add(["1,5", "2", "n/a", "0,25", "\N{MINUS SIGN}3,0", "1.200,5"])
    assert dataset.labels == ["1.5", "2", "", "0.25", "-3", "1200.5"]
    assert dataset.summary()["range"] == {"min": -3, "median": 1.5, "max": 1200.5}
    assert add(["0", "1", "2"], task="regression").task == "regression"
    with pytest.raises(fk.FeaturekitError, match=r"t.tsv, line 14.*'severe'.*not a number"):
        add([*SCORES, "severe"])
    assert add([*SCORES, "severe"], map="severe=").task == "regression"


def test_options_that_cannot_hold_are_explained(add):
    for options, message in [
        ({"task": "binary"}, "give --positive"),
        ({"positive": "d"}, "choose from a, b, c"),
        ({"task": "regression"}, "'a' is not a number"),
        ({"task": "multilabel", "positive": "a"}, "cannot be used with"),
        ({"task": "multi-label"}, "did you mean 'multilabel'"),
    ]:
        with pytest.raises(fk.FeaturekitError, match=message):
            add(["a", "b", "c"], **options)


def test_add_says_which_task_it_took_and_remembers_a_choice(add, folder, cli):
    def again(*options):
        return cli("add", folder, "--store", folder.parent / "store", *options).stdout

    add(["viral", "viral", "bacterial"])
    assert "binary; 'bacterial' is positive, because it is the rarer class" in again()
    again("--positive", "VIRAL")
    assert json.loads(again("--json"))["positive"] == "viral"
    assert "task       multiclass" in again("--task", "multiclass")
    add(SCORES)
    assert "0 to 11, median 5.5" in again()
    add(CELLS, label_column="Edema")
    assert "Edema 1, Hernia 0" in again("--label-column", "Edema", "--label-column", "Hernia", "--map", "-1=")


def test_matrices_and_labels_are_inverses():
    matrix = generator(0).choice([0, 1, np.nan], (200, 3)).astype(np.float32)
    names = ["b", "a c", "d"]
    again = finding_matrix(finding_labels(matrix, names), names)
    np.testing.assert_array_equal(again, matrix, strict=True)
    assert finding_matrix([], names).shape == (0, 3)


def test_another_target(add):
    labels = ["a|b", "b|a?", "No Finding", "", "a?"]
    dataset = add({"label": labels, "Patient Age": ["058Y", "1.5", "2", "3", ""], "ward": [*"xyzx", "NA"]})
    for target, positive, expected in [
        ("A", None, ("binary", "a", ["a", "", "not a", "", ""])),
        ("no finding", None, ("binary", "No Finding", ["not No Finding", "not No Finding", "No Finding", "", ""])),
        ("age", None, ("regression", "", ["58", "1.5", "2", "3", ""])),
        ("ward", None, ("multiclass", "", [*"xyzx", ""])),
        ("ward", "Y", ("binary", "y", ["not y", "y", "not y", "not y", ""])),
    ]:
        other = retarget(dataset, target, positive)
        assert (other.task, other.positive, other.labels) == expected
        assert (other.ids, other.groups, other.findings) == (dataset.ids, dataset.groups, [])
    with pytest.raises(fk.SpecError, match=r"a, b, No Finding.*Patient Age, ward"):
        retarget(dataset, "c")


def test_columns_are_found_by_their_meaning(add):
    dataset = add({"label": [*"aba"], "Patient Gender": ["male", "F", "n/a"], "View Position": ["PA", "pa", "AP"]})
    assert column(dataset, "sex") == ["M", "F", ""]
    assert [find_column(dataset, name) for name in ("view", "width", "age")] == ["View Position", "file:width", None]
    with pytest.raises(fk.SpecError, match="no column 'age'; its columns are Patient Gender"):
        column(dataset, "age")


def test_bands_hold_their_values_and_sort():
    assert bands(["PA", "pa", "PA", "NA", "AP"]) == ["PA", "PA", "PA", "unknown", "AP"]
    assert band_order(["10", "unknown", "9"]) == ["9", "10", "unknown"]
    assert numbers(["", "n/a"]) is None
    rng = generator(0)
    samples = [rng.integers(1, 95, 300), rng.normal(0, 1e-3, 300), rng.lognormal(9, 2, 300), np.r_[[0] * 300, :9]]
    for sample in samples:
        names = np.array(bands(list(map(str, sample))))
        order = band_order(names)
        assert len(order) in (3, 4)
        assert list(dict.fromkeys(names[np.argsort(sample)])) == order
        for name in order[1:]:
            assert sample[names == name].min() >= float(name.split()[0]) > sample[names == order[0]].max()


def test_findings_as_numpy_writes_them_above_a_row_of_totals(add):
    cells = {"a": ["1.00e+00", "-1.00e+00", "0.00e+00", "7"], "b": ["0", "1", "0", "5"]}
    dataset = add(cells, files=[0, 1, 2, "Total"], label_column=["a", "b"], map="-1=")
    assert dataset.labels == ["a", "b|a?", "No Finding"]
