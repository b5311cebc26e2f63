"""A network from files to features. Both sides' times hold loading the model, but no imports."""

import os
from dataclasses import replace
from pathlib import Path

import featurekit as fk
from featurekit.features.registry import extractor_class

from . import timed


def _network(name, weights):
    """`weights` is a folder of random ones: time does not depend on their values."""
    kind = extractor_class(name)
    if weights:
        os.environ["FEATUREKIT_WEIGHTS"] = os.environ["FEATUREKIT_CACHE"] = weights
        kind.weights = replace(kind.weights, sha256=None)
    return kind()


def make_ready(name, device, weights):
    """Download or make up the weights, and build the graph."""
    network = _network(name, weights)
    if weights:
        from .torch_loop import save_random_weights

        save_random_weights(network, weights)
    network.start(device)


def ours(name, device, weights, folder, store, jobs, keys=""):
    _network(name, weights)
    extract = fk.extract
    how = {"store": store, "jobs": jobs, "device": device, "progress": False}
    return {"seconds": timed(lambda: extract(folder, f"{name}:{keys}", **how))[0]}


def peer(name, device, weights, folder, jobs):
    from .torch_loop import Peer

    _network(name, weights)
    Peer(name, device, jobs)  # imports what it needs
    return {"seconds": timed(lambda: Peer(name, device, jobs).features(sorted(Path(folder).glob("*/*.png"))))[0]}
