"""Where cells and saved bench runs lie in a store."""

from ..store import Archive

CELLS, RUNS = "cells", "runs"


def run_names(archive: Archive) -> list[str]:
    """Oldest first."""
    latest = {name: archive.shelf(RUNS, name).segments()[-1:] for name in archive.names(RUNS)}
    return sorted((name for name in latest if latest[name]), key=lambda name: latest[name][0].name)
