"""`featurekit gc`"""

from pathlib import Path

import click

import featurekit as fk

from ..support.display import size_text
from .common import emit, json_option, store_option


@click.command()
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option("--outdated", is_flag=True, help="Also drop outdated feature versions that no saved run used.")
@click.option("--old-runs", is_flag=True, help="Also drop every bench run but the latest, with its cached cells.")
@store_option
@json_option
def gc(store: Path | None, as_json: bool, **options: bool) -> None:
    """Free the space that no dataset or saved run needs."""
    report = fk.open(store).gc(**options)
    lines = [
        f"{'Would free about' if report.dry_run else 'Freed'} {size_text(report.freed_bytes)}",
        f"  unused rows: {report.rows}; segments merged: {report.merged_segments}; leftover files: {report.leftovers}",
        f"  old runs: {report.runs}, with {report.cells} cells",
        f"  outdated features: {', '.join(report.outdated_sets) or 'none'}",
    ]
    if report.in_use:
        lines = ["Freed nothing: another command is using the store. Run `featurekit gc` again when it has ended."]
    emit(vars(report), "\n".join(lines), as_json=as_json)
