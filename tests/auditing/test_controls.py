import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from seeds import generator

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.auditing import baseline_scoring
from featurekit.auditing.image_baselines import border, coverage, outside
from featurekit.evaluation.options import SplitOptions
from featurekit.evaluation.study_design import make_plan
from featurekit.extractors.lungs.segmenters import TrainedSegmenter
from featurekit.learning.metrics.definitions import BALANCED_ACCURACY, MAE
from featurekit.learning.metrics.intervals import Estimate


def edit(paths, change):
    for path in paths:
        cv2.imwrite(str(path), change(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)))


def test_clean_phantoms_raise_no_concern(audited):
    findings = audited[1].findings
    assert [finding.kind for finding in findings if finding.severity != "ok"] == ["own-sources"]
    assert findings[0].severity == "not checked"
    scored = {finding.kind for finding in findings if finding.estimate and finding.chance == pytest.approx(1 / 3)}
    assert scored == {"border", "outside-lungs", "mask-shape", "thumbnail"}


def test_a_letter_in_the_corner_of_one_class_is_found(folder, audit_of):
    shutil.rmtree(folder / "ground-glass")
    edit(folder.glob("consolidation/*"), lambda image: cv2.putText(image, "R", (8, 20), 0, 0.45, 220, 1))
    findings = audit_of(folder, labels=folder / "labels.csv")
    assert findings["border"].severity == "problem"
    assert f"{findings['border'].estimate.score:.3f}" in findings["border"].text
    assert findings["border"].title == "The image border predicts the label"
    assert findings["border"].advice
    assert findings["mask-shape"].severity == "ok"


def test_a_large_opacity_is_no_shortcut_though_the_thumbnail_sees_it(folder, audit_of):
    shutil.rmtree(folder / "ground-glass")
    patch = np.zeros((128, 128), np.uint8)
    for across in (42, 86):
        cv2.ellipse(patch, (across, 58), (11, 22), 0, 0, 360, 90, -1)
    patch = cv2.GaussianBlur(patch, (0, 0), 3)
    edit(folder.glob("consolidation/*"), lambda image: cv2.add(image, patch))
    findings = audit_of(folder, group_pattern=r"patient\d+")
    assert findings["thumbnail"].estimate.low > 0.6
    assert "large opacities" in findings["thumbnail"].text
    assert {findings[kind].severity for kind in ("thumbnail", "border", "outside-lungs")} == {"ok"}


@pytest.mark.parametrize("seed", range(3))
def test_nothing_of_the_lungs_reaches_what_lies_outside_them(seed):
    random = generator(seed)
    mask = np.zeros((256, 256), np.uint8)
    for across in (70, 186):
        cv2.ellipse(mask, (across + int(random.integers(-6, 6)), 128), (42, 95), 0, 0, 360, 1, -1)
    lungs = coverage(mask.view(bool))[None]
    image = random.integers(50, 200, (256, 256), np.uint8)
    changed = np.where(mask, random.choice([0, 255], image.shape), image).astype(np.uint8)
    before, after = (cv2.resize(each, (64, 64), interpolation=cv2.INTER_AREA)[None] for each in (image, changed))
    assert outside(before, lungs).std() > 0
    np.testing.assert_array_equal(outside(before, lungs), outside(after, lungs))


def test_the_border_is_the_rim_and_the_corners_and_nothing_else():
    image = generator(0).integers(50, 200, (64, 64), np.uint8)
    spotted = np.tile(image, (64 * 64, 1, 1))
    spotted.reshape(64 * 64, -1)[np.diag_indices(64 * 64)] = 255
    seen = (border(spotted) != border(image[None])).any(axis=(1, 2)).reshape(64, 64)
    inner = np.zeros((56, 56), bool)
    inner[:8, :8] = inner[:8, -8:] = inner[-4:, :4] = inner[-4:, -4:] = True
    np.testing.assert_array_equal(seen, np.pad(inner, 4, constant_values=True))


def test_an_empty_mask_still_hides_the_centre():
    flat = np.full((1, 64, 64), 9, np.uint8)
    spotted = flat.copy()
    spotted[:, 16:48, 16:48] = 200
    np.testing.assert_array_equal(*(outside(each, np.zeros((1, 64, 64))) for each in (flat, spotted)))


def test_the_thumbnail_scores_as_in_the_bench_and_the_audit_adds_no_features(store):
    before = store.info()["features"]
    [thumbnail] = (each for each in fk.audit(store, folds=3, seed=4, jobs=1).findings if each.kind == "thumbnail")
    assert store.info()["features"] == before
    result = fk.bench(store, features="lbp:size=64,grid=2", classifiers="svm-linear", folds=3, seed=4, jobs=1)
    assert run_of(result).control_cell.cached
    assert result.control == thumbnail.estimate


def test_a_second_audit_computes_nothing_and_needs_no_images(folder, warm, monkeypatch):
    warm.add(folder, labels=folder / "labels.csv", replace=True)
    first, segments = fk.audit(warm, jobs=1), warm.archive.segments()
    shutil.rmtree(folder)
    monkeypatch.delattr(TrainedSegmenter, "__call__")
    with pytest.warns(fk.FeaturekitWarning, match="cannot be reached"):
        assert fk.audit(warm, jobs=2) == first
    assert warm.archive.segments() == segments


def test_without_images_or_masks_the_other_controls_still_run(folder, tmp_path):
    store = fk.open(tmp_path / "bare")
    store.add(folder, jobs=1)
    shutil.rmtree(folder)
    with pytest.warns(fk.FeaturekitWarning, match="cannot be reached"):
        findings = {finding.kind: finding for finding in fk.audit(store, jobs=1).findings}
    assert (findings["not-checked"].subject, findings["not-checked"].severity) == ("lungs", "caution")
    assert len(findings["not-checked"].files) == 60
    assert "border" in findings
    assert "outside-lungs" not in findings


@pytest.fixture
def scorer(audited):
    store = audited[0]
    return baseline_scoring.BaselineScorer(
        store.archive, store.dataset(), make_plan(store.archive, store.dataset(), SplitOptions()), 1, False
    )


@pytest.mark.parametrize(
    ("score", "low", "among", "severity"),
    [
        (0.9, 0.8, 1, "problem"),
        (0.45, 0.4, 1, "caution"),
        (0.36, 0.35, 1, "ok"),
        (0.6, 0.3, 1, "ok"),
        (0.6, 0.43, 1, "problem"),
        (0.6, 0.43, 30, "ok"),
        (np.nan, np.nan, 1, "ok"),
    ],
)
def test_a_grade_needs_both_size_and_certainty(score, low, among, severity):
    assert baseline_scoring.grade(BALANCED_ACCURACY, score, score - low, 1 / 3, among) == severity
    assert baseline_scoring.grade(MAE, 9 * (1 - score), 9 * (score - low), 6, among) == severity


def test_a_large_dataset_is_sampled_on_the_same_folds(scorer, monkeypatch):
    plan = scorer.plan
    monkeypatch.setattr(baseline_scoring, "MAX_IMAGES", 45)
    monkeypatch.setattr(baseline_scoring, "_FEWEST", 1)
    sample = baseline_scoring.training_sample(plan)
    assert np.bincount(sample.y).tolist() == [15, 15, 15]
    for whole, part in zip(plan.splits, sample.splits, strict=True):
        assert set(sample.table["id"][part.test]) <= set(plan.table["id"][whole.test])
    control = baseline_scoring.BaselineWording("border", "The border", "The rim", "", "")
    assert (
        "a sample of 45 images"
        in replace(scorer, plan=sample).judge(control, baseline_scoring.Scored(Estimate(1, 1, 1))).text
    )
