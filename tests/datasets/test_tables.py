import csv
import gzip
import io
import re
import shlex
import unicodedata
import zipfile
from collections import Counter

import openpyxl
import pandas as pd
import pytest
from makers import dicom, noise, tree

import featurekit as fk
from featurekit.datasets.dataset import Options
from featurekit.datasets.labels.annotation import annotate
from featurekit.datasets.tables import file_matching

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
        tables = data if isinstance(data, dict) else {name: data}
        for each, content in tables.items():
            (tmp_path / each).write_bytes(content.encode() if isinstance(content, str) else content)
        return annotate(list(ids), Options(labels=[str(tmp_path / each) for each in tables], **options))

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
        ("file,label\nc,a,b\n", "line 2: there are 3 values, but the header has only 2"),
        ('file,label\nc,"a\né,b\n', "line 2: a quotation mark is never closed"),
        ('file,label\nc,"a\né,"b"\n09258248,c\n', "line 2: a quotation mark is never closed"),
        ("file,label,Label\nc,a,b\n", "two columns named 'Label'"),
        ("file,class,diagnosis\nc,a,b\n", "class or diagnosis could be the label; choose with --label-column"),
        ("file,label,use\nc,a,train\né,a,holdout\n", "column 'use', line 3: 'holdout' is not the name of a split"),
        ("file,label,split\nc,a,train\né,a,holdout\n", "line 3: 'holdout' is not the name of a split"),
    ],
)
def test_bad_tables_name_the_cause(read, data, message):
    with pytest.raises(fk.FeaturekitError, match=message):
        read(data)


@pytest.mark.parametrize("name", ["t.xlsx", "t.zip", "t.csv.gz"])
def test_a_broken_container_is_a_clear_error(read, name):
    with pytest.raises(fk.FeaturekitError, match=f"cannot read the table .*{name}"):
        read(b"not what its name says", name)


@pytest.mark.parametrize("label", ["=肺炎|[a]", "é", "норма", "ß|ü"])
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
    with pytest.raises(fk.FeaturekitError, match=r"line 2: '1.png' matches several files: a/1.png, b/1.png"):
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


def labelled(notes):
    return dict(zip(notes.ids, notes.columns["label"], strict=True))


def test_a_labelling_tools_task_number_is_not_the_file(read):
    ids = [f"{number}.jpg" for number in range(1, 21)]
    rows = [f"{task},/data/upload/7/a1b2c3{task:02}-{name},of {name}" for task, name in enumerate(sorted(ids), 1)]
    export = "\n".join(["id,image,label", *rows])
    notes = read(export, ids=ids)
    assert labelled(notes) == {name: f"of {name}" for name in ids}
    assert notes.origins == {"file": "column 'image' of t.csv", "label": "column 'label'"}
    elsewhere = export.replace("/data/upload/7/", "https://tool/")
    for unknown in (elsewhere, elsewhere.replace(".jpg,", ".jpg?token=1,")):
        with pytest.raises(fk.FeaturekitError, match=r"'id' \(1 .*'image' .*choose with --file-column"):
            read(unknown, ids=ids)
    assert labelled(read("id,label\n2,a\n", ids=ids)) == {"2.jpg": "a"}


def test_folders_give_the_labels_only_if_no_column_could(read):
    parts = ["images_001/images/a.png", "images_002/images/b.png"]
    assert read("file,Finding Label\na,Mass\nb,Hernia\n", ids=parts).columns["label"] == ["Mass", "Hernia"]
    assert annotate(parts, Options()).columns["label"] == ["", ""]
    assert annotate(parts, Options(label_column="folders")).columns["label"] == ["images_001", "images_002"]
    ids, table = ["north/a.png", "south/b.png"], "file,outcome,age\na,ill,30\nb,well,40\n"
    for layout in (ids, parts):
        with pytest.raises(fk.FeaturekitError, match=r"\(outcome\); choose with --label-column"):
            read(table, ids=layout)
    assert read(table, ids=ids, label_column="folders").columns["label"] == ["north", "south"]
    assert read("file,age,sex\na,30,F\nb,40,M\n", ids=ids).columns["label"] == ["north", "south"]


def test_a_split_is_known_by_its_values(read):
    ids = ["a.png", "b.png", "c.png"]
    for name in ("Set Id", "dataset"):
        notes = read(f"file,label,{name}\na,x,Train\nb,y,validate\nc,x,TEST\n", ids=ids)
        assert (notes.columns["split"], notes.columns["source"]) == (["train", "val", "test"], [""] * 3)
        assert notes.origins["split"] == f"column '{name}'"
    two = "file,label,old,new\na,x,train,test\nb,y,test,train\n"
    with pytest.raises(fk.FeaturekitError, match=r"old or new.*--split-column"):
        read(two, ids=ids)
    assert read(two, ids=ids, split_column="new").columns["split"] == ["test", "train"]
    assert read(two, ids=ids, split_column="folders").columns["split"] == ["", ""]


def test_a_map_can_name_the_blank(read):
    table = "file,label\n09258248,1.0\n3e461592,\nc,-1.0\né,NA\n"
    assert read(table, map=["=0", "-1="]).columns["label"] == ["1.0", "0", "", "0"]
    assert read(table.replace("-", "\N{MINUS SIGN}"), map=["-1="]).columns["label"] == ["1.0", "", "", ""]


def test_minus_is_a_class_beside_plus(read):
    table = "file,label\n09258248,+\n3e461592,-\nc,\n"
    assert read(table).columns["label"] == ["+", "-", ""]
    assert read(table, map=["+=ill", "=unsure"]).columns["label"] == ["ill", "-", "unsure"]
    assert read(table.replace("+", "ill")).columns["label"] == ["ill", "", ""]


def test_matching_equal_names_is_linear(monkeypatch):
    looked_at, places = [], file_matching._Paths._places

    def counting(self, key):
        for place in places(self, key):
            looked_at.extend(place)
            yield place

    monkeypatch.setattr(file_matching._Paths, "_places", counting)
    ids = [f"train/patient{number:05}/study1/view1_frontal.jpg" for number in range(500)]
    for rows in ([f"CheXpert-v1.0/{image}" for image in ids], [image[6:-4] for image in ids]):
        looked_at.clear()
        assert file_matching.FileIndex(ids).match(rows) == [[image] for image in ids]
        assert len(looked_at) == len(ids)


STUDIES = ["p1/s501/a.jpg", "p1/s501/b.jpg", "p1/s502/c.jpg", "p2/s503/d.jpg"]


@pytest.mark.parametrize(
    "table",
    [
        "subject_id,study_id,label\n1,501,x\n1,502,y\n3,504,y\n",
        "path,label\nfiles/p1/s501/,x\nfiles\\p1\\s502,y\np3/s504,y\n",
    ],
)
def test_a_row_may_name_a_folder(read, table):
    notes = read(table, ids=STUDIES)
    assert labelled(notes) == dict(zip(STUDIES, "xxy", strict=False))
    assert (list(notes.left_out), len(notes.unmatched_rows)) == (STUDIES[3:], 1)


def test_tables_join_in_any_order_and_no_row_is_no_blank(read):
    tables = {
        "people.csv": "subject_id,site\n1,north\n2,south\n",
        "studies.csv": "study_id,label\n0501,1\n0502,\n",
        "images.csv": "dicom_id,Subject ID,study_id\na,1,501\nb,1,501\nc,1,502\nd,2,503\n",
    }
    for order in (tables, dict(reversed(tables.items()))):
        notes = read(order, ids=[image[-5:] for image in STUDIES], map=["=0"])
        assert labelled(notes) == {"a.jpg": "1", "b.jpg": "1", "c.jpg": "0"}
        assert (notes.columns["source"], notes.left_out) == (["north"] * 3, {"d.jpg": "no row in the table"})
    with pytest.raises(fk.FeaturekitError, match=r"'label'.*'1'.*line 2 of studies\.csv.*'0'.*line 2 of more"):
        read(tables | {"more.csv": "study_id,label\n501,0\n"}, ids=STUDIES)
    with pytest.raises(fk.FeaturekitError, match=r"more\.csv has no value of study_id in common"):
        read(tables | {"more.csv": "study_id,ward\n9,0\n"}, ids=STUDIES)


def test_readers_who_disagree_can_vote(read):
    table = "file,label\nc,a\nc,b\nc,b\né,a\né,b\n"
    with pytest.raises(fk.FeaturekitError, match="give --vote"):
        read(table)
    assert read(table, vote=True).columns["label"] == ["b", ""]


@pytest.mark.parametrize("header", ["", "patient_id file label source\n", "patient id,file name,class,source\r\n"])
def test_covidx_lists_are_read_with_or_without_a_header(read, header):
    notes = read(header + "5 c.JPG negative cohen \nCOVID 7 é.png positive sirm\n", "train_COVIDx9B.txt")
    assert [notes.columns[role] for role in ("patient", "label", "source")] == [
        ["5", "COVID 7"],
        ["negative", "positive"],
        ["cohen", "sirm"],
    ]


def test_columns_without_a_header_go_by_number(read):
    with pytest.raises(fk.FeaturekitError, match=r"no header row.*--label-column 2"):
        read("c.JPG 1 ill\né.png 2 well\n")
    notes = read("c.JPG 1 ill\né.png 2 well\n", label_column="3", group_column="2")
    assert (notes.columns["label"], notes.columns["patient"]) == (["ill", "well"], ["1", "2"])


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [("cp1251", ["норма", "пневмония"]), ("gbk", ["正常", "肺炎"]), ("shift_jis", ["異常なし", "肺炎"])],
)
def test_the_encoding_is_detected_or_given(read, encoding, labels):
    data = "file,label\n09258248,{}\nc,{}\n".format(*labels).encode(encoding)
    assert read(data).columns["label"] == labels
    assert "read as" in read(data).origins["file"]
    assert read(data, encoding="latin-1").columns["label"][0] == labels[0].encode(encoding).decode("latin-1")
    with pytest.raises(fk.FeaturekitError, match="as utf-8; give its --encoding"):
        read(data, encoding="utf-8")
    with pytest.raises(fk.FeaturekitError, match="--encoding klingon is not known"):
        read(data, encoding="klingon")


def test_an_id_keeps_its_image_when_a_spreadsheet_drops_its_zeros(read):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in [["id", "label"], [12, "a"], [10000, "b"], [7, "c"]]:
        book.active.append(row)
    book.active["A2"].number_format = "00000"
    book.save(data)
    notes = read(data.getvalue(), "t.xlsx", ids=["00012.png", "007.png", "10000.png", "7.png"])
    assert labelled(notes) == {"00012.png": "a", "10000.png": "b", "7.png": "c"}


def test_columns_that_identify_people_are_dropped_and_listed(tmp_path, cli):
    private = (
        "Patient First Name|given_name|pt_name|Name (last)|name_of_patient|PatientsName|SURNAME|Mother's maiden name"
        "|patient_dob|D.O.B. (dd/mm/yyyy)|DOB_yyyymmdd|Date of birth|PatientBirth|birthYear|Home Address|postcode"
        "|phone_number|Mobile No|E-mail|SSN|MRN|ReferringPhysicianName|Nachname|hospital_mrn|site_patient_name"
    )
    private = private.split("|")
    kept = ["birth_weight", "hospital_name", "gestational age at birth", "preterm_birth", "mobile", "dobutamine"]
    kept += ["patient_site_name", "dept_name"]
    root = tree(tmp_path / "in", "1.png")
    rows = [["file", "patient_id", *private, *kept], ["1", "p", *["Canary"] * len(private), *["x"] * len(kept)]]
    (tmp_path / "t.csv").write_text(text(rows))
    said = cli("add", root, "--labels", tmp_path / "t.csv", "--store", tmp_path / "store").stdout
    assert f"dropped    {', '.join(private)} (" in said
    dataset = fk.open(tmp_path / "store").dataset()
    assert [name for name in dataset.columns if not name.startswith("file:")] == kept
    assert "canary" not in repr(dataset.to_record()).lower()


@pytest.mark.parametrize("column", ["view", ""])
def test_laterals_are_counted_and_the_advice_leaves_them_out(tmp_path, cli, column):
    views = ["PA", "LL", "AP supine", "", "LATERAL"]
    for number, view in enumerate(views):
        facts = {} if column else {"ViewPosition": view.upper()}
        (tmp_path / f"{number}.dcm").write_bytes(dicom(noise(number), bits=8, **facts))
    rows = [["file", "label", column], *([number, "a", view * bool(column)] for number, view in enumerate(views))]
    (tmp_path / "t.csv").write_text(text(rows))
    add = ("add", tmp_path, "--labels", tmp_path / "t.csv", "--store", tmp_path / "store")
    advice = re.search(r"lateral +2, .* leave them out with (.*)", cli(*add).stdout)[1]
    assert "lateral  " not in cli(*add, *shlex.split(advice)).stdout
    assert fk.open(tmp_path / "store").dataset().ids == ["0.dcm", "2.dcm", "3.dcm"]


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
    notes = annotate(sorted(present[file] + suffix), Options(labels=[str(path)]))
    assert (len(notes.ids), len(notes.unmatched_rows)) == (len(present), len(frame) - len(present))
    assert len(set(notes.columns["patient"])) == present[patient].nunique()
    assert Counter(notes.columns["label"]) == Counter(present[label].str.strip() if label else [""] * len(present))


@pytest.mark.parametrize(("offset", "value"), [(8, 1), (10, 9)], ids=["password", "deflate64"])
def test_a_zip_that_cannot_be_opened_is_named(read, offset, value):
    data = bytearray(zipped(text()))
    data[data.index(b"PK\x01\x02") + offset] = value
    with pytest.raises(fk.FeaturekitError, match=r"cannot read the table .*t\.zip"):
        read(bytes(data), "t.zip")
