"""`python -m benchmarks DATA`"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from .rows import find_rows
from .session import Session
from .table import markdown

ROWS = find_rows()
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_TEMPORARY = Path(tempfile.gettempdir())


@click.command(context_settings={"show_default": True})
@click.argument("data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(ROWS)), metavar="[--only NAME ...]")
@click.option("--only", type=click.Choice(list(ROWS)), multiple=True, help="Measure only these.")
@click.option("--brief", is_flag=True, help="Peers do a tenth of the images and one fold; their times are scaled up.")
@click.option("--work", type=_FOLDER, default=_TEMPORARY / "featurekit-benchmarks", help="For stores and results.")
@click.option("--generated", type=_FOLDER, default=_TEMPORARY / "generated", help="For 1 GB of images, on that disk.")
@click.option("--scale", type=click.FloatRange(0, 1), default=1.0, help="Use this share of the images, as a trial.")
@click.option(
    "--large-features", metavar="SPEC", multiple=True, default=["pool252:size=128"], help="The sets of large-bench."
)
@click.option(
    "--network",
    "networks",
    metavar="NAME",
    multiple=True,
    default=["resnet18", "resnet50", "vgg16", "densenet201", "dinov2"],
    help="For networks.",
)
@click.option("--random-weights", is_flag=True, help="For networks: download nothing.")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="For networks.")
def main(names, only, **options):
    """Time featurekit beside its peers, each in a fresh process, and print a Markdown table.

    DATA holds the sets of docs/results.md. Each row is saved in WORK/results.md as it comes, among those of earlier
    runs. The peers need the `dev` extra.
    """
    session = Session(**options)
    session.work.mkdir(parents=True, exist_ok=True)
    saved = session.work / "results.json"
    results = json.loads(saved.read_text("utf-8")) if saved.exists() else {}
    chosen = [name for name in ROWS if name in (*only, *names) or not (only or names)]
    failed = []
    for name in chosen:
        began, results[name] = time.perf_counter(), []
        try:
            for row in ROWS[name](session):
                results[name].append(row)
                saved.write_text(json.dumps(results), "utf-8")
                saved.with_suffix(".md").write_text(markdown(results), "utf-8")
                click.echo(" | ".join(filter(None, row.values())), err=True)
        except subprocess.CalledProcessError as error:
            failed.append(name)
            click.echo(f"{error}\n{error.stderr[-2000:]}", err=True)
        click.echo(f"{name} took {time.perf_counter() - began:.0f} s", err=True)
    click.echo(markdown({name: results[name] for name in chosen}))
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
