"""`featurekit recipe`"""

from typing import Any

import click

import featurekit as fk

from ..support.display import table
from . import common
from .common import NEW_FOLDER, emit, exit_partial


@click.command()
@click.argument("source", metavar="NAME|FILE", required=False)
@click.option("--list", "listing", is_flag=True, help="List the built-in recipes.")
@click.option("--show", is_flag=True, help="Print the recipe's TOML, to copy and edit.")
@click.option("--quick", is_flag=True, help="Use few images, small inputs and few epochs.")
@click.option("--set", "changes", metavar="KEY=VALUE", multiple=True, help="Such as training.epochs=5. Repeat it.")
@click.option("--class", "classes", metavar="LABEL", multiple=True, help="Use only these classes. Repeat it.")
@click.option("--external", metavar="NAME", help="Also score every row on this other dataset.")
@common.output_option(type=NEW_FOLDER, help="Folder for tables, figures and networks.  [default: recipe-NAME]")
@common.overwrite_option
@common.dataset_option
@common.device_option
@common.seed_option
@common.store_jobs_json
def recipe(
    source: str | None, listing: bool, show: bool, changes: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Run a published pipeline on your dataset. Run it again to resume."""
    from ..recipes.recipe import parse_setting, read_recipe, recipe_names, recipe_text

    if listing:
        titles = {name: read_recipe(name).title for name in recipe_names()}
        emit(titles, table(["recipe", "pipeline"], titles.items()), as_json=as_json)
    elif source is None:
        raise click.UsageError(f"name a recipe: {', '.join(recipe_names())}, or a TOML file")
    elif show:
        click.echo(recipe_text(source).encode(), nl=False)
    else:
        result = fk.recipe(source, settings=dict(map(parse_setting, changes)), **options)
        emit(result.to_dict(), str(result), as_json=as_json)
        exit_partial(complete=result.complete)
