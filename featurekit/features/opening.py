"""Open the store that an argument names, and keep `gc` off it while a command works on it."""

import os
from collections.abc import Callable, Sequence
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any, TypeAlias

from ..store import Archive
from ..support.arguments import P, R, checked

PathLike: TypeAlias = str | os.PathLike[str]
"""A `Store` is one too."""


def open_archive(store: PathLike | None) -> Archive:
    return Archive(Path(store or os.environ.get("FEATUREKIT_STORE") or "featurekit-store").expanduser().resolve())


def as_list(items: PathLike | Sequence[Any] | None) -> list[Any]:
    """Return the value of an argument that takes one text or path, several items or `None`."""
    if items is None:
        return []
    return [items] if isinstance(items, str | os.PathLike) else list(items)


def uses_store(command: Callable[P, R]) -> Callable[P, R]:
    """Check the arguments as `checked` does, and mark `store` as in use for as long as `command` runs."""

    @wraps(command)
    def using(*arguments: P.args, **options: P.kwargs) -> R:
        with open_archive(signature(command).bind(*arguments, **options).arguments.get("store")).in_use():
            return command(*arguments, **options)

    return checked(using)
