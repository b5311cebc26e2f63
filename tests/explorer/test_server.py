"""What the server answers and refuses. Every request goes to a server that the test started on the loopback address."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from makers import dicom
from seeds import draw_phantom

import featurekit as fk


def ask(explorer, path, body=None, **headers):
    """Return the response to a path, which starts from the root if it has a leading slash, and else after the token."""
    address = urlsplit(explorer.url)
    if body is not None:
        headers = {"Origin": f"http://{address.netloc}", "Content-Type": "application/json"} | headers
    connection = HTTPConnection(address.netloc)
    target = path if path.startswith("/") else address.path + path
    connection.request("GET" if body is None else "POST", target, body and json.dumps(body), headers)
    response = connection.getresponse()
    response.data = response.read()
    connection.close()
    return response


def read(explorer, path):
    return json.loads(ask(explorer, f"api/{path}").data)


def exclusion(explorer, **changes):
    image = read(explorer, "images")["handles"][0]
    return {"image": image, "label": None, "exclude": True, "isNew": False, "seen": 0} | changes


def test_it_listens_on_loopback_alone_with_a_new_token_each_time(explorer, clinic):
    port = urlsplit(explorer.url).port
    assert {each.laddr.ip for each in psutil.Process().net_connections() if each.laddr.port == port} == {"127.0.0.1"}
    with fk.explore(clinic, browser=False) as second:
        assert ask(second, urlsplit(explorer.url).path).status == 403
    with pytest.raises(fk.FeaturekitError, match="choose another --port"):
        fk.explore(clinic, port=port, browser=False)


def test_requests_without_the_token_or_from_elsewhere_are_refused(explorer, clinic):
    for path in ("/", "/api/images", "/static/main.js", "/wrong/api/images", "/%C3%A9/"):
        assert ask(explorer, path).status == 403
    for headers in ({"Host": "site.example"}, {"Host": "127.0.0.1.site.example"}, {"Origin": "http://site.example"}):
        assert ask(explorer, "api/images", **headers).status == 403
    for origin in ("null", "http://127.0.0.1:1", ""):
        assert ask(explorer, "api/decisions", exclusion(explorer), Origin=origin).status == 403
    assert clinic.corrections.to_pandas().empty
    tunnelled = ask(explorer, "api/images", Host="localhost:9000")
    assert (tunnelled.status, tunnelled.headers["Cache-Control"]) == (200, "no-store")


def test_images_are_served_by_handle_and_never_by_path(explorer):
    images = read(explorer, "images")
    assert ask(explorer, f"api/images/{images['handles'][0]}/preview").data.startswith(b"\xff\xd8")
    for path in (
        f"api/images/{images['names'][0]}/preview",
        "api/images/..%2Flabels.csv/levels",
        "static/../routes.py",
    ):
        assert ask(explorer, path).status == 404


def test_a_bad_or_stale_decision_is_refused(explorer, clinic):
    for changes in ({"seen": "0"}, {"exclude": False, "label": "nromal"}, {"exclude": False, "label": " "}):
        assert ask(explorer, "api/decisions", exclusion(explorer, **changes)).status == 400
    assert [ask(explorer, "api/decisions", exclusion(explorer)).status for _ in range(2)] == [200, 409]
    assert len(clinic.corrections.to_pandas()) == 1


def test_no_opinion_of_an_external_image_is_sent_unless_it_is_asked_for(explorer):
    last = read(explorer, "images")["handles"][-1]
    for query, is_shown in (("", False), ("?reveal=1", True)):
        opinions, run = read(explorer, f"opinions{query}"), read(explorer, f"run{query}")
        assert None not in (opinions["predicted"][0], run["predicted"][0])
        assert (run["predicted"][-1] is not None, "truth" in run["cohorts"][1]) == (is_shown, is_shown)
        assert bool(read(explorer, f"images/{last}/details{query}")) == is_shown
    assert read(explorer, "opinions")["suggested"][-1] is None


def test_the_map_is_cached_in_the_store(explorer, clinic, monkeypatch):
    first = read(explorer, "map")
    monkeypatch.setattr("featurekit.explorer.analysis.layout", None)
    with fk.explore(clinic, browser=False) as second:
        assert read(second, "map") == first


def test_a_dicom_film_keeps_its_depth_and_its_patient_stays_unnamed(tmp_path):
    pixels = draw_phantom("clear", 0, size=128).image * np.uint16(15) + np.arange(128, dtype=np.uint16) % 15
    (tmp_path / "export").mkdir()
    (tmp_path / "export/film").write_bytes(dicom(pixels, PatientName="Sample^Canary", PatientID="Canary7"))
    with fk.explore(tmp_path / "store", folder=tmp_path / "export", features="lbp:size=64", browser=False) as explorer:
        [handle] = read(explorer, "images")["handles"]
        levels = np.frombuffer(ask(explorer, f"api/images/{handle}/levels").data, "<u2").reshape(128, 128)
        np.testing.assert_allclose(levels / 65535, (pixels - pixels.min()) / np.ptp(pixels), atol=1e-4)
        for part in ("images", "columns", "map", "opinions", "decisions"):
            assert "Canary" not in str(read(explorer, part))
