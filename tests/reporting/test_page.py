import csv
import json
import re
import shutil
from xml.etree import ElementTree

import cv2
import docx
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import featurekit as fk
from featurekit.auditing.check_results import Audit, CheckResult, Pair
from featurekit.reporting.study import load_study
from featurekit.support.errors import SpecError

LBP = "lbp:size=64,grid=2"


def contents(path):
    """The text of a file, or the markup inside a Word file."""
    return docx.Document(path).element.xml if path.suffix == ".docx" else path.read_text("utf-8")


def test_the_summary_comes_first_and_the_details_are_folded(awkward, read_report):
    page, result = read_report(awkward.path), awkward.result
    assert re.findall(r'<section id="(\w+)"', page.html) == [
        "summary",
        "results",
        "methods",
        "references",
        "supplement",
    ]
    assert {"checks", "subgroups", "leaderboard", "checklist"} <= set(re.findall(r'<details id="(\w+)">', page.html))
    summary = page.text.partition("(Figure 1)")[0]
    assert re.search(r"<s>A study</s> Development and external validation .* · \d+ \w+ 20\d\d", summary)
    assert f"Balanced accuracy {result.headline.score:.3f}" in summary
    assert "chance is 0.500" in summary
    assert f"no image of “{awkward.labels[0]}” in the external cohort" in summary
    for estimate in (*result.scores.values(), result.control):
        assert f"{estimate.score:.3f} ({estimate.low:.3f}–{estimate.high:.3f})" in page.text
    assert "Performance by source" in page.text
    assert "Performance by sex" in page.text
    assert len(page.charts) == 4 + 3 * 2 + 3


def test_every_citation_has_its_reference_and_its_bibtex_entry(awkward):
    text, _, references = (awkward.export / "methods.txt").read_text("utf-8").partition("\n1. ")
    cited = [int(number) for numbers in re.findall(r"\[([\d,–]+)\]", text) for number in re.findall(r"\d+", numbers)]
    assert max(cited) == len(re.findall(r"^\d+\. ", references, re.MULTILINE)) + 1
    assert "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing" in references
    everything = (awkward.export / "supplementary-methods.txt").read_text("utf-8")
    entries = (awkward.export / "references.bib").read_text("utf-8").split("\n\n")
    assert len(entries) == len(re.findall(r"^\d+\. ", everything, re.MULTILINE))
    assert all(entry.count("{") == entry.count("}") for entry in entries)


def test_the_word_file_has_the_text_and_the_tables(awkward):
    file = docx.Document(awkward.export / "report.docx")
    paragraphs = [paragraph.text for paragraph in file.paragraphs]
    assert paragraphs[0] == "<s>A study</s>"
    assert (awkward.export / "results.txt").read_text("utf-8").strip() in paragraphs
    assert len(file.tables) == awkward.path.read_text("utf-8").count("<table")
    assert set(awkward.labels) <= {row.cells[0].text for row in file.tables[1].rows}


def test_the_flow_accounts_for_every_image(awkward, read_report):
    diagram = ElementTree.fromstring(read_report(awkward.path).charts["Flow of images through the study"])
    assert [text for text in diagram.itertext() if "image" in text and text[0].isdigit()] == [
        "48 images assessed",
        "36 images of 18 patients",
        "12 images of 6 patients",
        "18 images assessed",
        "12 images of 6 patients",
    ]


def test_users_text_stays_text(awkward, read_report):
    page = read_report(awkward.path)
    for text in (*awkward.labels, "<i>north", "<u>Synthetic</u>", "a&lt;b_"):
        assert text in page.text
    for markup in ("<b>_", "<i>north", "<u>", "<s>", "<script"):
        assert markup not in page.html
    for name in ("Confusion matrix in internal validation", "Calibration curves", "Flow of images through the study"):
        drawn = "".join(ElementTree.fromstring(page.charts[name]).itertext())
        assert all(label in drawn for label in awkward.labels)
    assert "_south$" in "".join(ElementTree.fromstring(page.charts["Map of the features by source"]).itertext())


def test_nothing_private_or_remote_is_written(awkward):
    assert all(
        address.startswith(("data:", "#"))
        for address in re.findall(r'(?:src|href)="([^"]*)"', awkward.path.read_text("utf-8"))
    )
    for path in (awkward.path, *awkward.export.iterdir()):
        assert "secret-" not in contents(path)
        assert str(awkward.home) not in contents(path)


def test_exports_agree_with_the_result(awkward):
    def rows(name):
        return list(csv.DictReader((awkward.export / name).read_text("utf-8-sig").splitlines()))

    names = {path.name for path in awkward.export.iterdir()}
    for table in ("scores", "data", "left-out", "leaderboard", "metrics-external", "by-source", "mistakes", "versions"):
        assert {f"{table}.csv", f"{table}.md", f"{table}.tex"} <= names
    assert {"precision-recall-external.svg", "roc-test.svg", "verdict.txt", "map-label.svg", "methods.txt"} <= names
    lows = [awkward.result.scores["validation"].low, *awkward.result.leaderboard["low"][1:]]
    assert [float(row["Balanced accuracy low"]) for row in rows("leaderboard.csv")] == lows
    predictions = awkward.result.predictions()
    wrong = predictions[predictions["label"] != predictions["predicted"]]
    surest = np.argsort([-row[f"p_{row['predicted']}"] for row in wrong.to_dict("records")], kind="stable")
    assert [row["File"] for row in rows("mistakes.csv")] == list(wrong["id"].iloc[surest])


def test_the_command_audits_and_exports_pictures(store, cli, tmp_path, read_report):
    fk.bench(store, features="brisk:size=128,words=16+" + LBP, classifiers={"svm-rbf": {"C": 1}}, holdout=0.3)
    arguments = (
        "-o",
        tmp_path / "new" / "r.html",
        "--export",
        tmp_path / "out",
        "--figures",
        "png",
        "--images",
        "--json",
    )
    printed = json.loads(cli("report", "--store", store.path, *arguments).stdout)
    page = read_report(printed["report"])
    assert "Image border" in page.text
    assert "Map of the features by label" in page.charts
    assert "Images in internal validation (above), and the model's evidence (below)" in page.charts
    assert "explanations: Figure" in (tmp_path / "out" / "captions.txt").read_text("utf-8")
    assert (tmp_path / "out" / "confusion-validation.png").read_bytes().startswith(b"\x89PNG")


class Broken(DummyClassifier):
    def fit(self, X, y, sample_weight=None):
        raise OSError("cannot open '/home/jo smith/cache.bin'")


def test_cells_without_scores_a_changed_folder_and_names_that_identify(phantoms, tmp_path, read_report):
    folder = shutil.copytree(phantoms, tmp_path / "images")
    store = fk.open(tmp_path / "store")
    store.add(folder, group_pattern=r"patient\d+", where="label=clear,consolidation")
    fk.extract(None, "pixels:size=4", store=store)
    fk.bench(store, classifiers=[DummyClassifier(), "svm-chi2", Broken()], pca=1, repeats=2, control=False)
    for path in (folder / "consolidation").iterdir():
        path.write_bytes(path.read_bytes() + b"changed")
    pair = Pair("clear/patient0000_0.png", "clear/patient0000_1.png", "main", ("clear", "clear"), "near")
    audit = Audit("main", 40, [CheckResult("near-copies", "caution", "Twins", f"{folder} has two.", pairs=[pair])])

    page = read_report(fk.report(store, tmp_path / "r.html", audit=audit, images=True))
    for expected in (
        "Images or labels have changed since this analysis.",
        "The model is not shown to beat chance in internal validation.",
        "No shortcut baseline could be scored.",
        "1 candidate model could not be fitted.",
        "failed: OSError: cannot open 'cache.bin'",
        "n/a: chi²",
        "The file has gone or changed.",
        "Heat maps could not be made",
        "sha256:",
        "Twins. images has two.",
    ):
        assert expected in page.text
    for private in ("patient00", "jo smith", str(tmp_path), "image/jpeg"):
        assert private not in page.html


def test_by_default_a_report_names_no_file_and_holds_no_radiograph(phantoms, tmp_path, cli):
    folder, store = tmp_path / "images", fk.open(tmp_path / "store")
    for number, image in enumerate(sorted(phantoms.glob("c*/*_0.png"))):
        (folder / image.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(image, folder / image.parent.name / f"Jane Canary {number}.png")
    shutil.copy(image, folder / image.parent.name / "Canary again.png")
    (folder / "Canary notes.txt").write_text("")
    cv2.imwrite(str(folder / "clear/Canary blank.png"), np.zeros((64, 64), np.uint8))
    store.add(folder)
    fk.extract(None, "pixels:size=4", store=store)
    fk.bench(store, classifiers=DummyClassifier(), folds=2, control=False)

    cli(
        "report", "--store", store.path, "-o", tmp_path / "out/r.html", "--export", tmp_path / "out", "--figures", "svg"
    )
    written = "".join(map(contents, (tmp_path / "out").iterdir()))
    assert "Some files are exact duplicates" in written
    assert "a blank image" in written
    assert "The patient is unknown for every image" in written
    assert "sha256:" in (tmp_path / "out/mistakes.csv").read_text("utf-8")
    assert "Canary" not in written
    assert "image/jpeg" not in written

    shown, again = (fk.report(store, tmp_path / name, names=True, images=True) for name in ("a.html", "b.html"))
    assert shown.read_bytes() == again.read_bytes()
    assert shown.read_text("utf-8").count("image/jpeg") >= 10
    assert all(name in shown.read_text("utf-8") for name in ("Jane Canary", "Canary again", "Canary notes"))


def test_mistaken_requests_name_the_fix(store, cli, tmp_path):
    output = tmp_path / "r.html"
    assert "run `featurekit bench` first" in cli("report", "--store", store.path, "-o", output, code=1).stderr
    assert "is not a store" in cli("report", "--store", tmp_path / "nowhere", "-o", output, code=1).stderr
    assert "ends in .html" in cli("report", "--store", store.path, "-o", tmp_path / "labels.csv", code=2).stderr
    fk.bench(store, features=LBP, classifiers={"svm-linear": {"C": 1}}, folds=2, control=False)
    with pytest.raises(fk.FeaturekitError, match="the audit is of 'other'"):
        fk.report(store, output, audit=Audit("other", 1, []))
    with pytest.raises(fk.FeaturekitError, match=r"figures=gif .* pdf, svg, png, tiff"):
        fk.report(store, output, figures="gif")
    with pytest.raises(SpecError, match="audit takes"):
        fk.report(store, output, audit="no")
    with pytest.raises(SpecError, match="column takes text"):
        store.last_run().scores_by(3)
    assert not output.exists()


def test_a_dicom_file_leaves_no_name_even_as_its_file_name(shared, phantoms, tmp_path):
    folder = shutil.copytree(phantoms, tmp_path / "images")
    shutil.copy(next((shared / "data").rglob("RG1_J2KI.dcm")), folder / "ground-glass" / "Sample_Canary.dcm")
    (folder / "clear" / "Canary 19000101.dcm").write_bytes(b"truncated")
    store = fk.open(tmp_path / "store")
    store.add(folder)
    with pytest.warns(fk.FeaturekitWarning, match="Canary 19000101.dcm"):
        fk.extract(None, "pixels:size=4", store=store)
    fk.bench(store, classifiers=DummyClassifier(), folds=2, control=False)
    html = fk.report(store, tmp_path / "r.html", audit=False).read_text("utf-8")
    assert "unreadable" in html
    assert "Canary" not in html
    assert "19000101" not in html


def test_after_leaving_out_sources_the_controls_leave_them_out_too(store, phantoms, tmp_path):
    """The column gives the label within each source, by another code in each, so it is worthless on a new one."""
    table = pd.read_csv(phantoms / "labels.csv").assign(source=np.repeat(["a", "b"] * 3, 10))
    table.assign(ward=table["source"] + table["label"].str[:3]).to_csv(tmp_path / "table.csv", index=False)
    store.add(phantoms, labels=tmp_path / "table.csv")
    on_folds = fk.audit(store)
    assert "ward" in {finding.subject for finding in on_folds.findings if finding.severity == "problem"}
    fk.bench(store, features=LBP, classifiers={"softmax": {"C": 1}}, by_source=True)
    for audit in (True, on_folds):
        study = load_study(store.archive, audit=audit, jobs=1, progress=False)
        assert "ward" not in {finding.subject for finding in study.audit.findings}
        assert [each.estimate for each in study.audit.findings if each.kind == "thumbnail"] == [study.result.control]
