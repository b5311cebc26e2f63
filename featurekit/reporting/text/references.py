"""The works that a report cites. They are numbered in the order of their first citation."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

_OPEN, _CLOSE = "\ue000", "\ue001"
"""These private-use characters enclose the keys of a citation until it is numbered."""
_CITATION = re.compile(f"{_OPEN}([a-z0-9,]+){_CLOSE}")
_MOST_AUTHORS = 3
_OTHERS = "others"
_VENUE_FIELDS = {
    "article": "journal",
    "inproceedings": "booktitle",
    "incollection": "booktitle",
    "book": "publisher",
    "misc": "howpublished",
}


@dataclass(frozen=True)
class Reference:
    """One published work. An author is `Surname, Given names` or an organisation, and `others` ends a cut list."""

    key: str
    kind: str
    """The type of its BibTeX entry."""
    authors: list[str]
    title: str
    venue: str
    year: int | None = None
    volume: str = ""
    number: str = ""
    pages: str = ""
    doi: str = ""

    def __str__(self) -> str:
        """Format it in the Vancouver style."""
        named = [_with_initials(author) for author in self.authors[:_MOST_AUTHORS] if author != _OTHERS]
        authors = ", ".join(named) + (", et al" if len(self.authors) > len(named) else "")
        title = self.title if self.title.endswith("?") else f"{self.title}."
        source = f"{self.venue} {self.year}" if self.year else self.venue
        if self.volume:
            source += f";{self.volume}"
        if self.pages:
            source += f":{self.pages.replace('-', '–')}"
        if self.doi and not self.year:
            source += f", doi:{self.doi}"
        return f"{authors}. {title} {source}."

    def bibtex(self) -> str:
        """Format it as a BibTeX entry. Braces keep the title's capitals, and an organisation's name whole."""
        authors = (author if "," in author or author == _OTHERS else f"{{{author}}}" for author in self.authors)
        fields = {
            "author": " and ".join(authors),
            "title": f"{{{self.title}}}",
            _VENUE_FIELDS[self.kind]: self.venue.replace("&", r"\&"),
            "year": self.year,
            "volume": self.volume,
            "number": self.number,
            "pages": self.pages.replace("-", "--"),
            "doi": self.doi,
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@{self.kind}{{{self.key},\n{lines}}}\n"


def _with_initials(author: str) -> str:
    """Shorten `DeLong, Elizabeth R.` to `DeLong ER`."""
    surname, _, given = author.partition(", ")
    return f"{surname} {''.join(name[0] for name in re.split('[ -]', given))}" if given else surname


@cache
def library() -> dict[str, Reference]:
    """Return every work that a report may cite, by its key."""
    entries = tomllib.loads(Path(__file__).with_name("references.toml").read_text("utf-8"))
    return {key: Reference(key, **fields) for key, fields in entries.items()}


def cite(*keys: str) -> str:
    """Return a citation for use in a sentence. `Bibliography.numbered` turns it into numbers such as `[1,2]`."""
    return _OPEN + ",".join(library()[key].key for key in keys) + _CLOSE


class Bibliography:
    """The works that one report has cited so far."""

    def __init__(self) -> None:
        self.references: list[Reference] = []

    def numbered(self, text: str) -> str:
        """Replace each citation in a text by its numbers, and add any new work to `references`."""
        return _CITATION.sub(lambda match: self._numbers(match[1].split(",")), text)

    def _numbers(self, keys: list[str]) -> str:
        works = [library()[key] for key in keys if key in library()]
        self.references += [work for work in works if work not in self.references]
        numbers = sorted(self.references.index(work) + 1 for work in works)
        # The numbers of a consecutive run all exceed their position by the same amount.
        runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
        ranges = (f"{run[0]}–{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs)
        return f"[{','.join(ranges)}]"

    def bibtex(self) -> str:
        """Return the cited works as a BibTeX file."""
        return "\n".join(reference.bibtex() for reference in self.references)
