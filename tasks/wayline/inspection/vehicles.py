"""Whether the objects of a file of points are vehicles, all of whose movement is by road."""

import re

from wayline.inspection.draft import Draft

_OF_VEHICLES = re.compile(
    r"(?i)taxi|cab(?![a-z])|vehic|truck|lorry|fahrzeug|plate|(?<![a-z])(car|van|bus|vid)(?![a-z])"
)


def set_fleet(id_column: str, draft: Draft) -> None:
    if _OF_VEHICLES.search(id_column):
        draft.guess("fleet", True, f"the column {id_column} names vehicles, so even a crawl is matched to the roads")
    else:
        draft.offer("fleet", True, "If the objects are vehicles, so that even a crawl is matched to the roads.")
