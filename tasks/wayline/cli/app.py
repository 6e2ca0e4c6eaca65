"""The list of commands, and the way in which they all end."""

import os
import signal
import sys
from collections.abc import Callable

import psycopg
import typer

from wayline import __version__
from wayline.cli import (
    collect,
    demo,
    dictionary,
    dispatch,
    export,
    init,
    lineage,
    replay,
    report,
    run,
    serve,
    services,
    upkeep,
)
from wayline.errors import WaylineError

app = typer.Typer(
    help="Raw positions of buses, people and taxis to validated PostGIS tables with lineage.",
    epilog="In a clone of the repository, ./wayline also takes `test` and `bench`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: list[Callable[..., None]] = [demo.demo, init.init, run.run, export.export, report.report, lineage.lineage]
COMMANDS += [dictionary.dictionary, collect.collect, dispatch.dispatch, replay.replay]
COMMANDS += [upkeep.backup, upkeep.restore, upkeep.remove, upkeep.erase, upkeep.grant]
COMMANDS += [services.up, services.down, services.status, serve.serve]
for command in COMMANDS:
    app.command()(command)


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        print(f"wayline {__version__}")
        raise typer.Exit


def main() -> None:
    # These unwind like Ctrl-C does, so that the services which the command started are stopped.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="wayline")
    except WaylineError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except psycopg.OperationalError as error:
        sys.exit(f"Error: lost the database: {str(error).splitlines()[0]}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
