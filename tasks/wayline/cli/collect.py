"""`collect`: receives a dataset's live feeds."""

import logging
import threading
from contextlib import suppress
from typing import Annotated

import typer

from wayline.cli import options
from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.datasets.files import load_dataset
from wayline.datasets.registry import require_own_name
from wayline.errors import SettingsError
from wayline.live.feeds import live_of
from wayline.live.settings import PORT, READ_TOKEN, TOKEN, Limits, given_token
from wayline.machine import addresses
from wayline.services import stack, state

SECRETS = {TOKEN: "collect", READ_TOKEN: "read"}


def collect(
    file: options.DatasetFile,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = PORT,
    max_body_mb: Annotated[
        float, typer.Option(min=0.001, max=512, metavar="MB", help="The largest body, also after decompression.")
    ] = Limits.body_mb,
    max_rate: Annotated[
        float, typer.Option(min=0.01, metavar="N", help="The most requests a second.")
    ] = Limits.requests_per_s,
) -> None:
    """Receive the feed of a dataset with `source: {live: true}`, and serve its predictions, until Ctrl-C."""
    from wayline.live.server import serving

    require_own_name(dataset := load_dataset(file))
    if not dataset.source.live:
        raise SettingsError(f"{dataset.file} reads files. To collect its rows, give it `source: {{live: true}}`.")
    feeds, limits = live_of(dataset).feeds(dataset), Limits(max_body_mb, max_rate)
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    with stack.using(stack.Need.DATABASE) as env:
        with connect(env[addresses.DATABASE]) as database:
            migrate(database)
        served = [f"GET /{name}" for feed in feeds if feed.broadcast for name in feed.broadcast.names]
        tokens = {variable: token(variable) for variable in ([TOKEN, READ_TOKEN] if served else [TOKEN])}
        with (
            serving(feeds, env[addresses.DATABASE], tokens[TOKEN], port, limits, tokens.get(READ_TOKEN)) as url,
            suppress(KeyboardInterrupt),
        ):
            for variable in (variable for variable in tokens if not given_token(variable)):
                path = f"{state.folder('services')}/{SECRETS[variable]}.secret.json"
                print(f"{variable} is not set, so the token is the one in {path}")
            routes = ", ".join([*(f"POST /{feed.name}" for feed in feeds), *served])
            print(f"Collecting {dataset.name} at {url} ({routes}, GET /health, GET /metrics)", flush=True)
            threading.Event().wait()


def token(variable: str = TOKEN) -> str:
    """The user's, or else one that the commands of this home share."""
    return given_token(variable) or state.secret(SECRETS[variable])
