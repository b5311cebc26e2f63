import subprocess

import pytest

from featurekit.extractors.networks import timm_model


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache of graphs."""
    monkeypatch.setenv("FEATUREKIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty folder of local weights."""
    (tmp_path / "weights").mkdir()
    monkeypatch.setenv("FEATUREKIT_WEIGHTS", str(tmp_path / "weights"))
    return tmp_path / "weights"


@pytest.fixture
def timm_here(monkeypatch):
    """Ask timm in this process, since a new one would spend its time importing torch."""
    pytest.importorskip("timm")
    from featurekit.training import timm_export

    def run(command, **options):
        timm_export.main(*command[command.index(timm_export.__name__) + 1 :])
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(timm_model.subprocess, "run", run)
