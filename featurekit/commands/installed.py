"""`featurekit list` and `doctor`: what is installed, and whether it works."""

import dataclasses
import inspect
from contextlib import suppress
from typing import Any

import click

from ..support.display import table
from ..support.errors import FeaturekitError
from .common import FAILED, emit, examples, json_option


@click.command("list", epilog=examples("list"))
@json_option
def list_(*, as_json: bool) -> None:
    """List the installed extractors and classifiers.

    The list gives the keys of each extractor, and the hyperparameters that are searched for each classifier.
    """
    data = _installed()
    extractors = [
        [
            extractor["name"],
            extractor["family"],
            extractor["columns"] or "",
            extractor["size"],
            " ".join(f"{key}={value}" for key, value in extractor["keys"].items()),
            extractor["summary"],
        ]
        for extractor in data["extractors"]
    ]
    classifiers = [
        [name, " ".join(f"{key}={values}" for key, values in grid.items())]
        for name, grid in data["classifiers"].items()
    ]
    sections = [
        table(["extractor", "family", "columns", "size", "own keys", "description"], extractors),
        "Every extractor also takes the keys size, contrast=minmax|none|equalize|clahe, region=inside|outside and "
        f"mask={'|'.join(data['masks'])}|PATH.",
        "\n".join(f"Group {name}: {' '.join(members)}" for name, members in data["groups"].items()),
        table(["classifier", "hyperparameters that are searched"], classifiers),
        "The classifier mlp-deep+NAME fits NAME on the last hidden layer of mlp-deep.\nThe classifier network is the "
        "output layer of a network from `featurekit train cnn`.",
    ]
    emit(data, "\n\n".join(sections), as_json=as_json)


def _installed() -> dict[str, Any]:
    """List the installed extractors, groups, masks and classifiers, in a form that JSON can hold."""
    from ..features import registry
    from ..features.spec import PROVIDED
    from ..learning.estimators import ESTIMATORS

    extractors = [_describe_extractor(registry.extractor_class(name)) for name in registry.extractor_names()]
    return {
        "extractors": sorted(extractors, key=lambda extractor: extractor["family"]),
        "groups": {group: registry.group_members(group) for group in registry.GROUPS},
        "masks": [*registry.segmenter_names(), PROVIDED],
        "classifiers": {name: classifier.grid for name, classifier in ESTIMATORS.items()},
    }


def _describe_extractor(cls: Any) -> dict[str, Any]:
    from ..features.spec import format_value
    from ..plugin import Extractor

    defaults = {field.name: format_value(field.default) for field in dataclasses.fields(cls)}
    common = {field.name for field in dataclasses.fields(Extractor)}
    columns = None
    with suppress(FeaturekitError):  # it needs a key, such as a path, before it has a size
        extractor = cls()
        columns = (extractor.encoder() or extractor).columns()
    return {
        "name": cls.name,
        "family": cls.family,
        "columns": columns and len(columns),
        "size": defaults["size"],
        "keys": {key: value for key, value in defaults.items() if key not in common},
        "summary": (inspect.getdoc(cls) or "").partition("\n")[0],
    }


@click.command(epilog=examples("doctor"))
@json_option
def doctor(*, as_json: bool) -> None:
    """Check the installation and the GPU.

    It shows the device that networks will run on, and how to fix any problem.
    """
    report = _examine()
    emit(report, _describe(report), as_json=as_json)
    if report["problems"]:
        raise SystemExit(FAILED)


def _examine() -> dict[str, Any]:
    from ..support import runtime

    runtimes = runtime.installed_versions("onnxruntime", "onnxruntime-gpu")
    gpu = runtime.find_gpu()
    problems = []
    reinstall = f"run {runtime.UNINSTALL}, then install featurekit again"
    if len(runtimes) > 1:
        problems.append(f"onnxruntime and onnxruntime-gpu overwrite each other; {reinstall}")
    try:
        import onnxruntime  # noqa: F401
    except Exception as error:
        problems.append(f"ONNX Runtime does not load ({runtime.first_line(error)}); {reinstall}")
        device = None
    else:
        device = runtime.resolve_device("auto")
        if gpu and (problem := runtime.cuda_problem()):
            problems.append(problem)
    return {"device": device, "gpu": gpu and gpu.name, "runtimes": runtimes, "problems": problems}


def _describe(report: dict[str, Any]) -> str:
    runtimes = ", ".join(f"{name} {version}" for name, version in report["runtimes"].items())
    lines = [
        f"Device    {report['device'] or 'none'}",
        f"GPU       {report['gpu'] or 'none found (if you have an NVIDIA GPU, check that nvidia-smi lists it)'}",
        f"Runtime   {runtimes or 'none'}",
        *(f"Problem   {problem}" for problem in report["problems"]),
    ]
    return "\n".join(lines if report["problems"] else [*lines, "No problem was found."])
