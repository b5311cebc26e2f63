"""The commands that have no peer, each through the command line and through the Python API."""

from ..measuring import command, script
from ..session import SMALL
from ..table import alone

_SPEC = "lbp"
_CLASSIFIER = "svm-rbf"


def _steps(folder, work):
    """Each step's command, and the call that does the same."""
    store, images, report, model, table, masks = map(
        str, (work / "store", folder, work / "report.html", work / "model.fkm", work / "table.parquet", work / "masks")
    )
    opened, at = f"fk.open({store!r})", ["--store", store]
    return [
        (["add", images, *at], f"{opened}.add({images!r})"),
        (["extract", "-e", _SPEC, *at], f"fk.extract(None, {_SPEC!r}, store={store!r})"),
        (["bench", "-c", _CLASSIFIER, *at], f"print(fk.bench({store!r}, classifiers={_CLASSIFIER!r}))"),
        (["audit", *at], f"print(fk.audit({store!r}))"),
        (["report", "-o", report, *at], f"fk.report({store!r}, {report!r})"),
        (["fit", "-o", model, *at], f"fk.fit({store!r}).save({model!r})"),
        (["predict", model, images], f"fk.load_model({model!r}).predict({images!r})"),
        (["export", _SPEC, "-o", table, *at], f"{opened}.export({_SPEC!r}, {table!r})"),
        (["info", *at], f"{opened}.info()"),
        (["verify", *at], f"{opened}.verify()"),
        (["gc", *at], f"{opened}.gc()"),
        (["segment", images, "-o", masks], f"fk.segment({images!r}, {masks!r})"),
    ]


def _empty(session, name):
    folder = session.fresh(name)
    folder.mkdir()
    return folder


def commands(session):
    session.warm_up()
    folder, size = session.synthetic(SMALL), f"{session.count(SMALL)} small images"
    typed, called = (_steps(folder, _empty(session, name)) for name in ("typed", "called"))
    for (words, _), (_, code) in zip(typed, called, strict=True):
        yield alone(f"`{words[0]}`, {size}", command(*words), f"`{_SPEC}`, `{_CLASSIFIER}`" * (words[0] == "bench"))
        yield alone(f"`{words[0]}` from Python", script(code))


def real_commands(session):
    session.warm_up()
    for words, _ in _steps(session.real, _empty(session, "typed")):
        yield alone(f"`{words[0]}`, `radiography3`", command(*words))
