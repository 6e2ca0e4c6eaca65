"""Live vehicle positions: cleaned at the edge, stored, and handed to runs as files."""

from functools import partial

from wayline.live.feeds import Feed
from wayline.transit.live.playback import FEED, replay
from wayline.transit.live.store import expire, store
from wayline.transit.settings import Settings

__all__ = ["feeds", "replay"]


def feeds(dataset: Settings) -> list[Feed]:
    return [Feed(FEED, partial(store, dataset), dataset.source.poll, partial(expire, dataset))]
