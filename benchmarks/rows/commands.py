"""The commands that have no peer, each through the command line and through the Python API."""

from ..inputs import gather, generated
from ..measuring import command, script
from ..session import LARGE, repeated
from ..table import alone

_SPEC = "lbp:size=128,grid=2"
_CLASSIFIERS = ["ridge", "ridge-rbf"]
_FEW, _LOCAL = 200, 50


def _steps(folder, local, work):
    """Each step's command, and the call that does the same."""
    store, images, report, model, table, masks = map(
        str, (work / "store", folder, work / "report.html", work / "model.fkm", work / "table.parquet", work / "masks")
    )
    local = str(local)
    opened, at = f"fk.open({store!r})", ["--store", store]
    return [
        (["add", images, *at], f"{opened}.add({images!r})"),
        (["extract", "-e", _SPEC, *at], f"fk.extract(None, {_SPEC!r}, store={store!r})"),
        (["bench", *repeated("-c", _CLASSIFIERS), *at], f"print(fk.bench({store!r}, classifiers={_CLASSIFIERS!r}))"),
        (["runs", *at], f"print(fk.runs({store!r}))"),
        (["compare", 1, 2, *at], f"print(fk.compare(1, 2, store={store!r}))"),
        (["audit", *at], f"print(fk.audit({store!r}))"),
        (["report", "-o", report, *at], f"fk.report({store!r}, {report!r})"),
        (["fit", "-o", model, *at], f"fk.fit({store!r}).save({model!r})"),
        (["predict", model, images], f"fk.load_model({model!r}).predict({images!r})"),
        (["calibrate", model, local, "-o", f"{model}2"], f"fk.calibrate({model!r}, {local!r}).save({model!r} + '2')"),
        (["export", _SPEC, "-o", table, *at], f"{opened}.export({_SPEC!r}, {table!r})"),
        (["import", table, "--name", "own", *at], f"{opened}.import_features({table!r}, 'own')"),
        (["info", *at], f"{opened}.info()"),
        (["verify", *at], f"{opened}.verify()"),
        (["gc", *at], f"{opened}.gc()"),
        (["segment", images, "-o", masks], f"fk.segment({images!r}, {masks!r})"),
    ]


def _empty(session, name):
    folder = session.fresh(name)
    folder.mkdir()
    return folder


def _commands(session, full):
    session.warm_up()
    folder, size = session.synthetic(full), f"{session.count(full):,} small images"
    local = gather(generated(session.generated, session.count(full) + _LOCAL)[-_LOCAL:], session.fresh("local"))
    typed, called = (_steps(folder, local, _empty(session, name)) for name in ("typed", "called"))
    for (words, _), (_, code) in zip(typed, called, strict=True):
        yield alone(f"`{words[0]}`, {size}", command(*words))
        yield alone(f"`{words[0]}` from Python", script(code))


def commands(session):
    yield from _commands(session, _FEW)


def large_commands(session):
    yield from _commands(session, LARGE)
