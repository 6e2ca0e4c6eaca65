"""The tasks that need nothing of a kind."""

from typing import TYPE_CHECKING

from wayline.kinds import Deferred, Publish, Step

if TYPE_CHECKING:
    from wayline.pipeline import changes, publish
else:
    changes, publish = (Deferred(f"{__package__}.{name}") for name in ("changes", "publish"))

SKIP_UNCHANGED = Step(changes.skip_unchanged)
PUBLISH = Publish(publish.publish)
