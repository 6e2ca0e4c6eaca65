"""The GTFS feeds of one dataset, and which of them hold on a date."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import chain, islice

from wayline.errors import InputError
from wayline.gtfs.combining import combine, number_networks
from wayline.gtfs.feed import Feed


@dataclass(frozen=True)
class Schedule:
    feeds: Sequence[Feed]
    networks: Sequence[int] = ()
    """What `number_networks` gives for the feeds, if that is known already."""
    too_late: Mapping[Feed, Collection[date]] = field(default_factory=dict)
    """Dates for which a version came too late. It holds on them only where no other version has trips."""
    _combined: dict[tuple[Feed, ...], Feed] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def _versions(self) -> list[list[Feed]]:
        numbered = list(zip(self.networks or number_networks(self.feeds), self.feeds, strict=True))
        return [[feed for own, feed in numbered if own == number] for number in sorted(dict(numbered))]

    def feeds_on(self, day: date) -> tuple[Feed, ...]:
        """One version of each network that covers the day.

        A version with trips on that day beats one without. Then the one that starts latest wins, and in a tie the
        later in the list.
        """
        chosen: list[Feed] = []
        for versions in self._versions:
            covering = [feed for feed in reversed(versions) if feed.covers(day)]
            covering.sort(key=lambda feed: (day not in self.too_late.get(feed, ()), feed.first_date), reverse=True)
            chosen += islice(chain((feed for feed in covering if feed.has_trips_on(day)), covering), 1)
        return tuple(chosen)

    def feed_on(self, day: date) -> Feed | None:
        """The day's feeds as one."""
        feeds = self.feeds_on(day)
        if feeds and feeds not in self._combined:
            self._combined[feeds] = combine(feeds)
        return self._combined.get(feeds)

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
