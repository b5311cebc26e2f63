"""Early stopping and the plateau. Both follow from the history alone, so a resumed run needs no more state."""

import math
from dataclasses import dataclass

from .curves import History

_DROP = 0.3


@dataclass(frozen=True)
class Watch:
    """`patience` and `plateau` count rows of the history without a new low of `loss`."""

    loss: str
    patience: int | None
    plateau: int | None

    def waits(self, history: History) -> list[int]:
        """For each row, how many have passed since the lowest loss so far."""
        waits: list[int] = []
        lowest = math.inf
        for row in history:
            waits.append(0 if row[self.loss] < lowest else waits[-1] + 1)
            lowest = min(lowest, row[self.loss])
        return waits

    def exhausted(self, history: History) -> bool:
        return self.patience in self.waits(history)

    def rate_share(self, history: History) -> float:
        return _DROP ** sum(wait % self.plateau == 0 for wait in self.waits(history) if wait and self.plateau)
