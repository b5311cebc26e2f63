import csv
import math
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from featurekit.learning.intervals import Estimate
from featurekit.reporting.table import Table
from featurekit.support.display import printable

TABLE = Table(
    ["=name", "score", "n"],
    [["[a]_50%|<b>", Estimate(0.91234, 0.9, 0.95), 1200], ["@x\ny", Estimate(math.nan, math.nan, math.nan), 1]],
)


def test_csv_keeps_every_digit_and_runs_no_formula():
    assert list(csv.reader(TABLE.csv().decode("utf-8-sig").splitlines())) == [
        ["'=name", "score", "score low", "score high", "n"],
        ["[a]_50%|<b>", "0.91234", "0.9", "0.95", "1200"],
        ["'@x\\ny", "", "", "", "1"],
    ]


def test_markdown():
    assert TABLE.markdown().splitlines() == [
        "| =name | score | n |",
        "| :-- | --: | --: |",
        r"| \[a\]\_50%\|\<b\> | 0.912 (0.900–0.950) | 1,200 |",
        r"| \@x\\ny | n/a | 1 |",
    ]


def test_latex():
    assert TABLE.latex().splitlines()[4:6] == [
        r"{[}a{]}\_50\%\textbar{}\textless{}b\textgreater{} & 0.912 (0.900--0.950) & 1,200 \\",
        r"@x\textbackslash{}ny & n/a & 1 \\",
    ]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab \\|&%$#_{}~^<>[]*`\n"))
def test_no_text_leaves_its_cell(text):
    table = Table(["x"], [[text]])
    cell = table.markdown().splitlines()[2][2:-2]
    assert re.sub(r"\\(.)", r"\1", cell) == printable(text)
    assert not set(re.sub(r"\\.", "", cell)) & set("|<>[]*_`&")
    cell = table.latex().splitlines()[4].removesuffix(r" \\")
    assert not set(re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]\}", "", cell)) & set("\\&%$#_{}~^")
