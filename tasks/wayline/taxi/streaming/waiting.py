"""The live requests that have no taxi yet, in the order in which they get the dispatcher's time."""

import heapq
from collections import deque
from collections.abc import Iterable

from wayline.taxi.dispatch import Request


class Waiting:
    """Those never tried come first, oldest first. The others take turns in the time that is left.

    No operation looks at all of them, since an overloaded fleet can have 100,000.
    """

    def __init__(self) -> None:
        self.requests: dict[str, Request] = {}
        self._by_age: list[tuple[float, str]] = []
        self._untried: list[tuple[float, str]] = []
        self._tried: deque[str] = deque()
        self._turns = 0

    def add(self, requests: Iterable[Request]) -> None:
        for request in requests:
            self.requests[request.id] = request
            for heap in (self._by_age, self._untried):
                heapq.heappush(heap, (request.time_s, request.id))

    def begin_batch(self, oldest_s: float) -> list[Request]:
        """Takes out and returns those that were made before then. Each of the others may have one turn."""
        expired = []
        while self._by_age and self._by_age[0][0] < oldest_s:
            if request := self.requests.pop(heapq.heappop(self._by_age)[1], None):
                expired.append(request)
        self._turns = len(self._tried)
        return expired

    def next(self, count: int) -> list[Request]:
        """They stay waiting until they are `settled`."""
        found: list[Request] = []
        while len(found) < count and (self._untried or self._turns):
            if self._untried:
                name = heapq.heappop(self._untried)[1]
            else:
                name, self._turns = self._tried.popleft(), self._turns - 1
            if name in self.requests:
                found.append(self.requests[name])
                self._tried.append(name)
        return found

    def settled(self, requests: Iterable[Request]) -> None:
        for request in requests:
            del self.requests[request.id]
