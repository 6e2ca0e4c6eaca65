"""What taxis give the collector, `replay` and `dispatch`."""

import os
import time
from contextlib import suppress
from functools import partial

from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.database.own_tables import expire_live
from wayline.live.feeds import Feed, Playback
from wayline.live.sender import Sender
from wayline.services import stack
from wayline.taxi.routing.reference import live_router
from wayline.taxi.settings import Settings
from wayline.taxi.streaming import intake, messages, results
from wayline.taxi.streaming.merging import REQUESTS, TAXIS
from wayline.taxi.streaming.recording import due_times, recorded_trips
from wayline.taxi.streaming.replaying import Replay

WATCH_S = 2.0


def feeds(dataset: Settings, name: str | None = None) -> list[Feed]:
    """The streams are stored under `name`, by default the dataset's."""
    name = name or dataset.name
    store, tend = partial(intake.store, name, dataset.zone), partial(messages.drop_old_updates, name)
    expire = partial(expire_live, dataset.name, dataset.retention_days)
    return [
        Feed(REQUESTS, partial(store, REQUESTS), answer=partial(results.tell_riders, name), tend=expire),
        Feed(TAXIS, partial(store, TAXIS), answer=partial(results.tell_taxis, name), tend=tend),
    ]


def replay(dataset: Settings, sender: Sender, playback: Playback) -> str:
    scenario = dataset.scenario(playback.scenario)
    trips, skipped = recorded_trips(dataset, playback)
    playing = Replay(sender, playback, scenario)
    playing.start_fleet(trips, live_router(dataset), dataset.cleaning.max_road_distance_m)
    playing.play(trips, due_times(trips, playback))
    undecided = (
        "" if playing.settle(scenario.max_wait_s + 30) else " Some are undecided. Is `wayline dispatch` running?"
    )
    return (
        f"Replayed {len(trips):,} trips to {scenario.taxis:,} taxis, which were given {len(playing.taken):,} of them."
        f"{undecided} Rows without a time or coordinates: {skipped:,}.\n{sender.summary()}"
    )


def dispatch(dataset: Settings, scenario: str | None) -> None:
    """Run the streaming job until Ctrl-C."""
    from wayline.taxi.streaming.job import live_context, running  # The collector has no need of Spark.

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
