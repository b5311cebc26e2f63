import csv
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from seeds import draw_phantom, seeded, write_phantoms

import featurekit as fk
from featurekit.auditing import duplicate_checks
from featurekit.datasets.dataset import oversized_group

ORIGINAL = "clear/patient0000_0.png"


def save_near_copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(target), cv2.imread(str(source))[4:-2, 3:-5], [cv2.IMWRITE_JPEG_QUALITY, 90])


def ends(finding):
    return {frozenset([pair.first, pair.second]) for pair in finding.pairs}


def test_copies_and_their_conflicting_labels(folder, audit_of):
    for name in ("clear/again.png", "consolidation/wrong.png"):
        shutil.copy(folder / ORIGINAL, folder / name)
    save_near_copy(folder / "clear/patient0003_0.png", folder / "clear/cropped.jpg")
    findings = audit_of(folder)
    assert (findings["exact-copies"].severity, len(ends(findings["exact-copies"]))) == ("caution", 3)
    assert "2 of the 63 files" in findings["exact-copies"].text
    assert findings["near-copies"].severity == "caution"
    closest = findings["near-copies"].pairs[0]
    assert {closest.first, closest.second} == {"clear/patient0003_0.png", "clear/cropped.jpg"}
    assert findings["label-conflicts"].severity == "problem"
    assert ends(findings["label-conflicts"]) == {
        frozenset([name, "consolidation/wrong.png"]) for name in (ORIGINAL, "clear/again.png")
    }


@pytest.mark.parametrize(("split", "severity"), [("test", "problem"), ("val", "caution")])
def test_patients_and_copies_across_splits(folder, audit_of, split, severity):
    shutil.copy(folder / ORIGINAL, folder / "clear/again.png")
    header, *rows = (folder / "labels.csv").read_text().splitlines()
    rows = [f"{row},{split if 'patient0003_1' in row else 'train'}" for row in rows]
    (folder / "labels.csv").write_text("\n".join([f"{header},split", *rows, f"clear/again.png,clear,,{split}"]))
    findings = audit_of(folder, labels=folder / "labels.csv")
    assert findings["split-copies"].severity == findings["split-patients"].severity == severity
    assert frozenset([ORIGINAL, "clear/again.png"]) in ends(findings["split-copies"])
    assert ends(findings["split-patients"]) == {frozenset(f"clear/patient0003_{visit}.png" for visit in (0, 1))}


def test_sound_splits_are_said_to_be_so(folder, audit_of):
    header, *rows = (folder / "labels.csv").read_text().splitlines()
    rows = [f"{row},{'test' if number % 20 < 4 else 'train'}" for number, row in enumerate(rows)]
    (folder / "labels.csv").write_text("\n".join([f"{header},split", *rows]))
    findings = audit_of(folder, labels=folder / "labels.csv")
    assert findings["split-copies"].severity == findings["split-patients"].severity == "ok"


def test_every_other_dataset_is_compared_unless_one_is_named(phantoms, warm, tmp_path, monkeypatch):
    apart = write_phantoms(tmp_path / "apart", 2, size=128, seed=1)
    warm.add(apart.parent, labels=apart, name="apart")
    near = tmp_path / "near"
    save_near_copy(phantoms / ORIGINAL, near / "covid/a.jpg")
    shutil.copy(phantoms / "clear/patient0003_0.png", near / "covid/b.png")
    (near / "t.csv").write_text(f"file,label,patient\na.jpg,covid,Phantom-{seeded()}-6\nb.png,Clear,\n")
    warm.add(near, labels=near / "t.csv", name="near")

    findings = {(each.kind, each.subject): each for each in fk.audit(warm, jobs=1).findings}
    assert findings["shared-images", "apart"].severity == "ok"
    assert findings["shared-images", "near"].severity == "problem"
    assert [(pair.first, pair.second, pair.link) for pair in findings["shared-images", "near"].pairs[:2]] == [
        ("clear/patient0003_0.png", "covid/b.png", "exact"),
        (ORIGINAL, "covid/a.jpg", "near"),
    ]
    assert [pair.labels for pair in findings["label-conflicts", "near"].pairs] == [("clear", "covid")]
    assert [pair.first for pair in findings["shared-patients", "near"].pairs] == ["clear/patient0006_0.png"]

    monkeypatch.delattr(duplicate_checks, "near_copies")  # the comparison is cached
    assert {each.subject for each in fk.audit(warm, external="apart", jobs=1).findings} == {"", "apart"}


@pytest.mark.parametrize(("home", "reason"), [(".", "no labelled"), ("rare", "too few")])
def test_data_that_allows_no_folds_still_gets_its_copies(phantoms, tmp_path, audit_of, home, reason):
    root = tmp_path / "few"
    (root / home).mkdir(parents=True)
    for name in ("a.png", "b.png"):
        shutil.copy(phantoms / ORIGINAL, root / home / name)
    if home != ".":
        shutil.copytree(phantoms / "consolidation", root / "common")
    findings = audit_of(root)
    assert reason in findings["not-checked/folds"].text
    assert len(findings["exact-copies"].pairs) == 1


def test_a_huge_cluster_names_every_file_but_not_every_pair(phantoms, tmp_path, audit_of):
    (tmp_path / "same").mkdir()
    for number in range(60):
        shutil.copy(phantoms / ORIGINAL, tmp_path / f"same/{number}.png")
    pairs = ends(audit_of(tmp_path / "same")["exact-copies"])
    assert len(set().union(*pairs)) == 60
    assert len(pairs) < 600


def added(tmp_path, images):
    """The dataset of some pictures by file name, and the findings about its copies by kind."""
    for name, image in images.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / "in" / name), image)
    dataset = fk.open(tmp_path / "store").add(tmp_path / "in", jobs=1)
    return dataset, {finding.kind: finding for finding in duplicate_checks.within(dataset)}


def test_a_folder_augmented_before_it_was_split_is_counted_in_full(tmp_path):
    images = {}
    for patient in range(8):
        chest = draw_phantom("clear", patient, size=128).image
        turned = cv2.warpAffine(chest, cv2.getRotationMatrix2D((64, 64), 12, 1), chest.shape)
        versions = [chest, chest[:, ::-1], turned, turned[:, ::-1], chest[4:-4, 4:-4]] if patient < 6 else [chest]
        for number, version in enumerate(versions):
            split, label = "test" if patient < 2 <= number else "train", "b" if patient == 5 and number else "a"
            images[f"{split}/{label}/{patient}-{number}.png"] = version
    dataset, findings = added(tmp_path, images)
    assert len(set(dataset.groups)) == 8
    assert "30 of the 32 images form 6 sets of near duplicates" in findings["near-copies"].text
    assert "2 sets of duplicates (10 images)" in findings["split-copies"].text
    assert "In 1 set of duplicates" in findings["label-conflicts"].text
    assert "copy-chain" not in findings
    assert not oversized_group(dataset)


def test_a_chain_that_swallows_most_of_a_dataset_is_a_problem(tmp_path):
    chests = [draw_phantom("clear", patient, size=128).image for patient in range(7)]
    blends = {
        f"a/blend{step:02d}.png": cv2.addWeighted(chests[0], share, chests[1], 1 - share, 0)
        for step, share in enumerate(np.linspace(0, 1, 20))
    }
    dataset, findings = added(tmp_path, blends | {f"b/{at}.png": chests[at] for at in range(2, 7)})
    assert (findings["copy-chain"].severity, findings["copy-chain"].files) == ("problem", list(blends))
    assert oversized_group(dataset) == findings["copy-chain"].text
    assert ".png" not in "".join(each.title + each.text + each.advice for each in findings.values())
    assert "20 of the 25 images" in findings["copy-chain"].text
    assert not oversized_group(replace(dataset, patients=["one"] * 20 + [""] * 5))


def test_the_listed_copies_of_real_radiographs_are_found(shared, tmp_path):
    store = fk.open(tmp_path / "store")
    main, other = (store.add(shared / "data" / name, name=name, jobs=1) for name in ("radiography3", "external3"))
    findings = {
        each.kind: ends(each)
        for each in [*duplicate_checks.within(main), *duplicate_checks.between(store.archive, main, other, 1)]
    }
    listed = {}
    for row in csv.DictReader((shared / "data/duplicates.csv").read_text().splitlines()):
        listed.setdefault((row["kind"], row["set_a"], row["set_b"]), set()).add(
            frozenset([row["file_a"], row["file_b"]])
        )
    near, related = (listed[kind, main.name, main.name] for kind in ("near", "related"))
    assert findings["exact-copies"] == listed["exact", main.name, main.name]
    assert len(findings["near-copies"] & near) >= 0.9 * len(near)
    assert len(findings["near-copies"] - near - related) <= 3
    assert findings["shared-images"] == listed["near", other.name, main.name]
