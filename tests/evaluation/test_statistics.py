import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from seeds import generator
from sklearn import metrics

from featurekit.evaluation.ranking import Selection, resample
from featurekit.learning.calibration import Calibration, softmax
from featurekit.learning.metrics.definitions import BALANCED_ACCURACY
from featurekit.learning.metrics.intervals import Totals
from featurekit.learning.rules import FixedRule
from featurekit.learning.targets import MulticlassTarget

TWO = MulticlassTarget(["a", "b"])


def totals_of(y, groups):
    return Totals(y, groups, np.ones(len(y)))


def cases_of(y, groups):
    return MulticlassTarget(list(map(str, range(y.max() + 1)))).cases(y, groups)


def select(correct, y, groups, seed):
    return Selection(BALANCED_ACCURACY, cases_of(y, groups), correct.astype(np.float32), seed)


def metric_rows(names, y, scores, groups):
    target = MulticlassTarget(list(names))
    rule = FixedRule(Calibration(1.0, np.zeros(len(names))), np.zeros(len(names)))
    return target.metrics(target.cases(y, groups), scores, rule)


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
    parts = MulticlassTarget(list("abcd")).assign_folds(y, groups, [1 / folds] * folds, seed)
    assert pd.Series(parts).groupby(groups).nunique().max() == 1
    counts = pd.crosstab(parts, y).to_numpy()
    assert counts.shape == (folds, len(sizes))
    assert counts.min() > 0
    assert (np.ptp(counts, axis=0) <= [max(its) for its in sizes]).all()


def test_seeds_differ_even_when_every_group_has_its_own_size():
    groups = np.repeat(np.arange(30), np.arange(1, 31))
    partitions = [TWO.assign_folds(groups % 2, groups, [0.2] * 5, seed) for seed in range(10)]
    assert len({(parts[:, None] == parts).tobytes() for parts in partitions}) == 10


def test_a_holdout_gets_its_share_of_each_class():
    y = np.repeat([0, 1], [200, 50])
    assert np.bincount(y[TWO.assign_folds(y, np.arange(250), [0.2, 0.8], 0) == 0]).tolist() == [40, 10]


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_agree_with_scikit_learn(classes):
    random = generator(classes)
    y = random.choice(classes, 300, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    scores = np.round(np.eye(classes)[y] + random.normal(size=(300, classes)))  # with ties
    probabilities = softmax(scores)
    predicted, names = probabilities.argmax(axis=1), list("abcd"[:classes])
    table = pd.DataFrame(metric_rows(names, y, scores, np.arange(300) // 2))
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


def accuracy(correct, y, groups):
    totals = totals_of(y, groups)
    return BALANCED_ACCURACY.interval(cases_of(y, groups), totals, correct, totals.means(correct))


def test_the_correction_matches_a_plain_loop():
    y, groups, correct = np.arange(90) // 30, np.arange(90) // 2, generator(0).random((4, 90)) < 0.4
    draws = resample(totals_of(y, groups).cases, 0)
    assert (draws.reshape(-1, 3, 15).sum(axis=2) == 15).all()
    outcomes = []
    for weights in draws[:, groups].astype(int):
        chosen = (correct @ weights).argmax()  # the classes are of one size
        outcomes.append(np.where(weights == 0, correct[chosen], np.nan))
    assert select(correct, y, groups, 0).corrected().score == pytest.approx(np.nanmean(outcomes, axis=0).mean())


def test_one_candidate_needs_no_correction():
    y, groups, correct = np.arange(90) % 3, np.arange(90) // 4, generator(0).random(90) < 0.7
    corrected = select(correct[None], y, groups, 0).corrected()
    assert vars(corrected) == pytest.approx(vars(accuracy(correct, y, groups)))
    assert corrected.score == pytest.approx(metrics.balanced_accuracy_score(y, np.where(correct, y, (y + 1) % 3)))


def test_the_best_of_many_guessers_is_corrected_to_chance():
    y, plain, corrected = np.arange(400) % 2, [], []
    for seed in range(25):
        selection = select(generator(seed).random((400, 400)) < 0.5, y, np.arange(400), seed)
        plain.append(selection.plain.max())
        corrected.append(selection.corrected().score)
    assert np.mean(plain) > 0.57
    assert abs(np.mean(corrected) - 0.5) < 0.02


def test_copies_do_not_narrow_an_interval():
    y, correct = np.arange(100) % 2, np.arange(100) % 5 > 0
    tiled = accuracy(*(np.tile(each, 5) for each in (correct, y, np.arange(100))))
    single = accuracy(correct, y, np.arange(100))
    assert tiled.score == pytest.approx(single.score)
    assert 1 <= (tiled.high - tiled.low) / (single.high - single.low) < (50 / 49) ** 0.5  # the small-sample correction


def test_the_paired_test_sees_a_small_steady_lead():
    leader = generator(0).random(400) < 0.8
    behind, alike = leader & (np.arange(400) % 25 > 0), np.roll(leader, 2)
    totals = totals_of(np.arange(400) % 2, np.arange(400))
    tests = [BALANCED_ACCURACY.difference(totals, 1.0 * leader - other, 1) for other in (leader, behind, alike)]
    assert [test.p > 0.05 for test in tests] == [test.estimate.low <= 0 for test in tests] == [True, False, True]


def test_two_hundred_classes_of_five_have_a_score_and_an_honest_interval():
    y, correct = np.arange(1000) // 5, generator(0).random((3, 1000)) < 0.3
    found = select(correct, y, np.arange(1000), 0).corrected()
    assert found.score == pytest.approx(0.3, abs=0.06)
    assert found.high - found.low == pytest.approx(2 * 1.96 * np.sqrt(0.3 * 0.7 / 1000), rel=0.15)


@pytest.mark.parametrize("answer", ["always one class", "always right"])
def test_no_interval_has_zero_width(answer):
    y = np.repeat([0, 1], [40, 2])
    predicted = y * (answer == "always right")
    headline = select((predicted == y)[None], y, np.arange(42), 0).corrected()
    assert headline.high - headline.low > 0.25
    table = pd.DataFrame(metric_rows("ab", y, 30 * np.eye(2)[predicted], np.arange(42)))
    table = table.set_index(["metric", "class"]).drop(["MCC", "Brier", "F1"], level="metric")  # they are no proportions
    never_predicted = [("precision", "average"), ("precision", "b"), ("NPV", "average"), ("NPV", "a")]
    assert table.index[table.score.isna()].tolist() == ([] if answer == "always right" else never_predicted)
    table = table.dropna()
    assert ((table.low <= table.score) & (table.score <= table.high) & (table.high - table.low > 0.05)).all()


@pytest.mark.parametrize("sizes", [(50, 50), (8, 120), (15, 10)])
def test_intervals_cover_as_they_claim(sizes):
    """Exactly, by summing over every possible outcome, for a spread of true sensitivities."""
    y, covered = np.repeat([0, 1], sizes), []
    hits = np.indices(np.add(sizes, 1)).reshape(2, -1).T
    ranks = np.concatenate([np.arange(size) for size in sizes])
    _, low, high = np.array([[*vars(accuracy(ranks < each[y], y, np.arange(len(y)))).values()] for each in hits]).T
    for truth in [(0.5, 0.5), (0.6, 0.8), (0.8, 0.6), (0.7, 0.9), (0.75, 0.75)]:
        chances = stats.binom.pmf(hits, sizes, truth).prod(axis=1)
        covered.append(chances[(low <= np.mean(truth)) & (np.mean(truth) <= high)].sum())
    assert 0.93 < min(covered) <= max(covered) < 0.985
    assert np.mean(covered) < 0.98


def test_the_intervals_of_auc_and_mcc_agree_with_a_bootstrap():
    random = generator(0)
    y = np.arange(1000) % 2
    probabilities = softmax(np.eye(2)[y] + random.normal(size=(1000, 2)))
    predicted = probabilities.argmax(axis=1)
    table = pd.DataFrame(metric_rows("ab", y, np.log(probabilities), np.arange(1000))).set_index(["metric", "class"])
    draws = random.integers(500, size=(1000, 2, 500)) * 2 + [[0], [1]]
    negatives, positives = probabilities[draws, 1].swapaxes(0, 1)
    spreads = {
        "AUC": np.std(stats.mannwhitneyu(positives, negatives, axis=1).statistic / 500**2),
        "MCC": np.std(stats.pearsonr(*(each[draws].reshape(1000, -1) for each in (y, predicted)), axis=1).statistic),
    }
    for metric, spread in spreads.items():
        found = table.loc[metric, "average"]
        assert found.high - found.low == pytest.approx(2 * 1.96 * spread, rel=0.1)


@pytest.mark.parametrize(("count", "least"), [(10, 0.55), (100, 0.95), (1000, 0.995)])
def test_a_perfect_ranking_is_shown_to_beat_chance(count, least):
    y = np.arange(count) % 2
    table = pd.DataFrame(metric_rows("ab", y, np.eye(2)[y], np.arange(count))).set_index(["metric", "class"])
    assert least < table.loc[("AUC", "b"), "low"] < 1
    assert least - 0.2 < table.loc[("average precision", "b"), "low"] < 1
