"""Log which images `--map`, `--positive` and `--target` relabel."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from ...support.text import find_name, is_missing, normalise, squash
from .curation import ChangeLog, Kind
from .finding_lists import is_present, listed_findings
from .selection import OTHERS, mapped_values, other_values, rule_sides, split_rules


def log_classes(log: ChangeLog, images: Sequence[str], labels: Sequence[str], rules: Sequence[str]) -> None:
    """Log the images whose class the rules change."""
    _log_values(log, "class", images, [labels], rules)


def log_finding_lists(
    log: ChangeLog, images: Sequence[str], cells: Sequence[str], rules: Sequence[str], separators: str
) -> None:
    """Log the images whose list of findings the rules change, as a whole or in one finding."""
    whole, single = split_rules(rules, lambda old: is_missing(old) or "|" in old)
    log_classes(log, images, cells, whole)
    if not single:
        return
    names = {cell: listed_findings(cell, separators) for cell in set(cells)}
    rows = [(image, name) for image, cell in zip(images, cells, strict=True) for name in names[cell]]
    _log_values(log, "finding", [image for image, _ in rows], [[name for _, name in rows]], single)


def log_finding_columns(
    log: ChangeLog, images: Sequence[str], columns: Mapping[str, Sequence[str]], rules: Sequence[str]
) -> None:
    """Log the images whose cells the rules change, and those that have a finding which the rules rename."""
    renaming, on_cells = split_rules(rules, lambda old: bool(squash(old) and find_name(old, columns)))
    for old, new in rule_sides(renaming):
        name = find_name(old, columns) or old
        having = (image for image, cell in zip(images, columns[name], strict=True) if is_present(cell))
        log.add("finding", name, new, having)
    _log_values(log, "cell", images, list(columns.values()), on_cells)


def log_against_rest(
    log: ChangeLog, images: Iterable[str], before: Sequence[str], after: Sequence[str], *, findings: bool
) -> None:
    """Log how classes or lists of findings became two classes."""
    if not findings:
        log.compare("rest", images, before, after)
        return
    # Lists of findings are too many to name, so only the class that they were given is kept.
    by_class = defaultdict(list)
    for image, old, new in zip(images, before, after, strict=True):
        if old:
            by_class[new].append(image)
    for new, own in by_class.items():
        log.add("rest", None, new, own)


def _log_values(
    log: ChangeLog, kind: Kind, images: Sequence[str], columns: Sequence[Sequence[str]], rules: Sequence[str]
) -> None:
    """Log, for each value that the `--map` rules change, the images that have it in any of `columns`."""
    if not rules:
        return
    changed = mapped_values(chain.from_iterable(columns), rules)
    # The values under `*` may be thousands, or free text, so they are logged as one.
    others = other_values(chain.from_iterable(columns), rules)
    if others:
        changed[OTHERS] = dict(rule_sides(rules))[OTHERS]
    affected = defaultdict(list)
    for cells in columns:
        for image, cell in zip(images, cells, strict=True):
            if cell in changed or cell in others:
                affected[OTHERS if cell in others else cell].append(image)
    spelling: dict[str, str] = {}
    for cell, own in affected.items():
        old = "" if is_missing(cell) and cell != "-" else spelling.setdefault(normalise(cell), cell)
        log.add(kind, old, changed[cell], own)
