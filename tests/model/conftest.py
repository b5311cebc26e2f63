import shutil

import pytest

import featurekit as fk


@pytest.fixture(scope="session")
def model(_filled, tmp_path_factory):
    """An SVM on LBP and BRISK, whose store is gone."""
    store = shutil.copytree(_filled, tmp_path_factory.mktemp("model") / "store")
    features = "lbp:size=64,grid=2+brisk:size=128,words=16"
    fk.bench(store, features=features, classifiers="svm-rbf", folds=2, control=False, jobs=1)
    fitted = fk.fit(store, audit=False, jobs=1)
    shutil.rmtree(store)
    return fitted


@pytest.fixture(scope="session")
def saved(model, tmp_path_factory):
    return model.save(tmp_path_factory.mktemp("saved") / "model.fkm")


@pytest.fixture
def fitted(tmp_path):
    """Go from a folder to a model, in a store of this test's own."""

    def run(folder, features, classifier="softmax", **options):
        store = fk.open(tmp_path / "own-store")
        store.add(folder, jobs=1, **options)
        fk.extract(None, features, store=store, jobs=1, device="cpu", progress=False)
        fk.bench(store, features=features, classifiers=classifier, folds=2, control=False, jobs=1)
        return fk.fit(store, audit=False, jobs=1)

    return run


@pytest.fixture
def few(phantoms, tmp_path):
    """A folder of three phantoms, one of each class."""
    (tmp_path / "new").mkdir()
    for folder in filter(lambda path: path.is_dir(), phantoms.iterdir()):
        shutil.copy(min(folder.iterdir()), tmp_path / "new" / f"{folder.name}.png")
    return tmp_path / "new"
