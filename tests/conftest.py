import os
import shutil
import warnings
from pathlib import Path

import pytest
from click.testing import CliRunner
from seeds import write_phantoms

import featurekit as fk  # this turns telemetry off before any test imports ONNX Runtime
from featurekit.commands import main
from featurekit.features.registry import extractor_class


@pytest.fixture(scope="session", autouse=True)
def _own_configuration(tmp_path_factory):
    """Keep the key that `fit` makes out of the user's folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("configuration")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """Skip `fsync` in this process. It matters only when the power fails, which no test can bring about."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder that holds `data/` (real radiographs) and `golden/` (reference vectors)."""
    folder = os.environ.get("FEATUREKIT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FEATUREKIT_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def dinov2():
    """Download the weights of `chest` and `lesions`, or skip the test."""
    try:
        extractor_class("dinov2").weights.path()
    except fk.FeaturekitError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """A folder of 60 small phantoms in three classes, with `labels.csv`. Do not change it."""
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), 20, size=128).parent


@pytest.fixture(scope="session")
def _filled(phantoms, tmp_path_factory):
    store = fk.open(tmp_path_factory.mktemp("filled") / "store")
    store.add(phantoms, labels=phantoms / "labels.csv")
    fk.extract(None, ["lbp:size=64,grid=2", "brisk:size=128,words=16"], store=store)
    return store.path


@pytest.fixture
def store(_filled, tmp_path):
    """A store of this test's own, with `phantoms` as `main`, `lbp:size=64,grid=2` and `brisk:size=128,words=16`."""
    return fk.open(shutil.copytree(_filled, tmp_path / "store"))


@pytest.fixture
def cli():
    """Run the command line in this process, and check its exit code."""

    def run(*arguments, code=0):
        with warnings.catch_warnings():
            warnings.simplefilter("always", fk.FeaturekitWarning)
            result = CliRunner().invoke(main, list(map(str, arguments)))
        assert result.exit_code == code, result.output
        return result

    return run
