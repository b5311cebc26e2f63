"""Rows of results, and the Markdown that shows them."""

import platform
import re
from pathlib import Path

import psutil
from joblib import cpu_count
from tabulate import tabulate

_COLUMNS = ("Work", "featurekit", "Peak", "Beside", "Its time", "Its peak", "Ratio", "Target", "Result", "Note")


def _time(measured):
    seconds = measured.seconds
    text = f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"
    return "≈ " * measured.estimated + text


def megabytes(count):
    return f"{count / 1e6:,.0f} MB"


def alone(work, ours, note=""):
    return {"Work": work, "featurekit": _time(ours), "Peak": megabytes(ours.peak), "Note": note}


def _beside(work, ours, peer, theirs, ratio, note):
    other = {"Beside": peer, "Its time": _time(theirs), "Its peak": megabytes(theirs.peak)}
    return alone(work, ours, note) | other | {"Ratio": "≈ " * theirs.estimated + f"{ratio:.3g}×"}


def _verdict(target, met):
    return {"Target": target, "Result": "met" if met else "missed"}


def faster(work, ours, peer, theirs, least=None, note="", provided=True):
    """The ratio is their time over ours. `provided` is whatever else the target asks for."""
    ratio = theirs.seconds / ours.seconds
    row = _beside(work, ours, peer, theirs, ratio, note)
    return row | _verdict(f"at least {least}×", ratio >= least and provided) if least else row


def within(work, ours, peer, theirs, most, note="", ratio=None):
    """The ratio is our time over theirs, unless another cost is given."""
    ratio = ours.seconds / theirs.seconds if ratio is None else ratio
    return _beside(work, ours, peer, theirs, ratio, note) | _verdict(f"at most {most}×", ratio <= most)


def hardware():
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", info.read_text()) if info.exists() else []
    return (
        f"{cpu_count()} cores of {names[0] if names else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, Python {platform.python_version()}"
    )


def markdown(results):
    """`results` holds the rows of each name."""
    cells = [[f"`{name}`", *(row.get(key, "") for key in _COLUMNS)] for name, rows in results.items() for row in rows]
    return (
        f"{tabulate(cells, ['Name', *_COLUMNS], 'github', disable_numparse=True)}\n\n"
        f"≈ marks an estimate: the peer did a share of the work, and its time is scaled up.\n{hardware()}.\n"
    )
