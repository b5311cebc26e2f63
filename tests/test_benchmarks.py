"""The benchmark's instruments. What they measure is never tested."""

import subprocess
from importlib import import_module

import pytest
from manual import PAGES, ROOT, blocks


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda module: import_module(f"benchmarks.{module}")


def test_verdicts_follow_the_ratios_and_estimates_are_marked(benchmarks):
    measured, table = benchmarks("measuring").Measured, benchmarks("table")
    ours, theirs = measured(2, 10**6), measured(4, 10**6) + measured(2, 5 * 10**6, estimated=True)
    rows = [
        table.faster("a", ours, "peer", theirs, 3),
        table.faster("b", ours, "peer", theirs, 3.1),
        table.faster("c", ours, "peer", theirs, 3, provided=False),
        table.within("d", theirs, "peer", ours, 2),
        table.within("e", theirs, "peer", ours, 2, ratio=1.5),
    ]
    assert [row["Result"] for row in rows] == ["met", "missed", "missed", "missed", "met"]
    assert [rows[0][key] for key in ("featurekit", "Its time", "Its peak", "Ratio")] == ["2 s", "≈ 6 s", "5 MB", "≈ 3×"]
    assert table.markdown({"name": rows}).count("| `name`") == 5


def test_rows_are_the_public_functions_of_the_row_files(benchmarks):
    rows = benchmarks("rows").find_rows()
    assert {"leaderboard", "large-bench", "large-commands", "texture-files"} <= rows.keys()
    assert not {"-store", "faster", "task"} & rows.keys()


def test_a_process_that_fails_gives_no_time(benchmarks):
    with pytest.raises(subprocess.CalledProcessError, match="exit status 3"):
        benchmarks("measuring").script("raise SystemExit(3)")


def test_the_manuals_benchmark_commands_parse(benchmarks, tmp_path):
    main = benchmarks("__main__").main
    assert main.make_context("", [str(tmp_path), "--only", "grid", "load"]).params["names"] == ("load",)
    shell = (block for page in PAGES for block in blocks(page) if block.language == "sh")
    for words in (words for block in shell for words in block.commands()):
        if words[1:3] == ["-m", "benchmarks"]:
            main.make_context("", [str(tmp_path), *words[4:]])
