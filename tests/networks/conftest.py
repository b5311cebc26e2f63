import pytest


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
