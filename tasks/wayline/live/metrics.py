"""The collector's Prometheus metrics. Counters start at 0 with each process."""

import math
import time
from collections.abc import Iterable
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from wayline.live.feeds import Receipt

NAMESPACE = "wayline_collect"
LAG_BUCKETS_S = (1, 2, 5, 10, 30, 60, 120, 300, 900, 3600, 86400)


class Metrics:
    def __init__(self, feeds: Iterable[str]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        counter = partial(Counter, namespace=NAMESPACE, registry=registry)
        gauge = partial(Gauge, namespace=NAMESPACE, registry=registry)
        histogram = partial(Histogram, namespace=NAMESPACE, registry=registry)
        self.requests = counter("requests", "Requests, by HTTP status.", ["feed", "status"])
        self.polls = counter("polls", "Polls: fetched, unchanged or failed.", ["feed", "outcome"])
        self.in_flight = gauge("in_flight", "Requests being received or stored.")
        self.database_up = gauge("database_up", "1 if the database answered the latest check.")
        self._rows = counter("rows", "Rows received: stored, duplicates or rejected.", ["feed", "outcome"])
        self._rejects = counter("rejects", "Rows rejected, by reason.", ["feed", "reason"])
        self._storing = histogram("store_seconds", "Time to parse and commit a body.", ["feed"])
        self._lag = histogram("lag_seconds", "From a body's newest row to its commit.", ["feed"], buckets=LAG_BUCKETS_S)
        age = gauge("last_row_age_seconds", "Age of the newest row, by its own time. NaN before the first.", ["feed"])
        self._newest: dict[str, float] = {}
        for feed in feeds:
            age.labels(feed).set_function(partial(self.age_s, feed))
            for outcome in Receipt().counts():
                self._rows.labels(feed, outcome)

    def record(self, feed: str, receipt: Receipt, seconds: float) -> None:
        self._storing.labels(feed).observe(seconds)
        for outcome, rows in receipt.counts().items():
            self._rows.labels(feed, outcome).inc(rows)
        for reason, rows in receipt.rejected.items():
            self._rejects.labels(feed, reason).inc(rows)
        if receipt.newest:
            # A clock that runs ahead must not make a silent feed look fresh.
            now = time.time()
            newest = min(receipt.newest.timestamp(), now)
            self._lag.labels(feed).observe(now - newest)
            self._newest[feed] = max(newest, self._newest.get(feed, newest))

    def age_s(self, feed: str) -> float:
        return time.time() - self._newest.get(feed, math.nan)
