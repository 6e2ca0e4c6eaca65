"""Writes protobuf messages, and their JSON, from Arrow structs whose fields have the messages' names.

A large fleet's feed has half a million messages, which the protobuf library would take seconds to fill one by one.
"""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.descriptor import Descriptor, FieldDescriptor

from wayline import keys
from wayline.geodesy import Flags, Ints
from wayline.machine.compiled import compiled

VARINT, DELIMITED, FIXED = 0, 2, 5


def struct(present: Any = None, **fields: Any) -> pa.StructArray:
    """A message for each row, or for those where `present` is true. A null field is left out."""
    arrays = [own.combine_chunks() if isinstance(own, pa.ChunkedArray) else pa.array(own) for own in fields.values()]
    return pa.StructArray.from_arrays(arrays, list(fields), mask=None if present is None else pa.array(~present))


def repeated(edges: Ints, messages: pa.StructArray) -> pa.ListArray:
    return pa.ListArray.from_arrays(pa.array(edges, pa.int32()), messages)


def to_protobuf(message: pa.StructArray, descriptor: Descriptor) -> bytes:
    """Of a single message."""
    return bytes(_wire(message, descriptor)[0].as_py())


def to_json(message: pa.StructArray, descriptor: Descriptor) -> bytes:
    return bytes(_json(message, descriptor)[0].as_py())


def _fields(rows: pa.StructArray, descriptor: Descriptor, write: Callable[..., pa.Array]) -> list[pa.Array]:
    own = zip(rows.type.names, rows.flatten(), strict=True)
    return [write(values, descriptor.fields_by_name[name]) for name, values in own if values.null_count < len(values)]


def _wire(rows: pa.StructArray, descriptor: Descriptor) -> pa.Array:
    return _joined(_fields(rows, descriptor, _wire_field), len(rows))


def _wire_field(values: pa.Array, field: FieldDescriptor) -> pa.Array:
    if pa.types.is_list(values.type):
        items = _wire_field(values.values, field) if len(values.values) else pa.array([], pa.binary())
        return pc.binary_join(pa.ListArray.from_arrays(values.offsets, items), b"")
    is_set, kind, numbers = keys.flags(values.is_valid()), DELIMITED, None
    if field.message_type:
        content = _wire(values, field.message_type)
    elif field.type == field.TYPE_STRING:
        content = values.cast(pa.binary())
    elif field.type == field.TYPE_FLOAT:
        kind, content = FIXED, values.cast(pa.float32()).view(pa.binary(4)).cast(pa.binary())
    else:
        kind, content, numbers = VARINT, pa.repeat(b"", len(values)), keys.integers(values, 0)
    edges = np.frombuffer(content.buffers()[1], np.int32, len(content) + 1, 4 * content.offset).astype(np.int64)
    data = np.frombuffer(b"" if content.buffers()[2] is None else content.buffers()[2], np.uint8)
    data.flags.writeable = False
    out_edges, out = _tagged(
        field.number << 3 | kind, np.diff(edges) if numbers is None else numbers, is_set, edges, data
    )
    return pa.Array.from_buffers(pa.binary(), len(values), [None, pa.py_buffer(out_edges), pa.py_buffer(out)])


@compiled
def _tagged(tag: int, numbers: Ints, is_set: Flags, edges: Ints, data: Any) -> tuple[Any, Any]:
    """For each row that is set: the tag in one byte, the number as a varint unless it is `FIXED`, and the data."""
    out_edges, out, n = np.zeros(len(numbers) + 1, np.int32), np.empty(11 * len(numbers) + len(data), np.uint8), 0
    for row in range(len(numbers)):
        if is_set[row]:
            out[n], n, number = tag, n + 1, np.uint64(numbers[row])
            while tag & 7 != FIXED:
                more = number >> np.uint64(7)
                out[n], n, number = number & np.uint64(127) | np.uint64(128 * (more > 0)), n + 1, more
                if not more:
                    break
            for at in range(edges[row], edges[row + 1]):
                out[n], n = data[at], n + 1
        out_edges[row + 1] = n
    return out_edges, out[:n]


def _json(rows: pa.StructArray, descriptor: Descriptor) -> pa.Array:
    members = pc.binary_slice(_joined(_fields(rows, descriptor, _json_member), len(rows)), 1, 1 << 30)
    return pc.if_else(rows.is_valid(), pc.binary_join_element_wise(b"{", members, b"}", b""), None)


def _json_member(values: pa.Array, field: FieldDescriptor) -> pa.Array:
    """With a comma in front."""
    if pa.types.is_list(values.type):
        items = pc.binary_join(pa.ListArray.from_arrays(values.offsets, _json(values.values, field.message_type)), b",")
        text = pc.binary_join_element_wise(b"[", items, b"]", b"")
    elif field.message_type:
        text = _json(values, field.message_type)
    elif field.enum_type or field.type == field.TYPE_STRING:
        rank, distinct = keys.ranks(values)
        words = (field.enum_type.values_by_number[own].name if field.enum_type else own for own in distinct.to_pylist())
        text = keys.labels(rank, list(map(json.dumps, words)))
    else:
        text = values.cast(pa.string())
    return pc.binary_join_element_wise(f',"{field.name}":'.encode(), text.cast(pa.binary()), b"")


def _joined(parts: list[pa.Array], rows: int) -> pa.Array:
    return pc.binary_join_element_wise(*parts, b"", null_handling="replace") if parts else pa.repeat(b"", rows)
