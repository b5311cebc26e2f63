"""A joblib backend over a Dask client.

joblib's own waits for ever on a task that Dask gives up on, and loses scattered data with the worker that held it.
"""

import concurrent.futures
import io
import os
import pickle
import socket
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
import cv2
import dask.config
from distributed import Client, Future, KilledWorker
from joblib import ParallelBackendBase
from threadpoolctl import threadpool_limits

from .errors import FeaturekitError, FeaturekitWarning
from .parallel import Shared
from .runtime import first_line

_CONNECT_SECONDS = 10
_RELEASE = version("featurekit")


@contextmanager
def connect(address: str) -> Iterator["DaskBackend"]:
    """Connect to a Dask scheduler, and yield a joblib backend that uses it."""
    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise FeaturekitError(
            f"no Dask scheduler answers at {address} ({first_line(error)}); give its address as tcp://HOST:PORT"
        ) from error
    # A shared value is big on purpose: the scheduler keeps it, so that it outlives any worker.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        if not client.nthreads():
            warnings.warn(f"{address} has no workers yet; tasks will wait for them", FeaturekitWarning, stacklevel=2)
        yield DaskBackend(client)


class DaskBackend(ParallelBackendBase):  # type: ignore[misc]
    """A joblib backend that sends each `Shared` value to the cluster only once."""

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self._client = client
        self._sent: WeakKeyDictionary[Shared[Any], Future[Any]] = WeakKeyDictionary()

    def effective_n_jobs(self, n_jobs: int) -> int:
        """Return the number of jobs. It is at least two, since joblib would run a single job in this process."""
        with self._explaining():
            return max(2, sum(self._client.nthreads().values()))

    def submit(self, func: Callable[[], Any], callback: Callable[[Any], None]) -> Any:
        try:
            task, shared = _pack(func)
            for value in shared:
                if value not in self._sent:
                    self._sent[value] = self._client.submit(_hold, value, pure=False)
            future = self._client.submit(_work, _RELEASE, task, *map(self._sent.get, shared), pure=False)
        except Exception as error:  # joblib submits from a callback, where an error would go unheard
            future = concurrent.futures.Future()
            future.set_exception(error)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        with self._explaining():
            return future.result()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turn the loss of the workers or of the scheduler into an error that gives the remedy."""
        try:
            yield
        except KilledWorker as error:
            raise FeaturekitError(
                "one task crashed every worker that tried it; see their logs, check that they have enough memory and "
                "this version of featurekit, then run again (finished work is kept)"
            ) from error
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, concurrent.futures.CancelledError):
                raise
            raise FeaturekitError(
                "the Dask scheduler is gone; start it and run again (finished work is kept)"
            ) from error


def _pack(task: object) -> tuple[bytes, list[Shared[Any]]]:
    """Pickle a task, with a number in the place of each shared value."""
    shared: dict[Shared[Any], int] = {}

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: object) -> int | None:
            return shared.setdefault(value, len(shared)) if isinstance(value, Shared) else None

    stream = io.BytesIO()
    Packer(stream).dump(task)
    return stream.getvalue(), list(shared)


def _hold(value: Shared[Any]) -> Shared[Any]:
    """Return a shared value unchanged. As the result of a task, it then stays on the cluster."""
    return value


def _work(release: str, task: bytes, *shared: Shared[Any]) -> Any:
    """Run one task on a worker of the cluster."""
    if release != _RELEASE:
        raise FeaturekitError(
            f"the worker on {socket.gethostname()} has featurekit {_RELEASE}, not {release}; install that version there"
        )

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, number: int) -> Shared[Any]:
            return shared[number]

    _keep_to_one_thread()
    return Unpacker(io.BytesIO(task)).load()()


@cache
def _keep_to_one_thread() -> None:
    """Limit native threads for good, since other tasks are running. The variables cover libraries loaded later."""
    os.environ.update(dict.fromkeys(ParallelBackendBase.MAX_NUM_THREADS_VARS, "1"))
    threadpool_limits(1)
    cv2.setNumThreads(1)
