"""Bring the document in a model file of an earlier format up to date."""

from typing import Any

import numpy as np

from ..images.image_check import KINDS, Picture, name_picture


def upgraded_model(record: dict[str, Any]) -> dict[str, Any]:
    """Bring the document of a model file up to date, one format at a time."""
    steps = (_from_first_model, _from_second_model, _from_third_model, _from_fourth_model)
    for step in steps[record["format"] - 1 :]:
        record = step(record)
    return record


def _from_fourth_model(record: dict[str, Any]) -> dict[str, Any]:
    """Convert format 4, which did not record the kinds of picture that a model was trained on.

    If its mean training thumbnail is an upright frontal chest, it is a model for those. Any other takes every picture.
    """
    is_chest = name_picture(record["average"]) == Picture("frontal")
    return record | {"about": record["about"] | {"pictures": ["frontal"] if is_chest else list(KINDS)}}


def _from_third_model(record: dict[str, Any]) -> dict[str, Any]:
    """Convert format 3, in which a model knew only the exact files that it was trained on."""
    pictures = np.zeros((0, 64), np.uint8)
    patients = np.zeros(0, np.uint64)
    return record | {
        "membership": {"files": record["seen"], "pictures": pictures, "patients": patients, "key_check": ""}
    }


def _from_second_model(record: dict[str, Any]) -> dict[str, Any]:
    """Convert format 2, in which every model was a multiclass one without thresholds."""
    classes = record["classes"]
    about = record["about"]
    about |= {"count": sum(about["images"]), "metric": "balanced accuracy", "question": {}}
    target = {"task": "multiclass", "classes": classes}
    return record | {
        "target": target,
        "thresholds": np.zeros(len(classes)),
        "drifts": [],
        "baselines": [],
        "seen": np.zeros(0, np.uint32),
    }


def _from_first_model(record: dict[str, Any]) -> dict[str, Any]:
    """Convert format 1, which recorded no audit, and calibrated by a temperature alone."""
    predictor = record["scorer"]
    about = record["about"]
    if predictor["kind"] == "stack":
        predictor["final"]["kind"] = predictor.pop("final_kind")
    settings = ", ".join(f"{key}={value}" for key, value in about["params"].items())
    about["estimator"] = f"Settings, in featurekit's grid units: {settings or 'none'}"
    caution = "This model's file records no audit, and its probabilities ignore the classes' prevalence. Fit it again."
    about["verdict"] = {"severity": "caution", "text": caution}
    calibration = {"inverse_temperature": record["sharpness"], "offsets": [0.0] * len(record["classes"])}
    return record | {"calibration": calibration}
