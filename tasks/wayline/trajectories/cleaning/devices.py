"""Of the devices that report under one id, finds those that the person did not carry."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, to_space
from wayline.machine.compiled import compiled

PLACE_M = 500.0
"""The size of the cells that count as different places. A fix with a worse accuracy shows no place."""
TRAVEL_PLACES = 3
"""A device that lies still may seem to be in two."""


def of_other_devices(rows: pa.Table, among: Ints) -> Ints:
    """Those of the rows `among` that are of a device left behind, for each `date` and object.

    The carried device is the one that goes to the most places, and a phone wins by one. Another device is left behind
    if it is a tablet beside a phone, or reports while the carried one does. If it travels before or after that, as
    an old phone does on the day that it is replaced, it keeps those fixes.
    """
    if "device" not in rows.column_names or rows["device"].null_count == len(rows):
        return among[:0]
    device = keys.ranks(rows["device"])[0]
    among = among[device[among] >= 0]
    day, owner, time = keys.integers(rows["date"]), keys.ranks(rows["object_id"])[0], keys.integers(rows["time"])
    among = among[keys.order_by(day[among], owner[among], device[among], time[among])]
    if not len(among):
        return among
    traces = keys.bounds(day[among], owner[among], device[among])
    days = keys.bounds(day[among][traces[:-1]], owner[among][traces[:-1]])
    if len(days) == len(traces):
        return among[:0]
    points = to_space(keys.floats(rows["lon"])[among], keys.floats(rows["lat"])[among])
    is_sharp = np.ones(len(among), bool)
    if "accuracy_m" in rows.column_names:
        is_sharp = ~(keys.floats(rows["accuracy_m"])[among] > PLACE_M)
    is_phone, is_tablet = (np.logical_or.reduceat(_is(rows, form)[among], traces[:-1]) for form in ("phone", "tablet"))
    return among[_left_behind(days, traces, time[among], points, is_sharp, is_phone, is_tablet)]


def _is(rows: pa.Table, form: str) -> Flags:
    if "form_factor" not in rows.column_names:
        return np.zeros(len(rows), bool)
    return keys.flags(pc.equal(pc.utf8_lower(rows["form_factor"]), form))


@compiled
def _places(points: Floats) -> int:
    """The cells that they lie in. The middle of the points is the middle of a cell, so that noise crosses no edge."""
    if not len(points):
        return 0
    cell = np.zeros(len(points), np.int64)
    for axis in range(3):
        values = points[:, axis].copy()
        cell = cell * 100_000 + np.rint((values - np.sort(values)[len(values) // 2]) / PLACE_M).astype(np.int64)
    cell.sort()
    return 1 + int((cell[1:] != cell[:-1]).sum())


@compiled
def _left_behind(
    days: Ints, traces: Ints, time: Ints, points: Floats, is_sharp: Flags, is_phone: Flags, is_tablet: Flags
) -> Flags:
    """A trace is one device's fixes in order of time, and `days` are the edges of each object's traces of a date."""
    left = np.zeros(len(time), np.bool_)
    for day in range(len(days) - 1):
        first, count = days[day], days[day + 1] - days[day]
        if count == 1:
            continue
        merit = np.empty(count)
        for k in range(first, first + count):
            a, b = traces[k], traces[k + 1]
            # The number of fixes, as a fraction, decides only a tie.
            merit[k - first] = _places(points[a:b][is_sharp[a:b]]) + 1.5 * is_phone[k] + 0.4 * (b - a) / len(time)
        order = first + np.argsort(-merit, kind="mergesort")
        for rank in range(1, count):
            a, b = traces[order[rank]], traces[order[rank] + 1]
            is_second = is_tablet[order[rank]] and is_phone[order[0]]
            for better in order[:rank]:
                kept = time[traces[better] : traces[better + 1]][~left[traces[better] : traces[better + 1]]]
                if len(kept) and time[a] <= kept[-1] and kept[0] <= time[b - 1]:
                    is_second = True
                    left[a:b] |= (time[a:b] >= kept[0]) & (time[a:b] <= kept[-1])
            if is_second and _places(points[a:b][is_sharp[a:b] & ~left[a:b]]) < TRAVEL_PLACES:
                left[a:b] = True
    return left
