"""Keyed pseudonyms. Whoever has the key can work out an id's pseudonym, and nobody else can."""

import hmac
import os
from functools import partial

import pyarrow as pa

from wayline import keys
from wayline.errors import SettingsError
from wayline.machine.addresses import PSEUDONYM_KEY as KEY

SHORTEST_KEY, LENGTH = 16, 20


def checked_key(key: str | None = None) -> bytes:
    """By default that of the variable."""
    if len(key := key or os.environ.get(KEY, "")) < SHORTEST_KEY:
        raise SettingsError(
            f"pseudonyms need a secret key of {SHORTEST_KEY} or more characters in {KEY}. Make one with "
            "`openssl rand -hex 32`, keep it, and set it before `wayline up`."
        )
    return key.encode()


def pseudonym(key: bytes, name: str) -> str:
    """In letters, so that no spreadsheet takes it for a number."""
    return hmac.digest(key, name.encode(), "sha256").hex()[:LENGTH].translate(str.maketrans("0123456789", "ghjkmnpqrs"))


def with_device_numbers(key: bytes, rows: pa.Table) -> pa.Table:
    """A number that is the same in every file tells devices apart as well as their ids do."""
    if "device" not in rows.column_names:
        return rows
    rank, names = keys.ranks(rows["device"])
    numbers = [int.from_bytes(hmac.digest(key, f"device {name}".encode(), "sha256")[:3]) for name in names.to_pylist()]
    return keys.with_columns(rows, device=keys.labels(rank, pa.array(numbers, pa.int32())))


def with_pseudonyms(key: bytes, rows: pa.Table) -> pa.Table:
    rank, names = keys.ranks(rows["object_id"])
    hidden = keys.labels(rank, pa.array(map(partial(pseudonym, key), names.to_pylist()), pa.string()))
    return rows.set_column(rows.column_names.index("object_id"), "object_id", hidden)
