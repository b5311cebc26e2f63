"""What every estimator must do. A new one is tested here as soon as it is registered."""

import json
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from folds import target_of
from seeds import generator
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score
from sklearn.svm import SVC

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.learning.estimators import ESTIMATORS, Predictor, defaults, named
from featurekit.learning.estimators.base import SplitSize, task_memory
from featurekit.learning.estimators.description import InputShape
from featurekit.learning.estimators.ridge import Ridge
from featurekit.learning.pipeline import Rows, TrainingRows
from featurekit.learning.steps import default_steps
from featurekit.model.model_file import read_record, write_record


@pytest.fixture(autouse=True)
def narrow_layers(monkeypatch):
    """The same depth, at a tenth of the cost."""
    monkeypatch.setitem(ESTIMATORS, "mlp-deep", replace(ESTIMATORS["mlp-deep"], layers=(256, 256, 128)))


def problem(task):
    """Two blocks of whole numbers, so that many values equal a tree's threshold. The first class is the rarest."""
    classes = {"binary": 2, "multiclass": 4}.get(task, 3)
    random = generator(classes)
    y = np.minimum(random.permutation(300) % (classes + 1), classes - 1)
    centres = [2 + 6 * np.eye(classes)[:, np.arange(width) % classes] for width in (9, 4)]
    blocks = [random.poisson(centre[y]).astype(np.float32) for centre in centres]
    for block in blocks:
        block.flags.writeable = False
    y = {"multilabel": np.column_stack([y == 0, y > 0, y == 1]) * 1.0, "regression": 1000.0 + 50 * y}.get(task, y)
    known = y[:150].copy()
    if task == "multilabel":  # read as absent, these would turn the second finding round; two more cannot be learned
        known[(known[:, 1] == 1) & (random.random(150) < 0.7), 1] = np.nan
        known = np.column_stack([known, np.zeros(150), np.full(150, np.nan)])
    return [block[:150] for block in blocks], known, [block[150:] for block in blocks], y[150:]


def for_task_or_skip(name, task):
    try:
        return named(name.split()[-1]).for_task(task)
    except fk.SpecError:
        assert task not in named(name.split()[-1]).tasks
        pytest.skip(f"{name} does not declare this task")


def merit(task, truth, scores):
    if task == "multilabel":
        return min(roc_auc_score(truth[:, at], scores[:, at]) for at in range(3))
    return r2_score(truth, scores) + 0.25 if task == "regression" else balanced_accuracy_score(truth, scores.argmax(1))


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel", "regression"])
@pytest.mark.parametrize(
    "name",
    [*ESTIMATORS, "mlp+rf", "mlp+svm-chi2", "mlp-deep+svm-rbf", "rough svm-linear", "rough svm-rbf", "rough ridge-rbf"],
)
def test_contract(name, task, tmp_path):
    blocks, y, new, truth = problem(task)
    estimator = pickle.loads(pickle.dumps(for_task_or_skip(name, task)))
    assert task in estimator.tasks
    estimator = replace(estimator, grid={key: values[:2] for key, values in estimator.grid.items()})
    estimator = estimator.within(150, 1) if name.startswith("rough") else estimator
    train = TrainingRows(blocks, y, target_of(task, y), seed=3)
    test = Rows(train.pipeline, new)
    path = list(estimator.path(train))

    assert train.task == task
    assert sorted(estimator.candidates.index(each.params) for each in path) == list(range(len(estimator.candidates)))
    assert max(merit(task, truth, each.predictor(test)) for each in path) > 0.9
    assert all(each.converged for each in path)
    assert json.dumps(estimator.identity) != json.dumps(estimator.only(path[0].params).identity)
    assert all(estimator.describe(each.params, InputShape.of(train)).text for each in path)

    # A candidate fitted alone and saved scores as it did on the path, whichever rows it is given with.
    expected = path[0].predictor(test)
    assert expected.shape == (150, train.outputs)
    assert np.isfinite(expected).all()
    write_record(
        tmp_path / "file",
        estimator.fit(TrainingRows(blocks, y, target_of(task, y), seed=3), path[0].params).predictor.to_record(),
    )
    record = read_record(tmp_path / "file")
    del record["format"]
    saved, unit = Predictor.from_record(record), train.units.spread
    np.testing.assert_allclose(saved(Rows(train.pipeline, new, reused=False)), expected, atol=1e-5 * unit)
    np.testing.assert_allclose(
        saved(Rows(train.pipeline, [each[7:8] for each in new])), expected[7:8], atol=1e-4 * unit
    )
    if saved.has_gradient:
        check_slope(saved, train.pipeline, new)


def check_slope(predictor, pipeline, blocks):
    """Against central differences along a random line, at the median of 15 rows, since ReLUs and pairs have kinks."""
    random, errors = generator(0), []
    for row in range(15):
        one = [block[[row]] + np.float32(0.5) for block in blocks]
        direction, line = random.normal(size=predictor(Rows(pipeline, one)).shape[1]), random.normal(size=13)
        slope = np.concatenate(Rows(pipeline, one).block_gradients(predictor.gradient(Rows(pipeline, one), direction)))
        ends = np.hstack(one) + np.float32(0.002 * np.outer([-1, 1], line))
        before, after = predictor(Rows(pipeline, np.hsplit(ends, [9]))) @ direction
        errors.append(abs((after - before) / 0.004 - slope @ line) / max(np.linalg.norm(slope), 1e-12))
    assert np.median(errors) < 0.02


def test_an_estimator_runs_only_for_the_tasks_that_it_declares(monkeypatch):
    class ForNumbers(Ridge):
        tasks = ("regression",)

    estimator = ForNumbers("for-numbers", {"alpha": [1]})
    monkeypatch.setitem(ESTIMATORS, estimator.name, estimator)
    assert estimator in defaults("regression")
    assert estimator not in defaults("binary")
    with pytest.raises(fk.SpecError, match=r"for-numbers cannot learn.*binary"):
        estimator.for_task("binary")


def test_whole_numbers_are_not_taken_for_classes():
    blocks, y, *_ = problem("regression")
    ridge, target = ESTIMATORS["ridge"], target_of("regression", y)
    whole, real = (TrainingRows(blocks, labels, target, 0) for labels in (y.astype(int), y))
    np.testing.assert_array_equal(*(ridge.fit(rows, {"alpha": 1}).predictor(rows) for rows in (whole, real)))


def test_a_slope_goes_back_through_principal_components():
    blocks, y, new, _ = problem("multiclass")
    train = TrainingRows(blocks, y, target_of("classes", y), 0, [default_steps(4), default_steps()])
    check_slope(ESTIMATORS["svm-rbf"].fit(train, {"C": 1, "gamma": 1}).predictor, train.pipeline, new)


@pytest.mark.parametrize("task", ["binary", "multilabel", "regression"])
@pytest.mark.parametrize("name", [*ESTIMATORS, "mlp+softmax", "rough svm-linear", "rough ridge-rbf"])
def test_balancing_weights_decide_which_rows_count(name, task):
    """Two thirds of the rows have the opposite label, and almost no weight."""
    random = generator(1)
    y, misleading = np.arange(120) % 2, np.arange(120) % 3 > 0
    X = (random.random((120, 4)) + 3 * np.eye(2)[y].repeat(2, axis=1)).astype(np.float32)
    labels = {"binary": y ^ misleading, "multilabel": 1.0 * (y ^ misleading)[:, None]}.get(task, 1.0 * (y ^ misleading))
    train = TrainingRows(
        [X], labels, target_of(task, labels), 0, (), np.where(misleading, 0.01, 2.98).reshape(labels.shape)
    )
    estimator = for_task_or_skip(name, task)
    estimator = estimator.within(120, 1) if name.startswith("rough") else estimator
    scores = estimator.fit(train, estimator.candidates[1]).predictor(train)
    assert roc_auc_score(y, scores[:, -1]) > 0.9
    assert "balancing weight" in estimator.describe(estimator.candidates[1], InputShape.of(train)).text


@pytest.mark.parametrize("task", ["multilabel", "regression"])
@pytest.mark.parametrize("name", ["svm-rbf", "rf", "mlp", "softmax", "ridge-rbf", "rough svm-linear"])
def test_findings_and_numbers_take_no_more_memory_than_the_estimate(name, task):
    random, estimator = generator(2), named(name.split()[-1]).for_task(task)
    estimator = estimator.only(estimator.candidates[0]).within(400, 1 if name.startswith("rough") else 10**9)
    X = random.random((500, 20), np.float32)
    y = 1.0 * (random.random((400, 14)) < 0.2) if task == "multilabel" else random.normal(size=400)
    list(estimator.path(TrainingRows([X[:120]], y[:120], target_of(task, y), 0)))  # imports and compiles
    tracemalloc.start()
    train = TrainingRows([X[:400].copy()], y, target_of(task, y), 0)
    next(estimator.path(train)).predictor(Rows(train.pipeline, [X[400:].copy()]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < task_memory([estimator], SplitSize(400, 100, 20, train.outputs, task))


def test_chi2_stays_finite_when_a_new_image_has_a_negative_value():
    blocks, y, *_ = problem("multiclass")
    train = TrainingRows(blocks, y, target_of("classes", y), seed=0)
    predictor = ESTIMATORS["svm-chi2"].fit(train, {"C": 1, "gamma": 1}).predictor
    negative, zero = (Rows(train.pipeline, [block[:5] * factor for block in blocks]) for factor in (-1.001, 0))
    np.testing.assert_array_equal(predictor(negative), predictor(zero))


def test_one_estimator_and_its_grid_need_no_list_around_them(store):
    result = fk.bench(store, features="lbp:size=64,grid=2", classifiers=(SVC(), {"C": [1, 2]}), folds=2, control=False)
    assert [cell.candidates for cell in run_of(result).cells] == [[{"C": 1}, {"C": 2}]]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"classifiers": [(SVC(), {"C": 1})]}, "is not a grid; give a list of values"),
        ({"classifiers": [(SVC(), [1, 2])]}, "is not a grid"),
        ({"classifiers": [{SVC(): {"C": [1]}}]}, "is not the name of a classifier"),
        ({"classifiers": SVC}, "is not a classifier"),
        ({"features": np.zeros((60, 3))}, "features"),
    ],
)
def test_wrong_types_get_a_clear_error(store, wrong, message):
    with pytest.raises(fk.FeaturekitError, match=message):
        fk.bench(store, **wrong)
