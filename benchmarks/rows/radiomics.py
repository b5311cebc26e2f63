"""`radiomics` beside PyRadiomics and MIRP, and on larger images."""

import os

from ..measuring import task
from ..radiomics_peers import INTERPRETERS
from ..table import alone, faster, within

_PEERS = {"pyradiomics": ("PyRadiomics", 10, 5), "mirp": ("MIRP", 50, 2)}
"""Each peer's name, the least ratio aimed for, and its rounds."""
_SIDE, _LARGE = 512, 3000
_SLACK = 1.5
"""A large image leaves the processor's caches, so each pixel may cost this much more."""


def _images(session, side):
    folder = session.fresh(f"radiomics-{side}")
    task("radiomics.make_ready", folder=session.data / "fullsize", output=folder, side=side)
    return folder


def radiomics(session):
    folder, work = _images(session, _SIDE), f"`radiomics` on one {_SIDE}² image, in the lungs"
    ours = task("radiomics.ours", folder=folder)
    for name, (peer, least, rounds) in _PEERS.items():
        if python := os.environ.get(INTERPRETERS[name]):
            theirs = task("radiomics.peer", name=name, python=python, folder=folder, rounds=rounds)
            note = f"one thread, CPU time; {ours.facts['note']}; theirs {theirs.facts['note']}"
            yield faster(work, ours, peer, theirs, least, note)
        else:
            yield alone(work, ours, f"for {peer}, set {INTERPRETERS[name]} to a Python that has it")
    large = task("radiomics.ours", folder=_images(session, _LARGE), rounds=2)
    growth = large.seconds / ours.seconds / (_LARGE / _SIDE) ** 2
    note = f"the ratio is of the time for a pixel; {large.facts['note']}"
    yield within(f"The same at {_LARGE:,}²", large, f"{_SIDE}²", ours, _SLACK, note, growth)
