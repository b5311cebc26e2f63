"""Turn to a kernel only once there has been enough work to pay for loading Numba, which takes a third of a second.

The kernels give the same bytes as the libraries that serve until then, so no result depends on when that is.
"""

from dataclasses import dataclass


@dataclass
class Tally:
    """Counts the work that this process has done of one kind."""

    left: int

    def is_due(self, work: int) -> bool:
        self.left -= work
        return self.left < 0


PNG_BYTES = Tally(8_000_000)
SHRUNK_PIXELS = Tally(50_000_000)
