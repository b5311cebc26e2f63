"""Numba kernels that cost nothing until they are first called."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class _Kernel:
    def __init__(self, function: Callable[..., Any], *, reorder: bool) -> None:
        self._function = function
        self._reorder = reorder
        update_wrapper(self, function)

    @cached_property
    def _compiled(self) -> Any:
        import numba

        options: dict[str, Any] = {
            "nogil": True,
            "error_model": "numpy",
            "fastmath": {"reassoc", "contract", "nsz"} if self._reorder else False,
        }
        try:
            return numba.njit(cache=True, **options)(self._function)
        except RuntimeError:  # no writable cache directory
            return numba.njit(**options)(self._function)

    @property
    def _numba_type_(self) -> Any:
        """Let one kernel call another."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)


def kernel(function: F) -> F:
    """Compile `function` with Numba on first use: cached on disk, GIL released, positional arguments only.

    Numba's cache misses a change in another file, so a kernel calls only kernels of its own file.
    """
    return cast(F, _Kernel(function, reorder=False))


def summing_kernel(function: F) -> F:
    """A `kernel` whose floating-point sums may be reordered, so that they vectorise."""
    return cast(F, _Kernel(function, reorder=True))
