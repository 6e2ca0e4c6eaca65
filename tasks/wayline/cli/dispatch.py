"""`dispatch`: the streaming job of a taxi dataset."""

import os
import time
from contextlib import suppress
from typing import Annotated

import typer

from wayline.cli import options
from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.services import stack

WATCH_S = 2.0


def dispatch(
    file: options.DatasetFile,
    scenario: Annotated[str | None, typer.Option(metavar="NAME", help="By default, the first.")] = None,
) -> None:
    """Assign live taxi requests as the collector receives them, until Ctrl-C."""
    from wayline.taxi.settings import Settings
    from wayline.taxi.streaming.job import live_context, running

    dataset = load_dataset(file)
    if not (isinstance(dataset, Settings) and dataset.source.live):
        raise SettingsError(f"{dataset.file}: dispatch needs `kind: taxi` and `source: {{live: true}}`.")
    chosen = dataset.scenario(scenario)
    with stack.using(stack.Need.PIPELINE) as env:
        os.environ.update(env)
        with connect() as database:
            migrate(database)
        with suppress(KeyboardInterrupt), running(dataset, live_context(dataset, chosen)) as job:
            print(f"Dispatching {dataset.name} as scenario {chosen.name}, every {chosen.batch_s:g} s", flush=True)
            while True:
                time.sleep(WATCH_S)
                job.watch()
