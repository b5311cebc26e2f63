import errno
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from makers import tree

import featurekit as fk
from featurekit.support.kernels import kernel


@pytest.mark.skipif(sys.platform != "linux", reason="needs signals, and a safe fork")
def test_kills_damage_nothing():
    script = [sys.executable, Path(__file__).parents[1] / "scripts/kill_test.py", "4"]
    said = subprocess.run(script, stdout=subprocess.PIPE, text=True, check=True, timeout=240).stdout
    kills = json.loads(said.partition(":")[2])
    assert set(kills) == {"extract SIGKILL", "bench SIGKILL", "gc SIGKILL", "extract SIGINT"}


def test_two_writers_and_a_reader(phantoms, store, tmp_path):
    expected = store.load("lbp:size=64,grid=2").X
    new = tmp_path / "new"

    def writer(path, *specs):
        options = [word for spec in specs for word in ("-e", spec)]
        return subprocess.Popen([sys.executable, "-m", "featurekit", "extract", phantoms, "--store", path, *options])

    # Two make one new store at once, while a third adds to the store that is being read and tidied.
    writers = [
        writer(new, "pixels", "pixels:size=4"),
        writer(new, "pixels", "pixels:size=5"),
        writer(store.path, "pixels"),
    ]
    while any(process.poll() is None for process in writers):
        np.testing.assert_array_equal(store.load("lbp:size=64,grid=2").X, expected)
        store.gc()
    assert [process.returncode for process in writers] == [0, 0, 0]
    assert len(fk.open(new).load("pixels+pixels:size=4+pixels:size=5")) == 60
    np.testing.assert_array_equal(fk.open(new).load("pixels").X, store.load("pixels").X)
    assert fk.open(new).verify().damaged == []


def failing(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize("code", [errno.EINVAL, errno.EACCES, errno.EIO])
def test_a_file_system_that_syncs_no_directory_still_holds_a_store(tmp_path, monkeypatch, code):
    monkeypatch.setattr(os, "fsync", lambda file: stat.S_ISDIR(os.fstat(file).st_mode) and failing(code)())
    store = fk.open(tmp_path / "store")
    store.add(tree(tmp_path / "in", "a/1.png"))
    assert store.dataset().ids == ["a/1.png"]
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    with pytest.raises(fk.StoreError, match="cannot write"):
        store.add(tree(tmp_path / "in", "a/2.png"))


def double(number):
    return 2 * number


def test_a_full_or_damaged_kernel_cache_only_costs_a_compilation(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.core.config.CACHE_DIR", str(tmp_path))
    with monkeypatch.context() as full:
        full.setattr("numba.core.caching.IndexDataCacheFile._save_data", failing(errno.ENOSPC))
        assert kernel(double)(2) == 4
    assert not list(tmp_path.rglob("*.nbi"))
    assert kernel(double)(3) == 6
    next(tmp_path.rglob("*.nbc")).write_bytes(b"")
    assert kernel(double)(4) == 8
    cached = kernel(double)
    assert (cached(5), cached._compiled.stats.cache_hits.total()) == (10, 1)
