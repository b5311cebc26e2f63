"""Open the store that an argument names, and keep `gc` off it while a command works on it."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar

from ..store import Archive
from ..support.errors import SpecError

PathLike: TypeAlias = str | os.PathLike[str]
"""A `Store` is one too."""
P = ParamSpec("P")
R = TypeVar("R")


def open_archive(store: PathLike | None) -> Archive:
    return Archive(Path(store or os.environ.get("FEATUREKIT_STORE") or "featurekit-store").expanduser().resolve())


def as_list(items: str | Sequence[Any] | None) -> list[Any]:
    return [items] if isinstance(items, str) else list(items or ())


def as_texts(name: str, items: Any) -> list[str]:
    """The value of the argument `name`, which takes one text or several."""
    texts = [items] if isinstance(items, str) else [] if items is None else items
    if not isinstance(texts, Collection) or not all(isinstance(text, str) for text in texts):
        raise SpecError(f"{name} takes text or a list of texts, not this {type(items).__name__}")
    return list(texts)


def uses_store(command: Callable[P, R]) -> Callable[P, R]:
    """Mark the store that the argument `store` names as in use, for as long as `command` runs."""

    @wraps(command)
    def using(*arguments: P.args, **options: P.kwargs) -> R:
        store = signature(command).bind(*arguments, **options).arguments.get("store")
        with open_archive(store).in_use():
            return command(*arguments, **options)

    return using
