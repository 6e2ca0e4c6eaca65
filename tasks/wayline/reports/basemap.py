"""The tile server that a user may set for the background of maps. Without one, a page makes no request."""

import os
import re
from dataclasses import dataclass

from wayline.errors import SettingsError

TILES, CREDIT = "WAYLINE_MAP_TILES", "WAYLINE_MAP_CREDIT"


@dataclass(frozen=True)
class Basemap:
    url: str
    origin: str
    """The one place from which the page may load images."""
    credit: str


def basemap() -> Basemap | None:
    if not (url := os.environ.get(TILES, "").strip()):
        return None
    found = re.match(r"(https?://[\w.-]+(?::\d+)?)/", url)
    if not found or not all(part in url.lower() for part in ("{z}", "{x}", "{y}")):
        raise SettingsError(f"{TILES} must look like https://tiles.example.org/{{z}}/{{x}}/{{y}}.png")
    return Basemap(url, found[1], os.environ.get(CREDIT) or found[1].partition("//")[2])
