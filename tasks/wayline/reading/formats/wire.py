"""Columns from protobuf's wire format, with no Python call for each message or value.

It takes only bytes that the protobuf library has accepted, and gives the values that the library would.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from numpy.typing import NDArray

from wayline import keys
from wayline.geodesy import Flags, Ints
from wayline.machine.compiled import compiled
from wayline.reading.decoding import decoded

type Bytes = NDArray[np.uint8]

VARINT, FIXED_64, SIZED, GROUP_START, GROUP_END, FIXED_32 = range(6)
_SCALARS: dict[int, tuple[int, type, type]] = {
    FieldDescriptor.TYPE_BOOL: (VARINT, np.bool_, np.bool_),
    FieldDescriptor.TYPE_ENUM: (VARINT, np.int32, np.int32),
    FieldDescriptor.TYPE_INT32: (VARINT, np.int32, np.int32),
    FieldDescriptor.TYPE_UINT32: (VARINT, np.uint32, np.uint32),
    FieldDescriptor.TYPE_INT64: (VARINT, np.int64, np.int64),
    FieldDescriptor.TYPE_UINT64: (VARINT, np.uint64, np.uint64),
    FieldDescriptor.TYPE_FLOAT: (FIXED_32, np.uint32, np.float32),
    FieldDescriptor.TYPE_DOUBLE: (FIXED_64, np.uint64, np.float64),
}
"""For the types that GTFS-Realtime uses: how a value is written, which of its bits count, and what they stand for."""


class Messages:
    """`count` messages of one type. A path names a field of theirs, or one within, as `trip.route_id` does.

    Message `owner[i]` has the bytes `start[i]:stop[i]`. It may have no such span, or several, which are then merged.
    """

    def __init__(self, kind: Descriptor, count: int, data: Bytes, owner: Ints, start: Ints, stop: Ints) -> None:
        self._kind, self.count, self._data = kind, count, data
        self._owner, self._tag, self._value, self._stop = _fields(data, owner, start, stop)
        self._inner: dict[str, Messages] = {}

    @classmethod
    def of(cls, kind: Descriptor, contents: Sequence[bytes]) -> Self:
        edges, data = np.cumsum([0, *map(len, contents)]), np.frombuffer(b"".join(contents), np.uint8)
        return cls(kind, len(contents), data, np.arange(len(contents)), edges[:-1], edges[1:])

    def each(self, path: str) -> tuple["Messages", Ints]:
        """The items of a repeated field, and the message that each is in."""
        parent, field = self._resolve(path)
        found = parent._find(field)
        return parent._within(field, found, len(found), np.arange(len(found))), parent._owner[found]

    def has(self, path: str) -> Flags:
        parent, field = self._resolve(path)
        return np.bincount(parent._owner[parent._find(field)], minlength=self.count) > 0

    def values(self, path: str) -> pa.Array:
        """Null where the field is not set. An enum gives its names."""
        parent, field = self._resolve(path)
        found, last = parent._find(field), np.full(self.count, -1)
        last[parent._owner[found]] = np.arange(len(found))
        if field.type == field.TYPE_STRING:
            given = _texts(self._data, parent._value[found], parent._stop[found])
        else:
            given = _scalars(field, parent._value[found])
        return keys.labels(last, given)

    def _resolve(self, path: str) -> tuple["Messages", FieldDescriptor]:
        name, _, rest = path.partition(".")
        field = self._kind.fields_by_name[name]
        if not rest:
            return self, field
        if name not in self._inner:
            found = self._find(field)
            self._inner[name] = self._within(field, found, self.count, self._owner[found])
        return self._inner[name]._resolve(rest)

    def _within(self, field: FieldDescriptor, found: Ints, count: int, owner: Ints) -> "Messages":
        assert field.message_type
        return Messages(field.message_type, count, self._data, owner, self._value[found], self._stop[found])

    def _find(self, field: FieldDescriptor) -> Ints:
        """A value that is written in another way, or that its enum lacks, is not the field's."""
        written = SIZED if field.type in (field.TYPE_STRING, field.TYPE_MESSAGE) else _SCALARS[field.type][0]
        found = np.flatnonzero(self._tag == field.number << 3 | written)
        if field.enum_type and len(found):
            return found[np.isin(self._value[found].astype(np.int32), list(field.enum_type.values_by_number))]
        return found


def _scalars(field: FieldDescriptor, written: Ints) -> pa.Array:
    _, bits, meaning = _SCALARS[field.type]
    numbers: NDArray[np.generic] = written.astype(bits).view(meaning)
    if field.enum_type:
        known, names = zip(*sorted((own.number, own.name) for own in field.enum_type.values), strict=True)
        return keys.labels(np.searchsorted(known, numbers), names)
    if meaning is np.float32:
        return pa.array(numbers).cast(pa.float64())
    return pa.array(numbers.astype(np.int64) if meaning in (np.int32, np.uint32) else numbers)


def _texts(data: Bytes, start: Ints, stop: Ints) -> pa.Array:
    """Arrow is shown all the bytes as the texts and the gaps between them, in turn."""
    edges = np.append(np.column_stack([start, stop]), len(data))
    spans = pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(data)])
    texts = spans.take(np.arange(0, len(spans), 2))
    try:
        return texts.cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array(map(_text, texts.to_pylist()), pa.string())


def _text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeError:
        return decoded(value)


@compiled
def _fields(data: Bytes, owner: Ints, start: Ints, stop: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """The owner, tag, value and end of each field in the spans. The value of a text or a message is its start."""
    most = 0
    for span in range(len(start)):
        most += (stop[span] - start[span]) // 2
    owners, tags = np.empty(most, np.int64), np.empty(most, np.int64)
    values, ends = np.empty(most, np.int64), np.empty(most, np.int64)
    count = 0
    for span in range(len(start)):
        at, open_groups = start[span], 0
        while at < stop[span]:
            tag, at = _varint(data, at)
            written, value = tag & 7, 0
            if written in (GROUP_START, GROUP_END):
                open_groups += 1 if written == GROUP_START else -1
                continue
            if written in (VARINT, SIZED):
                value, at = _varint(data, at)
                if written == SIZED:
                    value, at = at, at + value
            else:
                for byte in range(4 if written == FIXED_32 else 8):
                    value |= int(data[at] & 0xFF) << 8 * byte
                    at += 1
            if not open_groups:
                owners[count], tags[count], values[count], ends[count] = owner[span], tag, value, at
                count += 1
    return owners[:count], tags[:count], values[:count], ends[:count]


@compiled
def _varint(data: Bytes, at: int) -> tuple[int, int]:
    """The number that starts at a place, and the place after it."""
    value, shift = 0, 0
    while data[at] & 0x80:
        value |= int(data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | int(data[at] & 0x7F) << shift, at + 1
