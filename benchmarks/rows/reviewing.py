"""Finding wrong labels, and the explorer's response times."""

from ..measuring import command, task
from ..session import LARGE
from ..table import alone, megabytes

_DRAWS = 20
_LABELLINGS = {
    "`masks_shenzhen`": ("masks_shenzhen", "label", "label != ''"),
    "`india`": ("india", "label", "label != ''"),
    "`openi`, opacity or normal": ("openi", "opacity", "opacity == 1 or status == 'normal'"),
    "`openi`, opacity or any other film": ("openi", "opacity", "opacity >= 0"),
}
_AS_WIDE_AS_CHEST = "pixels:size=59"


def flipped_labels(session):
    for title, (name, column, rows) in _LABELLINGS.items():
        where = {"folder": session.data / name, "store": session.work / f"flips-{name}"}
        measured = task("flipped_labels.found", **where, column=column, rows=rows, draws=_DRAWS)
        note = (
            "{means[ours]:.1%} of the flips (standard error {error:.1%}) in {images} images; cleanlab finds "
            "{means[default]:.1%}, or {means[tuned]:.1%} with a smaller C"
        )
        yield alone(f"`fk.review` on {title}", measured, note.format(**measured.facts))


def explorer(session):
    dicom = session.work / "dicom-20"
    task("full_size_dicom.write", folder=dicom, count=20, side=3000)
    folders = {f"{session.count(LARGE):,} images": session.synthetic(LARGE), "20 DICOM files of 3,000²": dicom}
    for title, folder in folders.items():
        store = session.fresh("explorer-store")
        command("extract", folder, "-e", _AS_WIDE_AS_CHEST, "--store", store)
        if folder != dicom:
            command("bench", "-c", "ridge", "--store", store)
        for start in ("first", "second"):
            measured = task("exploring.session", store=store, scrolling=folder != dicom)
            yield {"Work": f"`explore`, {title}, {start} start", "Note": _times(measured.facts)}


def _times(facts):
    text = (
        "gallery after {gallery:.1f} s, map after {map:.1f} s, suspect labels after {labels:.1f} s; a film opens in "
        "{opening:.3f} s, or {opening_meanwhile:.3f} s during the analysis"
    ).format(**facts)
    if "filtering" not in facts:
        return text
    states = [f"{count} elements, {megabytes(heap)} and {megabytes(server)}" for count, heap, server in facts["memory"]]
    memory = f"page, its heap and the server half way down: {states[0]}; near the end: {states[1]}"
    return f"{text}; a filter takes {facts['filtering']:.3f} s; {memory}"
