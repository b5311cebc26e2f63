"""Run tasks through joblib, with one native thread each, and show progress."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import cv2
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from .errors import SpecError

T = TypeVar("T")
R = TypeVar("R")


def job_count(jobs: int | None) -> int:
    """`None` and -1 mean every core that this process may use."""
    if jobs is None or jobs == -1:
        return int(cpu_count())
    if jobs < 1:
        raise SpecError(f"jobs={jobs} is not allowed; use 1 or more, or -1 for every core")
    return jobs


def batched(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep BLAS and OpenCV to one thread: jobs then fit the cores, and sums come out the same for any count."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(before)


def run_tasks(
    work: Callable[[T], R], tasks: Iterable[T], jobs: int | None, *, ordered: bool = True
) -> Generator[R, None, None]:
    """Yield `work(task)` for each task. Threads serve, since all the heavy steps release the GIL."""
    parallel = Parallel(
        n_jobs=job_count(jobs),
        prefer="threads",
        batch_size=1,
        return_as="generator" if ordered else "generator_unordered",
    )
    with single_threaded(), closing(parallel(delayed(work)(task) for task in tasks)) as results:
        yield from results


def progress_bar(title: str, total: int, unit: str, *, show: bool) -> "tqdm[Any]":
    """A bar with rate and time left, on stderr. Quick work shows none, and a log file gets few lines."""
    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    pace = 0.2 if live else 15
    return tqdm(
        desc=title,
        total=total,
        unit=unit,
        disable=not show,
        delay=max(1, pace),
        mininterval=pace,
        smoothing=0.02,
    )
