"""Bring the records of earlier releases up to date: datasets, bench runs and model files."""

import re
from typing import Any

from .privacy import is_identifying
from .roles import FOLDERS, are_parts

FORMAT = 2
_PCA = re.compile(r"[:,]pca=(\d+)(?=@|$)")
_PSEUDONYM = re.compile(r"[0-9a-f]{16}")


def upgraded_dataset(record: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Dataset`, from a record of any format."""
    record = dict(record)
    return _from_first(record) if record.pop("format", 1) == 1 else record


def _from_first(record: dict[str, Any]) -> dict[str, Any]:
    options, origins = record["options"], record["origins"]
    options = options | {"labels": [options["labels"]] if options["labels"] else []}
    if options["labels"] and origins.get("label") == FOLDERS and not are_parts(record["labels"]):
        options["label_column"] = FOLDERS  # a rebuild must not stop to ask what was settled then
    dropped = [name for name in record["columns"] if is_identifying(name)]
    return record | {
        "options": options,
        "search_version": 2,
        "columns": {name: values for name, values in record["columns"].items() if name not in dropped},
        "dropped_columns": dropped,
        "aliases": {patient: [(patient, "", True)] for patient in filter(_PSEUDONYM.fullmatch, record["patients"])},
        "studies": {},
    }


def upgraded_run(record: dict[str, Any]) -> dict[str, Any]:
    """A saved bench run. Up to 0.2.0, one dictionary held its settings and its feature sets by their display names."""
    if (about := record.get("about")) is None:
        return record

    def benched(name: str) -> list[Any]:
        spec, own = name, None if name in about["sets"] else _PCA.search(name)
        if own:
            spec = name.replace(own[0], "")
        components = int(own[1]) if own else about["pca"]
        return [name, spec, about["sets"][spec], about.get("encodings", {}).get(spec), components]

    for cell in filter(None, record["cells"]):
        cell["sets"] = list(map(benched, about["fusions"].get(cell["features"], ())))
    record["plan"]["target"] = {"classes": record["plan"].pop("classes")}
    setup: dict[str, Any] = {"pca": None, "augment": 0, "memory": 0, "bench_version": 1, "libraries": {}}
    return record | {"setup": {name: about.get(name, default) for name, default in setup.items()}}


def upgraded_model(record: dict[str, Any]) -> dict[str, Any]:
    """The document of a model file."""
    if record["format"] > 1:
        return record
    scorer, about = record["scorer"], record["about"]
    if scorer["kind"] == "stack":
        scorer["final"]["kind"] = scorer.pop("final_kind")
    settings = ", ".join(f"{key}={value}" for key, value in about["params"].items())
    about["estimator"] = f"Settings, in featurekit's grid units: {settings or 'none'}"
    caution = "This model's file records no audit, and its probabilities ignore the classes' prevalence. Fit it again."
    about["verdict"] = {"severity": "caution", "text": caution}
    calibration = {"inverse_temperature": record["sharpness"], "offsets": [0.0] * len(record["classes"])}
    return record | {"calibration": calibration}
