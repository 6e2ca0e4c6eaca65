"""Keeps each GTFS that a URL has served, so that a new download never rewrites the past."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from wayline.database.connection import Connection, lock
from wayline.datasets.settings import fingerprint
from wayline.gtfs.feed import Feed, feed_sha256
from wayline.lake.files import Lake
from wayline.pipeline.ingest import dates_between
from wayline.transit.settings import Settings


@dataclass(frozen=True)
class Download:
    sha256: str
    name: str
    too_late: list[str]
    """The dates that were past when it came, and that it must leave to the earlier downloads."""


def versions_of(
    dataset: Settings,
    lake: Lake,
    database: Connection,
    url: str,
    parse: Callable[[Path, str], Feed],
    saved: Callable[[str], Feed | None],
) -> list[tuple[Feed, list[str]]]:
    """Each download, oldest first, with the dates for which it came too late.

    `parse` loads a file with its hash, and `saved` gives a feed that has been loaded before.
    """
    path = dataset.resolve(url)
    folder = f"_gtfs_downloads/{fingerprint(dataset.inputs.series(url))[:16]}"
    with database.transaction():
        lock(database, "gtfs", dataset.name)
        index = f"{folder}/downloads.json"
        downloads = [Download(**entry) for entry in lake.read_json(index)] if lake.exists(index) else []
        feeds = []
        for download in downloads:
            if (feed := saved(download.sha256)) is None:
                with (
                    tempfile.TemporaryDirectory() as scratch,
                    lake.filesystem.open_input_file(lake.locate(f"{folder}/{download.sha256}")) as kept,
                ):
                    (copy := Path(scratch, download.name)).write_bytes(kept.read())
                    feed = parse(copy, download.sha256)
            feeds.append(feed)
        sha256 = feed_sha256(path)
        if not downloads or downloads[-1].sha256 != sha256:
            feed = saved(sha256) or parse(path, sha256)
            with lake.creating(f"{folder}/{sha256}") as stream:
                stream.write(path.read_bytes())
            downloads.append(
                Download(sha256, path.name, [str(day) for day in _too_late(dataset, database, feed, feeds)])
            )
            feeds.append(feed)
            lake.write_json(index, [asdict(download) for download in downloads])
    return [(feed, download.too_late) for feed, download in zip(feeds, downloads, strict=True)]


def _too_late(dataset: Settings, database: Connection, feed: Feed, earlier: list[Feed]) -> list[date]:
    """Past dates that have been published. Also all others, unless the feed says that it took over on a later date."""
    today = datetime.now(ZoneInfo(dataset.zone)).date()
    if not earlier:
        return []
    if feed.first_date <= earlier[-1].first_date:
        return [day for day in dates_between(earlier[-1].first_date, min(today, feed.last_date)) if day < today]
    query = "SELECT date FROM published_days WHERE dataset = %s AND date >= %s AND date < %s ORDER BY 1"
    return [day for (day,) in database.execute(query, [dataset.name, feed.first_date, today])]
