"""`fk.explore`: serve the page on the loopback address."""

import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from typing import Any, Self

from flask import Flask
from werkzeug.serving import WSGIRequestHandler, make_server

from ..api.review import with_features
from ..api.store import Store
from ..datasets import records
from ..evaluation.saved_runs import benched_dataset, load
from ..features.opening import PathLike, as_list, uses_store
from ..model import Model, load_model
from ..reviewing.features import review_sets
from ..support.errors import FeaturekitError, require
from ..support.runtime import Device
from .analysis import Analysis
from .collection import ImageCollection
from .pictures import Pictures
from .routes import make_app
from .saved_run import RunPredictions

_LOOPBACK = "127.0.0.1"


class _QuietHandler(WSGIRequestHandler):
    """Logs no request, since each address holds the token."""

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


class Explorer:
    """A page that `fk.explore` is serving. As a context manager, it stops at the end of the block.

    Attributes
    ----------
    url : str
        The page's address, with its token.
    """

    def __init__(self, app: Flask, token: str, port: int) -> None:
        try:
            # Werkzeug would end the process if it could not have the port itself.
            with socket.create_server((_LOOPBACK, port)) as listener:
                self._server = make_server(
                    _LOOPBACK, port, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno()
                )
                self.url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{token}/"
        except OSError as error:
            raise FeaturekitError(
                f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); choose another --port"
            ) from error
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True)
        self._thread.start()

    def open_browser(self) -> None:
        """Open the page in the user's browser. In a remote shell, this does nothing."""
        if "SSH_CONNECTION" not in os.environ:
            threading.Thread(target=webbrowser.open, args=(self.url,), daemon=True).start()

    def wait(self) -> None:
        """Serve until the user presses Ctrl-C."""
        with suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                self._thread.join(0.5)

    def stop(self) -> None:
        """Stop serving. Every correction is saved already."""
        self._server.shutdown()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"Explorer({self.url!r})"

    def _repr_html_(self) -> str:
        return f'<a href="{escape(self.url)}" target="_blank">Open the explorer</a>'


@uses_store
def explore(
    store: PathLike | None = None,
    *,
    folder: PathLike | None = None,
    dataset: str | Sequence[str] | None = None,
    features: str | None = None,
    run: str | None = None,
    model: Model | PathLike | None = None,
    port: int = 0,
    browser: bool = True,
    device: Device = "auto",
    jobs: int | None = None,
    **reading: Any,
) -> Explorer:
    """Serve a private web page in which to look at the images and correct their labels. The call returns at once.

    Parameters
    ----------
    store : Store, str or path, default=None
        The store; by default `FEATUREKIT_STORE`, or `./featurekit-store`.
    folder : str or path, default=None
        A folder of images, with or without labels. It is added first, and its features are extracted.
    dataset : str or list of str, default=None
        The datasets to show, or the name to give `folder`; by default, all.
    features : str, default=None
        The features that are used for the map and to find suspect labels, as in `review`.
    run : str, default=None
        The saved run whose predictions are shown; by default, the latest.
    model : Model or path, default=None
        Show this model's heat map on each image, instead of the lesion map.
    port : int, default=0
        The port to listen on; by default, a free one.
    browser : bool, default=True
        Open the page in a browser.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where networks run on `folder`.
    jobs : int, default=None
        Cores to use; by default, all.
    **reading : dict
        Options of `Store.add` for `folder`, such as `labels`.

    Returns
    -------
    Explorer
        Its `url` is the page's address, and `stop()` ends it.

    Raises
    ------
    SpecError
        If a dataset, the spec or the run is unknown.
    FeaturekitError
        If the store has no dataset, or the port is taken.

    Examples
    --------
    >>> with fk.explore(store, browser=False) as explorer:
    ...     explorer.url.startswith("http://127.0.0.1:")
    True
    """
    store = Store(store)
    archive = store.archive
    names = list(dict.fromkeys(as_list(dataset)))
    if folder is not None or any(reading.values()):
        require(len(names) <= 1, "a FOLDER becomes one dataset; give --dataset once")
        names = [
            with_features(
                store, folder, next(iter(names), None), features, device, reading, jobs=jobs, progress=True
            ).name
        ]
    datasets = [records.current(archive, name, jobs, progress=True) for name in names or records.require_names(archive)]
    if features:
        review_sets(archive, datasets, features)  # a wrong spec is refused now, and not in the page
    benched = benched_dataset(archive, run)
    collection = ImageCollection(archive, datasets, training=benched or records.dataset_names(archive)[0])
    pictures = Pictures(collection, model if isinstance(model, Model | None) else load_model(model))

    def load_run() -> RunPredictions | None:
        return RunPredictions(load(archive, run), collection) if benched else None

    token = secrets.token_urlsafe(24)
    explorer = Explorer(
        make_app(token, collection, Analysis(collection, features, jobs), pictures, load_run), token, port
    )
    if browser:
        explorer.open_browser()
    return explorer
