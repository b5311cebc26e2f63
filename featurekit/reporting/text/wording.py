"""Wording that the page, the tables and the figures share."""

import math
import re
from collections.abc import Iterable

from ...evaluation.proportions import Proportion
from ...learning.metrics.intervals import Estimate
from ...learning.targets import Target
from ...support.display import capitalised, printable
from ...support.text import some

_FOLDERS = re.compile(r"""(?<![^=\s'"(])(?:[A-Za-z]:)?[\\/](?=\S)[^=]*[\\/]""")


def without_folders(text: str) -> str:
    """Cut the absolute paths in a spec or an error message down to their file names.

    >>> without_folders("onnx:path=/home/jo smith/net.onnx+lbp")
    'onnx:path=net.onnx+lbp'
    """
    return _FOLDERS.sub("", text)


def short(text: str, most: int = 30) -> str:
    """Shorten a text to fit in a figure, by cutting out its middle."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - most // 2 + 1 :]}"


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    """Join items as `a, b and c`."""
    *others, last = map(str, items)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def quoted(names: Iterable[str], most: int = 6) -> str:
    """Join names as `“a” and “b”`, giving only the first few of many."""
    texts = [f"“{name}”" for name in names]
    return listed(texts) if len(texts) <= most else some(texts, most)


def uncapitalised(title: str) -> str:
    """Lower the first letter of a title, for use within a sentence."""
    return title[:1].lower() + title[1:]


def metric_title(target: Target) -> str:
    """Name the leading metric as a heading does, such as `Mean AUC`."""
    return capitalised(target.name_of(target.metric))


def percent(proportion: float) -> str:
    """Format a proportion as a percentage. Near 0 and 100, it has a decimal, so that it is not taken for either.

    >>> [percent(each) for each in (0.694, 0.0312, 0.9993, 0.99999, 1)]
    ['69%', '3.1%', '99.9%', '>99.9%', '100%']
    """
    if math.isnan(proportion):
        return "n/a"
    if 0 < proportion < 0.0005:
        return "<0.1%"
    if 0.9995 <= proportion < 1:
        return ">99.9%"
    return f"{proportion:.1%}" if 0 < proportion < 0.0995 or 0.995 <= proportion < 1 else f"{proportion:.0%}"


def decimal(number: float, places: int = 2) -> str:
    """Format a number for a sentence, with a true minus sign."""
    return f"{number:z.{places}f}".replace("-", "−")


def out_of(count: int, total: int, things: str) -> str:
    """Give a count with its total and its percentage, as in `72 of 74 cases (97%)`."""
    return f"{count:,} of {total:,} {things} ({percent(count / total)})"


def brief(estimate: Estimate) -> str:
    """Give a score without its interval: a proportion as `97% (72/74)`, and any other as `0.94`."""
    if isinstance(estimate, Proportion):
        return f"{percent(estimate.score)} ({estimate.count:,}/{estimate.total:,})"
    return "n/a" if math.isnan(estimate.score) else decimal(estimate.score)


def with_interval(estimate: Estimate) -> str:
    """Give a score with its interval, as a paper's text does.

    >>> with_interval(Estimate(0.942, 0.906, 0.978))
    '0.94 (95% CI 0.91 to 0.98)'
    >>> with_interval(Proportion(0.973, 0.907, 0.989, 72, 74))
    '97% (72/74; 95% CI 91% to 99%)'
    """
    if math.isnan(estimate.low):
        return brief(estimate)
    if isinstance(estimate, Proportion):
        limits = f"95% CI {percent(estimate.low)} to {percent(estimate.high)}"
        return f"{percent(estimate.score)} ({estimate.count:,}/{estimate.total:,}; {limits})"
    return f"{brief(estimate)} (95% CI {decimal(estimate.low)} to {decimal(estimate.high)})"


def p_text(p: float) -> str:
    """State a P value as journals print it.

    >>> [p_text(each) for each in (0.0002, 0.0468, 0.31)]
    ['P < 0.001', 'P = 0.047', 'P = 0.31']
    """
    if p < 0.001:
        return "P < 0.001"
    return f"P = {p:.3f}" if p < 0.1 else f"P = {p:.2f}"


def count_of(number: int, noun: str) -> str:
    """Put a number with its thousands separated before a noun, as in `1,754 images`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
