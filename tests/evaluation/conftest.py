import shutil

import numpy as np
import pytest
from seeds import generator

import featurekit as fk


@pytest.fixture(scope="session")
def _planted(_filled, tmp_path_factory):
    store = fk.open(shutil.copytree(_filled, tmp_path_factory.mktemp("planted") / "store"))
    dataset = store.dataset()
    random = generator(3)
    classes = np.unique(dataset.labels, return_inverse=True)[1]
    signal = 3 * np.eye(3)[classes] + random.normal(size=(len(dataset), 3))
    noise = random.normal(size=(len(dataset), 300))
    twin = signal[:, :1] + 0.01 * random.normal(size=(len(dataset), 1))
    for name, values in {
        "noise": noise,
        "planted": np.hstack([signal, noise]),
        "few": np.hstack([signal, twin, noise[:, :4]]),
    }.items():
        store.import_features(values, name, ids=dataset.ids)
    return store.path


@pytest.fixture
def planted(_planted, tmp_path):
    """The phantoms with imports: `noise`, and `planted` and `few`, whose first three columns each mark a class.

    In `few`, the fourth column is nearly the first.
    """
    return fk.open(shutil.copytree(_planted, tmp_path / "store"))
