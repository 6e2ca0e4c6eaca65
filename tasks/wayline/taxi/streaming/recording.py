"""Historic trips as a replay takes them, and the moments at which it sends them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline.errors import InputError
from wayline.geodesy import Floats
from wayline.live.feeds import Playback
from wayline.pipeline.raw import read_options
from wayline.reading.source import SourceOrder, read_file
from wayline.taxi.cleaning.rules import MAX_PARTY
from wayline.taxi.ingest.layout import FIELDS, with_request_time
from wayline.taxi.settings import Settings

PICKUP, DROPOFF = ["pickup_lon", "pickup_lat"], ["dropoff_lon", "dropoff_lat"]
LONGEST_SILENCE_S = 600.0
"""A longer gap in a recording, such as the years after a stray date, is cut to this."""


def recorded_trips(dataset: Settings, playback: Playback) -> tuple[pd.DataFrame, int]:
    """The trips in the order of their requests, and the number of rows that lack a time or coordinates."""
    source = dataset.source.model_copy(update={"path": playback.path or dataset.source.path})
    files, options, pieces, skipped = dataset.inputs.source_files(source), read_options(dataset), [], 0
    order, period = SourceOrder(files, FIELDS, options), playback.period
    for name, file in files:
        for chunk in read_file(file, FIELDS, options, name=name, among=order):
            rows = with_request_time(pa.table(chunk.batch))
            rows = rows.select(["request_time", "pickup_time", "dropoff_time", *PICKUP, *DROPOFF, "passengers"])
            trips = rows.to_pandas().dropna(subset=["request_time", *PICKUP, *DROPOFF])
            skipped += len(rows) - len(trips)
            if period:
                trips = trips[trips["request_time"].dt.tz_convert(dataset.zone).dt.date.between(*period)]
            pieces.append(trips)
    if not sum(map(len, pieces)):
        dates = f" from {period[0]} to {period[1]}" if period else ""
        raise InputError(f"the recording has no trip{dates} with a time and coordinates. Zone ids cannot be replayed.")
    trips = pd.concat(pieces).sort_values("request_time", kind="stable", ignore_index=True)
    party = trips["passengers"].where(trips["passengers"].between(1, MAX_PARTY), 1)
    return trips.assign(passengers=party.astype(np.int64)), skipped


def due_times(trips: pd.DataFrame, playback: Playback) -> Floats:
    """Seconds from the start of the replay. With neither a rate nor a speed, the pace is the recorded one."""
    if playback.rate:
        return np.arange(len(trips)) / playback.rate
    gaps_s = trips["request_time"].diff().dt.total_seconds().fillna(0).to_numpy()
    return np.cumsum(np.minimum(gaps_s, LONGEST_SILENCE_S)) / (playback.speed or 1)
