"""Imagefolder tables, tables with types or without a header, and labels that are spelt in several ways."""

import re
from itertools import combinations

import pandas as pd
import pytest
from makers import tree

import featurekit as fk
from featurekit.datasets.dataset import Options
from featurekit.datasets.labels.annotation import annotate
from featurekit.datasets.labels.selection import map_labels

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
}
IDS = [f"scan{number:02}.png" for number in range(70)]


def read(tmp_path, rows, name="t.csv", **options):
    (tmp_path / name).write_text("\n".join(rows), "utf-8")
    return annotate(IDS, Options(labels=[str(tmp_path / name)], **options))


def imagefolder(root, suffix):
    """Both splits have `0.png`, and the test table has a row for a file that only the training folder holds."""
    tree(root, "train/0.png", "train/1.png", "train/2.png", "test/0.png")
    rows = {"train": [("0.png", 0, "007"), ("1.png", 1, "8"), ("2.png", None, "8")]}
    rows["test"] = [("0.png", 1, "9"), ("2.png", 0, "9")]
    for split, cells in rows.items():
        frame = pd.DataFrame(cells, columns=["file_name", "label", "patient_id"])
        WRITERS[suffix](frame.astype({"label": "Int64"}), root / split / f"metadata.{suffix}")
    return root


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("given", [False, True])
def test_an_imagefolders_names_are_relative_to_each_split(tmp_path, suffix, given):
    root = imagefolder(tmp_path / "in", suffix)
    dataset = fk.open(tmp_path / "store").add(root, labels=sorted(root.glob("*/metadata.*")) if given else None)
    assert list(zip(dataset.ids, dataset.labels, dataset.patients, dataset.splits, strict=True)) == [
        ("test/0.png", "1", "9", "test"),
        ("train/0.png", "0", "007", "train"),
        ("train/1.png", "1", "8", "train"),
        ("train/2.png", "", "8", "train"),
    ]
    assert (dataset.log.unmatched_rows, dataset.left_out) == (["2.png"], {})


def test_a_change_to_a_found_table_is_seen(tmp_path):
    root = imagefolder(tmp_path / "in", "csv")
    store = fk.open(tmp_path / "store")
    store.add(root)
    (root / "test/metadata.csv").write_text("file_name,label\n0.png,0\n")
    assert store.dataset().labels[0] == "0"
    (root / "test/metadata.csv").write_text('file_name,label\n0.png,"0\n1.png,1\n')
    with pytest.raises(fk.FeaturekitError, match=r"metadata\.csv, line 2"):
        store.dataset()
    assert not any(store.add(root, label_column="folders").labels)


def test_class_folders_come_before_a_found_table(tmp_path):
    root = tree(tmp_path / "in", "ill/a.png", "well/b.png")
    (root / "metadata.csv").write_text("file_name,grade\nill/a.png,high\nwell/b.png,low\n")
    store = fk.open(tmp_path / "store")
    assert store.add(root).labels == ["ill", "well"]
    assert store.add(root, label_column="grade").labels == ["high", "low"]


def test_lists_in_json_lines_are_findings(tmp_path):
    rows = ['{"file": "scan00.png", "labels": ["Mass", "Edema"]}', "", '{"file": "scan01.png", "labels": []}']
    notes = read(tmp_path, [*rows, '{"file": "scan02.png"}'], "t.jsonl")
    assert notes.columns["label"] == ["Edema|Mass", "No Finding", ""]


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("t.jsonl", ['{"file": "scan00.png"}', '{"file": '], "line 2 is not valid JSON"),
        ("t.jsonl", [], "no rows"),
        ("t.jsonl", ["[1]"], "line 1 is not a JSON object"),
        ("t.parquet", ["PAR1 cut short"], "not a complete Parquet file"),
    ],
)
def test_a_damaged_typed_table_is_a_clear_error(tmp_path, name, rows, message):
    with pytest.raises(fk.FeaturekitError, match=message):
        read(tmp_path, rows, name)


@pytest.mark.parametrize("suffix", [".png", ""])
@pytest.mark.parametrize("row", ["{name},{label}", "p{at},{name},{label}", "{sex},{name},{split},{label},{at}"])
def test_the_option_that_the_error_names_reads_a_table_without_a_header(tmp_path, row, suffix):
    labels = [("clear", "tb", "other")[at % 3] for at in range(len(IDS))]
    rows = [
        row.format(at=at, name=name[:-4] + suffix, label=labels[at], sex="MF"[at % 2], split=("train", "test")[at % 2])
        for at, name in enumerate(IDS)
    ]
    with pytest.raises(fk.FeaturekitError, match="no header row") as error:
        read(tmp_path, rows)
    [number] = re.findall(r"--label-column (\d)", str(error.value))
    notes = read(tmp_path, rows, label_column=number)
    assert (notes.ids, notes.columns["label"]) == (IDS, labels)


@pytest.mark.parametrize("task", [None, "multiclass"])
def test_file_names_are_never_classes(tmp_path, task):
    rows = [f"p{at},{name},{'ab'[at % 2]}" for at, name in enumerate(IDS)]
    with pytest.raises(fk.FeaturekitError, match=r"'2' has 70 different values in 70 rows.*--label-column 3"):
        read(tmp_path, rows, label_column="2", task=task)


def test_a_stored_dataset_whose_labels_are_free_text_still_opens(tmp_path):
    root = tree(tmp_path / "in", *IDS[:4])
    table = tmp_path / "t.csv"
    table.write_text("\n".join(["file,label", *(f"{name},a" for name in IDS[:4])]))
    store = fk.open(tmp_path / "store")
    store.add(root, labels=table)
    table.write_text("\n".join(["file,label", *(f"{name},the lungs are clear in {name}" for name in IDS[:4])]))
    with pytest.warns(fk.FeaturekitWarning, match="cannot be classes"):
        assert len(store.dataset()) == 4
    with pytest.raises(fk.FeaturekitError, match="cannot be classes"):
        store.add(root, labels=table, name="new")


def test_measurements_and_many_real_classes_are_still_labels(tmp_path):
    for label in (lambda at: f"{at}.5", lambda at: f"class {at % 30}"):
        notes = read(tmp_path, ["file,label", *(f"{name},{label(at)}" for at, name in enumerate(IDS))])
        assert notes.columns["label"] == list(map(label, range(len(IDS))))


def test_a_column_for_each_class_may_have_a_blank_and_a_row_of_totals(tmp_path):
    rows = ["id,A,B,C", "scan00_image,1,0,0", "scan01_image,0,0,1", "scan02_image,0,1,0", "scan03_image,,,"]
    assert read(tmp_path, [*rows, "scan04_image,1,0,0", "Total,2,1,1"]).columns["label"] == ["A", "C", "B", "", "A"]


def test_many_lists_with_semicolons_are_findings(tmp_path):
    lists = list(combinations("ABCDEFGH", 4))
    rows = ["file,label", *(f"{name},{';'.join(lists[at])}" for at, name in enumerate(IDS))]
    assert read(tmp_path, rows).columns["label"] == ["|".join(names) for names in lists]
    assert read(tmp_path, rows, positive="A").columns["label"] == ["A" if "A" in names else "not A" for names in lists]
    assert read(tmp_path, rows, map=["A;B;C;D=x", "*=y"]).columns["label"] == ["x"] + ["y"] * 69


def test_final_punctuation_and_full_width_letters_make_no_new_class():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "Normal")
    labels = ["Normal.", "Normal.", wide, "Normal", "TB;", "TB", "TB?", "TB+", "肺炎。", "肺炎"]
    assert map_labels(labels, []) == ["Normal"] * 4 + ["TB", "TB", "TB?", "TB+", "肺炎", "肺炎"]
    assert map_labels(labels, ["normal=0"])[:4] == ["0"] * 4


@pytest.mark.parametrize(
    ("labels", "rules", "expected"),
    [
        (["-1", "5 2", "9 1", ""], ["*=ill"], ["-1", "ill", "ill", ""]),
        (["-1", "5 2", "NA"], ["-1=well", "*=ill"], ["well", "ill", ""]),
        (["normal", "tb", "covid"], ["tb=tb", "*=other"], ["other", "tb", "other"]),
        (["", "5 2"], ["=well", "*=ill"], ["well", "ill"]),
        (["*", "**"], ["*=mild"], ["mild", "**"]),
    ],
)
def test_a_star_stands_for_every_other_value(labels, rules, expected):
    assert map_labels(labels, rules) == expected


@pytest.mark.parametrize(
    ("rules", "message"),
    [(["*=ill"], "would leave only one class"), (["2=1", "*=0"], "would also rename '1'.*--map '1=1'")],
)
def test_an_unclear_star_is_refused(rules, message):
    with pytest.raises(fk.FeaturekitError, match=message):
        map_labels(["1", "2", "3"], rules)


@pytest.mark.parametrize("options", [{}, {"map": ["absent=x"]}, {"task": "regression"}, {"split_column": "label"}])
def test_errors_cut_long_values(tmp_path, options):
    with pytest.raises(fk.FeaturekitError) as error:
        read(tmp_path, ["file,label", f"scan00,{'a' * 3000}", f"scan00,{'b' * 3000}"], **options)
    assert len(str(error.value)) < 400 + len(str(tmp_path))
