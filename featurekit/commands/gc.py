"""`featurekit gc`"""

from pathlib import Path

import click

import featurekit as fk

from ..display import size_text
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
    text = (
        f"{'Would free about' if report.dry_run else 'Freed'} {size_text(report.freed_bytes)}: "
        f"{report.rows} unused rows, {report.merged_segments} segments merged, {report.runs} runs, "
        f"{report.cells} cells, {report.leftovers} leftover files, outdated features: {', '.join(report.outdated_sets) or 'none'}"
    )
    emit(vars(report), text, as_json=as_json)
