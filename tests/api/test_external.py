"""External validation: class names, several cohorts, cohorts of one class, and the audit of a cohort."""

import json
import math
import re
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from makers import noise, write
from reports import full_methods, html_of
from sklearn.metrics import balanced_accuracy_score

import featurekit as fk
from featurekit.auditing.check_results import Audit
from featurekit.evaluation.cohorts.requests import cohort_requests
from featurekit.evaluation.default_model import default_estimator
from featurekit.evaluation.options import SplitOptions, TargetOptions
from featurekit.evaluation.study_design import make_plan
from featurekit.features.catalogue import RUNS
from featurekit.features.maintenance import NAMED_RUN
from featurekit.reporting.page import Page
from featurekit.reporting.study import load_study
from featurekit.reporting.text.verdict import points

PIXELS = "pixels:size=4"
QUICK = {"features": PIXELS, "classifiers": {"ridge": {"alpha": [1]}}, "folds": 2, "control": False, "jobs": 1}
NAN = re.compile(r"\bnan\b", re.IGNORECASE)


def site(folder, seed, labels, marked=None):
    """Write noise with a bright centre for disease. A class may be `marked` by a bright top edge, and by its view."""
    rows = []
    for number, label in enumerate(labels):
        pixels = noise(1000 * seed + number, (32, 32)) // 4
        pixels[8:24, 8:24] += 0 if label == "normal" else 150
        pixels[:2] += 180 if label == marked else 0
        write(folder / f"{number}.png", pixels)
        view = "AP" if label == marked or (marked is None and number // 2 % 2) else "PA"
        rows.append({"file": f"{number}.png", "label": label, "patient_id": f"{seed}-{number}", "view": view})
    pd.DataFrame(rows).to_csv(folder / "labels.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """A store whose training data has a shortcut, which `same` shares, `flipped` reverses, and `well` cannot test."""
    home = tmp_path_factory.mktemp("sites")
    store, both = fk.open(home / "store"), ["normal", "tb"] * 16
    contents = {"main": (both, "tb"), "same": (both, "tb"), "flipped": (both, "normal"), "well": (["normal"] * 8, None)}
    for seed, (name, (labels, marked)) in enumerate(contents.items()):
        store.add(site(home / name, seed, labels, marked), labels=home / name / "labels.csv", name=name, jobs=1)
    fk.extract(None, PIXELS, store=store, jobs=1)
    site(home / "renamed", 9, ["normal", "opacity", "other"] * 4)
    return SimpleNamespace(home=home, store=store)


def relabelled(dataset, labels, name="other"):
    """Return a dataset's images under another name, with these labels in turn."""
    return replace(dataset, name=name, labels=np.resize(labels, len(dataset)).tolist())


def plan_of(sites, ours, theirs, **question):
    main, other = (sites.store.dataset(name) for name in ("main", "same"))
    datasets = relabelled(main, ours, "main"), relabelled(other, theirs)
    return make_plan(
        sites.store.archive, datasets[0], SplitOptions(2), datasets[1], question=TargetOptions(**question), jobs=1
    )


FINDINGS = ["Mass|Pleural Effusion", "Mass", "Pleural Effusion", "No Finding"]


@pytest.mark.parametrize(
    ("ours", "theirs", "question", "rule"),
    [
        (["normal", "tb"], ["normal", "opacity", "other_abnormal"], {}, "opacity=tb"),
        (["normal", "tb"], ["healthy", "tb"], {}, "healthy=normal"),
        (["normal", "covid", "viral"], ["normal", "covid-19", "viral"], {}, "covid-19=covid"),
        (["normal", "tb", "mass"], ["normal", "opacity"], {"target": "tb"}, "opacity=tb"),
        (["tb", "not tb"], ["normal", "opacity"], {}, "opacity=tb"),
        (["normal", "not normal"], ["normal", "opacity"], {}, "opacity=not normal"),
        (FINDINGS, ["Mass|Effusion", "No Finding"], {}, "Effusion=Pleural Effusion"),
        (FINDINGS, ["Mass|Pleural_Effusion", "No Finding"], {}, "Pleural_Effusion=Pleural Effusion"),
    ],
)
def test_names_that_do_not_match_are_refused_with_a_rule_to_try(sites, ours, theirs, question, rule):
    with pytest.raises(fk.FeaturekitError, match=rf"'other'.*do not match.*--map '?{rule}"):
        plan_of(sites, ours, theirs, **question)


@pytest.mark.parametrize(
    ("ours", "theirs", "question", "counts"),
    [
        (["normal", "tb"], ["NORMAL", "tb", "mass", "mass"], {}, {"normal": 8, "tb": 8}),
        (["normal", "tb"], ["normal", "tb", "mass", "mass"], {"positive": "tb"}, {"normal": 8, "tb": 8}),
        (["normal", "tb", "mass"], ["normal", "mass"], {"target": "tb"}, {"not tb": 32, "tb": 0}),
        (["tb", "not tb"], ["healthy"], {}, {"not tb": 32, "tb": 0}),
        (["Mass", "not Mass"], FINDINGS, {}, {"Mass": 16, "not Mass": 16}),
        (FINDINGS, ["No Finding"], {}, {"Mass": 0, "Pleural Effusion": 0}),
    ],
)
def test_a_cohort_may_lack_a_class_or_have_one_more(sites, ours, theirs, question, counts):
    plan = plan_of(sites, ours, theirs, **question)
    assert plan.target.counts(plan.y[plan.part("other")]) == counts


def test_a_test_split_with_other_names_is_refused(sites):
    dataset = relabelled(sites.store.dataset(), ["normal", "tb", "normal", "TBC"])
    dataset = replace(dataset, splits=["train", "train", "test", "test"] * 8)
    with pytest.raises(fk.FeaturekitError, match=r"test split.*do not match.*TBC=tb"):
        make_plan(sites.store.archive, dataset, SplitOptions(2))


def test_a_recipe_refuses_names_that_do_not_match(sites, tmp_path):
    store = fk.open(tmp_path / "store")
    for name in ("main", "renamed"):
        store.add(sites.home / name, labels=sites.home / name / "labels.csv", name=name, jobs=1)
    with pytest.raises(fk.FeaturekitError, match=r"'renamed'.*do not match.*opacity=tb"):
        fk.recipe("cnn-svm", store=store, external="renamed", classes=["normal", "tb"], output=tmp_path / "out")


def test_run_stops_before_extracting_and_then_takes_the_rule(sites, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("featurekit.api.workflow._write_report", lambda *_, **__: "")
    monkeypatch.setattr("featurekit.api.workflow.run_audit", lambda *_, **__: Audit("main", 0, []))
    main, renamed, same = (sites.home / name for name in ("main", "renamed", "same"))
    store = fk.open(tmp_path / "store")
    run = ["run", main, "--labels", main / "labels.csv", "--map", "tb=sick", "-e", PIXELS, "-c", "ridge", "--folds", 2]
    run += ["--store", store.path, "--json", "-j", 1]
    outside = "--external", renamed, "--external-labels", renamed / "labels.csv"
    refusal = cli(*run, *outside, code=1).stderr
    assert re.search(r"'opacity', 'other'.*'normal', 'sick'.*--external-map opacity=sick", refusal)
    assert store.info()["features"] == []
    assert "class 'opaque'" in cli(*run, *outside, "--external-map", "opaque=sick", code=1).stderr

    stored = store.add(same, labels=same / "labels.csv", name="kept", map="tb=sick", jobs=1)
    options = "--external", "kept", "--external-map", "opacity=sick", "--external-where", "kept:label=normal"
    result = json.loads(cli(*run, *outside, *options).stdout)
    first, second = result["cohorts"]
    assert (first["name"], first["classes"]) == ("renamed", {"normal": 4, "other": 4, "sick": 4})
    assert second["classes"] == {"normal": 16}
    assert (result["external"], result["bench"]["headline"]["scored_on"]) == (first, "renamed")
    assert store.dataset("kept").options == stored.options
    assert "do not match" in cli(*run, *outside, "--external", "kept", code=1).stderr  # the rule was for one run


def test_options_are_paired_with_their_cohorts_or_refused(sites, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b", "same"):
        (tmp_path / name).mkdir()
    for name in ("1.csv", "2.csv", "a/t.csv", "b/t.csv"):
        (tmp_path / name).touch()

    def paired(tables=None, rules=None, conditions=None, external=("a", "b")):
        return cohort_requests(external, tables, rules, conditions, sites.store.archive)

    assert [each.tables for each in paired(["1.csv", "2.csv"])] == [["1.csv"], ["2.csv"]]
    assert [each.tables for each in paired(["b/t.csv", "a/t.csv"])] == [["a/t.csv"], ["b/t.csv"]]
    assert [each.tables for each in paired("b:1.csv")] == [[], ["1.csv"]]
    assert [each.tables for each in paired(["1.csv", "2.csv"], external=["well", "a"])] == [[], ["1.csv", "2.csv"]]
    assert [each.conditions for each in paired(conditions=["sex=F", "b:view=PA"])] == [["sex=F"], ["sex=F", "view=PA"]]
    for cause, options in {
        "which cohort the table '1.csv'": {"tables": "1.csv"},
        "'x=tb' and 'x=normal'": {"rules": ["x=tb", "x=normal"]},
        "'./a' twice|'a' twice": {"external": ["a", "./a"]},
        "same is both a folder": {"external": "same"},
        "'nowhere' is not a folder or a dataset": {"external": "nowhere"},
        "--external-where applies to an external cohort; also give --external": {
            "external": None,
            "conditions": "view=PA",
        },
    }.items():
        with pytest.raises(fk.SpecError, match=cause):
            paired(**options)


def test_each_cohort_has_the_result_that_it_would_have_alone(sites, cli):
    names = ["same", "flipped"]
    together = fk.bench(sites.store, external=names, **QUICK)
    table = together.cohorts().set_index("on")
    assert table["primary"].to_dict() == {"validation": False, "same": True, "flipped": False}
    for name in names:
        predictions = together.predictions(name)
        assert together.scores[name] == fk.bench(sites.store, external=name, **QUICK).scores[name]
        assert table["score"][name] == pytest.approx(balanced_accuracy_score(predictions.label, predictions.predicted))
    bench = "bench", "--store", sites.store.path, "-f", PIXELS, "-c", "ridge", "--folds", 2, "--no-control"
    shown = cli(*bench, "--external", "same", "--external", "flipped", "--metric", "auc", "--by", "view").stdout
    header, _, *rows = shown.partition("by view:\n")[2].splitlines()
    assert header.split().count("AUC") == 1
    assert [row.split()[0] for row in rows] == ["same", "same", "flipped", "flipped"]
    assert not NAN.search(shown)
    assert "'same' twice" in cli(*bench, "--external", "same", "--external", "same", code=2).stderr


@pytest.mark.parametrize("metric", ["balanced_accuracy", "auc"])
def test_a_cohort_of_normals_gives_a_specificity_and_no_other_score(sites, metric):
    result = fk.bench(sites.store, external="well", metric=metric, **QUICK | {"classifiers": ["ridge", "softmax"]})
    specificity = (result.predictions().predicted == "normal").mean()
    assert f"specificity is {specificity:.3f}" in str(result).lower()
    assert math.isnan(result.scores["well"].score)
    assert result.headline.scored_on == fk.runs(sites.store)["scored_on"].iloc[-1] == "validation"
    assert set(result.metrics().dropna()["metric"]) == {"specificity", "FPR", "accuracy", "Brier"}
    assert result.scores_by("label", "validation")["score"].isna().all()
    assert set(result.compare(1, 2)["on"]) == {"validation"}
    model = fk.fit(sites.store, audit=False, jobs=1)
    assert f"Specificity is {specificity:.3f}" in str(model)
    assert not NAN.search(f"{result} {model}")


def test_runs_corrects_the_score_that_an_earlier_release_saved_for_one_class(sites, cli):
    result = fk.bench(sites.store, external="well", name="earlier", **QUICK)
    shelf = sites.store.archive.shelf(RUNS, f"{NAMED_RUN}earlier")
    record = shelf.get()
    del record["summary"]["external"]
    record["summary"] |= {"scored_on": "well", "score": 0.123}
    shelf.put(record)
    [line] = (line for line in cli("runs", "--store", sites.store.path).stdout.splitlines() if "earlier" in line)
    assert re.search(rf"{result.scores['validation'].score:.3f} .* validation", line)


def test_the_audit_tells_a_shortcut_that_carries_over_from_one_that_does_not(sites, monkeypatch):
    monkeypatch.setattr(
        "featurekit.reporting.figures.chart.Chart.picture", lambda *_: b'<svg width="1pt" height="1pt"/>'
    )
    monkeypatch.setattr("featurekit.reporting.presenters.binary._Figures.for_each_cohort", lambda *_: [])
    monkeypatch.setattr(import_module("featurekit.auditing.image_baselines"), "_lung_coverage", lambda *_: {})
    fk.bench(sites.store, external=["well", "same", "flipped"], **QUICK)
    study = load_study(sites.store.archive, audit=True, jobs=1, progress=False)
    for baseline in ("Image border", "Column “view”"):
        scores = {
            name: [finding.estimate.score for finding in study.cohort_audits[name].baselines()[baseline]]
            for name in ("same", "flipped")
        }
        assert scores == {"same": pytest.approx([1, 1]), "flipped": pytest.approx([0, 1])}
    assert study.cohort_audits["well"].baselines() == {}
    claims = " ".join(point.claim for point in points(study))
    assert "also work in the external cohort “same”" in claims
    assert "Clues other than disease go with the labels in the external cohort “flipped”" in claims

    page = Page(study, names=False)
    assert study.primary.on == "same"
    assert {"cohorts", "metrics-external", "metrics-external-3", "baselines-external-2"} <= set(page.exhibits.tables)
    assert not NAN.search(re.sub(r'src="[^"]*"', "", html_of(page)))


def test_cohorts_that_overlap_keep_their_images_and_lose_only_training_ones(sites):
    main, same = (sites.store.dataset(name) for name in ("main", "same"))
    mixed = replace(same, name="mixed", keys=[main.keys[0], *same.keys[1:]])
    plan = make_plan(sites.store.archive, main, SplitOptions(2), same, mixed, jobs=1)
    assert plan.left_out == {"a patient or a copy in the training data (in 'mixed')": [same.ids[0]]}
    assert [len(plan.part(name)) for name in plan.cohorts] == [32, 31]


def test_the_methods_name_the_sets_on_which_the_defaults_were_developed(sites):
    def methods(classifiers):
        fk.bench(sites.store, external="same", **QUICK | {"classifiers": classifiers})
        return full_methods(load_study(sites.store.archive, audit=False, jobs=1, progress=False))

    default = methods([default_estimator("binary", "pixels")])
    assert all(name in default for name in ("Shenzhen", "RSNA", "COVID-19 Radiography", "ChestX-ray14", "Brixia"))
    assert "no part in any choice" not in default
    assert "Shenzhen" not in methods("ridge")


def test_a_result_draws_its_map_from_its_own_store(sites, tmp_path, monkeypatch):
    monkeypatch.setenv("FEATUREKIT_STORE", str(tmp_path / "another"))
    assert fk.bench(sites.store, **QUICK).plot_map().axes
