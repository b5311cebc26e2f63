"""The audit of findings, of numbers, and of a bench's own question."""

from types import SimpleNamespace

import numpy as np
import pytest
from seeds import generator

import featurekit as fk
from featurekit.auditing import baseline_scoring
from featurekit.auditing.all_checks import audit_of as audit_for
from featurekit.auditing.duplicate_checks import _contradiction
from featurekit.evaluation.options import SplitOptions, TargetOptions
from featurekit.evaluation.study_design import make_plan
from featurekit.learning.metrics.intervals import Estimate

PATIENTS = np.arange(60) // 2
QUICK = {"folds": 2}


def test_a_number_is_judged_against_guessing_its_median(with_columns):
    scores = 20 * (PATIENTS % 2) + PATIENTS // 4
    view = np.where(PATIENTS % 2, "AP", "PA")
    findings = with_columns(QUICK, label=scores, view=view, percent=scores / 0.27, sex=np.tile(["f", "m"], 30))
    assert findings["column/view"].severity == "problem"
    assert findings["column/view"].chance == pytest.approx(np.abs(scores - np.median(scores)).mean())
    assert findings["column/view"].estimate.score < 3
    assert "where guessing the median gives" in findings["column"].text
    assert findings["skipped-columns"].text == "Columns skipped because they repeat the label: percent."
    assert findings["border"].estimate


def test_findings_have_a_mean_auc_and_sources_of_their_own(with_columns, warm):
    labels = np.array(["No Finding", "Edema", "Mass", "Edema|Mass"])[PATIENTS % 4]
    findings = with_columns(QUICK, label=labels, source=np.where(PATIENTS % 2, "ward", "clinic"))
    assert "'Edema' comes from ward" in findings["own-sources"].text
    assert "Mass" not in findings["own-sources"].text
    assert "a mean AUC of" in findings["source"].text
    assert "For 'Edema' alone, its AUC is 1.000" in findings["source"].text
    assert findings["border"].chance == 0.5

    plan = make_plan(warm.archive, warm.dataset(), SplitOptions(), question=TargetOptions())
    scored = baseline_scoring.Scored(Estimate(0.53, 0.5, 0.56), 0.03, [("Edema", Estimate(0.9, 0.85, 0.95), 0.05)])
    control = baseline_scoring.BaselineWording("border", "The border", "The rim", "", "")
    judged = baseline_scoring.BaselineScorer(warm.archive, warm.dataset(), plan, 1, False).judge(control, scored)
    assert (judged.severity, judged.title) == ("caution", "The border predicts 'Edema'")


def test_a_bench_s_question_is_audited_and_a_column_may_be_skipped(with_columns, warm):
    view = np.where(PATIENTS < 10, "AP", "PA")
    asked = QUICK | {"target": "clear", "metric": "auc"}
    findings = with_columns(asked, view=view, code=PATIENTS // 10)
    assert (findings["column/view"].severity, findings["column/view"].chance) == ("problem", 0.5)
    assert "an AUC of" in findings["column/view"].text
    assert "repeat the label: code" in findings["skipped-columns"].text

    earlier = fk.audit(warm, skip="View Position", jobs=1, **asked)
    assert "view" not in [finding.subject for finding in earlier.findings]
    assert "NOT CHECKED  Some columns were not checked\n             Columns skipped on request: view." in str(earlier)
    plan = make_plan(warm.archive, warm.dataset(), SplitOptions(2), question=TargetOptions("clear", None, "auc", 0.9))
    assert audit_for(warm.archive, plan, given=earlier, skip=[], jobs=1, progress=False) is earlier
    plan = make_plan(warm.archive, warm.dataset(), SplitOptions(2), question=TargetOptions("clear"))
    again = audit_for(warm.archive, plan, given=earlier, skip=[], jobs=1, progress=False)
    assert (again.metric, again.skipped) == ("balanced accuracy", ["view"])


def test_a_balanced_column_is_no_shortcut(with_columns):
    labels, odd = np.where(PATIENTS < 15, "normal", "tb"), PATIENTS % 15 < 3
    view = np.where((labels == "tb") != odd, "AP", "PA")
    findings = with_columns({"balance": "view", "folds": 3}, label=labels, view=view)
    assert "column/view" not in findings
    assert "after balancing for 'view'" in findings["border"].text


def test_a_sample_of_numbers_keeps_their_spread(phantoms, warm, tmp_path, monkeypatch):
    ids = warm.dataset().ids
    rows = zip(ids, generator().permutation(60), strict=True)
    (tmp_path / "t.csv").write_text("file,label\n" + "".join(f"{image},{value}\n" for image, value in rows))
    dataset = warm.add(phantoms, labels=tmp_path / "t.csv", replace=True, jobs=1)
    monkeypatch.setattr(baseline_scoring, "MAX_IMAGES", 30)
    monkeypatch.setattr(baseline_scoring, "_FEWEST", 1)
    sample = baseline_scoring.training_sample(
        make_plan(warm.archive, dataset, SplitOptions(), question=TargetOptions())
    )
    assert np.bincount(sample.y.astype(int) // 12).tolist() == [6] * 5


def dataset(task, *names):
    findings = list(names) if task == "multilabel" else []
    return SimpleNamespace(task=task, findings=findings, class_counts=lambda: dict.fromkeys(names, 1))


def test_only_labels_that_contradict_each_other_conflict():
    ours, theirs = dataset("multilabel", "Edema", "Mass"), dataset("binary", "edema", "normal")
    within, between = _contradiction(ours, ours), _contradiction(ours, theirs)
    assert [within("Edema", other) for other in ("Edema|Mass?", "Edema|Mass", "No Finding")] == [False, True, True]
    assert [between("Edema|Mass", other) for other in ("edema", "normal")] == [False, True]
    assert [_contradiction(theirs, theirs)("not edema", other) for other in ("normal", "Edema")] == [False, True]
    assert not _contradiction(dataset("regression"), theirs)("3", "normal")
