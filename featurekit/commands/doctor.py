"""`featurekit doctor`"""

from typing import Any

import click

from .common import FAILED, emit, json_option


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Say which device networks would run on, and how to fix what is wrong."""
    report = _examine()
    emit(report, _describe(report), as_json=as_json)
    if report["problems"]:
        raise SystemExit(FAILED)


def _examine() -> dict[str, Any]:
    from ..support import runtime

    runtimes, gpu, problems = runtime.installed_runtimes(), runtime.find_gpu(), []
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
        f"GPU       {report['gpu'] or 'none found; nvidia-smi should list one'}",
        f"Runtime   {runtimes or 'none'}",
        *(f"Problem   {problem}" for problem in report["problems"]),
    ]
    return "\n".join(lines if report["problems"] else [*lines, "Nothing is wrong."])
