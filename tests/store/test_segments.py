import errno
import json
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seeds import generator

from featurekit.store import Archive, DamagedError, RowWriter, StoreError


@pytest.fixture
def archive(tmp_path):
    archive = Archive(tmp_path / "store")
    archive.create()
    return archive


def row(number, ragged=False):
    return np.full((number % 4, 3) if ragged else 5, number, np.float32)


def fill(rows, numbers, ragged=False, provenance=None):
    with RowWriter(rows, {"spec": "test"}, provenance or {}, ragged=ragged) as writer:
        for number in numbers:
            writer.add(f"k{number}", row(number, ragged))


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.integers(0, 30), min_size=1), min_size=1, max_size=4), st.booleans(), st.randoms())
def test_any_rows_come_back_in_any_order_before_and_after_compaction(tmp_path_factory, batches, ragged, random):
    rows = Archive(tmp_path_factory.mktemp("rows")).rows("features", "x")
    for batch in batches:
        fill(rows, batch, ragged)
    stored = sorted({number for batch in batches for number in batch})
    wanted = random.choices(stored, k=12)
    keys = [f"k{number}" for number in wanted]
    for _ in range(2):
        for number, taken in zip(wanted, rows.take(keys), strict=True):
            np.testing.assert_array_equal(taken, row(number, ragged), strict=True)
        rows.compact(rows.segments(), set(keys))
    assert rows.index().keys == set(keys)
    assert len(rows.segments()) == 1


def test_a_missing_key_is_an_error(archive):
    rows = archive.rows("features", "x")
    fill(rows, [1])
    with pytest.raises(StoreError, match="lacks 1 of the rows"):
        rows.take(["k1", "k2"])


def test_a_row_outranks_an_earlier_failure_and_compaction_keeps_provenance(archive):
    rows = archive.rows("features", "x")
    with RowWriter(rows, {}, {}) as writer:
        writer.fail("k1", "why")
        writer.fail("k9", "because")
    fill(rows, [1], provenance={"device": "cpu"})
    fill(rows, [2], provenance={"device": "cuda"})
    rows.compact(rows.segments(), {"k1", "k2", "k9"})
    assert rows.index().failures == {"k9": "because"}
    assert rows.index().provenance == [{"device": "cpu"}, {"device": "cuda"}]
    assert rows.index({"k2"}).provenance == [{"device": "cuda"}]


def test_no_flipped_byte_is_ever_served(archive):
    rows = archive.rows("features", "x")
    fill(rows, range(40))
    [path] = rows.segments()
    sound, keys = path.read_bytes(), [f"k{number}" for number in range(40)]
    caught = 0
    for at in generator(0).choice(len(sound), 200, replace=False):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 0x10]) + sound[at + 1 :])
        try:
            taken, about = rows.take(keys), rows.about()
        except DamagedError:
            caught += 1
            assert not archive.is_intact(path)
        else:  # the byte was padding, or in a part that was not read
            np.testing.assert_array_equal(taken, [row(number) for number in range(40)])
            assert about == {"spec": "test"}
    assert caught > 100


def test_a_record_is_replaced_whole(archive):
    shelf = archive.shelf("datasets", "main")
    assert shelf.get() is None
    shelf.put({"a": {"name": "胸\udcff"}, "b": np.arange(3)})
    assert shelf.get("a") == {"a": {"name": "胸\udcff"}}
    shelf.put({"a": 2})
    assert shelf.get() == {"a": 2}
    assert len(shelf.segments()) == 1


def test_a_full_disk_is_a_clear_error_and_leaves_nothing_behind(archive, monkeypatch):
    rows = archive.rows("features", "x")
    fill(rows, [1])

    def full(path, data):
        with path.open("wb") as file:
            file.write(data[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(StoreError, match="No space left on device; free some space"):
        fill(rows, [2])
    assert rows.index().keys == {"k1"}
    assert len(list(rows.folder.iterdir())) == 1


def test_a_newer_format_is_refused(archive):
    rows = archive.rows("features", "x")
    fill(rows, [1])
    with h5py.File(rows.segments()[0], "r+") as file:
        file.attrs["format"] = 99
    with pytest.raises(StoreError, match=r"format 99.*upgrade featurekit"):
        rows.index()
    (archive.root / "featurekit-store.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(StoreError, match=r"format 99.*upgrade featurekit"):
        Archive(archive.root)


def test_a_folder_of_other_files_never_becomes_a_store(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(StoreError, match="contains other files"):
        Archive(tmp_path).create()


def test_a_segment_that_a_notebook_has_open_can_be_read(archive):
    rows = archive.rows("features", "x")
    fill(rows, [7])
    with h5py.File(rows.segments()[0]):
        assert rows.take(["k7"])[0, 0] == 7


def test_a_reader_misses_nothing_during_compaction(archive):
    rows = archive.rows("features", "x")
    for number in range(6):
        fill(rows, [number])
    keys = [f"k{number}" for number in range(6)]
    compactor = threading.Thread(target=lambda: [rows.compact(rows.segments(), set(keys)) for _ in range(15)])
    compactor.start()
    while compactor.is_alive():
        assert rows.take(keys)[:, 0].tolist() == list(range(6))
