"""Live vehicle positions: cleaned at the edge, stored, and handed to runs as files."""

from functools import partial

from wayline.live.feeds import Broadcast, Feed, Maker
from wayline.transit.live.playback import FEED, replay
from wayline.transit.live.store import expire, store
from wayline.transit.settings import Settings

__all__ = ["feeds", "replay"]


def feeds(dataset: Settings) -> list[Feed]:
    broadcast = (
        Broadcast(("trip-updates", "vehicle-positions"), partial(_predictor, dataset)) if dataset.predictions else None
    )
    found = [Feed(FEED, partial(store, dataset), dataset.source.poll, partial(expire, dataset), broadcast=broadcast)]
    if dataset.trip_updates and dataset.trip_updates.live:
        from wayline.transit.trip_updates import store as agency

        poll = dataset.trip_updates.poll
        found.append(Feed("agency-trip-updates", partial(agency.store, dataset), poll, partial(agency.expire, dataset)))
    return found


def _predictor(dataset: Settings) -> Maker:
    from wayline.transit.serving.predictor import Predictor

    return Predictor(dataset)
