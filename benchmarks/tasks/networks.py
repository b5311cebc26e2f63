"""A network from files to features. Both sides' times hold loading the model, but no imports."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

import featurekit as fk
from featurekit.features.registry import extractor_class

from . import processor_time, timed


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


def int8(name, folder):
    """The median time from a file to its row. The two precisions take turns."""
    both = [fk.extractor(f"{name}:precision={kind}", device="cpu") for kind in ("int8", "float32")]
    turns = [[processor_time(each, path) for each in both] for path in sorted(Path(folder).glob("*/*.png"))]
    seconds, exact = np.median([[seconds for seconds, _ in turn] for turn in turns], axis=0)
    cosines = [one @ other / np.linalg.norm(one) / np.linalg.norm(other) for (_, one), (_, other) in turns]
    return {"seconds": seconds, "float32": exact, "cosine": float(np.mean(cosines))}


def nih14(data, store, spec, classifier):
    store, folder = fk.open(store), Path(data, "nih14")
    store.add(folder, name="nih14", labels=folder / "manifest.csv", progress=False)
    fk.extract(None, spec.split("+"), store=store, dataset="nih14", progress=False)
    result = fk.bench(store, dataset="nih14", features=spec, classifiers=classifier, control=False, progress=False)
    return {"score": result.headline.score}
