import csv
import gzip
import io
import unicodedata
import zipfile
from collections import Counter

import openpyxl
import pandas as pd
import pytest
from makers import tree

import featurekit as fk
from featurekit.data.dataset import Options
from featurekit.data.labels import annotate

IDS = ["scans/09258248.png", "scans/3e461592.png", "scans/c.JPG", "scans/é.png"]
ROWS = [
    ["file", "label", "patient_id", "note"],
    ["scans/09258248.png", "sain", "007", "a, b"],
    ["scans/3e461592.png", "sain", "7", 'say "x"\nmore'],
    ["scans/c.JPG", "sévère", "", ""],
    ["scans/é.png", "", "1e5", ""],
]
EXPECTED = {"label": ["sain", "sain", "sévère", ""], "patient": ["007", "7", "", "1e5"]}


def text(rows=ROWS, **dialect):
    lines = io.StringIO()
    csv.writer(lines, **dialect).writerows(rows)
    return lines.getvalue()


def changed(column, change, rows=ROWS):
    return [rows[0], *([change(cell) if at == column else cell for at, cell in enumerate(row)] for row in rows[1:])]


def zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("t.csv", data)
        file.writestr("__MACOSX/._t.csv", "junk")
    return archive.getvalue()


def workbook(rows):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in [["Our study"], [], *rows]:
        sheet.append([7 if cell == "7" else cell or None for cell in row])
    book.save(data)
    return data.getvalue()


VARIANTS = {
    "plain.csv": text(),
    "bom.csv": text().encode("utf-8-sig"),
    "quoted-bom.csv": text(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "latin1.csv": text().encode("latin-1"),
    "unicode-text.txt": text(delimiter="\t").encode("utf-16"),
    "semicolons.csv": "sep=;\n" + text(delimiter=";"),
    "tabs.tsv": text(delimiter="\t", lineterminator="\n"),
    "old-mac.csv": text(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "title.csv": text(
        [["Labels", "", "", ""], ["file", "labels of 2026"], [], *ROWS[:3], ["", "", "", ""], *ROWS[3:], []]
    ),
    "spaces.csv": text([[" File ", "LABEL ", "Patient ID", "note"], *changed(1, " {}\xa0".format)[1:]]),
    "case.csv": text([*ROWS, ["scans/09258248.png", "SAIN", "007", ""]]),
    "trailing-columns.csv": text([[*row, "", ""] for row in ROWS]),
    "no-suffix.csv": text(changed(0, lambda name: name[:-4])),
    "no-folder.csv": text(changed(0, lambda name: name[6:])),
    "bare.csv": text(changed(0, lambda name: name[6:-4])),
    "other-suffix.csv": text(changed(0, lambda name: name[:-4] + ".dcm")),
    "windows.csv": text(changed(0, lambda name: "C:\\data\\" + name.replace("/", "\\").upper())),
    "decomposed.csv": unicodedata.normalize("NFD", text()),
    "missing-marks.csv": text(changed(2, lambda cell: cell or "unknown", changed(1, lambda cell: cell or "NA"))),
    "repeated.csv": text(ROWS + ROWS),
    "table.csv.gz": gzip.compress(text().encode()),
    "table.csv.zip": zipped(text()),
    "book.xlsx": workbook(ROWS),
}


@pytest.fixture
def read(tmp_path):
    def read(data, name="t.csv", ids=IDS, **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return annotate(list(ids), Options(labels=str(tmp_path / name), **options))

    return read


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_same_dataset(read, name):
    notes = read(VARIANTS[name], name)
    assert notes.ids == IDS
    assert {role: notes.columns[role] for role in EXPECTED} == EXPECTED
    assert notes.columns["note"][0] == "a, b"
    assert not notes.unmatched_rows


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (text([*ROWS, ["c", "sain", "", ""]]), r"c\.JPG has label 'sévère' on line 5 and 'sain' on line 7"),
        (text([*ROWS, ["c", "sévère", "p", ""]]), r"c\.JPG has patient '' on line 5 and 'p' on line 7"),
        (text(ROWS[1:]), "no header row"),
        ("", "no header row"),
        (text(ROWS[:1]), "names none of the images"),
        ("file,label\nnowhere.png,a\n", r"names none of the images \(column 'file' has nowhere.png"),
        ("file,label\nc,a,b\n", "line 2: 3 cells under 2 columns"),
        ('file,label\nc,"a\né,b\n', "line 2: a quotation mark is never closed"),
        ('file,label\nc,"a\né,"b"\n09258248,c\n', "line 2: a quotation mark is never closed"),
        ("file,label,Label\nc,a,b\n", "two columns named 'Label'"),
        ("file,class,diagnosis\nc,a,b\n", "class or diagnosis could be the label; choose with --label-column"),
        ("file,label,split\nc,a,train\né,a,holdout\n", "line 3: 'holdout' is no split"),
    ],
)
def test_bad_tables_name_the_cause(read, data, message):
    with pytest.raises(fk.FeaturekitError, match=message):
        read(data)


@pytest.mark.parametrize("name", ["t.xlsx", "t.zip", "t.csv.gz"])
def test_a_broken_container_is_a_clear_error(read, name):
    with pytest.raises(fk.FeaturekitError, match=f"cannot read the table .*{name}"):
        read(b"not what its name says", name)


@pytest.mark.parametrize("label", ["=肺炎|[a]", "é", "норма", "ü|ß"])
def test_utf8_is_never_taken_for_another_encoding(read, label):
    assert read(f"file,label\nc,{label}\n").columns["label"] == [label]


def test_names_that_serve_as_patients_are_not_kept(read):
    notes = read("file,Patient Name\nc,Sample^Canary\né,sample^canary\n", group_column="patient name")
    assert len(set(notes.columns["patient"]) - {""}) == 1
    assert "canary" not in repr(notes).lower()


def test_a_merged_cell_holds_for_each_of_its_rows(read):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in [["file", "patient"], ["09258248", "p"], ["3e461592", None], ["c", None]]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(data)
    assert read(data.getvalue(), "t.xlsx").columns["patient"] == ["p", "p", ""]


def test_a_row_never_labels_another_folders_namesake(read):
    ids = ["a/1.png", "b/1.png", "b/2.png", "b/3.png"]
    notes = read("file,label\na/1.png,x\nb/1.png,y\na/2.png,z\nb/3.png,y\nb/3.jpg,z\n", ids=ids)
    assert (notes.ids, notes.columns["label"]) == (["a/1.png", "b/1.png", "b/3.png"], ["x", "y", "y"])
    assert (notes.unmatched_rows, notes.left_out) == (["a/2.png", "b/3.jpg"], {"b/2.png": "no row in the table"})
    with pytest.raises(fk.FeaturekitError, match=r"line 2: '1.png' fits a/1.png, b/1.png"):
        read("file,label\n1.png,x\n", ids=ids)


def test_named_columns_where_and_map(read):
    table = 'pic,outcome,who,view\n09258248,"flu, severe",1,PA\n3e461592,Cold,1.0,pa\nc,none,2,AP\né,none,3,L\n'
    columns = {"file_column": "pic", "label_column": "Outcome", "group_column": "who"}
    notes = read(table, where=["view=PA,ap"], map=["flu, severe=ill", "cold=ill"], **columns)
    assert (notes.columns["label"], notes.columns["patient"]) == (["ill", "ill", "none"], ["1", "1", "2"])
    assert notes.left_out == {"scans/é.png": "not selected by --where"}
    assert read(table, where=["outcome=flu, severe"], **columns).ids == IDS[:1]
    assert read(table, where=["label=ill"], map=["cold=ill"], **columns).ids == IDS[1:2]
    for options, message in [
        ({"where": ["view=LAT"]}, "nothing has the value 'LAT'; the values are 'PA'"),
        ({"map": ["colds=ill"]}, "nothing has the value 'colds'"),
        ({"map": ["cold"]}, "write --map OLD=NEW"),
        ({"source_column": "ward"}, "no column 'ward'; its columns are pic, outcome"),
    ]:
        with pytest.raises(fk.FeaturekitError, match=message):
            read(table, **columns, **options)


def test_a_tiny_class_points_to_where_and_map(tmp_path, cli):
    root = tree(tmp_path / "in", *(f"{label}/{number}.png" for label in "ab" for number in range(5)), "rare/1.png")
    store = ("--store", tmp_path / "store")
    cli("extract", root, "-e", "pixels", *store)
    assert "the class 'rare' has 1" in (error := cli("bench", *store, code=1).stderr)
    assert "--where" in error
    assert "--map" in error
    assert "no such column" in cli("add", root, "--where", "colour=red", *store, code=1).stderr
    cli("add", root, "--where", "label=a,b", *store)
    cli("bench", "-c", "softmax", *store)


@pytest.mark.parametrize(
    ("name", "file", "label", "patient", "suffix"),
    [
        ("cohen_metadata.csv", "filename", "finding", "patientid", ""),
        ("figure1_metadata.csv", "patientid", "finding", "patientid", ".jpg"),
        ("hannover_data.csv", "image_id", None, "patient_id", ".png"),
        ("nih_sample_labels.csv", "Image Index", "Finding Labels", "Patient ID", ""),
        ("kaggle_stage_2_train_labels.csv.zip", "patientId", "Target", "patientId", ".dcm"),
    ],
)
def test_real_tables_agree_with_pandas(shared, name, file, label, patient, suffix):
    path = shared / "data/real_files/csv" / name
    frame = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="latin-1").drop_duplicates(file)
    present = frame[~frame[file].str.endswith(".gz")]  # CT volumes
    notes = annotate(sorted(present[file] + suffix), Options(labels=str(path)))
    assert (len(notes.ids), len(notes.unmatched_rows)) == (len(present), len(frame) - len(present))
    assert len(set(notes.columns["patient"])) == present[patient].nunique()
    assert Counter(notes.columns["label"]) == Counter(present[label].str.strip() if label else [""] * len(present))
