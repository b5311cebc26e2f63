import hashlib
import os
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from networks.references import BACKBONES
from safetensors.numpy import save_file

from featurekit.extractors.networks.weights import Weights
from featurekit.plugin import FeaturekitError
from featurekit.registry import extractor_class


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    monkeypatch.setattr(huggingface_hub, "model_info", refuse)


def save(path, value):
    save_file({"w": np.full(2, value, np.float32)}, path)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_fingerprints_need_no_weights_and_tell_the_networks_apart(folder):
    assert len({extractor_class(name)().fingerprint() for name in BACKBONES}) == len(BACKBONES)


@pytest.mark.parametrize("name", ["resnet18", "vgg19"])
def test_a_failed_download_says_what_to_fetch_and_where_to_put_it(name, folder):
    advice = rf"huggingface.co/timm/{name}.*FOLDER/{name}\.\w+\.safetensors.*FEATUREKIT_WEIGHTS"
    with pytest.raises(FeaturekitError, match=advice):
        extractor_class(name)().start("cpu")


def test_pinned_weights_load_from_the_folder_and_others_are_refused(folder):
    weights = Weights("someone/net", "MIT", "abc", save(folder / "net.safetensors", 1))
    assert weights.load()["w"].tolist() == [1, 1]
    save(folder / "net.safetensors", 2)
    os.utime(folder / "net.safetensors", (0, 0))
    with pytest.raises(FeaturekitError, match=r"net.safetensors is damaged or is another model.*resolve/abc"):
        weights.load()


def test_unpinned_local_weights_are_known_by_their_contents(folder):
    weights = Weights("someone/net", "MIT")
    from_the_hub = weights.fingerprint()
    digest = save(folder / "net.safetensors", 1)
    assert from_the_hub != weights.fingerprint() == digest


def test_unpinned_weights_come_from_the_hub_only_while_it_is_unchanged(tmp_path, monkeypatch):
    save(tmp_path / "abc", 3)
    info = SimpleNamespace(sha="abc", last_modified=datetime(2025, 1, 1, tzinfo=UTC))
    monkeypatch.setattr(huggingface_hub, "model_info", lambda *_, timeout: info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, revision: tmp_path / revision)
    assert Weights("someone/net", "MIT").load()["w"].tolist() == [3, 3]
    info.last_modified = datetime(2027, 6, 1, tzinfo=UTC)
    with pytest.raises(FeaturekitError, match="may have changed since 2027-01-01"):
        Weights("someone/net", "MIT").load()


def test_a_local_file_that_is_not_the_network_is_named(folder):
    path = folder / "vgg19.tv_in1k.safetensors"
    path.write_text("<html>")
    with pytest.raises(FeaturekitError, match=r"vgg19.tv_in1k.safetensors does not load"):
        extractor_class("vgg19")().start("cpu")
    save(path, 1)
    with pytest.raises(FeaturekitError, match=r"has no tensor 'features.0.weight'"):
        extractor_class("vgg19")().start("cpu")


@pytest.mark.parametrize("name", BACKBONES)
def test_the_docs_give_each_networks_weights_and_licence(name):
    weights = extractor_class(name).weights
    page = (Path(__file__).parents[2] / "docs" / "networks.md").read_text(encoding="utf-8")
    assert f"| `{name}` | `{weights.repository}` | {weights.licence} |" in page
