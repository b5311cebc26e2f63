"""The image check: what it costs, and how often it is right."""

from functools import partial

from .. import inputs
from ..measuring import alternate, command, task
from ..table import alone, within

_FILES = 1000
_FRONTAL = ("external3", "openi/images", "india/images", "masks_shenzhen/images")
"""The collections of frontal chests that the network was not trained on."""
_NOT_FRONTAL = ("not_frontal/lateral", "not_frontal/arm", "knees/images")


def image_check_cost(session):
    count = session.count(_FILES)
    folder = inputs.enlarged(session.work / f"large-{count}", count, 1024)

    def add(*options):
        return command("add", folder, *options, "--store", session.fresh("scratch-store"))

    ours, theirs = alternate(add, partial(add, "--as-is"), rounds=3)
    yield within(f"A first `add` of {count:,} PNG files of 1,024 px", ours, "`--as-is`", theirs, 1.15)


def image_check(session):
    for name, folders in (("frontal", _FRONTAL), ("not_frontal", _NOT_FRONTAL)):
        for folder in folders:
            ours = task(f"image_check.{name}", folder=session.data / folder)
            yield alone(f"Naming one thumbnail of `{folder}`", ours, ours.facts["note"])
