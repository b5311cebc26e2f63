"""The command line. A command's module imports nothing heavy until the command runs."""

import io
import os
import sys
import warnings
from typing import Any, NoReturn

import click

from ..support.display import printable
from ..support.errors import FeaturekitError, SpecError
from . import add, bench, extract, inspection, installed, maintenance, model, report, review, run, train
from .common import FAILED, USAGE, examples

COMMANDS = (
    run.demo,
    run.run,
    add.add,
    extract.extract,
    maintenance.import_,
    bench.bench,
    bench.runs,
    bench.compare,
    inspection.importance,
    inspection.learning_curve,
    review.review,
    review.explore,
    review.corrections,
    report.audit,
    report.report,
    model.fit,
    model.predict,
    model.calibrate,
    extract.segment,
    train.train,
    run.recipe,
    installed.list_,
    maintenance.info,
    maintenance.snapshot,
    maintenance.export,
    maintenance.verify,
    maintenance.gc,
    installed.doctor,
)


class _Commands(click.Group):
    """The group of all commands, with their order in the help and their handling of errors."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """List the commands in the order of use, where click would sort them by name."""
        return [*self.commands]

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Turn every error into a line or two, and an exit code."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
            warnings.filterwarnings("ignore", module=r"joblib\.")  # it remarks on tasks that an error cut short
            try:
                kwargs["standalone_mode"] = False
                sys.exit(super().main(*args, **kwargs))
            except click.exceptions.NoArgsIsHelpError as error:
                error.show()
                sys.exit(USAGE)
            except click.ClickException as error:
                context = getattr(error, "ctx", None)
                hint = f"\nSee `{context.command_path} --help`." if context else ""
                _stop(error.format_message() + hint, error.exit_code)
            except click.Abort:
                _stop("interrupted; the finished work is saved, so run the same command again to continue", FAILED)
            except Exception as error:
                if os.environ.get("FEATUREKIT_DEBUG"):
                    raise
                _stop(_explain(error), USAGE if isinstance(error, SpecError) else FAILED)


def _explain(error: Exception) -> str:
    from ..store import StoreError

    if isinstance(error, FeaturekitError | StoreError):
        return printable(error)
    if isinstance(error, OSError) and error.filename:
        return printable(f"{error.filename}: {error.strerror}")
    return f"{type(error).__name__}: {printable(error)}\nSet FEATUREKIT_DEBUG=1 to see the traceback."


def _stop(message: str, code: int) -> NoReturn:
    click.echo(f"Error: {message}", err=True)
    sys.exit(code)


@click.group(
    "featurekit",
    cls=_Commands,
    commands=COMMANDS,
    epilog=examples("demo", "run xrays/ --external other-hospital/"),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="featurekit")
def main() -> None:
    """Train and validate machine-learning models on chest X-rays.

    Start with `featurekit demo`, and then use `featurekit run` on your own images. Most of the other commands do one
    step of that job. `featurekit COMMAND --help` explains each of them.

    featurekit is a research tool, not a medical device.
    """
