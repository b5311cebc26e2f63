"""The page's addresses, and the checks that keep it private."""

import secrets
import threading
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from flask import Blueprint, Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from ..api.corrections import Corrections
from ..datasets.correction_log import StaleDecisionError
from ..support.display import csv_bytes, json_text, printable
from ..support.errors import FeaturekitError
from .analysis import Analysis
from .collection import ImageCollection, UnknownImageError
from .pictures import Pictures
from .saved_run import RunPredictions

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # a browser must not keep patients' images on its disk
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STATUSES: dict[type[Exception], int] = {StaleDecisionError: 409, UnknownImageError: 404}


def make_app(
    token: str,
    collection: ImageCollection,
    analysis: Analysis,
    pictures: Pictures,
    load_run: Callable[[], RunPredictions | None],
) -> Flask:
    """Return the application. Every address starts with the token, since a cookie would be shared by all ports."""
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.config["MAX_CONTENT_LENGTH"] = 1 << 16
    app.before_request(lambda: _require_private(token))
    app.after_request(_with_headers)
    app.register_error_handler(FeaturekitError, _explained)
    app.register_error_handler(HTTPException, _explained)
    app.add_url_rule(f"/{token}/", "page", lambda: app.send_static_file("index.html"))
    for routes in (
        _image_routes(pictures, collection),
        _opinion_routes(collection, analysis, pictures, load_run),
        _decision_routes(collection),
    ):
        app.register_blueprint(routes, url_prefix=f"/{token}/api")
    return app


def _require_private(token: str) -> None:
    """Refuse a request without the token, for another host's name, or from another site's page.

    Any port is allowed in the host, since an SSH tunnel may use another.
    """
    host = request.headers.get("Host", "")
    origin = request.headers.get("Origin")
    is_own_origin = origin == f"http://{host}" or (origin is None and request.method in ("GET", "HEAD"))
    if not host or urlsplit(f"//{request.host}").hostname not in _LOOPBACK_NAMES or not is_own_origin:
        abort(403, "This server accepts requests only from its own page, at 127.0.0.1 or localhost.")
    if not secrets.compare_digest(request.path.lstrip("/").partition("/")[0].encode(), token.encode()):
        abort(
            403,
            "Open the whole address that `featurekit explore` printed. The address changes each time the command "
            "starts.",
        )


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _explained(error: Exception) -> Response:
    """Answer an error with its message, as plain text."""
    if isinstance(error, HTTPException):
        return Response(error.description, error.code, mimetype="text/plain")
    return Response(printable(error), _STATUSES.get(type(error), 400), mimetype="text/plain")


def _json(data: object) -> Response:
    return Response(json_text(data, indent=None), mimetype="application/json")


def _is_revealed() -> bool:
    return request.args.get("reveal") == "1"


def _given(name: str, *kinds: type) -> Any:
    """Return a value of the request's JSON object, which must be of one of these types."""
    body = request.get_json()
    if not isinstance(body, dict) or type(body.get(name)) not in kinds:
        abort(400, f"The request needs a valid '{name}'.")
    return body.get(name)


def _image_routes(pictures: Pictures, collection: ImageCollection) -> Blueprint:
    routes = Blueprint("images", __name__)

    @routes.get("/images")
    def images() -> Response:
        return _json(collection.listing())

    @routes.get("/columns")
    def columns() -> Response:
        return _json(collection.columns())

    @routes.get("/images/<handle>/preview")
    def preview(handle: str) -> Response:
        return Response(pictures.preview(handle), mimetype="image/jpeg")

    @routes.get("/images/<handle>/levels")
    def levels(handle: str) -> Response:
        values, is_thumbnail = pictures.levels(collection.image(handle))
        headers = {"X-Width": str(values.shape[1]), "X-Thumbnail": str(int(is_thumbnail))}
        return Response(values.tobytes(), headers=headers, mimetype="application/octet-stream")

    @routes.get("/images/<handle>/outline")
    def outline(handle: str) -> Response:
        return _json(pictures.outline(collection.image(handle)))

    return routes


def _opinion_routes(
    collection: ImageCollection, analysis: Analysis, pictures: Pictures, load_run: Callable[[], RunPredictions | None]
) -> Blueprint:
    """Return the addresses of what features and models say. They hold back a model's view of a held-out image."""
    routes = Blueprint("opinions", __name__)
    loaded: list[RunPredictions] = []
    load_run = cache(load_run)
    loading = threading.Lock()

    def is_shown(position: int) -> bool:
        return _is_revealed() or not collection.is_held_out[position]

    @routes.get("/map")
    def feature_map() -> Response:
        return _json(analysis.map())

    @routes.get("/opinions")
    def opinions() -> Response:
        return _json(analysis.opinions(reveal=_is_revealed()))

    @routes.get("/run")
    def run() -> Response:
        with loading:
            loaded[:] = filter(None, [load_run()])
        return _json(loaded[0].summary(reveal=_is_revealed()) if loaded else None)

    @routes.get("/images/<handle>/details")
    def details(handle: str) -> Response:
        image = collection.image(handle)
        if not is_shown(image.position):  # the labels of similar images are an opinion too
            return _json({})
        benched = loaded[0].probabilities(image.position) if loaded else {}
        return _json({"similar": analysis.similar(image), "probabilities": benched or analysis.probabilities(image)})

    @routes.get("/images/<handle>/heat")
    def heat(handle: str) -> Response:
        image = collection.image(handle)
        return _json(pictures.heat(image) if is_shown(image.position) else None)

    return routes


def _decision_routes(collection: ImageCollection) -> Blueprint:
    routes = Blueprint("decisions", __name__)

    @routes.get("/decisions")
    def decisions() -> Response:
        return _json(collection.decisions(request.args.get("seen", type=int)))

    @routes.post("/decisions")
    def decide() -> Response:
        number = collection.decide(
            _given("image", str),
            _given("label", str, type(None)),
            exclude=_given("exclude", bool),
            new_class=_given("isNew", bool),
            seen=_given("seen", int),
        )
        return _json({"number": number, "decisions": collection.decisions()})

    @routes.post("/undo")
    def undo() -> Response:
        collection.undo(_given("number", int))
        return _json({"decisions": collection.decisions()})

    @routes.get("/corrections.csv")
    def corrections() -> Response:
        return Response(csv_bytes(Corrections(collection.archive).to_pandas()), mimetype="text/csv")

    return routes
