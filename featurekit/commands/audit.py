"""`featurekit audit`"""

from typing import Any

import click

import featurekit as fk

from .common import dataset_option, emit, jobs_option, json_option, seed_option, split_options, store_option


@click.command()
@click.option("--external", metavar="NAME", help="Compare with this dataset alone.  [default: with every other]")
@split_options
@dataset_option
@store_option
@seed_option
@jobs_option
@json_option
def audit(as_json: bool, **options: Any) -> None:
    """Look for copies, leaks and shortcuts."""
    result = fk.audit(**options)
    emit(result.to_dict(), str(result), as_json=as_json)
