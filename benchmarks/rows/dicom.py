"""DICOM files as hospitals have them: uncompressed, and of the detector's size."""

from dataclasses import replace

from ..measuring import task
from ..table import faster

_SIDE = 3000


def full_size_dicom(session):
    count = session.count(40)
    folder = session.work / f"dicom-{count}"
    task("full_size_dicom.write", folder=folder, count=count, side=_SIDE)
    ours = task("full_size_dicom.beside_pydicom", folder=folder, store=session.fresh("scratch-store"))
    work = f"A first extraction of one uncompressed {_SIDE:,}² DICOM file at 224²"
    note = f"{count} files, processor time on one thread, best of 3"
    for script, peer in (("windowed", "a pydicom script"), ("plain", "that script without the window")):
        yield faster(work, ours, peer, replace(ours, seconds=ours.facts[script]), 1.3, note)
