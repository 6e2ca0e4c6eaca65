"""The GTFS versions of one dataset, and which of them holds on a date."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from wayline.errors import InputError
from wayline.gtfs.feed import Feed


@dataclass(frozen=True)
class Schedule:
    feeds: Sequence[Feed]

    def feed_on(self, day: date) -> Feed | None:
        """Of the versions that cover the day, return the one that starts latest; in a tie, the later in the list."""
        covering = [feed for feed in self.feeds if feed.covers(day)]
        return max(reversed(covering), key=lambda feed: feed.first_date, default=None)

    def require_feed(self, day: date) -> Feed:
        """Like `feed_on`, but a day that no version covers is an InputError."""
        feed = self.feed_on(day)
        if feed is None:
            ranges = "; ".join(f"{each.name} covers {each.first_date} to {each.last_date}" for each in self.feeds)
            raise InputError(
                f"No GTFS version covers {day}: {ranges or 'none was given'}. "
                "Add the version for that date to `gtfs` in the dataset file."
            )
        return feed
