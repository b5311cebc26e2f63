"""Feature selection, importance and the learning curve of an RBF SVM, beside the usual scikit-learn scripts.

The scripts read the features, the labels and the bench's folds from one NumPy file, and never import featurekit.
Their process is timed from start to exit, as a command is, and `call` is the time of the work alone. With `folds`, they
do only that many, and the time of the others is estimated.
"""

import warnings

import numpy as np
from sklearn import inspection, model_selection
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_classif
from sklearn.linear_model import MultiTaskLasso
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from . import timed

KEEPS = [5, 10, 20, 50]
PENALTIES = [0.1, 1, 10, 100]
_REPEATS = 5
_FOLDS = 5


def _ours(work, note):
    seconds, outcome = timed(work)
    return {"seconds": seconds, "note": note(outcome)}


def _theirs(work, splits, note):
    with warnings.catch_warnings(action="ignore"):
        seconds, outcome = timed(work)
    skipped = seconds * (_FOLDS / len(splits) - 1)
    return {"call": seconds + skipped, "skipped": skipped, "note": note(outcome)}


def save(store, spec, arrays):
    """Write what the scripts need of the store's last bench."""
    import featurekit as fk
    from featurekit.api.results import run_of

    result = fk.open(store).last_run()
    plan = run_of(result).plan
    fold = np.empty(len(plan.y), int)
    for number, split in enumerate(plan.splits):
        fold[split.test] = number
    X = fk.open(store).load(spec, plan.datasets[0]).X[plan.table["row"]]
    np.savez(arrays, X=X, y=plan.y, fold=fold, C=result.headline.params["C"])


def our_selection(store, spec, method, jobs):
    import featurekit as fk

    bench = fk.bench
    options = {"features": spec, "classifiers": "svm-rbf", "select": method, "keep": KEEPS, "control": False}
    return _ours(lambda: bench(store, jobs=jobs, **options), lambda result: f"{result.headline.score:.3f}")


def our_importance(store, jobs):
    import featurekit as fk

    result = fk.open(store).last_run()
    return _ours(lambda: result.importance(jobs=jobs), lambda table: f"{table['group'].nunique()} groups")


def our_curve(store, jobs):
    import featurekit as fk

    result = fk.open(store).last_run()
    return _ours(lambda: result.learning_curve(jobs=jobs), lambda table: _scores(table["score"]))


def _scores(values):
    return " ".join(f"{value:.3f}" for value in values)


def _loaded(arrays, folds, *steps):
    """The features, the labels, the folds, and the pipeline at the bench's best C."""
    saved = np.load(arrays)
    classifier = SVC(C=float(saved["C"]), class_weight="balanced")
    pipeline = Pipeline([("scale", StandardScaler()), *steps, ("svm", classifier)])
    return saved["X"], saved["y"], list(model_selection.PredefinedSplit(saved["fold"]).split())[:folds], pipeline


class _Mrmr(SelectKBest):
    """mRMR in the form FCQ, which scikit-learn lacks. It is much faster than the packages that have it."""

    def fit(self, X, y):
        relevance = np.nan_to_num(f_classif(X, y)[0])
        redundancy = np.zeros(X.shape[1])
        self.n_features_in_ = X.shape[1]
        self.scores_ = np.zeros(X.shape[1])
        best = relevance.argmax()
        for _ in range(self.k):
            self.scores_[best] = 1
            redundancy += np.abs(X[:, best] @ X / len(X)).clip(1e-3)
            best = np.where(self.scores_, -1, relevance / redundancy).argmax()
        return self


class _ClassLasso(MultiTaskLasso):
    """The lasso on indicators of the classes. It gets one penalty, where featurekit follows a whole path."""

    def fit(self, X, y):
        return super().fit(X, np.eye(y.max() + 1)[y])


def selection(arrays, method, jobs, folds):
    selector, count = {
        "anova": (SelectKBest(), "k"),
        "mrmr": (_Mrmr(), "k"),
        "lasso": (SelectFromModel(_ClassLasso(alpha=0.01), threshold=-np.inf), "max_features"),
    }[method]
    X, y, splits, pipeline = _loaded(arrays, folds, ("select", selector))
    grid = {f"select__{count}": KEEPS, "svm__C": PENALTIES}
    search = model_selection.GridSearchCV(
        pipeline, grid, cv=splits, scoring="balanced_accuracy", n_jobs=jobs, refit=False
    )
    return _theirs(lambda: search.fit(X, y), splits, lambda fitted: f"{fitted.best_score_:.3f}")


def importance(arrays, is_network, jobs, folds):
    """`permutation_importance` in each fold. It would take hours on a network's columns, so they are permuted whole."""
    X, y, splits, pipeline = _loaded(arrays, folds)

    def on_fold(fitted, test):
        if not is_network:
            options = {"scoring": "balanced_accuracy", "n_repeats": _REPEATS, "n_jobs": jobs, "random_state": 0}
            return inspection.permutation_importance(fitted, X[test], y[test], **options).importances_mean
        orders = [test, *(np.random.default_rng(seed).permutation(test) for seed in range(_REPEATS))]
        plain, *permuted = (balanced_accuracy_score(y[test], fitted.predict(X[order])) for order in orders)
        return [plain - np.mean(permuted)]

    def work():
        fitted = model_selection.cross_validate(
            pipeline, X, y, cv=splits, n_jobs=jobs, return_estimator=True, scoring=lambda *_: 0
        )
        return np.mean([on_fold(each, test) for each, (_, test) in zip(fitted["estimator"], splits, strict=True)], 0)

    return _theirs(work, splits, lambda means: f"{len(means)} columns or blocks")


def curve(arrays, jobs, folds):
    X, y, splits, pipeline = _loaded(arrays, folds)
    options = {"train_sizes": [1 / 8, 1 / 4, 1 / 2, 3 / 4, 1], "scoring": "balanced_accuracy", "n_jobs": jobs}
    return _theirs(
        lambda: model_selection.learning_curve(pipeline, X, y, cv=splits, shuffle=True, random_state=0, **options),
        splits,
        lambda outcome: _scores(outcome[2].mean(axis=1)),
    )
