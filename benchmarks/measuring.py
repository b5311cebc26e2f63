"""Run something in a fresh process, and take its wall time and peak memory."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
_POLL_SECONDS = 0.5
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak: int
    """Resident bytes of the process and its children."""
    estimated: bool = False
    facts: dict = field(default_factory=dict)

    def __add__(self, other):
        """One after the other."""
        return Measured(self.seconds + other.seconds, max(self.peak, other.peak), self.estimated or other.estimated)


def _watch(process, done, totals):
    while not done.wait(_POLL_SECONDS):
        with suppress(psutil.Error):
            totals.append(sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))


def _run(*arguments):
    command = [sys.executable, *map(str, arguments)]
    done, totals = threading.Event(), []
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        with psutil.Popen(command, stdout=output, stderr=errors, cwd=ROOT) as process:
            threading.Thread(target=_watch, args=(process, done, totals), daemon=True).start()
            _, status, usage = os.wait4(process.pid, 0)  # its own peak is exact, however short
            seconds = time.perf_counter() - began
            done.set()
        output.seek(0)
        errors.seek(0)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command, stderr=errors.read())
        return Measured(seconds, max([usage.ru_maxrss * _RSS_UNIT, *totals])), output.read()


def command(*arguments):
    """A featurekit command, from start to exit."""
    return _run("-m", "featurekit", *arguments)[0]


def script(code):
    """Python that uses `fk`, from start to exit."""
    return _run("-c", f"import featurekit as fk; {code}")[0]


def task(function, **arguments):
    """A function of `benchmarks.tasks`. If it did only a share of its work, `skipped` estimates the rest's time."""
    whole, output = _run("-m", "benchmarks.tasks", function, json.dumps(arguments, default=str))
    facts = json.loads(output.splitlines()[-1])
    skipped = facts.get("skipped", 0)
    return replace(whole, seconds=facts.get("seconds", whole.seconds) + skipped, estimated=skipped > 0, facts=facts)


def alternate(ours, theirs, rounds=3):
    """The best of each side. They take turns, so that both meet the same noise."""
    turns = [(ours(), theirs()) for _ in range(rounds)]
    return [min(side, key=lambda measured: measured.seconds) for side in zip(*turns, strict=True)]
