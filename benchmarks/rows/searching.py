"""Snapshots and the search for similar images, on the largest store of `scale`."""

from dataclasses import replace

from ..measuring import alternate, task
from ..session import HUGE
from ..table import faster, within
from .scale import WIDE, _extract, _store


def snapshot_and_similar(session):
    _extract(session, HUGE)
    how = {"store": _store(session, HUGE), "spec": WIDE}
    array = session.work / "features.npy"
    shape = "{:,} × {:,}".format(*task("loading.save", array=array, **how).facts["shape"])
    task("searching.take", store=how["store"])
    ours, theirs = alternate(lambda: task("searching.load", **how), lambda: task("loading.numpy", array=array))
    note = "the call alone, with checksums checked, files in the page cache, best of 3"
    yield within(f"`store.load(snapshot=)`, {shape}", ours, "`np.load`", theirs, 3, note)

    ours, theirs = task("searching.similar", **how), task("searching.brute_force", array=array)
    array.unlink()
    peer = '`NearestNeighbors(algorithm="brute")`'
    yield faster(f"`store.similar`, {shape}", ours, peer, theirs, 2, "one search, with the features in memory")
    ours, theirs = (replace(each, seconds=each.facts["first"]) for each in (ours, theirs))
    note = "ours also checks every image file; theirs has `np.load` and `StandardScaler`"
    yield faster("the first search", ours, peer, theirs, note=note)
