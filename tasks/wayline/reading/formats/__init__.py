"""File formats. Each is a module with `recognises(head)` and `read(member, fields, options)`.

A format finds its column names, has them matched, and yields the columns as they are in the file.
Conversion is shared. To add a format, write such a module and list it in `_FORMATS`.
"""

from collections.abc import Callable, Iterator, Sequence

from wayline.errors import InputError
from wayline.reading.containers import Member
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats import delimited, json_records, parquet, realtime, timelines, tracks, trip_updates
from wayline.reading.formats.raw import Origin, RawRows

type ReadTogether = Callable[[Sequence[Member], Sequence[Field], ReadOptions], Iterator[tuple[RawRows, list[Origin]]]]

# Delimited text has no signature, so it comes last.
_FORMATS = (
    (parquet.recognises, parquet.read),
    (realtime.recognises, realtime.read),
    (timelines.recognises, timelines.read),
    (json_records.recognises, json_records.read),
    (tracks.recognises_gpx, tracks.read_gpx),
    (tracks.recognises_plt, tracks.read_plt),
    (delimited.recognises, delimited.read),
)


def read_member(member: Member, fields: Sequence[Field], options: ReadOptions) -> Iterator[RawRows]:
    """The member's rows, in whichever format its first bytes show."""
    head = member.head
    if not head:
        raise InputError(f"{member.label} is empty. Fetch it again, or leave it out of source.path.")
    if options.trip_updates and trip_updates.recognises(head):
        return trip_updates.read(member, fields, options)
    for recognises, read in _FORMATS:
        if recognises(head):
            return read(member, fields, options)
    raise InputError(
        f"{member.label} is not CSV, JSON, Parquet, GPX or GTFS-Realtime: it starts with {head[:24]!r}. "
        "Convert it, or leave it out of source.path."
    )


def joint_reader(head: bytes, options: ReadOptions) -> ReadTogether | None:
    """For a format that can read many members at once."""
    if options.trip_updates and trip_updates.recognises(head):
        return trip_updates.read_together
    return realtime.read_together if realtime.recognises(head) else None
