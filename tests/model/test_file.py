import gc
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import onnx
import onnx.parser
import pytest
from seeds import generator, write_phantoms

import featurekit as fk
from featurekit.features import registry
from featurekit.model import model_file
from featurekit.model.model import record_of
from featurekit.store import write_segment

HERE = Path(__file__).parent


def test_a_loaded_model_predicts_exactly_as_the_fitted_one(model, saved, few):
    loaded = fk.load_model(saved)
    assert loaded.predict(few).equals(model.predict(few))
    assert str(loaded) == str(model)


def test_format_1_is_still_read():
    """Never make these two files again: they stand for the models that users have."""
    with np.load(HERE / "format1.npz") as then:
        now = fk.load_model(HERE / "format1.fkm").predict(then["images"])
        np.testing.assert_allclose(now.filter(like="p_"), then["probabilities"], atol=1e-3)
        np.testing.assert_allclose(now["novelty"], then["novelty"], rtol=1e-2)


@pytest.mark.parametrize("kind", ["linear", "svm", "chi2", "forest", "boosting", "layers", "stack"])
def test_every_scorer_of_format_1_predicts_as_it_did(kind, tmp_path):
    """Version 0.2.0 wrote these models and their predictions."""
    shutil.unpack_archive(HERE / "format1_scorers.zip", tmp_path)
    then = json.loads((tmp_path / "expected.json").read_text())[kind]
    now = fk.load_model(tmp_path / f"{kind}.fkm").predict(list(np.load(tmp_path / "images.npy")))
    assert now["predicted"].tolist() == then["predicted"]
    np.testing.assert_allclose(now.filter(like="p_"), then["probabilities"], atol=1e-4)


def test_the_file_holds_only_numbers_and_names_no_image(saved, phantoms):
    with h5py.File(saved) as opened:
        assert {dataset.dtype.kind for dataset in opened.values()} <= set("uif")
    for private in (b"patient0", b"phantom-", b".png", bytes(phantoms)):
        assert private not in saved.read_bytes()


def test_damage_to_any_array_is_refused(saved, tmp_path):
    with h5py.File(saved) as opened:
        offsets = [dataset.id.get_offset() for dataset in opened.values()]
    assert len(offsets) > 8
    for offset in offsets:
        data = bytearray(saved.read_bytes())
        data[offset] ^= 1
        (tmp_path / "bad.fkm").write_bytes(data)
        with pytest.raises(fk.FeaturekitError, match=r"bad\.fkm is damaged"):
            fk.load_model(tmp_path / "bad.fkm")


@pytest.mark.parametrize(
    "write",
    [
        lambda path, good: path.write_bytes(good[: len(good) // 2]),
        lambda path, good: path.write_bytes(b""),
        lambda path, good: path.write_text("id,label\n"),
        lambda path, good: write_segment(path, {"rows": np.zeros(3)}),
        lambda path, good: write_segment(path, {"model": {"format": 1}}),
    ],
)
def test_other_files_are_refused(write, saved, tmp_path, cli, few):
    write(tmp_path / "bad.fkm", saved.read_bytes())
    assert "damaged or is not a featurekit model" in cli("predict", tmp_path / "bad.fkm", few, code=1).stderr


def test_a_newer_format_is_refused(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT", model_file.FORMAT + 1)
        model.save(tmp_path / "next.fkm")
    with pytest.raises(fk.FeaturekitError, match=r"has model format \d+, .* upgrade featurekit"):
        fk.load_model(tmp_path / "next.fkm")


@pytest.mark.parametrize("changed", ["extractor", "encoder"])
def test_another_version_of_the_features_is_refused(changed, model, saved, monkeypatch):
    brisk = record_of(model).parts[1].extractor
    monkeypatch.setattr(type(brisk if changed == "extractor" else brisk.encoder()), "version", 99)
    with pytest.raises(fk.FeaturekitError, match=r"brisk.* differs.*install featurekit"):
        fk.load_model(saved)


def test_a_missing_plugin_is_named(saved, monkeypatch):
    monkeypatch.delitem(registry._entries(registry.EXTRACTORS), "brisk")
    with pytest.raises(fk.FeaturekitError, match="it needs brisk"):
        fk.load_model(saved)


@pytest.mark.filterwarnings("ignore:.*doubtful mask")
def test_the_files_that_a_spec_names_travel_inside(fitted, tmp_path):
    own = tmp_path / "secret-folder"
    own.mkdir()
    random = generator(0)
    np.save(own / "filters.npy", random.standard_normal((3, 3, 4)))
    shutil.copy(registry.segmenter("lungs").path, own / "segmenter.onnx")
    network = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 17]> g (float[1,1,32,32] x) => (float[1,8,30,30] y) '
        "{c = Conv(x, w) y = Relu(c)}"
    )
    network.graph.initializer.append(
        onnx.numpy_helper.from_array(random.standard_normal((8, 1, 3, 3), np.float32), "w")
    )
    onnx.save(network, own / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    features = f"bsif:size=64,filters={own}/filters.npy,mask={own}/segmenter.onnx+onnx:size=32,path={own}/net.onnx"
    folder = write_phantoms(tmp_path / "images", 4, size=128).parent
    model = fitted(folder, features)
    stored = fk.open(tmp_path / "own-store")
    expected = record_of(model).calibration.logits(
        record_of(model).scores([stored.load(spec).X for spec in features.split("+")])
    )
    model.save(tmp_path / "m.fkm")
    shutil.rmtree(own)

    assert b"secret-folder" not in (tmp_path / "m.fkm").read_bytes()
    loaded = fk.load_model(tmp_path / "m.fkm")
    assert "path=(included)" in loaded.features
    found = loaded.predict(folder).filter(like="p_")
    np.testing.assert_allclose(found, np.exp(expected) / np.exp(expected).sum(axis=1, keepdims=True), atol=1e-4)
    unpacked = record_of(loaded).parts[1].extractor.path
    assert unpacked.is_file()
    del loaded
    gc.collect()
    assert not unpacked.parent.exists()
