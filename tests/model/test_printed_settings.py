from pathlib import Path

import numpy as np
from makers import write
from seeds import generator

import featurekit as fk


def test_the_leaderboard_and_the_model_give_scikit_learns_numbers(tmp_path):
    store = tmp_path / "store"
    for number, image in enumerate(generator().integers(0, 100, (24, 32, 32), np.uint8)):
        np.split(image, 2)[number % 2][:] += 150
        write(tmp_path / "images" / ("top", "bottom")[number % 2] / f"{number}.png", image)
    fk.extract(tmp_path / "images", "pixels", store=store)  # 64 columns
    grid = {"svm-rbf": {"C": 10, "gamma": [2, 64_000]}}
    result = fk.bench(store, features="pixels", classifiers=grid, folds=2, control=False)
    assert result.leaderboard.params[0] == "gamma=0.03125"
    assert "(gamma=0.03125)" in str(result)
    model = fk.load_model(fk.fit(store, audit=False).save(tmp_path / "model.fkm"))
    for text in (result.headline.estimator, " ".join(model.card().split())):
        assert 'total variance 64: SVC(kernel="rbf", C=10, class_weight="balanced", gamma=0.03125)' in text


def test_a_model_of_format_1_says_what_its_settings_mean():
    card = fk.load_model(Path(__file__).with_name("format1.fkm")).card()
    assert "Settings, in featurekit's grid units: C=" in " ".join(card.split())
