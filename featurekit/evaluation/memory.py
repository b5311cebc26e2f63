"""The default of the bench's memory budget, and a way to work within it."""

DEFAULT = 8 * 10**9
"""In bytes. It is fixed, so that a command gives the same scores on every machine."""
_ROWS = 256


def row_slices(count: int) -> list[slice]:
    """Work done slice by slice needs no temporary array of the full size."""
    return [slice(start, start + _ROWS) for start in range(0, count, _ROWS)]
