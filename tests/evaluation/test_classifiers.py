import numpy as np
import pytest
import xgboost
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from featurekit.evaluation.classifiers import CLASSIFIERS, choose
from featurekit.evaluation.classifiers.perceptron import Adam, Network
from featurekit.evaluation.folds import Fold

KERNELS = {
    "linear": {"kernel": "linear"},
    "quadratic": {"kernel": "poly", "degree": 2, "coef0": 1},
    "cubic": {"kernel": "poly", "degree": 3, "coef0": 1},
    "rbf": {"kernel": "rbf"},
    "sigmoid": {"kernel": "sigmoid"},
}


def problem(classes=3, separation=1.0):
    weights = np.arange(1, classes + 1) / sum(range(classes + 1))
    X, y = make_classification(
        300,
        21,
        n_informative=8,
        n_classes=classes,
        n_clusters_per_class=1,
        weights=weights,
        class_sep=separation,
        random_state=0,
    )
    X = (X - X.min()).astype(np.float32)
    return Fold([X[:180]], [X[180:]], y[:180], 0), y[180:]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_gram_sweep_predicts_as_svc_does(kernel, classes):
    fold, _ = problem(classes, 0.5)
    for params, scores, _ in CLASSIFIERS[f"svm-{kernel}"].sweep(fold):
        plain = SVC(class_weight="balanced", **KERNELS[kernel], **params).fit(fold.train, fold.y)
        np.testing.assert_array_equal(scores.argmax(axis=1), plain.predict(fold.test))


def test_chi2_predicts_as_scikit_learns_kernel_does():
    fold, _ = problem()
    train, test = (side[0].astype(float) for side in fold.blocks)
    gamma = -1 / additive_chi2_kernel(train).mean()
    for params, scores, _ in CLASSIFIERS["svm-chi2"].sweep(fold):
        plain = SVC(C=params["C"], kernel=lambda a, b: chi2_kernel(a, b, gamma=gamma), class_weight="balanced")
        np.testing.assert_array_equal(scores.argmax(axis=1), plain.fit(train, fold.y).predict(test))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_classifier_learns(name, classes):
    fold, truth = problem(classes, 2)
    scored = list(CLASSIFIERS[name].sweep(fold))
    assert len(scored) == len(CLASSIFIERS[name].candidates) > 1
    assert max(balanced_accuracy_score(truth, each.scores.argmax(axis=1)) for each in scored) > 0.9


def test_a_stage_equals_a_fit_of_that_size():
    fold, _ = problem()
    small = next(choose([{"rf": {"trees": [7, 20]}}])[0].sweep(fold)).scores
    forest = RandomForestClassifier(7, min_samples_leaf=2, class_weight="balanced", random_state=0).fit(
        fold.train, fold.y
    )
    np.testing.assert_allclose(np.exp(small) - 1e-3, forest.predict_proba(fold.test), atol=1e-9)
    small = next(choose([{"xgboost": {"rounds": [5, 20]}}])[0].sweep(fold)).scores
    booster = xgboost.XGBClassifier(n_estimators=5, max_depth=4, learning_rate=0.3, max_bin=32, n_jobs=1)
    booster.fit(fold.train, fold.y, sample_weight=fold.weights)
    np.testing.assert_allclose(np.exp(small) - 1e-3, booster.predict_proba(fold.test), atol=1e-6)


def test_the_perceptron_takes_scikit_learns_steps():
    fold, _ = problem()
    peer = MLPClassifier((16, 8), alpha=0.5, learning_rate_init=0.01, batch_size=180, shuffle=False, random_state=0)
    peer.partial_fit(fold.train, fold.y, classes=range(3))
    del peer._optimizer
    network = Network([weights.copy() for weights in peer.coefs_], [biases.copy() for biases in peer.intercepts_])
    adam = Adam(network, 0.01, 0.5)
    for _ in range(20):
        peer.partial_fit(fold.train, fold.y, sample_weight=fold.weights)
        adam.step(fold.train, fold.y, fold.weights)
    np.testing.assert_allclose(network.probabilities(fold.test), peer.predict_proba(fold.test), atol=1e-4)


def test_blocks_are_scaled_on_training_rows_and_weigh_the_same():
    random = np.random.default_rng(0)
    wide, narrow = random.normal(5, 100, (60, 40)).astype(np.float32), random.random((60, 3), np.float32)
    narrow[:50, 0] = 0.1
    fold = Fold([wide[:50], narrow[:50]], [wide[50:], narrow[50:]], np.arange(50) % 2, 0)
    assert [fold.train[:, :40].var(axis=0).sum(), fold.train[:, 40:].var(axis=0).sum()] == pytest.approx([0.5, 0.5])
    np.testing.assert_allclose(
        fold.test[:, :40] * np.sqrt(80), StandardScaler().fit(wide[:50]).transform(wide[50:]), atol=1e-5
    )
    assert not fold.test[:, 40].any()


def test_pca_matches_scikit_learn():
    fold, _ = problem()
    projected = Fold(*fold.blocks, fold.y, 0, [3])
    expected = PCA(3).fit(fold.train).transform(fold.test)
    assert np.abs(np.corrcoef(projected.test.T, expected.T)[:3, 3:].diagonal()) == pytest.approx(1, abs=1e-4)
    assert projected.train.var(axis=0).sum() == pytest.approx(1, abs=1e-4)
