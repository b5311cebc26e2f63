import shutil

import numpy as np
import pandas as pd
import pytest
from seeds import generator, write_phantoms

import featurekit as fk


@pytest.fixture(scope="package")
def _clinic(tmp_path_factory):
    """Two benched cohorts. The features show the true labels, and the first image has the wrong one."""
    root = tmp_path_factory.mktemp("clinic")
    store = fk.open(root / "store")
    for seed, (name, patients) in enumerate({"main": 20, "other": 4}.items()):
        path = write_phantoms(root / name, patients, task="binary", size=128, seed=seed)
        table = pd.read_csv(path)
        values = (table["label"] == "opacity").to_numpy()[:, None] + generator(seed).normal(0, 0.2, (len(table), 8))
        table["ward"] = np.where(table.index % 4, "east", "<img src=x onerror=alert(1)>")
        if name == "main":
            table.loc[0, "label"] = "opacity"
        table.to_csv(path, index=False)
        store.add(root / name, labels=path, name=name)
        store.import_features(values, "plain", ids=table["file"].tolist(), dataset=name)
    fk.bench(store, features="imported:plain", classifiers="ridge", external="other", control=False)
    return root


@pytest.fixture
def clinic(_clinic, tmp_path):
    """The store of this test's own copy of that project."""
    return fk.open(shutil.copytree(_clinic, tmp_path / "clinic") / "store")


@pytest.fixture
def explorer(clinic):
    with fk.explore(clinic, browser=False) as serving:
        yield serving
