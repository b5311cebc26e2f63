"""Keep `gc` off a store while a command works on it."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

from .workspace import as_store

P = ParamSpec("P")
R = TypeVar("R")


def uses_store(command: Callable[P, R]) -> Callable[P, R]:
    """Mark the store that the argument `store` names as in use, for as long as `command` runs."""

    @wraps(command)
    def using(*arguments: P.args, **options: P.kwargs) -> R:
        store = signature(command).bind(*arguments, **options).arguments.get("store")
        with as_store(store).archive.in_use():
            return command(*arguments, **options)

    return using
