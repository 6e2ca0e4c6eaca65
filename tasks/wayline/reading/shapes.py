"""A sort of table that a dataset may start from, and whether a file's columns fit it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from wayline.reading.columns import match_columns
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.projection import with_axes


@dataclass(frozen=True)
class Shape:
    """Each of `places` is a longitude, a latitude, and a zone that may stand in for them."""

    kind: str
    rows: str
    fields: Sequence[Field]
    time: str
    places: Sequence[tuple[str, str, str | None]] = (("lon", "lat", None),)

    def bound(self, columns: Collection[str], axes: bool = False) -> dict[str, str]:
        """The column that each field gets by its name alone. With `axes`, names such as x and y count too."""
        optional = [replace(field, required=False) for field in self.fields]
        optional = with_axes(optional, first=False) if axes else optional
        matching = match_columns(list(columns), optional, ReadOptions("UTC"), "")
        return {name: matching.names[binding.column] for name, binding in matching.bindings.items()}

    def lacking(self, bound: Mapping[str, str]) -> list[Field]:
        needed = {name for lon, lat, zone in self.places if zone not in bound for name in (lon, lat)}
        return [field for field in self.fields if (field.required or field.name in needed) and field.name not in bound]
