"""Takes apart dates and times as people and programs write them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.reading.values.arrays import digits, group, mask, only
from wayline.reading.values.day_order import YEAR_LAST, DayOrder

SECOND = 1_000_000
DAY = 86_400 * SECOND

_MONTHS = pa.array(["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"])
_MONTH = (
    "(?P<month>JAN(?:UARY)?|FEB(?:RUARY)?|MAR(?:CH)?|APR(?:IL)?|MAY|JUNE?|JULY?|AUG(?:UST)?|SEP(?:T|TEMBER)?"
    r"|OCT(?:OBER)?|NOV(?:EMBER)?|DEC(?:EMBER)?)\.?"
)
_WEEKDAY = r"(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? )?"
_DAY = r"(?P<day>\d{1,2})(?:ST|ND|RD|TH)?"
_REST = r"(?:(?:,? (?:AT |- )?|[-T_:])(?P<rest>\d.*))?"
_DATE_FORMS = (
    r"(?P<year>\d{4})[-/.:](?P<month>\d{1,2})[-/.:](?P<day>\d{1,2})" + _REST,
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?:[-T_ ]?(?P<rest>\d\d[:\d]\d.*))?",
    YEAR_LAST + _REST,
    rf"{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?(?P<year>\d{{4}}|\d\d){_REST}",
    rf"{_MONTH}[-/ ]{_DAY},?[-/ ](?P<year>\d{{4}}){_REST}",
    rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}{_REST}",
    rf"{_MONTH} {_DAY} (?P<rest>\d.*) (?P<year>\d{{4}})",
)
_TIME = (
    r"^(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    r"(?: ?(?P<half>[AP])\.?M\.?)?"
    r"(?: ?(?:(?:UTC|GMT)?(?P<sign>[-+])(?P<hours>\d{1,2})(?::?(?P<minutes>[0-5]\d))?"
    r"(?: ?\[.*\]| \(.*\)| [A-Z]{3,5})?|(?P<zone>Z|[A-Z]{3,5})(?:\[UTC\])?))?$"
)


@dataclass(frozen=True)
class WrittenDates:
    """Days since 1970 where `valid`, and whatever was written after each date."""

    days: np.ndarray
    valid: np.ndarray
    rest: pa.Array


@dataclass(frozen=True)
class WrittenTimes:
    """Microseconds since midnight where `valid`, the offset where one is written, and any zone abbreviation."""

    micros: np.ndarray
    valid: np.ndarray
    offset: np.ndarray
    has_offset: np.ndarray
    abbreviation: pa.Array


def standardise(text: pa.Array) -> pa.Array:
    """Capitals and single spaces, as the forms here expect."""
    return pc.replace_substring_regex(pc.ascii_upper(text), r"[\s\p{Zs}]{2,}|[\t\x{a0}\x{202f}]", " ")


def split_dates(text: pa.Array, order: DayOrder) -> WrittenDates:
    """Read the date in each trimmed string. Each form sees only what the earlier ones left."""
    year, month, day = np.zeros((3, len(text)), np.int64)
    rest = pa.nulls(len(text), pa.string())
    left, standard = np.arange(len(text)), standardise(text)
    for form in _DATE_FORMS:
        if not len(left):
            break
        found = pc.extract_regex(standard.take(left), f"^{_WEEKDAY}{form}$")
        hit = mask(found.is_valid())
        if not hit.any():
            continue
        found, rows, left = found.filter(hit), left[hit], left[~hit]
        years = digits(group(found, "year"))
        short = mask(pc.equal(pc.utf8_length(group(found, "year")), 2))
        year[rows] = np.where(short, years + np.where(years < 69, 2000, 1900), years)
        if form.startswith(YEAR_LAST):
            first, second = digits(group(found, "first")), digits(group(found, "second"))
            day[rows], month[rows] = (first, second) if order.day_first(text.take(rows)) else (second, first)
        else:
            day[rows], month[rows] = digits(group(found, "day")), _month_numbers(group(found, "month"), form)
        chosen = np.zeros(len(text), bool)
        chosen[rows] = True
        rest = pc.replace_with_mask(rest, pa.array(chosen), group(found, "rest"))

    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return WrittenDates(days.astype(np.int64), valid, rest)


def _month_numbers(months: pa.Array, form: str) -> np.ndarray:
    if _MONTH in form:
        return pc.index_in(pc.utf8_slice_codeunits(months, 0, 3), _MONTHS).to_numpy() + 1
    return digits(months)


def split_times(text: pa.Array) -> WrittenTimes:
    """Read standardised times of day. 24:00:00 is the end of the day, and a leap second the start of the next."""
    text = pc.replace_substring_regex(text, r"^(\d\d)(?:-(\d\d)-|(\d\d))(\d\d)($|[-+.,Z ])", r"\1:\2\3:\4\5")
    text = pc.replace_substring_regex(text, r"^(\d\d)(\d\d)($|[-+Z ])", r"\1:\2\3")
    found = pc.extract_regex(text, _TIME)
    hour, minute, second = (digits(group(found, name)) for name in ("hour", "minute", "second"))
    hour, hour_fits = on_24_hours(hour, group(found, "half"))
    fraction = digits(pc.utf8_rpad(group(found, "fraction"), 6, "0"))
    micros = (hour * 3600 + minute * 60 + second) * SECOND + fraction

    sign, zone = group(found, "sign"), group(found, "zone")
    offset = (digits(group(found, "hours")) * 3600 + digits(group(found, "minutes")) * 60) * SECOND
    utc = pc.is_in(zone, pa.array(["Z", "UTC", "GMT"]))
    return WrittenTimes(
        micros=micros,
        valid=mask(found.is_valid()) & hour_fits & (minute < 60) & (second <= 60) & (micros <= DAY) & (offset < DAY),
        offset=np.where(mask(pc.equal(sign, "-")), -offset, offset),
        has_offset=mask(sign.is_valid()) | mask(utc),
        abbreviation=only(zone, pc.invert(utc)),
    )


def on_24_hours(hour: np.ndarray, half: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Apply `A` or `P` (null for neither) to hours, and say which hours can bear it."""
    morning, afternoon = mask(pc.equal(half, "A")), mask(pc.equal(half, "P"))
    fits = ~(morning & (hour > 12)) & ~(afternoon & ((hour == 0) | (hour > 23)))
    return np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour), fits
