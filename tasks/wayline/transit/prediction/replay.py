"""Replays a date: its pings go through the predictor in order, which predicts at regular moments."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.cleaning import KEPT, Reason, row_faults, survivors
from wayline.geodesy import Floats
from wayline.transit.cleaning.pings import PREFERENCE, TIE_BREAK
from wayline.transit.prediction.follower import Follower
from wayline.transit.prediction.forecaster import Forecaster
from wayline.transit.prediction.runs import Records


def fixes_of(rows: pa.Table, follower: Follower) -> pa.Table:
    """From the raw rows of whole vehicles, in order of time and vehicle.

    It takes the pings that the collector would have stored. Cleaning judges a ping by later ones, and is no use here.
    """
    sound = np.flatnonzero(row_faults(rows, "vehicle_id", Reason.MISSING_VEHICLE) == KEPT)
    key = keys.integers(rows["time"]), keys.ranks(rows["vehicle_id"])[0]
    return follower.take(rows.take(survivors(rows, sound, key, (*PREFERENCE, *TIE_BREAK))).combine_chunks())


def in_order(parts: Sequence[Iterable[pa.RecordBatch]]) -> Iterator[pa.Table]:
    """Merge streams of fixes that are each in order. All fixes of one instant come in one table."""
    streams = [iter(part) for part in parts]
    held, until_s = list[pa.RecordBatch](), np.full(len(streams), -np.inf)
    while (until_s < np.inf).any():
        behind = int(until_s.argmin())
        if (batch := next(streams[behind], None)) is not None:
            held.append(batch)
        until_s[behind] = np.inf if batch is None else batch["time_s"][-1].as_py()
        if held and until_s.min() > -np.inf:
            fixes = pa.Table.from_batches(held)
            is_whole = keys.floats(fixes["time_s"]) < until_s.min()
            held = fixes.filter(~is_whole).to_batches()
            if is_whole.any():
                yield fixes.filter(is_whole).sort_by([("time_s", "ascending"), ("vehicle_id", "ascending")])


def replayed(
    forecaster: Forecaster, fixes: Iterable[pa.Table], moments_s: Floats, horizon_s: float
) -> Iterator[Records]:
    """The predictions at these seconds of the date. `fixes` are `in_order`."""
    for own in fixes:
        now_s, moments_s = np.split(moments_s, [np.searchsorted(moments_s, own["time_s"][-1].as_py(), side="right")])
        yield from forecaster.take(own, now_s, horizon_s)
    yield from forecaster.take(None, moments_s, horizon_s)


def moments_between(first_s: float, last_s: float, origin_s: int, every_s: int) -> Floats:
    """The seconds of a date at which the epoch's are a multiple of `every_s`."""
    return np.arange(np.ceil((origin_s + first_s) / every_s), (origin_s + last_s) // every_s + 1) * every_s - origin_s
