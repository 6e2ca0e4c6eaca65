"""Matches a file's column names to the fields that a dataset wants."""

import difflib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from wayline.errors import InputError, SettingsError
from wayline.reading.fields import ID_FIELDS, Field, Kind, ReadOptions

PAIR_NAMES = (
    *("latlon", "latlng", "latlong", "latitudelongitude", "lonlat", "lnglat", "longlat", "longitudelatitude"),
    *("coordinates", "coords", "position", "location", "point", "geo", "gps", "wkt", "geometry", "geom"),
)
"""Of a column that holds both coordinates."""


@dataclass(frozen=True)
class Binding:
    """Where one field's values are, as column positions.

    `twins` have the same name as `column`, so they must hold the same values.
    `date` completes `column` if that turns out to hold times of day.
    """

    column: int
    fallbacks: tuple[int, ...] = ()
    twins: tuple[int, ...] = ()
    date: int | None = None


@dataclass(frozen=True)
class Matching:
    """A file's column names, the binding of each field found, and where the kept and the filter's columns are."""

    names: tuple[str, ...]
    bindings: dict[str, Binding]
    kept: tuple[int, ...]
    tested: tuple[int, ...]

    @property
    def needed(self) -> list[int]:
        """The positions that have to be read."""
        bound = (at for b in self.bindings.values() for at in (b.column, *b.fallbacks, *b.twins, b.date))
        return sorted({at for at in (*bound, *self.kept, *self.tested) if at is not None})


@lru_cache(maxsize=4096)
def simplify(name: str) -> str:
    """A name without its case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def header_score(names: Sequence[str], fields: Sequence[Field], options: ReadOptions) -> tuple[int, int]:
    """How much a line looks like the header: the required fields it names, then all that it names."""
    present, named = {simplify(name) for name in names}, options.named_columns
    found = [
        field
        for field in fields
        if any(simplify(name) in present for name in (named.get(field.name), *_known_as(field)) if name)
    ]
    return sum(field.required for field in found), len(found)


def match_columns(names: Sequence[str], fields: Sequence[Field], options: ReadOptions, label: str) -> Matching:
    """Bind each field to a column, or say what the file called `label` lacks."""
    field_names = [field.name for field in fields]
    for name in options.columns:
        if name not in field_names:
            raise SettingsError(
                f"source.columns has {name!r}, which is not a field of this kind of dataset."
                f"{_suggestion(name, field_names)} The fields are {', '.join(field_names)}."
            )
    positions: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        positions.setdefault(simplify(name), []).append(at)

    def named_by(setting: str, name: str) -> list[int]:
        found = [at for at, other in enumerate(names) if other == name] or positions.get(simplify(name))
        if not found:
            raise InputError(
                f"{label}: {setting} names the column {name!r}, which the file lacks.{_suggestion(name, names)} "
                f"Its columns are {_listed(names)}."
            )
        return found

    chosen = {field: named_by(f"source.columns.{field}", name) for field, name in options.columns.items()}
    if options.polyline:
        chosen |= dict.fromkeys(("lon", "lat"), named_by("source.polyline.column", options.polyline.column))
    taken = {found[0] for found in chosen.values()}

    def free(candidates: Sequence[str]) -> list[list[int]]:
        groups = ([at for at in positions.get(simplify(name), ()) if at not in taken] for name in candidates)
        return [found for found in groups if found]

    bindings = {}
    for field in fields:
        vouched = [alias for alias, witness in field.aliases_beside if simplify(witness) in positions]
        spares = (*vouched, *field.fallbacks) if field.fallbacks else ()
        own = [name for name in _known_as(field) if name not in field.fallbacks]
        found = chosen.get(field.name) or next(iter(free([*own, *vouched, *field.fallbacks])), None)
        if found is None and field.kind is Kind.ID:  # An id that a setting gives to another field is still this one's.
            given = (chosen[other.name] for other in fields if other.kind is Kind.ID and other.name in chosen)
            found = next((at for at in given if simplify(names[at[0]]) in map(simplify, _known_as(field))), None)
        if found is None:
            continue
        taken.update(found)
        name = simplify(names[found[0]])
        usual = name in map(simplify, (*_known_as(field), *vouched))
        dates = free([name.replace("time", "date"), "date", "datum", "fecha"]) if field.kind is Kind.INSTANT else []
        bindings[field.name] = Binding(
            column=found[0],
            fallbacks=tuple(dict.fromkeys(at[0] for at in free(spares))) if usual else (),
            twins=tuple(found[1:]),
            date=dates[0][0] if dates else None,
        )

    if {"lat", "lon"} <= set(field_names) - bindings.keys() and (pair := free(PAIR_NAMES)):
        bindings["lat"] = bindings["lon"] = Binding(pair[0][0])
    for field in fields:
        if field.name not in bindings and field.stand_in in bindings:
            bindings[field.name] = bindings[field.stand_in]
    missing = [field.name for field in fields if field.required and field.name not in bindings]
    if missing:
        example = ", ".join(f"{name}: <column>" for name in missing)
        by_path = " If only the path has the id, set source.id_from_path." * any(n in ID_FIELDS for n in missing)
        projected = " For x and y that are not degrees, set source.crs." * ("lon" in missing and not options.crs)
        raise InputError(
            f"{label}: no column was recognised as {', '.join(missing)}. Its columns are {_listed(names)}. "
            f"Say which to use with source.columns: {{{example}}}, or add a header line if there is none."
            f"{by_path}{projected}"
        )
    kept = tuple(named_by("source.keep_columns", name)[0] for name in options.keep_columns)
    return Matching(tuple(names), bindings, kept, tuple(named_by("source.where", name)[0] for name in options.where))


def _known_as(field: Field) -> tuple[str, ...]:
    own = () if field.name in field.aliases else (field.name,)
    return (*own, *field.aliases, *field.fallbacks)


def _suggestion(name: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def _listed(names: Sequence[str], most: int = 60) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
