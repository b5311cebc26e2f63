"""Drive `featurekit explore` in Chromium, and time what a user waits for."""

import shutil
import statistics
import subprocess
import sys
import time

import psutil
from playwright.sync_api import sync_playwright

_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_PICTURES_LOADED = "() => [...document.querySelectorAll('.tile img')].filter((each) => each.naturalWidth).length >= 10"
_TIMED = """async ([action, condition]) => {
  const frame = () => new Promise(requestAnimationFrame);
  const began = performance.now();
  (0, eval)(action);
  do await frame(); while (!(0, eval)(condition));
  await frame();
  return (performance.now() - began) / 1000;
}"""
_FILM_IS_DRAWN = "document.getElementById('film').dataset.film"


def _opening(page, tiles):
    """Return the median time from a click on a tile to its film on the screen. No film is loaded beforehand."""
    times = []
    for tile in tiles:
        times.append(page.evaluate(_TIMED, [f"document.querySelectorAll('.tile')[{tile}].click()", _FILM_IS_DRAWN]))
        page.wait_for_timeout(300)
        page.keyboard.press("Escape")
        page.evaluate("document.getElementById('film').dataset.film = ''")
        page.wait_for_timeout(100)
    return statistics.median(times)


def _filtering(page):
    """Return the median time from a click on the legend to the next frame, with the gallery and the map redrawn."""
    clicks = [f"document.querySelectorAll('#legend button')[{at % 3}].click()" for at in (0, 1, 2, 2, 0, 1, 1)]
    return statistics.median(page.evaluate(_TIMED, [click, "true"]) for click in clicks)


def _scrolled(page, screens):
    """Scroll on, and return the page's number of elements and the bytes of its JavaScript objects."""
    for _ in range(screens):
        page.evaluate("document.getElementById('gallery').scrollBy(0, 3000)")
        page.wait_for_timeout(40)
    tools = page.context.new_cdp_session(page)
    tools.send("HeapProfiler.collectGarbage")
    return [page.locator("*").count(), tools.send("Runtime.getHeapUsage")["usedSize"]]


def session(store, *, scrolling):
    """Start the command beside a browser that is already open, and return the time of each step."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        page = browser.new_page(viewport={"width": 1366, "height": 700}, bypass_csp=True)
        page.set_default_timeout(600_000)
        began = time.perf_counter()
        command = [sys.executable, "-m", "featurekit", "explore", "--no-browser", "--store", store]
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stdout.readline().split()[-1])
                page.wait_for_function(_PICTURES_LOADED)
                facts = {"gallery": time.perf_counter() - began, "opening_meanwhile": _opening(page, [0, 2, 4])}
                page.wait_for_selector("#map-status", state="hidden")
                facts["map"] = time.perf_counter() - began
                page.wait_for_selector("text=Checking the labels", state="hidden")
                facts |= {"labels": time.perf_counter() - began, "opening": _opening(page, [6, 8, 10, 12, 14])}
                if scrolling:
                    facts["filtering"] = _filtering(page)
                    facts["memory"] = [[*_scrolled(page, 120), server.memory_info().rss] for _ in range(2)]
            finally:
                server.kill()
    return facts
