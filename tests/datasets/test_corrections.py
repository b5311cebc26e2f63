"""The log of corrections: what it keeps, what it survives, and who sees it."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest
from seeds import generator

import featurekit as fk

SPEC = "lbp:size=64,grid=2"
FIRST, SECOND = "clear/patient0000_0.png", "clear/patient0003_0.png"


@pytest.fixture
def folder(store, phantoms, tmp_path):
    """A copy of the phantoms that a test may change, as the `store`'s dataset."""
    copy = shutil.copytree(phantoms, tmp_path / "images")
    store.add(copy, labels=copy / "labels.csv", replace=True)
    return copy


def labels(store, name=None):
    dataset = store.dataset(name)
    return dict(zip(dataset.ids, dataset.labels, strict=True))


def edit_table(folder, image, column, value):
    table = pd.read_csv(folder / "labels.csv")
    table.loc[table["file"] == image, column] = value
    table.to_csv(folder / "labels.csv", index=False)


def other_classes(store):
    return sorted(set(store.dataset().labels) - {"clear"})


def test_later_commands_use_a_correction_and_the_users_files_stay_as_they_are(store, folder):
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    other, _ = other_classes(store)
    store.corrections.relabel(FIRST, f" {other.upper()} ")
    store.corrections.exclude(SECOND)
    features = fk.open(store.path).load(SPEC)
    assert (features[FIRST].y.tolist(), SECOND in features.ids, len(features)) == ([other], False, 59)
    result = fk.bench(store, features=SPEC, classifiers="ridge", control=False)
    assert "relabelled or excluded 2 images" in str(result)
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_correction_follows_a_renamed_file_and_survives_gc(store, folder):
    other, _ = other_classes(store)
    store.corrections.relabel(FIRST, other)
    excluded = store.corrections.exclude(SECOND)
    (folder / FIRST).rename(folder / "clear/renamed.png")
    edit_table(folder, FIRST, "file", "clear/renamed.png")
    store.add(folder)
    store.gc(outdated=True, old_runs=True)
    assert labels(store)["clear/renamed.png"] == other
    assert store.corrections.to_pandas()["id"].tolist() == ["clear/renamed.png", SECOND]
    store.corrections.undo(excluded)
    assert len(store.load(SPEC)) == 60  # gc kept the excluded image's row


def test_a_correction_survives_a_kill(store):
    code = f"import os, featurekit as fk; fk.open({str(store.path)!r}).corrections.exclude({FIRST!r}); os._exit(9)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 9
    assert FIRST not in labels(store)


def test_a_table_that_changes_the_same_label_is_a_conflict_unless_it_agrees(store, folder, cli):
    reviewers, tables = other_classes(store)
    store.corrections.relabel(FIRST, reviewers)
    edit_table(folder, FIRST, "label", tables)
    with pytest.warns(fk.FeaturekitWarning, match=f"the table now gives '{tables}', but a reviewer gave '{reviewers}'"):
        assert labels(store)[FIRST] == reviewers
    assert "conflict" in cli("corrections", "--store", store.path).stdout
    edit_table(folder, FIRST, "label", reviewers)
    assert store.corrections.to_pandas()["status"].tolist() == ["in force"]


def test_a_correction_takes_a_later_renaming_of_its_class(store, folder):
    other, _ = other_classes(store)
    store.corrections.relabel(FIRST, other)
    store.add(folder, map={other: "sick"})
    assert labels(store)[FIRST] == "sick"


def test_a_snapshot_keeps_the_corrections_that_it_was_taken_with(store):
    other, _ = other_classes(store)
    store.corrections.relabel(FIRST, other)
    store.snapshot("paper")
    store.corrections.undo()
    assert store.load(SPEC, snapshot="paper")[FIRST].y.tolist() == [other]
    assert store.load(SPEC)[FIRST].y.tolist() == ["clear"]


def test_any_decisions_and_undos_give_what_a_plain_replay_gives(store):
    random = generator(27)
    original = labels(store)
    classes, images = sorted(set(original.values())), list(original)[::15]
    standing = {}
    for _ in range(25):
        image, label = str(random.choice(images)), str(random.choice([*classes, ""]))
        if standing and random.random() < 0.3:
            store.corrections.undo(number := int(random.choice(list(standing))))
            del standing[number]
        else:
            number = store.corrections.relabel(image, label) if label else store.corrections.exclude(image)
            standing[number] = image, label
        assert labels(store) == {image: label for image, label in (original | dict(standing.values())).items() if label}
    assert store.corrections.to_pandas()["number"].tolist() == list(range(1, 26))


def test_simultaneous_reviewers_lose_nothing(store):
    images = store.dataset().ids[:8]
    with ThreadPoolExecutor(4) as threads:
        numbers = threads.map(lambda image: fk.open(store.path).corrections.exclude(image), images)
    assert sorted(numbers) == list(range(1, 9))
    assert not labels(store).keys() & set(images)


def test_the_export_has_times_and_both_values_and_keeps_text_as_text(store, cli, tmp_path):
    store.corrections.relabel(FIRST, "=1+1", new=True)
    cli("corrections", "--undo", 1, "-o", tmp_path / "log.csv", "--store", store.path)
    log = pd.read_csv(tmp_path / "log.csv")
    assert log[["old", "new", "status"]].to_numpy().tolist() == [
        ["clear", "'=1+1", "undone"],
        ["'=1+1", "clear", "undoes 1"],
    ]
    assert pd.to_datetime(log["time"]).notna().all()


def test_mistakes_are_refused_and_write_nothing(store):
    with pytest.raises(fk.SpecError, match="clear"):
        store.corrections.relabel(FIRST, "claer")
    with pytest.raises(fk.SpecError, match="has no image"):
        store.corrections.exclude("../labels.csv")
    with pytest.raises(fk.SpecError, match="no correction to undo"):
        store.corrections.undo()
    assert store.corrections.to_pandas().empty


def test_a_log_that_cannot_be_read_stops_the_command(store):
    store.corrections.exclude(FIRST)
    with closing(sqlite3.connect(store.path / "corrections.sqlite")) as log:
        log.execute("PRAGMA user_version = 99")
    with pytest.raises(fk.StoreError, match="newer featurekit"):
        store.load(SPEC)
    (store.path / "corrections.sqlite").write_bytes(b"damaged" * 100)
    with pytest.raises(fk.StoreError, match="log of corrections"):
        store.load(SPEC)


def test_the_report_counts_the_changes_and_gives_the_result_on_the_original_labels(store, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "featurekit.reporting.figures.chart.Chart.picture", lambda *_: b'<svg width="1pt" height="1pt"/>'
    )
    how = {"features": SPEC, "classifiers": [{"ridge": {"alpha": [1]}}], "control": False}
    original = fk.bench(store, **how).headline.score
    for image in store.dataset().ids[:6]:
        store.corrections.relabel(image, other_classes(store)[0])
    store.corrections.exclude(store.dataset().ids[-1])
    fk.bench(store, **how)
    page = fk.report(store, output=tmp_path / "report.html", audit=False).read_text("utf-8")
    assert "changed 6 labels and excluded 1 image" in page
    assert f"with any excluded images, its balanced accuracy was {original:.3f}" in page
