"""Open ONNX Runtime sessions on the device that was asked for, and say why CUDA does not run.

ONNX Runtime's GPU build lists CUDA on any machine, and uses the CPU when CUDA does not load. So the only
proof of a GPU is a convolution that ran on it.
"""

import ctypes
import io
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from .errors import FeaturekitError, SpecError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

Device: TypeAlias = Literal["auto", "cpu", "cuda"]
TRAINING_NOTE = "featurekit.cnn"
"""The key of an ONNX model's metadata under which `train cnn` records its training, as JSON."""

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_CUDA_OPTIONS = {
    "use_tf32": "0",  # TF32 keeps three digits, so features would differ from the CPU's
    "cudnn_conv_algo_search": "HEURISTIC",  # a timed search can pick another algorithm in each run
}
_NEEDED_CUDA = 13
_FATAL_ONLY = 4
UNINSTALL = "pip uninstall onnxruntime onnxruntime-gpu"
_INSTALL = 'pip install "onnxruntime-gpu[cuda,cudnn]"'


@dataclass(frozen=True)
class Gpu:
    """The first NVIDIA GPU, as its driver describes it."""

    name: str
    cuda: int
    """The newest major version of CUDA that the driver runs."""


def open_session(model: Path | bytes, device: Device, files: Mapping[str, Any] | None = None) -> "InferenceSession":
    """Open an ONNX Runtime session that several threads may run at once. It starts no threads of its own.

    Parameters
    ----------
    model : Path or bytes
        The ONNX model.
    device : {"auto", "cpu", "cuda"}
        `auto` takes CUDA if it works.
    files : dict, default=None
        The contents of the model's external data files, by name.

    Returns
    -------
    InferenceSession

    Raises
    ------
    FeaturekitError
        If `device` is `cuda`, and CUDA does not run.

    Examples
    --------
    >>> open_session(Path("model.onnx"), "cpu").get_outputs()[0].name
    'embedding'
    """
    return _session(model, files, cuda=resolve_device(device) == "cuda")


def require_device(device: Device) -> None:
    """Refuse an unknown device, or a CUDA that does not run, before any work and even if no network is used."""
    if device not in ("auto", "cpu", "cuda"):
        raise SpecError(f"device={device} is not allowed; use auto, cpu or cuda")
    if device == "cuda":
        resolve_device(device)


def resolve_device(device: Device) -> Literal["cpu", "cuda"]:
    """Give the device that `open_session` uses for a choice.

    Parameters
    ----------
    device : {"auto", "cpu", "cuda"}
        `auto` takes CUDA if it works.

    Returns
    -------
    {"cpu", "cuda"}

    Raises
    ------
    FeaturekitError
        If `device` is `cuda`, and CUDA does not run.

    Examples
    --------
    >>> resolve_device("cpu")
    'cpu'
    """
    if device == "cpu":
        return "cpu"
    problem = cuda_problem()
    if problem and device == "cuda":
        raise FeaturekitError(f"cannot use --device cuda: {problem}, or use --device cpu")
    return "cpu" if problem else "cuda"


@cache
def cuda_problem() -> str | None:
    """Say why CUDA does not run here, with the remedy, or return `None` if it runs."""
    gpu = find_gpu()
    if gpu is None:
        return "no NVIDIA GPU was found; check that nvidia-smi lists one and CUDA_VISIBLE_DEVICES allows it"
    if gpu.cuda < _NEEDED_CUDA:
        return f"the NVIDIA driver runs CUDA {gpu.cuda}, not {_NEEDED_CUDA}; install driver 580 or newer"
    import onnxruntime

    if _CUDA not in onnxruntime.get_available_providers():
        return f"this ONNX Runtime has no CUDA support; run {UNINSTALL}, then {_INSTALL}"
    try:
        _convolve_on_cuda()
    except Exception as error:
        return f"CUDA does not run on the {gpu.name} ({first_line(error)}); run {_INSTALL}"
    return None


def find_gpu() -> Gpu | None:
    """Ask the NVIDIA driver, which takes no time where there is none."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    name = ctypes.create_string_buffer(256)
    version = ctypes.c_int()
    first = ctypes.c_int()
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(first), 0)
        or driver.cuDeviceGetName(name, len(name), first)
        or driver.cuDriverGetVersion(ctypes.byref(version))
    )
    return None if failed else Gpu(name.value.decode(), version.value // 1000)


def installed_versions(*names: str) -> dict[str, str]:
    """Return the version of each of these packages that is installed.

    Of two copies, the first on the path is imported.
    """
    return {name: package.version for name in names for package in [*distributions(name=name)][:1]}


def first_line(error: BaseException) -> str:
    r"""Shorten a library's error, to quote it in your own.

    Parameters
    ----------
    error : Exception
        Any error.

    Returns
    -------
    str
        Its first line, or its type's name if it has no message.

    Examples
    --------
    >>> first_line(ValueError("no such layer\nTraceback ..."))
    'no such layer'
    """
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


@contextmanager
def loading(what: object, remedy: str) -> Iterator[None]:
    """Turn any error from reading a model into a `FeaturekitError` of one line, which names it and the remedy."""
    try:
        yield
    except Exception as error:  # the errors of protobuf, safetensors, torch and ONNX Runtime share no base class
        raise FeaturekitError(f"{what} does not load ({first_line(error)}); {remedy}") from error


def download_failure(error: BaseException) -> str:
    """Say why a download failed. The hub's client wraps the reason in other errors.

    Parameters
    ----------
    error : Exception
        What the download raised.

    Returns
    -------
    str
        The HTTP status, or else the first line of the first cause.

    Examples
    --------
    >>> download_failure(OSError("timed out"))
    'timed out'
    """
    from http.client import responses
    from urllib.error import HTTPError

    status = error.code if isinstance(error, HTTPError) else getattr(getattr(error, "response", None), "status_code", 0)
    if status:
        return f"HTTP {status} {responses.get(status, '')}".strip()
    return download_failure(error.__cause__) if error.__cause__ else first_line(error)


def _convolve_on_cuda() -> None:
    """Run one tiny convolution on the GPU, which raises if CUDA or cuDNN does not work."""
    import onnx.parser
    import onnxruntime

    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    with redirect_stdout(io.StringIO()):  # it prints what it cannot find
        onnxruntime.preload_dlls()
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 17]>probe (float[1,1,3,3] x) => (float[1,1,1,1] y) {y = Conv(x, x)}'
    )
    _session(model.SerializeToString(), cuda=True).run(None, {"x": np.ones((1, 1, 3, 3), np.float32)})


def _session(model: Path | bytes, files: Mapping[str, Any] | None = None, *, cuda: bool) -> "InferenceSession":
    """Open a single-threaded session, and raise if CUDA was wanted but did not load."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = _FATAL_ONLY  # whatever matters is raised too
    if files:
        contents = list(files.values())
        options.add_external_initializers_from_files_in_memory(list(files), contents, list(map(len, contents)))
    providers: list[Any] = [(_CUDA, _CUDA_OPTIONS), _CPU] if cuda else [_CPU]
    session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
    if cuda and session.get_providers()[0] != _CUDA:
        raise FeaturekitError("NVIDIA's CUDA and cuDNN libraries did not load")
    return session
