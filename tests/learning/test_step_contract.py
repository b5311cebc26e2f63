"""What every pipeline step must do. A new one is tested here as soon as it is registered."""

import json
import pickle

import numpy as np
import pytest
from folds import target_of
from seeds import generator

from featurekit.learning.estimators import ESTIMATORS
from featurekit.learning.pipeline import Pipeline, Rows, TrainingRows
from featurekit.learning.steps import PCA, STEPS, Standardize, Step
from featurekit.learning.tasks import TASKS
from featurekit.model.model_file import read_record, write_record

every_step = pytest.mark.parametrize("step", STEPS, ids=repr)


def problem(task):
    """Positive columns of unequal scales, of which the last is constant. The first three give the labels."""
    random = generator(0)
    signal = random.normal(size=(80, 3))
    values = np.hstack([signal, random.normal(size=(80, 26)), np.zeros((80, 1))])
    values = ((values + 10) * random.uniform(0.5, 5, 30)).astype(np.float32)
    values.flags.writeable = False
    y = {
        "binary": (signal[:, 0] > 0).astype(int),
        "multiclass": signal.argmax(axis=1),
        "multilabel": np.where(random.random((80, 3)) < 0.1, np.nan, signal > 0),
        "regression": 40 + 9 * signal[:, 0],
    }[task]
    return values[:60], y[:60], values[60:]


def training_rows(step, values, y, task):
    steps = [step] if isinstance(step, Standardize) else [Standardize(), step]
    return TrainingRows([values], y, target_of(task, y), 0, [steps])


@every_step
@pytest.mark.parametrize("task", TASKS)
def test_contract(step, task, tmp_path):
    values, y, new = problem(task)
    train = training_rows(step, values, y, task)
    expected = Rows(train.pipeline, [new]).scaled

    assert (expected.dtype, expected.shape) == (np.float32, (20, train.pipeline.columns))
    np.testing.assert_allclose(train.scaled.mean(axis=0), 0, atol=1e-5)
    assert train.scaled.var(axis=0).sum() == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(Rows(train.pipeline, [new[7:8]]).scaled, expected[7:8], atol=1e-6)

    standardised = training_rows(Standardize(), values, y, task).scaled
    untouched = standardised.copy()
    step.fit(standardised, y, train.target)
    np.testing.assert_array_equal(standardised, untouched)

    # The step survives a saved run and a cluster, fits the same way twice, and survives a model file.
    copy = pickle.loads(pickle.dumps(Step.from_record(json.loads(json.dumps(step.to_record())))))
    assert copy == step
    write_record(tmp_path / "file", {"pipeline": training_rows(copy, values, y, task).pipeline.to_record()})
    saved = Pipeline.from_record(read_record(tmp_path / "file")["pipeline"])
    np.testing.assert_allclose(Rows(saved, [new]).scaled, expected, atol=1e-6)
    assert saved.variance == train.pipeline.variance


@every_step
@pytest.mark.parametrize("name", ["svm-rbf", "svm-chi2"])
def test_a_gradient_matches_central_differences(step, name):
    values, y, new = problem("regression")
    train = training_rows(step, values, y, "regression")
    if name == "svm-chi2" and train.pipeline.blocks[0].mixes_columns:
        return  # chi² does not apply
    predictor = ESTIMATORS[name].fit(train, {"C": 1, "gamma": 1}).predictor
    row = Rows(train.pipeline, [new[:1]])
    [gradient] = row.block_gradients(predictor.gradient(row, np.ones(1)))
    shifts = np.float32(0.05) * np.eye(30, dtype=np.float32)
    after, before = (predictor(Rows(train.pipeline, [new[:1] + sign * shifts]))[:, 0] for sign in (1, -1))
    np.testing.assert_allclose(gradient, (after - before) / 0.1, atol=0.02 * np.abs(gradient).max())


@every_step
def test_kept_columns_are_stored_columns(step):
    values, y, _ = problem("binary")
    train = training_rows(step, values, y, "binary")
    if train.pipeline.blocks[0].mixes_columns:
        np.testing.assert_array_equal(train.unscaled, train.scaled)
    else:
        weighting = [[Standardize(), step]] if train.pipeline.blocks[0].is_linear_term else []
        alone = TrainingRows([train.unscaled], y, train.target, 0, weighting)
        np.testing.assert_allclose(alone.scaled, train.scaled, atol=1e-5)
        assert alone.pipeline.variance == train.pipeline.variance


@every_step
@pytest.mark.parametrize("columns", [1, 5])
def test_a_constant_block_becomes_zero(step, columns):
    train = training_rows(step, np.ones((10, columns), np.float32), np.arange(10) % 2, "binary")
    assert not train.scaled.any()


def test_a_block_must_start_with_standardisation():
    values, y, _ = problem("binary")
    with pytest.raises(ValueError, match=r"first step.*PCA"):
        Pipeline.fit([[PCA(2)]], [values], y, target_of("binary", y))
