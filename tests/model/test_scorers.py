from dataclasses import replace

import numpy as np
import pytest
from seeds import generator

import featurekit as fk
from featurekit.evaluation.classifiers import CLASSIFIERS, named
from featurekit.evaluation.folds import Fold
from featurekit.model.learning import learn


def blocks_and_labels(classes, count=150):
    """Whole numbers, so that many values equal a tree's threshold."""
    random = generator(classes)
    y = random.permutation(count) % classes
    centres = [random.uniform(2, 5, (classes, width)) for width in (9, 4)]
    return [random.poisson(centre[y]).astype(np.float32) for centre in centres], y


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", [*CLASSIFIERS, "mlp+rf", "mlp+svm-chi2", "mlp-deep+svm-rbf"])
def test_a_saved_classifier_scores_as_the_bench_s_own(name, classes, model, tmp_path):
    blocks, y = blocks_and_labels(classes)
    train, test = [block[:70] for block in blocks], [block[70:] for block in blocks]
    fold = Fold(train, test, y[:70], seed=3)
    classifier = named(name)
    classifier = replace(classifier, grid={key: values[:2] for key, values in classifier.grid.items()})
    expected = next(classifier.sweep(fold))  # for trees and perceptrons, an early stage of a longer fit

    parts = [replace(part, scaling=scaling) for part, scaling in zip(model.parts, fold.scalings, strict=True)]
    ours = replace(model, parts=parts, scorer=learn(classifier, fold, expected.params))
    loaded = fk.load_model(ours.save(tmp_path / "model.fkm"))
    np.testing.assert_array_equal(loaded.scores(test), ours.scores(test))
    np.testing.assert_allclose(loaded.scores(test), expected.scores, atol=1e-5)


def test_chi2_stays_finite_when_a_new_image_has_a_negative_value():
    blocks, y = blocks_and_labels(3)
    fold = Fold(blocks, blocks, y, seed=0)
    scorer = learn(CLASSIFIERS["svm-chi2"], fold, {"C": 1, "gamma": 1})
    negative, zero = ([block[:5] * factor for block in blocks] for factor in (-1.001, 0))
    np.testing.assert_array_equal(*(scorer(scorer.join(fold.scalings, rows)) for rows in (negative, zero)))
