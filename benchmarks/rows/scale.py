"""Tens of thousands of generated images."""

from functools import partial

from ..measuring import alternate, command, task
from ..session import HUGE, LARGE, MEDIUM, repeated
from ..table import alone, megabytes, within

CHEXPERT = 200_000
WIDE = "bsif:size=128,window=7,bits=7,grid=4"
"""A cheap extractor with as many columns as `resnet50`."""


def _store(session, full):
    return session.work / f"store-{session.count(full)}"


def _extract(session, full):
    return command("extract", session.synthetic(full), "-e", WIDE, "--store", _store(session, full))


def growth(session):
    command("extract", session.synthetic(0), "-e", WIDE, "--store", session.fresh("scratch-store"))  # compiles
    adds, extracts = [], []
    for full in (MEDIUM, HUGE):
        store = session.fresh(_store(session, full))
        adds.append(command("add", session.synthetic(full), "--store", store))
        yield alone(f"`add`, {session.count(full):,} images", adds[-1])
        extracts.append(command("extract", "-e", WIDE, "--store", store))
    fewer, more = extracts
    work, beside = f"`extract`, {session.count(HUGE):,} images", f"{session.count(MEDIUM):,} images"
    yield within(f"{work}: time", more, beside, fewer, 11, f"`{WIDE}`, after `add`")
    yield within(f"{work}: memory", more, beside, fewer, 1.1, "no growth, give or take a tenth", more.peak / fewer.peak)
    again = _extract(session, HUGE)
    note = f"the first run is `add` and `extract`; of `extract` alone, {again.seconds / more.seconds:.1%}"
    yield within(f"{work}, with nothing to do", again, "the first run", adds[-1] + more, 0.03, note)


def load(session):
    _extract(session, HUGE)
    how = {"store": _store(session, HUGE), "spec": WIDE}
    array = session.work / "features.npy"
    saved = task("loading.save", array=array, **how).facts
    ours, theirs = alternate(lambda: task("loading.ours", **how), lambda: task("loading.numpy", array=array))
    array.unlink()
    work = "`store.load`, {:,} × {:,}".format(*saved["shape"])
    floor = task("loading.look", folder=session.synthetic(HUGE)).seconds
    note = f"the call alone, files in the page cache, best of 3; a bare `stat` of each image takes {floor:.2f} s"
    yield within(f"{work}: time", ours, "`np.load`", theirs, 2, note)
    added = ours.peak - ours.facts["before"]
    note = f"the call adds {megabytes(added)} for an array of {megabytes(saved['bytes'])}"
    yield within(f"{work}: memory", ours, "the array", theirs, 1.2, note, added / saved["bytes"])


def large_bench(session):
    session.warm_up()
    store = session.fresh("large-store")
    command("extract", session.synthetic(LARGE), *repeated("-e", session.large_features), "--store", store)
    ours = command("bench", "--grid", "all", "--store", store)
    note = task("grid.summary", store=store).facts["note"]
    yield alone(f"`bench --grid all`, {session.count(LARGE):,} images", ours, note)


def tables(session):
    fewer, more = (session.count(full) for full in (CHEXPERT // 10, CHEXPERT))
    small, large = alternate(*(partial(task, "tables.chexpert", count=count) for count in (fewer, more)))
    note = "reading the table, matching its rows to files and finding patients; best of 3"
    yield within(f"A CheXpert table, {more:,} rows", large, f"{fewer:,} rows", small, 11, note)
