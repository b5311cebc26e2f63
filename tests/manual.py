"""Read the code blocks of the manual. A comment on the line before a block, which readers do not see, can mark it:

<!-- not run: REASON -->     it is only parsed
<!-- file: NAME -->          it is saved under this name, for the page's commands to use
"""

import re
import shlex
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^(?: *<!-- (not run|file): (.+?) -->\n+)?( *)```(\w*)\n((?s:.*?))^\3```", re.MULTILINE)


class Block(NamedTuple):
    place: str
    language: str
    text: str
    runs: bool
    file: str | None

    def commands(self):
        """The words of each command of a shell block."""
        for line in self.text.replace("\\\n", " ").splitlines():
            for command in line.split(" && "):
                if words := shlex.split(command, comments=True):
                    yield [words[0].removeprefix(".venv/bin/"), *words[1:]]


def blocks(page):
    text = page.read_text("utf-8")
    for match in _BLOCK.finditer(text):
        mark, value, _, language, code = match.groups()
        place = f"{page.name}:{len(text[: match.start(5)].splitlines())}"
        yield Block(place, language, dedent(code), mark != "not run", value if mark == "file" else None)
