"""Fit a row of the bench on all of its dataset."""

import warnings
from dataclasses import replace
from importlib.metadata import version
from itertools import chain
from typing import Any

import numpy as np

from ..datasets import records
from ..datasets.dataset import Dataset
from ..datasets.scanning import thumbnail_rows
from ..evaluation.cells import NOT_CONVERGED, BenchedSet
from ..evaluation.data_changes import compare_with_plan
from ..evaluation.grid import BENCH_VERSION
from ..evaluation.grid_inputs import own_softmax
from ..evaluation.plan import Plan
from ..evaluation.ranking import LeaderboardEntry
from ..evaluation.run import Run, unchanged_set
from ..features.catalogue import FeatureSet
from ..features.extraction.units import with_fixed_units
from ..features.spec import split_pin
from ..learning.estimators import NETWORK, is_built_in, named
from ..learning.estimators.base import Predictor
from ..learning.estimators.linear import Linear
from ..learning.pipeline import BlockTransforms, Encoded, Pipeline, TrainingRows, encode_block
from ..learning.steps import Standardization
from ..support.arrays import Array
from ..support.display import agreeing, counted
from ..support.errors import FeaturekitError, FeaturekitWarning
from ..support.parallel import single_threaded
from ..support.text import some
from .admission import CHESTS, learned_kinds
from .drift import Drift
from .heat_maps import baselines
from .membership import Membership
from .model import Model
from .model_file import ModelRecord
from .novelty import Novelty
from .table_blocks import pack_part

_AGAIN = "run `featurekit extract` and `featurekit bench` again"


def fit_row(run: Run, entry: LeaderboardEntry, jobs: int | None) -> Model:
    """Fit a row on all the images of the benched dataset. The model still lacks its verdict."""
    from sklearn.exceptions import ConvergenceWarning  # ahead of the limit on threads, so that it covers SciPy's

    archive = run.archive
    plan = run.plan
    cell = entry.cell
    if not is_built_in(cell.classifier):
        raise FeaturekitError(
            f"{cell.classifier} is your own classifier, which cannot be saved in a model file; choose a built-in one "
            "with classifier= or -c"
        )
    estimator = named(cell.classifier).for_task(plan.target.task)
    dataset = plan.question.posed(records.current(archive, plan.datasets[0], jobs))
    own = np.flatnonzero(plan.table["dataset"] == dataset.name)
    rows = _rows_now(plan, dataset)
    y = plan.y[own]
    seed = plan.scheme.seed
    if run.setup.bench_version != BENCH_VERSION:
        raise FeaturekitError("the bench was run with another version of the classifiers; run `featurekit bench` again")
    sets = [_unchanged(run, benched, dataset, rows) for benched in cell.sets]
    augmentations = 0 if estimator is NETWORK else run.setup.augment

    def encoded(stored: FeatureSet) -> Encoded:
        values = stored.rows.take(
            [*stored.keys_at(dataset, rows), *chain(*stored.augmentation_keys(dataset, rows, augmentations))]
        )
        return encode_block(stored.encoder, values, range(len(rows)), seed, jobs)

    codebooks, blocks = zip(*map(encoded, sets), strict=True)
    predictor: Predictor
    layer = estimator is NETWORK and own_softmax(archive, sets[0], plan.classes)
    if layer:
        ones = np.ones(blocks[0].shape[1], np.float32)
        identity = Standardization(np.zeros_like(ones), ones)  # the network's last layer takes its features unchanged
        pipeline = Pipeline([BlockTransforms([identity])])
        predictor = Linear(*layer)
    else:
        labels = np.concatenate([y] * (augmentations + 1))
        steps = [benched.steps for benched in cell.sets_of(entry.candidate)]
        with single_threaded(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            train = TrainingRows(blocks, labels, plan.target, seed, steps, plan.weights(own, augmentations))
            predictor = estimator.fit(train, cell.estimator_params(entry.candidate)).predictor
        pipeline = train.pipeline
    if cell.status == NOT_CONVERGED:
        warnings.warn(f"in the bench, this classifier {cell.note}", FeaturekitWarning, stacklevel=2)
    thumbnails = thumbnail_rows(archive).take(plan.table["key"][own].tolist())
    originals = [block[: len(y)] for block in blocks]  # without the augmentations
    appearance = pipeline.in_kernel(originals)  # a detector's columns measure disease, which is no novelty or drift
    strata = plan.target.strata(y)
    about = _about(run, entry, y)
    about["pictures"] = learned_kinds(dataset)
    if dataset.options.mask_values:
        about["mask_values"] = dataset.options.mask_values
    record = ModelRecord(
        target=plan.target,
        parts=list(map(pack_part, sets, codebooks, [block.standardization for block in pipeline.blocks])),
        pipeline=pipeline,
        predictor=Predictor.from_record(predictor.to_record()),  # so that it scores exactly as its file will
        calibration=entry.rule.calibration,
        thresholds=entry.rule.thresholds,
        novelty=Novelty.fit(
            appearance, thumbnails, plan.groups[own], strata, jobs, of_chests=about["pictures"] == CHESTS
        ),
        average=thumbnails.mean(axis=0).round().astype(np.uint8),
        about=about,
        drifts=[Drift.fit(block, strata, plan.groups[own]) for block in appearance],
        membership=Membership.of(dataset, rows, thumbnails),
        baselines=[baselines(block, plan.target.lacking(y)) for block in originals],
    )
    return Model(record)


def _rows_now(plan: Plan, dataset: Dataset) -> list[int]:
    """Return where the bench's images are in the dataset today. Their names may have changed, but nothing else."""
    rows, changed = compare_with_plan(plan, dataset)
    if changed:
        raise FeaturekitError(
            f"'{dataset.name}' has changed since the bench: {counted(len(changed), 'image')} "
            f"{agreeing(len(changed), 'was', 'were')} added, removed, edited or relabelled ({some(changed, 2)}); "
            f"{_AGAIN}"
        )
    return rows


def _unchanged(run: Run, benched: BenchedSet, dataset: Dataset, rows: list[int]) -> FeatureSet:
    """Return a benched feature set, or raise if it has changed since.

    A pinned version must be today's too, since the model has to make the same features of new images.
    """
    stored = unchanged_set(run.archive, benched, split_pin(benched.spec)[0])
    if benched.encoding not in (None, stored.identity):
        raise FeaturekitError(
            f"the encoder of {benched.spec} has changed since the bench; run `featurekit bench` again"
        )
    if stored.provided:
        used = set(run.needed_rows)
        keys = stored.keys(dataset)
        changed = [dataset.ids[row] for row in rows if keys[row] not in used]
        if changed:
            raise FeaturekitError(f"the masks of {some(changed, 2)} have changed since the bench; {_AGAIN}")
    if stored.extractor:
        return replace(stored, extractor=with_fixed_units(stored.extractor, stored.coverage(dataset).provenance))
    return stored


def _about(run: Run, entry: LeaderboardEntry, y: Array) -> dict[str, Any]:
    """Return the model's `about`. The selected model's scores are corrected for selection, and include any tests."""
    scores = run.scores if entry is run.winner else {"validation": entry.corrected}
    return {
        "classifier": entry.cell.classifier,
        "params": entry.params,
        "estimator": str(entry.cell.description(entry.candidate)),
        "images": list(run.plan.target.counts(y).values()),
        "count": len(y),
        "groups": len(set(run.plan.groups[run.plan.table["dataset"] == run.plan.datasets[0]].tolist())),
        "validation": str(run.plan.scheme),
        "snapshot": run.archive.snapshot,
        "metric": run.headline.metric,
        "question": {"target": run.plan.question.target, "positive": run.plan.question.positive},
        "scores": [{"on": name, **vars(estimate)} for name, estimate in scores.items() if run.plan.defines(name)],
        "featurekit": version("featurekit"),
    }
