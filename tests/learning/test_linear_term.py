"""A block that enters a kernel linearly, beside the nonlinear kernel of the others."""

import numpy as np
import pytest
from folds import Fold
from seeds import generator
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from featurekit.learning.estimators import ESTIMATORS
from featurekit.learning.estimators.base import Predictor
from featurekit.learning.permutation import PermutedScores
from featurekit.learning.pipeline import Rows
from featurekit.learning.steps import Anova, default_steps

STEPS = [default_steps(), default_steps(summary_columns=2)]


def problem(shift=0.0, task="classes"):
    """An appearance that shows the class weakly, and lesion columns that show it well. The test rows are shifted."""
    random = generator(0)
    y = np.arange(240) % 2
    appearance = (random.normal(size=(240, 30)) + 0.3 * y[:, None]).astype(np.float32)
    lesions = random.normal(size=(240, 6)).astype(np.float32)
    lesions[:, :2] += 3 * y[:, None]
    appearance[120:] += shift * np.resize([1, -1], 30)
    labels = y[:120] if task == "classes" else y[:120].astype(float)
    return Fold([appearance[:120], lesions[:120]], [appearance[120:], lesions[120:]], labels, 0, STEPS, task=task)


def test_the_svm_equals_scikit_learns_on_the_summed_kernel():
    fold = problem()
    shares = np.sqrt([0.97 / 2] * 2 + [0.03 / 4] * 4)
    appearance, lesions = (
        StandardScaler().fit(train).transform(np.vstack([train, test]))
        for train, test in zip(*fold.blocks, strict=True)
    )
    kernel = rbf_kernel(appearance, gamma=1.15 / 30) + 0.3 * (lesions * shares) @ (lesions * shares).T
    expected = SVC(kernel="precomputed", C=10, tol=1e-5).fit(kernel[:120, :120], fold.y)
    predictor = ESTIMATORS["svm-rbf"].fit(fold.training, {"C": 10, "gamma": 1.15}).predictor
    scores = Predictor.from_record(predictor.to_record())(fold.testing)
    assert np.corrcoef(scores[:, 1], expected.decision_function(kernel[120:, :120]))[0, 1] > 0.9999


@pytest.mark.parametrize(("name", "params"), [("svm-rbf", {"C": 1}), ("ridge-rbf", {"alpha": 1})])
def test_the_lesion_columns_still_decide_far_from_the_training_images(name, params):
    fold = problem(shift=20)
    scores = ESTIMATORS[name].fit(fold.training, params | {"gamma": 1}).predictor(fold.testing)
    assert (scores.argmax(axis=1) == fold.y).mean() > 0.85


def test_its_gradient_matches_central_differences():
    fold = problem(task="regression")
    predictor = ESTIMATORS["svm-rbf"].fit(fold.training, {"C": 1, "gamma": 1}).predictor
    pipeline, first = fold.training.pipeline, np.hstack(fold.blocks[1])[:1]
    row = Rows(pipeline, np.hsplit(first, [30]))
    gradient = np.concatenate(row.block_gradients(predictor.gradient(row, np.ones(1))))
    shifts = np.float32(0.05) * np.eye(36, dtype=np.float32)
    after, before = (predictor(Rows(pipeline, np.hsplit(first + sign * shifts, [30])))[:, 0] for sign in (1, -1))
    np.testing.assert_allclose(gradient, (after - before) / 0.1, atol=0.02 * np.abs(gradient).max())


def test_permuted_scores_equal_those_of_permuted_rows():
    fold = problem()
    predictor = ESTIMATORS["svm-rbf"].fit(fold.training, {"C": 10, "gamma": 1}).predictor
    order, columns = generator(1).permutation(120), [np.array([3, 4]), np.array([0, 5])]
    permuted = [block.copy() for block in fold.blocks[1]]
    for block, own in zip(permuted, columns, strict=True):
        block[:, own] = block[np.ix_(order, own)]
    scores = PermutedScores(fold.training.pipeline, predictor, fold.blocks[1], order[None])
    assert scores._kernel
    np.testing.assert_allclose(scores(columns)[0], predictor(Rows(fold.training.pipeline, permuted)), atol=1e-3)


def test_selected_lesion_columns_stay_linear_and_count_equally():
    train, test = problem().blocks
    fold = Fold(train, test, np.arange(120) % 2, 0, [default_steps(), default_steps(None, Anova(3), 2)])
    np.testing.assert_allclose(fold.training.linear_rows.scaled.var(axis=0), [1 / 3] * 3, rtol=1e-4)
