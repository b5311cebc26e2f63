import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seeds import generator
from sklearn import metrics

from featurekit.evaluation.bootstrap import Contest, Resamples
from featurekit.evaluation.calibration import cross_calibrated, fit_sharpness, softmax
from featurekit.evaluation.metrics import metric_rows
from featurekit.evaluation.splits import deal


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.lists(st.integers(1, 9), min_size=5, max_size=25), min_size=2, max_size=4),
    st.integers(2, 5),
    st.integers(0, 99),
)
def test_groups_stay_whole_and_every_fold_has_every_class(sizes, folds, seed):
    flat = [(label, size) for label, its in enumerate(sizes) for size in its]
    y = np.repeat(*zip(*flat, strict=True))
    groups = np.repeat(np.arange(len(flat)), [size for _, size in flat])
    parts = deal(y, groups, [1 / folds] * folds, seed)
    assert pd.Series(parts).groupby(groups).nunique().max() == 1
    counts = pd.crosstab(parts, y).to_numpy()
    assert counts.shape == (folds, len(sizes))
    assert counts.min() > 0
    assert (np.ptp(counts, axis=0) <= [max(its) for its in sizes]).all()


def test_seeds_differ_even_when_every_group_has_its_own_size():
    groups = np.repeat(np.arange(30), np.arange(1, 31))
    partitions = [deal(groups % 2, groups, [0.2] * 5, seed) for seed in range(10)]
    assert len({(parts[:, None] == parts).tobytes() for parts in partitions}) == 10


def test_a_holdout_gets_its_share_of_each_class():
    y = np.repeat([0, 1], [200, 50])
    assert np.bincount(y[deal(y, np.arange(250), [0.2, 0.8], 0) == 0]).tolist() == [40, 10]


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_agree_with_scikit_learn(classes):
    random = generator(classes)
    y = random.choice(classes, 300, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    probabilities = softmax(np.round(np.eye(classes)[y] + random.normal(size=(300, classes))), 1)  # with ties
    predicted, names = probabilities.argmax(axis=1), list("abcd"[:classes])
    table = pd.DataFrame(metric_rows(names, y, probabilities, predicted, np.arange(300) // 2, 0))
    score = table.set_index(["metric", "class"]).score
    tn, fp, fn, tp = metrics.multilabel_confusion_matrix(y, predicted).reshape(-1, 4).T
    per_class = {
        "sensitivity": metrics.recall_score(y, predicted, average=None),
        "precision": metrics.precision_score(y, predicted, average=None),
        "F1": metrics.f1_score(y, predicted, average=None),
        "AUC": metrics.roc_auc_score(np.eye(classes)[y], probabilities, average=None),
        "specificity": tn / (tn + fp),
        "FPR": fp / (tn + fp),
        "FNR": fn / (tp + fn),
        "one-against-rest accuracy": (tp + tn) / 300,
    }
    for metric, values in per_class.items():
        np.testing.assert_allclose([score[metric, name] for name in [*names, "average"]], [*values, values.mean()])
    overall = {
        "accuracy": metrics.accuracy_score(y, predicted),
        "balanced accuracy": metrics.balanced_accuracy_score(y, predicted),
        "MCC": metrics.matthews_corrcoef(y, predicted),
        "Brier": metrics.brier_score_loss(y, probabilities),
    }
    assert {metric: score[metric, "average"] for metric in overall} == pytest.approx(overall)
    assert score["MCC", "a"] == pytest.approx(metrics.matthews_corrcoef(y == 0, predicted == 0))
    assert score["Brier", "a"] == pytest.approx(metrics.brier_score_loss(y == 0, probabilities[:, 0]))
    assert ((table.low < table.score) & (table.score < table.high)).all()


def test_the_correction_matches_a_plain_loop():
    random = generator(0)
    y, groups, predicted = np.arange(90) // 30, np.arange(90) // 2, random.integers(3, size=(4, 90))
    resamples = Resamples(y, groups, 0)
    assert (resamples.counts.reshape(-1, 3, 15).sum(axis=2) == 15).all()
    draws = []
    for weights in resamples.counts[:, groups].astype(float):
        inside = [np.mean([np.average((p == y)[y == c], weights=weights[y == c]) for c in range(3)]) for p in predicted]
        correct = (predicted[np.argmax(inside)] == y)[weights == 0]
        draws.append(np.mean([correct[y[weights == 0] == label].mean() for label in range(3)]))
    found = Contest(predicted == y, resamples).corrected()
    assert [found.score, found.low, found.high] == pytest.approx([np.mean(draws), *np.percentile(draws, [2.5, 97.5])])


def test_the_best_of_many_guessers_is_corrected_to_chance():
    y, plain, corrected = np.arange(200) % 2, [], []
    for seed in range(20):
        contest = Contest(generator(seed).random((80, 200)) < 0.5, Resamples(y, np.arange(200), seed))
        plain.append(contest.plain.max())
        corrected.append(contest.corrected().score)
    assert np.mean(plain) > 0.57
    assert abs(np.mean(corrected) - 0.5) < 0.02


def test_copies_do_not_narrow_an_interval():
    y, correct = np.arange(100) % 2, generator(0).random((1, 100)) < 0.8
    once = Contest(correct, Resamples(y, np.arange(100), 0)).interval(0)
    assert Contest(np.tile(correct, 5), Resamples(np.tile(y, 5), np.tile(np.arange(100), 5), 0)).interval(0) == once


def test_the_paired_test_sees_a_small_steady_lead():
    leader = generator(0).random(400) < 0.8
    behind, alike = leader & (np.arange(400) % 25 > 0), np.roll(leader, 2)
    contest = Contest(np.array([leader, behind, alike]), Resamples(np.arange(400) % 2, np.arange(400), 0))
    assert [contest.tied(candidate, 0) for candidate in range(3)] == [True, False, True]


def test_calibration_recovers_the_temperature_and_keeps_the_predictions():
    random = generator(0)
    scores = random.normal(size=(4000, 3))
    y = (2.5 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    assert fit_sharpness(scores, y) == pytest.approx(2.5, rel=0.06)
    np.testing.assert_array_equal(cross_calibrated(scores, y, np.arange(4000)).argmax(axis=1), scores.argmax(axis=1))
