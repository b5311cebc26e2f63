"""`featurekit info`"""

from pathlib import Path

import click

import featurekit as fk

from ..support.display import by_reason, printable
from .common import emit, json_option, store_option


@click.command()
@click.argument("spec", required=False)
@store_option
@json_option
def info(spec: str | None, store: Path | None, as_json: bool) -> None:
    """Show what the store holds or, given a SPEC, all about those features."""
    from ..features.overview import overview

    data = fk.open(store).info(spec)
    if spec is None:
        lines = ["\n\n".join(overview(data, "simple"))]
    else:
        lines = []
        for found in data["features"]:
            lines.append(printable(f"{found['spec']}: version {found['version']}, {found['columns']} columns"))
            lines += [f"  {count} rows in '{name}'" for name, count in found["rows"].items()]
            lines += ["  made with " + ", ".join(map(" ".join, made.items())) for made in found["provenance"]]
            lines += [
                line
                for name, reasons in found["failed"].items()
                for line in by_reason(f"  failed in '{name}'", reasons)
            ]
    emit(data, "\n".join(lines), as_json=as_json)
