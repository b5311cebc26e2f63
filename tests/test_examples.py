"""The example notebook runs, and so does every block of the manual.

To be quick and to download nothing, the manual runs on a few small phantoms, a thumbnail stands in for each pretrained
network, each classifier has one small candidate, intervals have few resamples, and a report's figures are drawn but not
rendered. All else is the real thing.
"""

import doctest
import inspect
import re
import shutil
import subprocess
import tomllib
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from importlib.metadata import EntryPoint
from pathlib import Path
from types import SimpleNamespace

import click
import cv2
import nbformat
import numpy as np
import onnx.parser
import pytest
from makers import write
from manual import PAGES, ROOT, blocks
from nbclient import NotebookClient
from seeds import draw_phantom
from sources import FOLDERS, source_files

import featurekit as fk
from featurekit.extractors.networks.backbone import Backbone
from featurekit.features import registry
from featurekit.images.phantoms import CLASSES, write_phantoms
from featurekit.learning.estimators import ESTIMATORS
from featurekit.model import Model
from featurekit.plugin import Extractor

SIDE = 64
LANGUAGES = ("sh", "python", "toml", "text")
FILE_COMMANDS = ("cat", "cp", "ls", "mkdir")
OWN_MODEL = """<ir_version: 9, opset_import: ["": 17]>
own (float[N,1,H,W] x) => (float[N,1] embedding) {mean = GlobalAveragePool(x) embedding = Flatten(mean)}"""


def is_pretrained(extractor):
    return issubclass(extractor, Backbone) or extractor.family == "detector"


def small(extractor):
    if not is_pretrained(extractor):

        @dataclass(frozen=True)
        class Small(extractor):
            size: int = min(extractor.size, SIDE)

        return Small

    @dataclass(frozen=True)
    class Thumbnail(Extractor):
        name, version, family, groups = extractor.name, 1, extractor.family, extractor.groups
        summary_columns = extractor.summary_columns
        pool: str = "none"
        layers: str = ""
        precision: str = "float32"

        def __call__(self, image, mask):
            return cv2.resize(image, (4, 4), interpolation=cv2.INTER_AREA).ravel() / 255

    return Thumbnail


def shrink(patch):
    entries = registry._entries(registry.EXTRACTORS)
    for name in list(entries):
        if is_pretrained(extractor := registry.extractor_class(name)) or extractor.groups:
            patch.setitem(entries, name, SimpleNamespace(load=cache(partial(small, extractor))))
    for name, classifier in ESTIMATORS.items():
        grid = {key: [2] if key in ("trees", "rounds", "epochs") else each[:1] for key, each in classifier.grid.items()}
        layers = {"layers": (8,)} if hasattr(classifier, "layers") else {}
        patch.setitem(ESTIMATORS, name, replace(classifier, grid=grid, **layers))
    patch.setattr(fk, "write_phantoms", partial(write_phantoms, size=SIDE))
    patch.setattr("featurekit.evaluation.ranking.DRAWS", 40)
    patch.setattr("featurekit.reporting.figures.chart.Chart.picture", lambda *_: b'<svg width="1pt" height="1pt"/>')
    patch.delenv("FEATUREKIT_STORE", raising=False)


def exposed(number):
    """A phantom whose exposure tells its class, so that even a thumbnail predicts well enough to be calibrated."""
    chest = draw_phantom(CLASSES[number % 3], number, size=SIDE)
    return np.uint8(255 * (chest.image / 255) ** (1.3, 1, 0.75)[number % 3]), chest.lungs


def write_inputs():
    """The files and folders that the manual names."""
    lines = ["file,label,patient_id,source,view"]
    for number in range(36):
        label = ("normal", "pneumonia", "SARS")[number % 3]
        (image, lungs), name = exposed(number), f"{label}/{number}.png"
        write(Path("xrays" if number < 30 else "other-hospital", name), image)
        if number < 30:
            write(Path("masks", name), lungs * np.uint8(255))
            lines.append(f"{name},{label},p{number},{('north', 'south')[number % 2]},{('PA', 'AP')[number // 2 % 2]}")
    Path("table.csv").write_text("\n".join(lines))
    for number in range(100, 121):
        label = ("normal", "pneumonia", "SARS")[number % 3]
        write(Path(f"local-xrays/{label}/{number}.png"), exposed(number)[0])
    Path("weights").mkdir()
    Path("model.onnx").write_bytes(onnx.parser.parse_model(OWN_MODEL).SerializeToString())
    write(Path("new/a.png"), draw_phantom("clear", 99, size=SIDE).image)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A reader's folder, after the first steps. A store knows its images by path, so `home` is where it is used."""
    home = tmp_path_factory.mktemp("manual") / "home"
    home.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch)
        patch.chdir(home)
        write_inputs()
        store = fk.open()
        store.add("xrays", labels="table.csv")
        store.add("other-hospital", name="other")
        fk.extract(None, ["lbp", "lbp:mask=lungs", "brisk", "resnet50"])
        fk.bench(features="resnet50", classifiers="softmax")
    return SimpleNamespace(home=home, kept=home.rename(home.with_name("kept")))


@pytest.fixture
def reader(prepared, monkeypatch, cli):
    """Follows a page's blocks in a fresh copy of that folder, and gives the names that its Python has made."""
    shutil.rmtree(prepared.home, ignore_errors=True)
    monkeypatch.chdir(shutil.copytree(prepared.kept, prepared.home))
    shrink(monkeypatch)
    names = {"fk": fk, "store": fk.open(), "__name__": "__main__"}

    def shell(program, *arguments):
        if program == "export":
            monkeypatch.setenv(*arguments[0].split("=", 1))
        elif program in FILE_COMMANDS:
            subprocess.run([program, *arguments], check=True, capture_output=True)
        elif program != "featurekit":
            pytest.fail(f"a test cannot run {program}; put <!-- not run: REASON --> before its block")
        elif ">" in arguments:
            Path(arguments[-1]).write_bytes(cli(*arguments[:-2]).stdout_bytes)
        else:
            cli(*arguments)

    def install(settings):
        monkeypatch.syspath_prepend(ROOT / "examples/plugin")
        for group, entries in settings["project"]["entry-points"].items():
            for name, target in entries.items():
                monkeypatch.setitem(registry._entries(group), name, EntryPoint(name, target, group))

    def follow(block):
        if block.file:
            Path(block.file).write_text(block.text, "utf-8")
        elif block.language == "sh":
            for words in block.commands():
                shell(*words)
        elif block.language == "python":
            exec(compile(block.text, block.place, "exec"), names)
        elif block.language == "toml" and "project" in (settings := tomllib.loads(block.text)):
            install(settings)
        elif block.language == "toml":
            if "networks" in settings:
                pytest.importorskip("torch")
            Path("sample.toml").write_text(block.text, "utf-8")
            cli(*(["bench", "--grid"] if settings.keys() <= {"features", "classifiers"} else ["recipe"]), "sample.toml")
        return names

    return follow


def runnable(page):
    return [block for block in blocks(page) if block.runs and block.language != "text"]


@pytest.mark.filterwarnings("ignore::featurekit.FeaturekitWarning")
@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_the_manual_runs(page, reader):
    chosen = runnable(page)
    if page.name.startswith("tutorial-") or re.match(r"featurekit (add|run) ", chosen[0].text):
        shutil.rmtree("featurekit-store")  # the page starts from nothing
    for block in chosen:
        try:
            reader(block)
        except BaseException as error:
            error.add_note(f"in the block at {block.place}")
            raise


def test_every_block_says_its_language():
    assert [block.place for page in PAGES for block in blocks(page) if block.language not in LANGUAGES] == []


def test_blocks_that_cannot_run_still_parse(cli, monkeypatch):
    monkeypatch.setattr(click.Command, "invoke", lambda *_: None)
    monkeypatch.setattr(click.Path, "convert", lambda _, value, *__: value)
    assert "No such option" in cli("train", "segmenter", "--nonsense", code=2).stderr
    for block in (block for page in PAGES for block in blocks(page) if not block.runs):
        if block.language == "python":
            compile(block.text, block.place, "exec")
        elif block.language == "toml":
            tomllib.loads(block.text)
        elif block.language == "sh":
            for program, *arguments in block.commands():
                if program == "featurekit":
                    cli(*(arguments[:-2] if ">" in arguments else arguments))


def test_plain_h5py_reads_what_load_gives(reader):
    [names] = [reader(block) for block in blocks(ROOT / "docs/store.md") if "import h5py" in block.text]
    features = fk.open().load("lbp")
    np.testing.assert_array_equal(names["X"], features.X)
    assert names["y"] == features.y.tolist()


def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(ROOT / "examples/quickstart.ipynb", as_version=4)
    NotebookClient(notebook, timeout=240, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output.data for cell in notebook.cells for output in cell.get("outputs", ()) if "data" in output]
    pages = "".join(data.get("text/html", "") for data in shown)
    assert "60/60" in pages
    assert "Selected model:" in pages
    assert any(kind.startswith("image/") for data in shown for kind in data)
    assert shown[-1]["text/plain"] == "(2891,)"


def test_links_in_the_docs_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def source_modules():
    for folder in FOLDERS:
        for path in sorted(source_files(folder)):
            if ">>> " in path.read_text("utf-8"):
                name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
                yield name if folder == "featurekit" else f"featurekit.{name}"


@pytest.mark.filterwarnings("ignore::featurekit.FeaturekitWarning")
@pytest.mark.parametrize("name", list(source_modules()))
def test_the_examples_in_docstrings_run(name, reader):
    """They run in the manual's folder, and know `fk`, `np` and its benched `store`."""
    if name.startswith(("featurekit.training", "featurekit.recipes", "featurekit.api.train_cnn")):
        pytest.importorskip("torch")
    names = {"fk": fk, "np": np, "store": fk.open()}
    outcome = doctest.testmod(import_module(name), extraglobs=names, optionflags=doctest.ELLIPSIS)
    assert outcome.attempted or name == "featurekit.api.train_lesions"  # tests/training runs it on a cheap backbone
    assert not outcome.failed


def public_callables():
    for name in fk.__all__:
        if not (inspect.isclass(item := getattr(fk, name)) and issubclass(item, Exception)):
            yield name, item
    for kind in (fk.Store, fk.BenchResult, fk.Features, Model):
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            if not name.startswith("_"):
                yield f"{kind.__name__}.{name}", method


@pytest.mark.parametrize(("name", "item"), [pytest.param(*pair, id=pair[0]) for pair in public_callables()])
def test_what_users_call_documents_every_parameter(name, item):
    text = inspect.getdoc(item) or ""
    takes = [] if inspect.isclass(item) and item is not fk.Store else inspect.signature(item).parameters
    listed = {word for names in re.findall(r"^\**(\w[\w, ]*) : ", text, re.MULTILINE) for word in names.split(", ")}
    assert text
    assert set(takes) - {"self"} - listed == set()
    assert "." in name or ">>> " in text
