import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import featurekit as fk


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
