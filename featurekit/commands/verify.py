"""`featurekit verify`"""

from pathlib import Path

import click

import featurekit as fk

from .common import FAILED, emit, json_option, store_option


@click.command()
@click.option("--repair", is_flag=True, help="Drop what is damaged, so that it is computed again.")
@store_option
@json_option
def verify(repair: bool, store: Path | None, as_json: bool) -> None:
    """Check every byte of the store against its checksums."""
    report = fk.open(store).verify(repair=repair)
    lines = [
        f"{report.segments} segments checked, {len(report.damaged)} damaged",
        *(f"  {path}" for path in report.damaged),
    ]
    if report.damaged and repair:
        lines.append("They are set aside. Run `featurekit add`, `extract` or `bench` again to make what they held.")
    elif report.damaged:
        lines.append("Run `featurekit verify --repair` to drop them.")
    emit(vars(report), "\n".join(lines), as_json=as_json)
    if report.damaged and not repair:
        raise SystemExit(FAILED)
