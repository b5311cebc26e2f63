"""A store and two radiomics models that featurekit 0.3.0 made. Never make `release-0.3.0.zip` again.

The images are phantoms that are not square. Two are DICOM files with oblong pixels and an implausible spacing. The
models were fitted with `masks/`. The store has `transparent/`, in which one mask has its shape in its alpha channel.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from networks.references import install, random_tensors

import featurekit as fk
from featurekit.features.spec import format_spec, parse
from featurekit.features.versions import version_of
from featurekit.model.blocks import ImageBlock

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(cannot be reached|mixes rows made with|doubtful mask|unlike the train)"
)


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("release-0.3.0.zip"), tmp_path)
    return tmp_path


@pytest.fixture
def expected(old):
    return json.loads((old / "expected.json").read_text())


@pytest.mark.parametrize("name", ["provided", "cropped"])
def test_a_radiomics_model_predicts_as_it_did(name, old, expected):
    model = fk.load_model(old / f"{name}.fkm")
    model.save(old / "copy.fkm")
    masks = old / "masks" if name == "provided" else None
    for loaded in (model, fk.load_model(old / "copy.fkm")):
        predicted = loaded.predict(old / "images", masks=masks).set_index("id")["p_normal"].to_dict()
        assert predicted == pytest.approx(expected["models"][name]["p_normal"], abs=2e-3)


def test_radiomics_rows_load_by_their_version_but_are_not_current(old, expected):
    store, made = fk.open(old / "store"), expected["models"]["cropped"]
    for spec in (f"radiomics@{made['version']}", f"{made['spec']}@{made['version']}", f"{made['spec']},revision=1"):
        assert store.load(spec).X.sum(dtype=float) == pytest.approx(made["sum"])
    with pytest.raises(fk.FeaturekitError, match="not extracted"):
        store.load(made["spec"])


def test_only_the_transparent_mask_is_extracted_again(old):
    store, spec = fk.open(old / "store"), "pixels:size=8,mask=provided"
    store.add(old / "images", masks=old / "transparent")
    with pytest.raises(fk.FeaturekitError, match=r"1 of the 12 images.*normal/n1\.png"):
        store.load(spec)
    assert [made.computed for made in fk.extract(None, spec, store=store).sets] == [1]


@pytest.mark.parametrize(
    ("spec", "saved"),
    [
        ("chest", "chest"),
        ("dinov2", "dinov2"),
        ("chest:precision=int8", "chest:precision=int8,revision=1"),
        ("dinov2-base:precision=int8", "dinov2-base:precision=int8,revision=1"),
        ("rad-dino", "rad-dino:resize=square"),
    ],
)
def test_a_saved_network_keeps_its_version(spec, saved, expected):
    made = expected["parts"][spec]
    extractor = ImageBlock(spec.partition(":")[0], made["settings"], {}, [], {}, None).extractor
    assert format_spec(extractor) == saved
    assert version_of(extractor, "weights") == made["version"]
    assert (version_of(parse(spec), "weights") == made["version"]) == (spec == saved)


def test_each_revision_of_int8_has_its_own_cached_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("FEATUREKIT_WEIGHTS", str(tmp_path))
    monkeypatch.setenv("FEATUREKIT_CACHE", str(tmp_path / "cache"))
    network = install("chest", random_tensors("chest"), tmp_path, monkeypatch)(size=42, precision="int8")
    for revision in (1, 2):
        replace(network, revision=revision)(np.zeros((42, 42), np.uint8), None)
    operators = [{node.op_type for node in onnx.load(path).graph.node} for path in (tmp_path / "cache").glob("*.onnx")]
    assert sorted("Softmax" in names for names in operators) == [False, True]
