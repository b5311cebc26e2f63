"""The example notebook and the manual's samples run."""

import re
import shutil
from pathlib import Path

import nbformat
import numpy as np
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(ROOT / "examples/quickstart.ipynb", as_version=4)
    NotebookClient(notebook, timeout=240, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output.data for cell in notebook.cells for output in cell.get("outputs", ()) if "data" in output]
    pages = "".join(data.get("text/html", "") for data in shown)
    assert "60/60" in pages
    assert "Winner:" in pages
    assert any(kind.startswith("image/") for data in shown for kind in data)
    assert shown[-1]["text/plain"] == "(2891,)"


def test_the_python_samples_of_the_manual_run(phantoms, tmp_path, monkeypatch):
    shutil.copytree(phantoms, tmp_path / "xrays")
    monkeypatch.chdir(tmp_path)
    names = {}
    for page in ("python.md", "store.md"):
        for sample in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL):
            exec(sample, names)
    np.testing.assert_array_equal(names["X"], names["features"].X)
    assert names["y"] == names["features"].y.tolist()


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
