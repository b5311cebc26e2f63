"""A reader's script, which knows only the methods paragraph, the features and the folds, gets our classifier."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from reports import full_methods
from seeds import generator
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.features.registry import extractor_class
from featurekit.learning.estimators import kernel_method
from featurekit.reporting.study import load_study
from featurekit.reporting.text.methods import paragraphs

LBP = "lbp:size=32,grid=3"
"""Its cells are so small that some patterns occur in no image, and some only in one fold's test images."""
NAMES = {each.__name__: each for each in (PCA, SVC, LogisticRegression, XGBClassifier, chi2_kernel, partial)}


def paragraph(store):
    return full_methods(load_study(store.archive, audit=False, jobs=1, progress=False))


def columns(steps, X, train):
    if "StandardScaler()" in steps:
        scaler = StandardScaler().fit(X[train])
        X = scaler.transform(X) * (scaler.var_ > 0 if "set to zero if constant" in steps else 1)
    if pca := re.search(r"PCA\(.*?\)", steps):
        X = eval(pca[0], dict(NAMES)).fit(X[train]).transform(X)
    if total := re.search(r"total variance of ([\d.]+)", steps):
        X = X * np.sqrt(float(total[1]) / X[train].var(axis=0).sum())
    return X


def reader(text, features, y, train):
    blocks = [columns(steps, features[spec], train) for spec, steps in re.findall(r"columns of (\S+) (.*?)\. ", text)]
    call, remark = re.search(r"The classifier was (\w+\(.*?\))(?:, ((?:where|fitted) .*?))?\. ", text).groups("")
    names = dict(NAMES)
    if "divided by the mean sum of its training rows" in remark:
        blocks = [block / block[train].sum(axis=1).mean() for block in blocks]
        names["mean_chi2"] = -additive_chi2_kernel(np.hstack(blocks)[train]).mean()
    X, model = np.hstack(blocks), eval(call, names)
    weights = {}
    if keyword := re.search(r'(\w+)=compute_sample_weight\("balanced", y\)', remark):
        weights[keyword[1]] = compute_sample_weight("balanced", y[train])
    return model.fit(X[train], y[train], **weights).predict(X[~train])


@pytest.fixture(scope="module")
def hard(tmp_path_factory, phantoms):
    """Unbalanced classes that overlap, so that a wrong setting changes predictions."""
    folder, random = tmp_path_factory.mktemp("hard"), generator(0)
    images = sorted(path.relative_to(phantoms).as_posix() for path in phantoms.glob("*/*.png"))
    labels = [image.partition("/")[0] if random.random() < 0.75 else "clear" for image in images]
    (folder / "labels.csv").write_text("\n".join(["file,label", *map(",".join, zip(images, labels, strict=True))]))
    store = fk.open(folder / "store")
    store.add(phantoms, labels=folder / "labels.csv")
    fk.extract(None, [LBP, "pixels"], store=store)
    return store


@pytest.mark.parametrize(
    ("classifier", "features"),
    [
        *(({name: {"C": 10}}, LBP) for name in ("svm-linear", "svm-quadratic", "svm-sigmoid", "softmax")),
        *(({name: {"C": 10}}, f"{LBP}+pixels") for name in ("svm-cubic", "svm-chi2")),
        ({"svm-rbf": {"C": 10, "gamma": 0.1}}, LBP),
        ({"svm-linear": {"C": 10}}, f"pixels+{LBP},pca=5"),
        ({"svm-rbf": {"C": 3, "gamma": 2.5}}, f"{LBP},pca=5"),
        ({"xgboost": {"rounds": [5, 10]}}, f"{LBP}+pixels"),
        # The bench scores by `decision_function`, with which `predict` agrees on tied votes only if it breaks ties.
        (SVC(kernel="linear", C=0.01, break_ties=True), LBP),
    ],
    ids=str,
)
def test_a_script_built_from_the_paragraph_gets_our_classifier(hard, classifier, features):
    result = fk.bench(hard, features=features, classifiers=[classifier], folds=3, control=False)
    text, folds, scores = paragraph(hard), result.folds(), run_of(result).winner.scores
    # The library's `predict` has no thresholds. Those are checked in test_thresholds.py.
    ours = pd.Series(np.array(run_of(result).plan.classes)[scores.argmax(axis=1)], result.predictions()["id"])
    stored = {spec: hard.load(spec) for spec in (LBP, "pixels")}
    matrices = {spec: each.X[[list(each.ids).index(name) for name in folds.id]] for spec, each in stored.items()}
    classes, y = np.unique(folds.label, return_inverse=True)
    theirs = {}
    for _, sides in folds.filter(like="fold").items():
        train = (sides == "train").to_numpy()
        theirs.update(zip(folds.id[~train], classes[reader(text, matrices, y, train)], strict=True))
    second, first = np.sort(scores)[:, -2:].T
    decided = ours[first - second > 5e-4]  # libsvm's tolerance settles the rest either way
    assert len(decided) >= 57
    assert decided.nunique() > 1
    assert decided.tolist() == [theirs[image] for image in decided.index]


def test_the_numbers_hold_on_plain_standardised_columns(hard):
    grids = {"svm-linear": {"C": [64, 64.1]}, "svm-rbf": {"C": 10, "gamma": [2, 2.001]}}
    result = fk.bench(hard, features="pixels", classifiers=grids, folds=2, control=False)
    for cells in (run_of(result).cells, run_of(hard.last_run()).cells):
        assert [cell.setting(0) for cell in cells] == ["C=1", "gamma=0.03125"]  # of 64 columns
        assert cells[1].description(0).text == 'SVC(kernel="rbf", C=10, class_weight="balanced", gamma=0.03125)'


def test_a_run_saved_without_descriptions_says_whose_units_it_has(hard):
    fk.bench(hard, features="pixels", classifiers={"svm-linear": {"C": [64, 65]}}, folds=2, control=False)
    study = load_study(hard.archive, audit=False, jobs=1, progress=False)
    study.result.cells[0].descriptions = []
    assert study.result.cells[0].setting(0) == "C=64 in featurekit's grid units"
    assert re.search(r"C=6[45] in featurekit's grid units", paragraphs(study)["Final model"])


def test_departures_are_named_once_for_whatever_was_run(hard, monkeypatch):
    departures = ("64 quantile bins", "running average of the weights", "dual coordinate descent", "from 20 training")

    def counts(*classifiers):
        fk.bench(hard, features=[LBP, "pixels"], classifiers=classifiers, folds=2, control=False)
        return list(map(paragraph(hard).count, departures))

    rbf, linear = {"svm-rbf": {"C": 1, "gamma": 1}}, {"svm-linear": {"C": 1}}
    assert counts(rbf) == [0, 0, 0, 0]
    assert counts(rbf, {"mlp+rf": {"mlp_epochs": 1, "trees": 2}}, {"mlp": {"epochs": 1}}) == [1, 1, 0, 0]
    monkeypatch.setattr(kernel_method, "_MOST_EXACT", 50)
    monkeypatch.setattr(kernel_method, "_LANDMARKS", (20,))
    assert counts(linear) == [0, 0, 1, 0]
    assert counts(rbf) == [0, 0, 1, 1]
    assert "a Nyström approximation of SVC(" in paragraph(hard)


def test_every_network_of_the_run_is_described(hard, monkeypatch):
    monkeypatch.setattr(extractor_class("pixels"), "description", lambda _: "the last layer of a net")
    fk.bench(hard, features=[LBP, "pixels"], classifiers="svm-rbf", folds=2, control=False)
    assert "The features of pixels were the last layer of a net." in paragraph(hard)
