"""The page in Chromium. It talks only to a server that the test started on the loopback address."""

import re
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from seeds import write_phantoms

import featurekit as fk

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
FIRST = "patient0000_0.png"
MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a tab. The test fails if a script does, or if the page asks for anything from elsewhere."""
    context = browser.new_context(viewport={"width": 1100, "height": 640})
    errors, hosts = [], set()
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))

    def opened(url):
        page = context.new_page()
        page.goto(url)
        return page

    yield opened
    context.close()
    assert errors == []
    assert hosts <= {"127.0.0.1", None}


def open_film(page, tile=0):
    page.locator(".tile").nth(tile).click()
    expect(page.locator("#film")).to_have_attribute("data-film", re.compile(".+"))


def press(page, key, message):
    page.evaluate("document.getElementById('saved').textContent = ''")
    page.keyboard.press(key)
    expect(page.locator("#saved")).to_contain_text(message)


def type_label(page, text, message):
    page.keyboard.press("l")
    page.keyboard.type(text)
    press(page, "Enter", message)


def changes_the_film(page, action):
    """Do something, and wait until the viewer's canvas differs."""
    picture = "document.getElementById('film').toDataURL()"
    before = page.evaluate(picture)
    action()
    for _ in range(600):
        if page.evaluate(picture) != before:
            return True
        page.wait_for_timeout(50)
    return False


def drag(page, selector, *points):
    box = page.locator(selector).bounding_box()
    for number, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if not number:
            page.mouse.down()
    page.mouse.up()


def test_filtering_sorting_and_selecting_on_the_map_are_kept_in_the_address(explorer, clinic, visit):
    page = visit(explorer.url)
    count = page.locator("#count")
    expect(count).to_have_text("48 images")
    assert page.locator(".tile").count() < 30  # only those in sight
    page.select_option("#filter-field", "column.ward")
    page.select_option("#filter-value", MARKUP)
    expect(count).to_have_text("12 of 48 images")
    page.click(f"#chips button:has-text('{MARKUP}')")
    page.select_option("#colour", "dataset")
    page.click("#legend button:has-text('main')")
    page.select_option("#sort", "column.age")
    ages = clinic.load("imported:plain").metadata["age"]
    expect(page.locator(".tile .value").first).to_have_text(f"{ages.max():.0f}")
    page.select_option("#filter-field", "column.age")
    page.fill("[name=low]", "40")
    page.click("text=Apply")
    expect(count).to_have_text(f"{(ages >= 40).sum()} of 48 images")

    expect(page.locator("#map-status")).to_be_hidden()
    x = page.evaluate("fetch('api/map').then((response) => response.json())")["x"]
    drag(page, "#map", (0.005, 0.005), (0.5, 0.005), (0.5, 0.995), (0.005, 0.995))
    selected = f"{sum(left < 0.5 and age >= 40 for left, age in zip(x, ages, strict=False))} of 48 images"
    expect(count).to_have_text(selected)
    expect(page).to_have_url(re.compile("lasso="))
    page.reload()
    expect(count).to_have_text(selected)
    expect(page.locator("#colour")).to_have_value("dataset")


def test_the_viewer_shows_a_suspect_film_with_its_context(explorer, visit):
    page = visit(explorer.url)
    page.click("text=Suspect labels")
    expect(page.locator(".badge").first).to_have_text("perhaps normal")
    open_film(page)
    expect(page.locator("#name")).to_have_text(FIRST)
    expect(page.locator("#opinion")).to_contain_text(re.compile(r"It predicts normal\.normal\d+%"))
    expect(page.locator("#similar button")).to_have_count(6)
    expect(page.locator("#facts")).to_contain_text(MARKUP)
    assert changes_the_film(page, lambda: page.keyboard.press("o"))
    assert changes_the_film(page, lambda: drag(page, "#film", (0.5, 0.5), (0.4, 0.6)))
    assert float(page.input_value("#window")) < 1
    assert changes_the_film(page, lambda: page.mouse.wheel(0, -300))
    page.click("#same-patient button")
    expect(page.locator("#name")).to_have_text("patient0000_1.png")


def test_corrections_from_the_keyboard_are_there_after_a_restart(clinic, visit):
    with fk.explore(clinic, browser=False) as explorer:
        page = visit(explorer.url)
        open_film(page)
        press(page, "1", "relabelled as normal")
        press(page, "c", "confirmed as normal")
        press(page, "x", "excluded")
        press(page, "x", "excluded")
        press(page, "u", "Undone")
        expect(page.locator("#name")).to_have_text("patient0001_1.png")
        type_label(page, MARKUP, "Not saved")
        page.click("text=Add it as a new label")
        expect(page.locator("#saved")).to_contain_text(f"relabelled as {MARKUP}")
    press(page, "x", "featurekit is not responding")
    assert clinic.dataset().labels[:3] == ["normal", "normal", MARKUP]
    with fk.explore(clinic, browser=False) as explorer:
        page = visit(explorer.url)
        page.click("#worklists >> text=Reviewed")
        expect(page.locator(".badge")).to_have_text(["relabelled", "excluded", "confirmed", "relabelled"])
        with page.expect_download() as download:
            page.click("text=Export 4 decisions")
        assert len(download.value.path().read_text("utf-8").splitlines()) == 7
        open_film(page, 1)
        press(page, "u", "Undone")
    assert len(clinic.dataset()) == 40


def test_two_tabs_see_each_other_and_neither_overwrites_unseen(explorer, clinic, visit):
    first, second = visit(explorer.url), visit(explorer.url)
    for page in (first, second):
        open_film(page)
    held = []
    second.route("**/decisions?seen=*", lambda route: held.append(route))  # it does not hear of the change in time
    press(first, "1", "relabelled")
    press(second, "x", "just changed in another window")
    second.unroute_all()
    expect(second.locator("#label")).to_have_text("normal")
    assert clinic.corrections.to_pandas()["action"].tolist() == ["relabel"]


def test_the_threshold_gives_the_runs_counts_and_hides_those_of_an_external_cohort(explorer, clinic, visit):
    page = visit(explorer.url)
    predictions = clinic.last_run().predictions(on="validation")
    is_flagged, is_sick = (predictions[column] == "opacity" for column in ("predicted", "label"))
    expect(page.locator("#tp b")).to_have_text(str((is_flagged & is_sick).sum()))
    page.click("#fn")
    expect(page.locator(".tile")).to_have_count(sum(~is_flagged & is_sick))
    page.locator("#threshold").fill("0")
    expect(page.locator("#outcomes b")).to_have_text(["21", "19", "0", "0"])
    page.click("#chips button")
    page.select_option("#cohort", "other")
    expect(page.locator("#outcomes")).to_be_hidden()
    page.select_option("#filter-field", "dataset")
    page.select_option("#filter-value", "other")
    open_film(page)
    expect(page.locator("#opinion")).to_contain_text("the model's prediction is hidden")
    page.keyboard.press("Escape")
    page.check("#reveal")
    expect(page.locator("#outcomes b")).to_have_text(["4", "4", "0", "0"])


@pytest.mark.parametrize("task", ["multilabel", "regression", "unlabelled"])
def test_each_kind_of_label_can_be_given(task, tmp_path, visit):
    table = write_phantoms(tmp_path / "images", 2 if task == "unlabelled" else 4, size=96, task="multilabel")
    reading = {"multilabel": {"labels": table}, "regression": {"labels": table, "label_column": "age", "task": task}}
    store = fk.open(tmp_path / "store")
    store.add(table.parent, **reading.get(task, {"label_column": "folders"}))
    with fk.explore(store, browser=False) as explorer:
        page = visit(explorer.url)
        expect(page.locator("#map-status")).to_contain_text("featurekit extract")
        open_film(page)
        if task == "multilabel":
            page.keyboard.type("12")
            press(page, "Enter", "relabelled")
        else:
            type_label(page, "7.5" if task == "regression" else "normal", "labelled")
    expected = {"regression": "7.5", "unlabelled": "normal"}.get(task, "|".join(store.dataset().findings[:2]))
    assert store.dataset().labels[0] == expected


@pytest.mark.weights
def test_the_lesion_map_lies_over_the_film(dinov2, tmp_path, visit):
    folder = write_phantoms(tmp_path / "images", 1, size=128).parent
    with fk.explore(tmp_path / "store", folder=folder, browser=False) as explorer:
        page = visit(explorer.url)
        open_film(page, 1)
        assert changes_the_film(page, lambda: page.keyboard.press("m"))
        expect(page.locator("#film-note")).to_contain_text("Lesion map")


def test_stored_thumbnails_stand_in_for_files_that_are_out_of_reach(store, phantoms, tmp_path, visit):
    store.add(folder := shutil.copytree(phantoms, tmp_path / "images"), replace=True)
    shutil.rmtree(folder)
    with pytest.warns(fk.FeaturekitWarning, match="cannot be reached"):
        explorer = fk.explore(store, browser=False)
    with explorer:
        page = visit(explorer.url)
        expect(page.locator("#notice")).to_contain_text("stored thumbnails")
        open_film(page)
        expect(page.locator("#film-note")).to_contain_text("stored thumbnail")


def test_a_page_without_the_token_or_of_another_origin_gets_nothing(explorer, clinic, visit):
    page = visit(explorer.url.rsplit("/", 2)[0] + "/")
    expect(page.locator("body")).to_contain_text("Open the whole address")
    with fk.explore(clinic, browser=False) as other:
        context = page.context.browser.new_context(bypass_csp=True)
        stranger = context.new_page()
        stranger.goto(other.url)  # another port is another origin
        with stranger.expect_event("requestfailed"):
            attempt = "(url) => fetch(url).then(() => 'read', () => 'refused')"
            assert stranger.evaluate(attempt, f"{explorer.url}api/images") == "refused"
        context.close()
