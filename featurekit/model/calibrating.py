"""Adapt a model's probabilities and thresholds to a new site."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..datasets.dataset import Dataset
from ..evaluation.options import TargetOptions
from ..features.extraction.direct import GivenMask
from ..images.mask_regions import values_text
from ..learning import recalibration
from ..learning.metrics.definitions import Cases
from ..support.arrays import Array
from ..support.display import counted, counts_text
from ..support.errors import FeaturekitError, FeaturekitWarning
from ..support.runtime import Device
from ..support.text import some
from .inputs import InputImage
from .membership import key_path
from .model import Model, record_of
from .model_file import ModelRecord
from .predicting import ImagePredictor
from .table_blocks import image_parts, with_values


def calibrated(
    model: Model, dataset: Dataset, thumbnails: Array, table: Any, seed: int, device: Device, **running: Any
) -> Model:
    """Return a new model, whose rule suits a dataset from another site."""
    record = record_of(model)
    dataset = TargetOptions(**record.about["question"]).posed(dataset)
    target = record.target
    groups = np.array(dataset.groups)
    y = target.encode(dataset.labels)
    labels = np.array(dataset.labels, object)
    trained, left_out = _training_images(record, dataset, thumbnails)
    foreign = ~target.known(y) & (labels != "")
    rows = np.flatnonzero(target.known(y) & (labels != "") & ~trained)
    if foreign.any():
        left_out.append(f"the labels {some(sorted(set(labels[foreign])))}, which the model lacks (see --map)")

    if refused := dataset.excluded:
        pictures = counted(len(refused), "image")
        left_out.append(f"{pictures} in which the image check found no frontal chest ({some(refused, 3)})")

    def usable(rows: Array) -> Cases:
        cases = target.cases(y[rows], groups[rows])
        reason = recalibration.shortage(target, cases)
        if reason:
            reason += "".join(f"; left out {each}" for each in left_out)
            raise FeaturekitError(f"{dataset.root} has too few labelled images to calibrate on: {reason}")
        return cases

    usable(rows)  # before the images are run
    sources = _sources(record, dataset, rows, table)
    outcomes = list(ImagePredictor(record, device).outcomes(sources, None, overwrite=False, **running))
    failed = dataset.unreadable | {each.row["id"]: each.row["note"] for each in outcomes if not each.blocks}
    if failed:
        left_out.append(f"{len(failed)} that failed ({some(map(': '.join, failed.items()), 3)})")
    cases = usable(rows[[bool(each.blocks) for each in outcomes]])
    if left_out:
        warnings.warn(f"left out {'; '.join(left_out)}", FeaturekitWarning, stacklevel=4)
    blocks = list(map(np.concatenate, zip(*(each.blocks for each in outcomes if each.blocks), strict=True)))
    scores = record.scores(blocks)
    reason = recalibration.reversal(target, cases, scores, record.rule)
    if reason:
        raise FeaturekitError(f"cannot calibrate on {dataset.root}: {reason}")
    rule = target.refit(cases, scores, record.rule)
    appearance = zip(record.drifts, record.pipeline.in_kernel(blocks), strict=False)
    adapted = replace(
        record,
        calibration=rule.calibration,
        thresholds=rule.thresholds,
        drifts=[drift.knowing(block, target.strata(cases.y)) for drift, block in appearance],
        about=record.about | {"local": _gain(record, cases, scores, seed)},
    )
    return Model(adapted)


def _training_images(record: ModelRecord, dataset: Dataset, thumbnails: Array) -> tuple[Array, list[str]]:
    """Mark each group that has a training image or a training patient, and describe them for a message."""
    membership = record.membership
    groups = np.array(dataset.groups)
    by_picture = np.isin(groups, groups[membership.has_pictures(dataset, thumbnails)])
    by_id = np.isin(groups, groups[membership.has_patients(dataset)]) & ~by_picture
    phrases = []
    if by_picture.any():
        phrases.append(f"{counted(int(by_picture.sum()), 'image')} of patients that the model was trained on")
    if by_id.any():
        phrases.append(
            f"{counted(int(by_id.sum()), 'image')} with the id of a patient that the model was trained on "
            "(if these are other people who have the same ids by chance, give this site's ids a prefix)"
        )
    if any(dataset.patients) and not membership.can_check_patients:
        warnings.warn(
            "other images of the training patients cannot be recognised here, because that needs the key of the user "
            f"who fitted the model; make sure that these patients are new, or copy that key to {key_path()}",
            FeaturekitWarning,
            stacklevel=5,
        )
    return by_picture | by_id, phrases


def _sources(record: ModelRecord, dataset: Dataset, rows: Array, table: Any) -> list[InputImage]:
    """List some rows of a dataset as a model's inputs, with their masks and table values."""
    values = dataset.options.mask_values or values_text(record.about.get("mask_values"))
    sources = [
        InputImage(
            dataset.ids[row],
            dataset.ids[row],
            dataset.path(row),
            GivenMask(files, values) if files else None,
            as_is=dataset.options.as_is,
        )
        for row in rows.tolist()
        for files in [dataset.mask_files(row)]
    ]
    if table is None and len(image_parts(record.parts)) < len(record.parts):
        table = dataset.options.labels or None
    return with_values(record.parts, sources, table)


def _gain(record: ModelRecord, cases: Cases, scores: Array, seed: int) -> dict[str, Any]:
    """Measure what recalibration gains on the local images, for the model's `about`."""
    target = record.target
    patients = len(np.unique(cases.groups))
    before = recalibration.figures(target, cases, scores, record.rule)
    after = recalibration.cross_validated(target, cases, scores, record.rule, seed)
    [(metric, ranking)] = recalibration.ranking(target, cases, scores, record.rule).items()
    counts = f" ({counts_text(target.counts(cases.y))})" if target.classes else ""
    changes = ", ".join(f"{name} from {before[name]:.3f} to {after[name]:.3f}" for name in before)
    summary = [
        f"Calibrated on {len(cases)} local images of {patients} patients{counts}.",
        f"In cross-validation on these images, calibration changes {changes}.",
        f"The {metric} on these images is {ranking:.3f}. Calibration cannot improve that, because it does not change "
        "the ranking of the images.",
    ]
    rare = target.rare_classes(cases)
    if rare:
        summary.append(
            "These findings were not calibrated, because there are too few patients with or without them: "
            f"{some(rare, 20)}."
        )
    unranked = target.unranked(cases, scores)
    if unranked:
        summary.append(
            "These findings were not calibrated, because their AUC here is no better than chance: "
            f"{some(unranked, 20)}."
        )
    return {
        "images": len(cases),
        "patients": patients,
        "before": before,
        "after": after,
        metric: ranking,
        "summary": summary,
    }
