import base64
import csv
import re
import shutil
from html import unescape
from pathlib import Path
from types import SimpleNamespace

import pytest
from seeds import write_phantoms

import featurekit as fk

SPEC = "lbp:size=32,grid=2"
AWKWARD = {"clear": "<b>_$x^$ & 5%", "consolidation": "=肺炎|[a]", "ground-glass": "_التهاب"}


@pytest.fixture(scope="session")
def read_report():
    """A report's HTML, its visible text, and the source of each figure by its alternative text."""

    def read(path):
        html = Path(path).read_text("utf-8")
        text = " ".join(unescape(re.sub(r"<[^>]*>", "", html.partition("</style>")[2])).split())
        charts = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"[^>]* alt="([^"]*)"', html)
        sources = {unescape(alt): base64.b64decode(svg) for svg, alt in charts}
        return SimpleNamespace(html=html, text=text, charts=sources)

    return read


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """A report of awkward labels and names, with sources, a test split, and an external cohort that lacks a class."""
    home = tmp_path_factory.mktemp("awkward")
    store = fk.open(home / "store")
    for name, seed, per_class in (("main", 1, 16), ("other", 2, 6)):
        table = write_phantoms(home / name, per_class, size=64, seed=seed)
        rows = [["file", "label", "patient_id", "source", "Patient Gender", "split"]]
        for number, (file, label, patient) in enumerate(list(csv.reader(table.read_text().splitlines()))[1:]):
            if name == "main" or label != "clear":
                renamed = f"{label}/a&lt;b_{number}$.png"
                shutil.move(home / name / file, home / name / renamed)
                split = "test" if name == "main" and number % 16 < 4 else "train"
                source = ("<i>north", "_south$")[number // 2 % 2]
                rows.append([renamed, AWKWARD[label], f"secret-{patient}", source, "FM"[number // 4 % 2], split])
        with table.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(rows)
        store.add(home / name, name=name, labels=table, task="multiclass")
    fk.extract(None, SPEC, store=store)
    result = fk.bench(store, classifiers=["svm-rbf", "svm-linear"], folds=3, external="other")
    path = fk.report(
        store,
        home / "report.html",
        export=home / "export",
        figures="svg",
        audit=False,
        title="<s>A study</s>",
        names=True,
        note="<u>Synthetic</u>",
    )
    return SimpleNamespace(
        home=home, store=store, result=result, path=path, export=home / "export", labels=list(AWKWARD.values())
    )
