"""The errors and the warning that featurekit raises on purpose."""

from difflib import get_close_matches


class FeaturekitError(Exception):
    """A problem that the user can fix. The message names the cause, then the remedy."""


class SpecError(FeaturekitError, ValueError):
    """An unknown name, or a parameter value that is not allowed."""


class MissingWeightsError(FeaturekitError):
    """Pretrained weights are not on this machine, and cannot be downloaded."""


class ImageError(FeaturekitError, ValueError):
    """One image cannot be used. The others are not affected."""


class FeaturekitWarning(UserWarning):
    """The result is valid, but something about it needs your attention."""


def unknown(kind: str, name: str, known: list[str]) -> SpecError:
    """Return the error for a name that is not among `known`."""
    close = get_close_matches(name.lower(), known, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"
    return SpecError(f"unknown {kind} '{name}'; {hint}")


def require(condition: object, message: str) -> None:
    """Refuse a value unless a condition holds. A plugin calls it from `__post_init__`.

    Parameters
    ----------
    condition : bool
        True if the value is allowed.
    message : str
        The problem, then the remedy.

    Raises
    ------
    SpecError
        If `condition` is false.

    Examples
    --------
    >>> require(0 > 1, "count=0 is not allowed; use 1 or more")
    Traceback (most recent call last):
    featurekit.support.errors.SpecError: count=0 is not allowed; use 1 or more
    """
    if not condition:
        raise SpecError(message)
