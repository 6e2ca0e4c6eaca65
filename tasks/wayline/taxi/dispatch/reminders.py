"""Things that hold for a while."""

from collections import deque


class Reminders[T](set[T]):
    """A set whose items run out in the order in which they came, so forgetting costs nothing for those that stay."""

    def __init__(self) -> None:
        super().__init__()
        self._ends: deque[tuple[float, T]] = deque()

    def hold(self, item: T, until_s: float) -> None:
        self.add(item)
        self._ends.append((until_s, item))

    def forget(self, now_s: float) -> None:
        while self._ends and self._ends[0][0] <= now_s:
            self.discard(self._ends.popleft()[1])
