"""Count the lateral films of a dataset, which the lung masks cannot handle."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..support.text import find_name, normalise, words

_VIEW = re.compile(r"views?|viewposition|projection|position|lateral")
_LATERAL = re.compile(r"l|ll|rl|(?!.*(decub|\b(pa|ap)\b)).*(\b[lr]?lat|\blateral)\b.*")
"""A decubitus film is frontal, and `PA and lateral` describes a whole study."""


def laterals(columns: Mapping[str, Sequence[str]], where: Sequence[str]) -> dict[str, Any]:
    """Their number, and the conditions that keep only the other images, `where` among them. Empty if there are none."""
    best: dict[str, Any] = {}
    for name, values in columns.items():
        if not any(map(_VIEW.fullmatch, words(name))):
            continue
        counts = Counter(values)
        others = [value for value in counts if not _LATERAL.fullmatch(normalise(value).replace("_", " "))]
        if (count := len(values) - sum(counts[value] for value in others)) > best.get("images", 0):
            short = name.removeprefix("file:")
            kept = io.StringIO()
            csv.writer(kept, lineterminator="").writerow(sorted({normalise(value): value for value in others}.values()))
            column = name if find_name(short, columns) else short
            best = {"images": count, "where": [*where, f"{column}={kept.getvalue()}"] if others else []}
    return best
