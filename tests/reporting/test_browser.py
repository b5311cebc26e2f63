import json
import os
import re
import shutil
import subprocess
from html import escape

import pytest

WIDTHS = (320, 1200)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
# A window has a least width, so the report is measured in frames.
MEASURE = """<script>onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")]
  .map(frame => frame.contentDocument)
  .map(page => (page.querySelectorAll("details").forEach(section => section.open = true), page))
  .map(page => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: page.images.length,
    broken: [...page.images].filter(image => !image.naturalWidth).length,
    requests: page.defaultView.performance.getEntriesByType("resource").length,
    headline: page.querySelector(".big").textContent,
    top: page.querySelector(".statement").getBoundingClientRect().bottom,
  })))</script>"""


def test_chromium_shows_the_report_wide_and_narrow(awkward, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    report = escape(awkward.path.read_text("utf-8"))
    frames = "".join(f'<iframe width="{width}" height="600" srcdoc="{report}"></iframe>' for width in WIDTHS)
    (harness := tmp_path / "frames.html").write_text(f'<meta charset="utf-8">{MEASURE}{frames}', "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *FLAGS.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", harness.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True).stdout
    pages = json.loads(re.search(r"<body>(.*)</body>", shown, re.DOTALL)[1])
    assert len(pages) == len(WIDTHS)
    for page in pages:
        assert (page["overflow"], page["broken"], page["requests"]) == (0, 0, 0)
        assert page["images"] >= 12
        assert page["headline"] == f"{awkward.result.headline.score:.3f}"
    assert pages[-1]["top"] < 600
