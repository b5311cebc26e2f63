"""Commands that run at the same time on one store, and a store that has lost its thumbnails."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from makers import tree

import featurekit as fk
from featurekit.datasets import records, scanning
from featurekit.features import maintenance
from featurekit.store import Shelf, locks


def surveyed(store):
    return scanning.thumbnail_rows(store.archive).index().keys & scanning.header_rows(store.archive).index().keys


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def before_writing(monkeypatch, kind, action):
    """Run `action` once, just before the first segment of a kind is written. The list receives its result."""
    add, results = Shelf.add, []

    def interrupted(shelf, contents):
        if shelf.folder.parent.name == kind:
            monkeypatch.setattr(Shelf, "add", add)
            results.append(action())
        return add(shelf, contents)

    monkeypatch.setattr(Shelf, "add", interrupted)
    return results


def test_gc_during_add_drops_no_thumbnail(store, tmp_path, monkeypatch, cli):
    said = before_writing(monkeypatch, records.KIND, lambda: cli("gc", "--store", store.path).stdout)
    added = store.add(tree(tmp_path / "in", "a/1.png", "b/2.png"), name="second")
    assert set(added.keys) <= surveyed(store)
    assert "another command is using the store" in said[0]
    assert not store.gc().in_use


def test_gc_during_a_bench_drops_no_cell(store, monkeypatch):
    tidied = before_writing(monkeypatch, "runs", lambda: in_another_thread(lambda: store.gc(old_runs=True)))
    result = fk.bench(store, features="lbp:size=64,grid=2", classifiers="softmax")
    assert store.last_run().headline == result.headline
    assert tidied[0].in_use


@pytest.mark.parametrize(
    "command",
    [
        lambda store: fk.extract(None, "pixels", store=store),
        fk.audit,
        lambda store: fk.train_cnn(store=store),
        lambda store: fk.recipe("own.toml", store=store),
        fk.Store.info,
    ],
)
def test_every_command_keeps_gc_off(store, monkeypatch, command):
    def stop(*_, **__):
        raise InterruptedError(store.gc().in_use)

    monkeypatch.setattr(records, "current", stop)
    monkeypatch.setattr("featurekit.api.recipe.read_recipe", stop)
    with pytest.raises(InterruptedError, match="True"):
        command(store)
    assert not store.gc().in_use


def test_a_store_is_locked_from_its_creation(tmp_path, monkeypatch):
    store = fk.open(tmp_path / "store")

    def rival():
        store.add(tree(tmp_path / "other", "x/1.png"), name="other")
        return store.gc()

    tidied = before_writing(monkeypatch, scanning.KIND, lambda: in_another_thread(rival))
    store.add(tree(tmp_path / "in", "a/1.png"))
    assert tidied[0].in_use


def test_another_process_keeps_gc_off_until_it_is_killed(store):
    code = (
        "import pathlib, sys, featurekit.store as s\n"
        "with s.Archive(pathlib.Path(sys.argv[1])).in_use(): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, store.path], **pipes) as process:
        process.stdout.readline()
        assert len(store.dataset()) == 60
        assert store.gc().in_use
        process.kill()
    assert not store.gc().in_use


def test_a_command_waits_for_a_running_gc(store, tmp_path, monkeypatch):
    attempt, refused, pool, adding = locks._attempt, threading.Event(), ThreadPoolExecutor(1), []

    def watched(*arguments):
        if (state := attempt(*arguments)) is locks.Lock.BUSY:
            refused.set()
        return state

    def start_adding(archive):
        adding.append(pool.submit(store.add, tree(tmp_path / "in", "a/1.png"), name="second"))
        assert refused.wait(60)
        assert store.datasets == ["main"]
        return []

    monkeypatch.setattr(locks, "_attempt", watched)
    monkeypatch.setattr(maintenance, "run_names", start_adding)
    with pool:
        store.gc()
    assert set(adding[0].result().keys) <= surveyed(store)


def test_a_store_that_cannot_be_locked_still_works(store):
    (store.path / ".use.lock").unlink()
    (store.path / ".use.lock").mkdir()
    assert len(store.dataset()) == 60
    with pytest.warns(fk.FeaturekitWarning, match="cannot be locked"):
        assert not store.gc().in_use


def test_two_adds_cannot_both_become_main(tmp_path, monkeypatch):
    store, first, second = fk.open(tmp_path / "store"), tree(tmp_path / "1", "a/1.png"), tree(tmp_path / "2", "b/2.png")
    before_writing(monkeypatch, scanning.KIND, lambda: in_another_thread(lambda: store.add(second)))
    with pytest.raises(fk.FeaturekitError, match=r"'main' already uses the folder .*--name OTHER"):
        store.add(first)
    assert store.dataset().ids == ["b/2.png"]


def test_a_slow_command_does_not_undo_an_add(tmp_path, monkeypatch):
    store = fk.open(tmp_path / "store")
    store.add(root := tree(tmp_path / "in", "a/1.png"))
    tree(root, "a/2.png")
    before_writing(monkeypatch, scanning.KIND, lambda: in_another_thread(lambda: store.add(root, map="a=b")))
    fk.extract(None, "pixels", store=store)
    assert store.dataset().labels == ["b", "b"]


@pytest.mark.parametrize("lost", [scanning.thumbnail_rows, scanning.header_rows])
@pytest.mark.parametrize("command", ["add", "info"])
def test_lost_thumbnails_and_headers_are_made_again(tmp_path, cli, lost, command):
    store = fk.open(tmp_path / "store")
    dataset = store.add(tree(tmp_path / "in", "a/1.png", "b/2.png"))
    shutil.rmtree(lost(store.archive).folder)
    cli(command, *[tmp_path / "in"] * (command == "add"), "--store", store.path)
    assert surveyed(store) == set(dataset.keys)
