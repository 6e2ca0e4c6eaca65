"""The collector's limits, its token, and the `poll` section of a source."""

import os
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field, model_serializer, model_validator

from wayline.datasets.values import Positive, Section

TOKEN = "WAYLINE_COLLECT_TOKEN"
READ_TOKEN = "WAYLINE_READ_TOKEN"
PORT = 8750
VARIABLE = re.compile(r"\$\{(\w+)\}")


@dataclass(frozen=True)
class Limits:
    body_mb: float = 16
    """As sent, and after decompression."""
    requests_per_s: float = 200
    """Also the largest burst."""
    in_flight: int = 16
    """Requests being received or stored, so bodies never hold more memory than this many times `body_mb`."""
    wait_s: float = 30
    """For a body to arrive, and again for the database to take it."""

    @property
    def body_bytes(self) -> int:
        return int(self.body_mb * 2**20)


class Poll(Section):
    """`${NAME}` in the address or in a header stands for that environment variable, which only the collector reads."""

    url: str = Field(repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    every_s: Positive = 15.0
    timeout_s: Positive = 10.0

    @model_validator(mode="before")
    @classmethod
    def _from_url_alone(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @model_serializer
    def _left_out(self) -> None:
        """Any part may be a key, and no run needs it. So a run's stored settings have none of it."""

    def check(self) -> None:
        """For the validator of the section that holds this one, whose errors do not repeat the values given."""
        parts = urlsplit(self.url)
        if parts.scheme not in {"http", "https"} or not parts.hostname:
            raise ValueError("poll needs an address that starts http:// or https://")


def given_token(variable: str = TOKEN) -> str | None:
    return os.environ.get(variable, "").strip() or None
