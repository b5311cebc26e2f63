"""The bench's memory budget."""

DEFAULT = 8 * 10**9
"""In bytes. It is fixed, so that a command gives the same scores on every machine."""
