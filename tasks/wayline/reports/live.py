"""The page of what a dataset's collector is predicting now."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from wayline.database.connection import Connection
from wayline.errors import InputError
from wayline.kinds import kind_named
from wayline.reports.day import Figure, Picture
from wayline.reports.view import View

LATEST = "wayline_internal.latest_predictions"
FRESH = timedelta(minutes=2)
REFRESH_S = 15


@dataclass(frozen=True)
class LiveView:
    """What a kind gives for a route and a stop, either of which may be empty."""

    now: datetime
    parts: Iterable[Figure | Picture]
    choices: Mapping[str, Mapping[str, str]]
    """The names of the routes and stops that can be chosen, by id."""


def live_datasets(database: Connection) -> dict[str, str]:
    """Those whose collector is predicting, with their kinds."""
    return dict(
        database.execute(f"SELECT dataset, kind FROM {LATEST} WHERE written_at > now() - %s", [FRESH]).fetchall()
    )


@contextmanager
def live_view(database: Connection, dataset: str, route: str, stop: str) -> Iterator[View]:
    if not ((kind := live_datasets(database).get(dataset)) and (live := kind_named(kind).live) and live.view):
        raise InputError(
            f"No collector is predicting for {dataset} now. Give it `predictions`, and run `wayline collect`."
        )
    own: LiveView = live.view(database, dataset, route, stop)
    values = {"dataset": dataset, "now": own.now, "choices": own.choices, "every_s": REFRESH_S}
    with database.transaction():
        yield View(
            database, "live.html", f"{dataset} {own.now:%Y-%m-%d %H%M%S}", str(own.now.tzinfo), own.parts, values
        )
