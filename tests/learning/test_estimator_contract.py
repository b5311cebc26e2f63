"""What every estimator must do. A new one is tested here as soon as it is registered."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from seeds import generator
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import SVC

import featurekit as fk
from featurekit.learning.estimators import ESTIMATORS, Scorer, named
from featurekit.learning.estimators.description import Inputs
from featurekit.learning.pipeline import Rows, TrainingRows
from featurekit.model.file import read_record, write_record


def problem(classes):
    """Two blocks of whole numbers, so that many values equal a tree's threshold. The first class is the rarest."""
    random = generator(classes)
    y = np.minimum(random.permutation(300) % (classes + 1), classes - 1)
    centres = [2 + 6 * np.eye(classes)[:, np.arange(width) % classes] for width in (9, 4)]
    blocks = [random.poisson(centre[y]).astype(np.float32) for centre in centres]
    for block in blocks:
        block.flags.writeable = False
    return [block[:150] for block in blocks], y[:150], [block[150:] for block in blocks], y[150:]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", [*ESTIMATORS, "mlp+rf", "mlp+svm-chi2", "mlp-deep+svm-rbf"])
def test_contract(name, classes, tmp_path):
    blocks, y, new, truth = problem(classes)
    estimator = pickle.loads(pickle.dumps(named(name)))
    estimator = replace(estimator, grid={key: values[:2] for key, values in estimator.grid.items()})
    train = TrainingRows(blocks, y, seed=3)
    test = Rows(train.pipeline, new)
    path = list(estimator.path(train))

    assert sorted(estimator.candidates.index(each.params) for each in path) == list(range(len(estimator.candidates)))
    assert max(balanced_accuracy_score(truth, each.scorer(test).argmax(axis=1)) for each in path) > 0.9
    assert json.dumps(estimator.identity) != json.dumps(estimator.only(path[0].params).identity)
    assert all(estimator.describe(each.params, Inputs(13, 13, 3)).text for each in path)

    # A candidate fitted alone and saved scores as it did on the path, whichever rows it is given with.
    expected = path[0].scorer(test)
    assert expected.shape == (150, classes)
    write_record(tmp_path / "file", estimator.fit(TrainingRows(blocks, y, seed=3), path[0].params).scorer.to_record())
    record = read_record(tmp_path / "file")
    del record["format"]
    saved = Scorer.from_record(record)
    np.testing.assert_allclose(saved(Rows(train.pipeline, new, reused=False)), expected, atol=1e-5)
    np.testing.assert_allclose(saved(Rows(train.pipeline, [block[7:8] for block in new])), expected[7:8], atol=1e-4)


def test_chi2_stays_finite_when_a_new_image_has_a_negative_value():
    blocks, y, *_ = problem(3)
    train = TrainingRows(blocks, y, seed=0)
    scorer = ESTIMATORS["svm-chi2"].fit(train, {"C": 1, "gamma": 1}).scorer
    negative, zero = (Rows(train.pipeline, [block[:5] * factor for block in blocks]) for factor in (-1.001, 0))
    np.testing.assert_array_equal(scorer(negative), scorer(zero))


def test_one_estimator_and_its_grid_need_no_list_around_them(store):
    result = fk.bench(store, features="lbp:size=64,grid=2", classifiers=(SVC(), {"C": [1, 2]}), folds=2, control=False)
    assert [cell.candidates for cell in result.cells] == [[{"C": 1}, {"C": 2}]]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"classifiers": [(SVC(), {"C": 1})]}, "is no grid; give a list of values"),
        ({"classifiers": [(SVC(), [1, 2])]}, "is no grid"),
        ({"classifiers": [{SVC(): {"C": [1]}}]}, "is no classifier's name"),
        ({"classifiers": SVC}, "is no classifier"),
        ({"features": np.zeros((60, 3))}, "features"),
    ],
)
def test_wrong_types_get_a_clear_error(store, wrong, message):
    with pytest.raises(fk.FeaturekitError, match=message):
        fk.bench(store, **wrong)
