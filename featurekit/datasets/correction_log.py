"""The log of what reviewers decided about images. Entries are only ever added, so an undo is an entry too.

It is one SQLite file in the store, so each entry is written whole or not at all, and `gc` and `verify` leave it alone.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Self, TypeAlias

from ..migrations.content_keys import same_file
from ..store import Archive, StoreError
from ..support.errors import FeaturekitError, SpecError, require

FILE = "corrections.sqlite"
FORMAT = 1
Action: TypeAlias = Literal["confirm", "relabel", "exclude", "undo"]
_SCHEMA = """CREATE TABLE corrections (
    number INTEGER PRIMARY KEY, time TEXT, action TEXT, dataset TEXT, id TEXT, key TEXT,
    old TEXT, new TEXT, original TEXT, reading TEXT, undoes INTEGER
)"""


class StaleDecisionError(FeaturekitError):
    """Somebody else has decided about an image since it was shown."""


class LabelReading(NamedTuple):
    """How a dataset's labels were read from its table or its folders, which gives a label its meaning."""

    column: str
    map: list[str]
    where: list[str]
    positive: str
    has_findings: bool


class Decision(NamedTuple):
    """One entry of the log."""

    number: int
    time: str
    action: Action
    dataset: str
    id: str
    key: str
    """The image's content key, by which the decision follows it through renames."""
    old: str
    new: str
    original: str
    """The label that the user's table or folder gave at that time."""
    reading: LabelReading
    undoes: int | None = None

    def to_row(self) -> tuple[object, ...]:
        """Return the entry's values for SQLite. The id is JSON, since a file's name need not be valid Unicode."""
        *values, _, undoes = self._replace(id=json.dumps(self.id))
        return *values, json.dumps(self.reading._asdict()), undoes

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        parsed = {"id": json.loads(row["id"]), "reading": LabelReading(**json.loads(row["reading"]))}
        return cls(**dict(row) | parsed)


def read_log(archive: Archive) -> list[Decision]:
    """Return every entry, oldest first."""
    if not (archive.root / FILE).exists():
        return []
    with _opened(archive) as log:
        return _entries(log)


def log_length(archive: Archive) -> int:
    """Return the number of entries, without reading them."""
    if not (archive.root / FILE).exists():
        return 0
    with _opened(archive) as log:
        return _last_number(log) if _format(log) else 0


def standing(log: Sequence[Decision]) -> list[Decision]:
    """Return the decisions that have not been undone."""
    undone = {entry.undoes for entry in log}
    return [entry for entry in log if entry.action != "undo" and entry.number not in undone]


def add_decision(archive: Archive, decision: Decision, seen: int | None = None) -> Decision:
    """Give a decision its number and its time, and save it.

    `seen` is the number of the last entry that the reviewer knew of. A later one about the same image is an error.
    """
    with _writing(archive) as log:
        later = [] if seen is None else _entries(log, after=seen)
        if any(same_file(entry.key, decision.key) for entry in later):
            raise StaleDecisionError(f"{decision.id} was just changed in another window; look at it again")
        return _inserted(log, decision)


def undo_decision(archive: Archive, number: int | None) -> Decision:
    """Take back the decision with this number, or else the latest, and return the entry that says so."""
    with _writing(archive) as log:
        decisions = {entry.number: entry for entry in standing(_entries(log))}
        require(decisions, "there is no correction to undo")
        undone = decisions.get(max(decisions) if number is None else number)
        if undone is None:
            raise SpecError(
                f"there is no correction {number}, or it has already been undone; see `featurekit corrections`"
            )
        return _inserted(log, undone._replace(action="undo", old=undone.new, new=undone.old, undoes=undone.number))


@contextmanager
def _opened(archive: Archive) -> Iterator[sqlite3.Connection]:
    path = archive.root / FILE
    try:
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as log:
            log.row_factory = sqlite3.Row
            if _format(log) > FORMAT:
                raise StoreError(f"{path} was written by a newer featurekit; upgrade featurekit")
            yield log
    except sqlite3.Error as error:
        raise StoreError(
            f"cannot use the log of corrections, {path}: {error}; make the store writable, or restore it from a copy"
        ) from error


@contextmanager
def _writing(archive: Archive) -> Iterator[sqlite3.Connection]:
    """Hold the log alone until the block ends. Whatever the block adds is then on the disk."""
    with _opened(archive) as log:
        log.execute("BEGIN IMMEDIATE")
        if not _format(log):
            log.execute(_SCHEMA)
            log.execute(f"PRAGMA user_version = {FORMAT}")
        yield log
        log.execute("COMMIT")


def _format(log: sqlite3.Connection) -> int:
    """Return the log's format, which is 0 until it has its first entry."""
    return int(log.execute("PRAGMA user_version").fetchone()[0])


def _entries(log: sqlite3.Connection, after: int = 0) -> list[Decision]:
    if not _format(log):
        return []
    return list(map(Decision.from_row, log.execute("SELECT * FROM corrections WHERE number > ? ORDER BY 1", [after])))


def _last_number(log: sqlite3.Connection) -> int:
    return int(log.execute("SELECT coalesce(max(number), 0) FROM corrections").fetchone()[0])


def _inserted(log: sqlite3.Connection, decision: Decision) -> Decision:
    entry = decision._replace(number=_last_number(log) + 1, time=datetime.now(UTC).isoformat(timespec="seconds"))
    log.execute(f"INSERT INTO corrections VALUES ({', '.join('?' * len(entry))})", entry.to_row())
    return entry
