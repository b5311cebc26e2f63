"""`--where COLUMN=A,B` selects images, and `--map OLD=NEW` renames or merges classes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ...support.errors import FeaturekitError, SpecError
from ...support.text import find_name, label_form, missing_among, normalise, shortened, some, squash, tidy, unify, words

OTHERS = "*"
"""As the OLD of a `--map` rule: every value that no other rule names."""
_NOTHING = {"nofinding", "nofindings", "normal", "healthy", "none", "negative"}
_NEGATIVE = re.compile(r"(normal|healthy|control|ctrl|benign|negative|neg|absent|false|no|n|f|0|-1|-)s?|none( \d)+")
_VIEW = re.compile(r"views?|viewposition|projection|position|lateral")
_LATERAL = re.compile(r"l|ll|rl|(?!.*(decub|\b(pa|ap)\b)).*(\b[lr]?lat|\blateral)\b.*")
"""A decubitus film is frontal, and `PA and lateral` describes a whole study."""


def is_nothing(name: str) -> bool:
    """Return True for a way of saying that there is no finding."""
    return squash(name) in _NOTHING


def is_negative(label: str) -> bool:
    """Return True for a label that plainly names the negative class. SIIM's empty box is `none 1 0 0 1 1`."""
    return is_nothing(label) or _NEGATIVE.fullmatch(label_form(label)) is not None


def _sides(flag: str, text: str, form: str) -> tuple[str, str]:
    """Split an option's `LEFT=RIGHT`, or raise an error that shows the expected `form`."""
    left, equals, right = text.partition("=")
    if not equals or not (left.strip() or flag == "--map"):
        raise SpecError(f"cannot read {flag} '{text}'; write {flag} {form}")
    return tidy(left), tidy(right)


class AbsentValueError(FeaturekitError):
    """A `--map` rule or a `--where` condition names a value that no image has."""

    flag: str
    value: str


def _absent(flag: str, value: str, present: Sequence[str]) -> AbsentValueError:
    """Return the error for a value that no image has, listing those that are present."""
    commonest = [f"'{shortened(text)}'" for text, _ in Counter(present).most_common()]
    error = AbsentValueError(f"{flag}: nothing has the value '{value}'; the values are {some(commonest, 8)}")
    error.flag, error.value = flag, value
    return error


def split_rules(rules: Sequence[str], test: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    """Return the `--map` rules whose OLD passes the test, and the others."""
    passing = [rule for rule in rules if test(_sides("--map", rule, "OLD=NEW")[0])]
    return passing, [rule for rule in rules if rule not in passing]


def rule_sides(rules: Sequence[str]) -> list[tuple[str, str]]:
    """Return the OLD and the NEW of each `--map` rule."""
    return [_sides("--map", rule, "OLD=NEW") for rule in rules]


def other_values(values: Iterable[str], rules: Sequence[str]) -> set[str]:
    """Return the values that `--map '*=NEW'` changes: those that are not missing, and that no other rule names.

    With no other rule it would leave a single class, so it then spares the values that are plainly negative.
    """
    sides = rule_sides(rules)
    if OTHERS not in dict(sides):
        return set()
    distinct = set(values)
    if OTHERS in distinct:  # it is a class's own name
        return set()
    named = {label_form(old) for old, _ in sides}
    others = {value for value in distinct - missing_among(distinct) if label_form(value) not in named}
    rest = dict(sides)[OTHERS]
    targets = {label_form(new) for _, new in sides} - {label_form(rest)}
    if unclear := sorted(value for value in others if label_form(value) in targets):
        value = unclear[0]
        raise SpecError(
            f"--map '{OTHERS}={rest}' would also rename '{value}', which is the new name in another rule; add --map "
            f"'{value}={value}' to keep it, or --map '{value}={rest}'"
        )
    if len(sides) > 1:
        return others
    negatives = set(filter(is_negative, others))
    if not negatives:
        present = some(map(shortened, sorted(others)), 3) or "none"
        raise SpecError(
            f"--map '{rules[0]}' would leave only one class, because no label is clearly negative (the labels are "
            f"{present}); check the label column, or name the negative label, as in --map VALUE=negative"
        )
    return others - negatives


def mapped_values(values: Iterable[str], rules: Sequence[str]) -> dict[str, str]:
    """Return the new value of each value that a `--map` rule changes, for the log of relabellings.

    Unlike `map_labels`, it ignores mere changes of spelling, and rules that match nothing.
    """
    renamed = {label_form(old): new for old, new in rule_sides(rules) if label_form(old) != label_form(new)}
    distinct = set(values)
    changed = {}
    if "" in renamed:  # a blank OLD stands for every way of writing "missing"
        changed = dict.fromkeys(missing_among(distinct), renamed[""])
    return changed | {value: renamed[label_form(value)] for value in distinct if label_form(value) in renamed}


def map_labels(labels: Sequence[str], rules: Sequence[str]) -> list[str]:
    """Apply every rule at once, so that `a=b` and `b=a` swap two classes.

    A blank OLD is every way of writing "missing", and a blank NEW unlabels.
    """
    missing = missing_among(labels)
    present = set(map(label_form, set(labels))) | ({""} if missing else set())
    renamed = {}
    for old, new in rule_sides(rules):
        if label_form(old) not in present and old != OTHERS:
            raise _absent("--map", old, labels)
        renamed[label_form(old)] = new
    spelling = {label_form(new): new for new in renamed.values()} | renamed
    meaning = {label: spelling.get(label_form(label), label) for label in set(labels)}
    meaning |= dict.fromkeys(other_values(labels, rules), renamed.get(OTHERS, ""))
    meaning |= {label: renamed.get(label_form(label), renamed.get("", "")) for label in missing}
    blanks = missing_among(renamed.values()) - (set(labels) - missing)
    return unify([meaning[label] for label in labels], blanks, label_form)


@dataclass(frozen=True)
class Condition:
    """One `--where`."""

    column: str
    text: str

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*_sides("--where", text, "COLUMN=A,B"))

    def __str__(self) -> str:
        return f"--where {self.column}={self.text}"

    @property
    def values(self) -> list[str]:
        return next(csv.reader([self.text], skipinitialspace=True))

    def test(self, *readings: Sequence[str]) -> list[bool]:
        """Return True for each row that has a wanted value in any reading, such as its label before or after --map."""
        typed = {value: label_form(value) for values in readings for value in set(values)}
        present = set(typed.values())
        # A value may itself hold a comma. `1,0` is two values, though, unless a cell is written so.
        is_one = label_form(self.text) in present and (self.text in typed or "," in label_form(self.text))
        listed = [self.text] if is_one else self.values
        for value in listed or [""]:
            if label_form(value) not in present:
                raise _absent(str(self), value, readings[0])
        wanted = set(map(label_form, listed))
        return [any(typed[value] in wanted for value in row) for row in zip(*readings, strict=True)]


def laterals(columns: Mapping[str, Sequence[str]], where: Sequence[str]) -> dict[str, Any]:
    """Return the number of lateral films, and `where` with a condition that leaves them out.

    Empty if there are none.
    """
    best: dict[str, Any] = {}
    for name, values in columns.items():
        if not any(map(_VIEW.fullmatch, words(name))):
            continue
        counts = Counter(values)
        others = [value for value in counts if not _LATERAL.fullmatch(normalise(value).replace("_", " "))]
        count = len(values) - sum(counts[value] for value in others)
        if count > best.get("images", 0):
            short = name.removeprefix("file:")
            kept = io.StringIO()
            csv.writer(kept, lineterminator="").writerow(sorted({normalise(value): value for value in others}.values()))
            column = name if find_name(short, columns) else short
            best = {"images": count, "where": [*where, f"{column}={kept.getvalue()}"] if others else []}
    return best
