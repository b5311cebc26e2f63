"""Trained networks, PCA on one block, augmented copies and the perceptron as an encoder."""

import json
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from folds import Fold, sweep
from seeds import generator
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.datasets.records import current
from featurekit.evaluation import grid
from featurekit.evaluation.fusions import split_pca
from featurekit.evaluation.network_leakage import patient_keys
from featurekit.evaluation.options import SplitOptions
from featurekit.evaluation.study_design import make_plan
from featurekit.features import registry
from featurekit.images.augment import augmented, augmented_mask
from featurekit.learning.estimators import named
from featurekit.learning.estimators.base import Estimator, Fitted
from featurekit.model.model import record_of
from featurekit.plugin import Extractor, Training

LBP = "lbp:size=64,grid=2"
WEIGHTS = generator(0).normal(size=(5, 3))


@dataclass(frozen=True)
class Learned(Extractor):
    """A stand-in for a trained network. Its last value tells its files apart."""

    name = "learned"
    version = 1
    family = "network"
    size: int = 2
    path: Path | None = None

    def __call__(self, image, mask):
        return np.append(image.ravel() / 255, json.loads(self.path.read_text())["mark"])

    def training(self):
        saved = json.loads(self.path.read_text())
        folds = tuple(Learned(path=Path(path)) for path in saved["folds"])
        classes = tuple(saved["classes"])
        return Training(frozenset(saved["images"]), frozenset(saved["patients"]), classes, WEIGHTS, np.zeros(3), folds)


@pytest.fixture
def learn(store, tmp_path, monkeypatch):
    monkeypatch.setitem(registry._entries(registry.EXTRACTORS), "learned", SimpleNamespace(load=lambda: Learned))
    classes = sorted(set(current(store.archive, "main").labels), reverse=True)

    def make(images, patients=(), folds=(), mark=0):
        path = tmp_path / f"network{mark}.json"
        hashes = list(patient_keys(store.archive, images, patients).values()) if patients else []
        saved = {"images": list(images), "patients": hashes, "classes": classes}
        path.write_text(json.dumps(saved | {"folds": [spec.partition("=")[2] for spec in folds], "mark": mark}))
        fk.extract(None, f"learned:path={path}", store=store)
        return f"learned:path={path}"

    return make


def plan_of(store, **scheme):
    return make_plan(store.archive, current(store.archive, "main"), SplitOptions(**scheme))


def bench(store, features, classifiers="svm-linear", **options):
    return fk.bench(store, features=features, classifiers=classifiers, control=False, **options)


@dataclass(frozen=True)
class Spy(Estimator):
    folds: list

    identity = None

    def path(self, train):
        def predictor(test):
            self.folds.append(SimpleNamespace(train=train.scaled, blocks=(train.blocks, test.blocks), y=train.y))
            return np.zeros((len(test), 3))

        yield Fitted({}, predictor)


def folds_of(store, features, **options):
    spy = Spy("spy", {}, [])
    return run_of(bench(store, features, [spy], jobs=1, **options)).plan, spy.folds


def test_a_network_is_never_scored_on_its_training_images(store, learn):
    plan = plan_of(store, holdout=0.3)
    spec = learn(plan.table["key"][plan.splits[0].train])
    assert bench(store, spec, holdout=0.3).headline.features.startswith("learned")
    pinned = f"learned@{store.load(spec).version}"
    for features, options in [(spec, {}), (f"{LBP}+{spec}", {}), (pinned, {}), (spec, {"holdout": 0.3, "seed": 1})]:
        with pytest.raises(fk.FeaturekitError, match=r"trained on \d+ of the images"):
            bench(store, features, **options)
    with pytest.warns(fk.FeaturekitWarning, match="a network is left out"):
        assert not any("learned" in name for name in bench(store, ()).sets)
    learn([])
    with pytest.raises(fk.FeaturekitError, match="its training images are not known"):
        bench(store, pinned)


def test_nor_on_their_patients_or_copies(store, learn, phantoms, tmp_path):
    plan = plan_of(store, holdout=0.3)
    tested = plan.splits[0].test[0]
    first, second = plan.table["key"][plan.splits[0].train[:2]]
    with pytest.raises(fk.FeaturekitError, match="would score it"):
        bench(store, learn([first], [plan.table["patient"][tested].upper()]), holdout=0.3)
    assert patient_keys(store.archive, [first], ["1"])["1"] != patient_keys(store.archive, [second], ["1"])["1"]
    spec = learn([first], ["nobody"])
    assert bench(store, spec, holdout=0.3).complete
    path = Path(spec.partition("=")[2])
    path.write_text(path.read_text().replace(first, second))
    fk.extract(None, spec, store=store)
    with pytest.raises(fk.FeaturekitError, match="cannot tell which patients"):
        bench(store, spec, holdout=0.3)

    (tmp_path / "other").mkdir()
    cv2.imwrite(tmp_path / "other/copy.jpg", cv2.resize(cv2.imread(phantoms / plan.table["id"][tested]), (100, 100)))
    with pytest.raises(fk.FeaturekitError, match="1 image that this store does not have"):
        bench(store, learn(["0" * 64]), holdout=0.3)
    with pytest.raises(fk.FeaturekitError, match="would score it"):
        bench(store, learn(store.add(tmp_path / "other", name="other").keys), holdout=0.3)


def test_each_fold_has_its_own_network_and_softmax(store, learn):
    plan = plan_of(store, folds=3)
    members = [learn(plan.table["key"][split.train], mark=mark) for mark, split in enumerate(plan.splits, 1)]
    spec = learn(plan.table["key"], folds=members)
    assert [set(fold.blocks[1][0][:, -1]) for fold in folds_of(store, spec, folds=3)[1]] == [{1}, {2}, {3}]

    result = bench(store, spec, (), folds=3)
    [cell] = [cell for cell in run_of(result).cells if cell.classifier == "network"]
    rows = [
        store.load(member).X[plan.table["row"][split.test]] for member, split in zip(members, plan.splits, strict=True)
    ]
    np.testing.assert_allclose(cell.scores[0], np.vstack(rows) @ WEIGHTS[:, ::-1], atol=1e-5)

    features = store.load(spec)
    model = fk.fit(store, classifier="network")
    said = model.predict(Path(current(store.archive, "main").root))
    margins = (features.X @ WEIGHTS[:, ::-1] - record_of(model).thresholds) * record_of(
        model
    ).calibration.inverse_temperature
    expected = np.array(plan.classes)[margins.argmax(axis=1)]
    assert said.set_index("id").loc[features.ids, "predicted"].tolist() == expected.tolist()
    with pytest.raises(fk.FeaturekitError, match="'network' needs a network trained on these classes"):
        bench(store, LBP, "network")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("pool252:pca=64", ("pool252", 64)),
        ("lbp: PCA = 8, grid=2", ("lbp: grid=2", 8)),
        ("lbp:grid=2,pca=8@abcd", ("lbp:grid=2@abcd", 8)),
        ("lbp:grid=2", ("lbp:grid=2", None)),
    ],
)
def test_the_pca_key_is_taken_out(spec, expected):
    assert split_pca(spec) == expected


def test_pca_on_one_block_is_fitted_in_the_fold(store):
    spec = f"brisk:size=128,words=16+{LBP},pca=3"
    plan, folds = folds_of(store, spec, folds=2)
    values = store.load(LBP).X[plan.table["row"]]
    for fold, split in zip(folds, plan.splits, strict=True):
        assert fold.train.shape[1] == 16 + 3
        expected = PCA(1).fit_transform(StandardScaler().fit_transform(values[split.train]))[:, 0]
        assert abs(np.corrcoef(fold.train[:, 16], expected)[0, 1]) > 0.999
    bench(store, spec)
    pipeline = record_of(fk.fit(store, features=spec, audit=False)).pipeline
    assert [block.mixes_columns for block in pipeline.blocks] == [False, True]
    with pytest.raises(fk.FeaturekitError, match="pca=0 is not allowed"):
        bench(store, "lbp:pca=0")


@pytest.mark.parametrize("spec", [LBP, "brisk:size=128,words=16"])
def test_copies_follow_their_original_and_are_never_tested(store, spec, phantoms):
    with pytest.raises(fk.FeaturekitError, match=r"lacks augmented images; run .* --augment 2"):
        bench(store, spec, augment=2)
    [made] = fk.extract(None, spec, store=store, augment=2).sets
    assert (made.cached, made.computed) == (60, 120)
    store.gc()
    plain, (plan, folds) = folds_of(store, spec, folds=2)[1], folds_of(store, spec, folds=2, augment=2)
    for before, fold in zip(plain, folds, strict=True):
        np.testing.assert_array_equal(fold.blocks[1][0], before.blocks[1][0])
        np.testing.assert_array_equal(fold.y, np.tile(before.y, 3))
        assert len(np.unique(fold.blocks[0][0], axis=0)) == 3 * len(before.y)
    if spec == LBP:
        first = plan.splits[0].train[0]
        copy = augmented(cv2.imread(phantoms / plan.table["id"][first], 0), plan.table["key"][first], 2)
        np.testing.assert_array_equal(folds[0].blocks[0][0][2 * len(plain[0].y)], fk.extractor(spec)(copy))
    assert run_of(bench(store, spec, augment=2)).cells[0].key != run_of(bench(store, spec)).cells[0].key
    bench(store, spec, augment=2)
    assert fk.fit(store, audit=False).about["images"] == [20, 20, 20]


@pytest.mark.parametrize("seed", range(4))
def test_a_copy_and_its_mask_move_together(seed):
    mask = np.zeros((120, 200), bool)
    mask[20:70, 30:90] = True
    moved = augmented(mask * np.uint8(255), f"{seed:064x}", 1) > 127
    square = augmented_mask(cv2.resize(mask.view(np.uint8), (200, 200)) > 0, f"{seed:064x}", 1)
    assert (moved != mask).mean() > 0.003
    assert (moved != (cv2.resize(square.view(np.uint8), (200, 120)) > 0)).mean() < (moved != mask).mean() / 2


def test_the_deep_perceptron_hands_128_units_to_a_final_classifier():
    random = generator(0)
    y = np.arange(660) % 3
    values = (random.normal(size=(660, 6)) + 2 * np.eye(6)[y]).astype(np.float32)
    fold = Fold([values[:60]], [values[60:]], y[:60], 0)
    stacked = named("mlp-deep+svm-linear")
    scored = next(each for each in sweep(stacked, fold) if each.params["C"] == 1)
    list(sweep(named("mlp-deep+softmax"), fold))
    [((_, hidden), _)] = fold.training._made.values()
    [(tested, _)] = fold.testing._made.values()
    assert hidden.blocks[0].shape == (60, 128)
    expected = SVC(kernel="linear", class_weight="balanced").fit(hidden.scaled, y[:60]).predict(tested.scaled)
    np.testing.assert_array_equal(scored.scores.argmax(axis=1), expected)
    assert (expected == y[60:]).mean() > 0.7
    with pytest.raises(fk.FeaturekitError, match="cannot join rf"):
        named("rf+mlp")


def test_fit_refuses_a_bench_by_other_code(store, monkeypatch):
    bench(store, "brisk:size=128,words=16")
    with monkeypatch.context() as patch:
        patch.setattr("featurekit.model.fitting.BENCH_VERSION", grid.BENCH_VERSION + 1)
        with pytest.raises(fk.FeaturekitError, match="another version of the classifiers"):
            fk.fit(store)
    monkeypatch.setattr(type(registry.extractor_class("brisk")().encoder()), "version", 9)
    with pytest.raises(fk.FeaturekitError, match="encoder of brisk"):
        fk.fit(store)
