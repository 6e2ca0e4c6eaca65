"""Vectorised converters from any Arrow column to one kind of value.

Each takes an Array or a ChunkedArray of any type and returns an Array of the same length.
Spellings are standardised where the meaning is certain; every other value becomes null.
"""

from wayline.reading.values.dates import parse_clocks, parse_dates
from wayline.reading.values.instants import parse_instants
from wayline.reading.values.numbers import parse_integers, parse_numbers
from wayline.reading.values.text import as_text, is_missing, parse_flags, parse_ids, parse_text

__all__ = [
    "as_text",
    "is_missing",
    "parse_clocks",
    "parse_dates",
    "parse_flags",
    "parse_ids",
    "parse_instants",
    "parse_integers",
    "parse_numbers",
    "parse_text",
]
