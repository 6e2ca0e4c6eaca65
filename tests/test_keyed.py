"""The keyed pass from the lake's files, with and without a shuffle, against a plain reference."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from wayline import keys
from wayline.keyed.passes import reduce_files
from wayline.lake.files import Lake
from wayline.pipeline.raw_rows import RawRows
from wayline.runs.run import Run
from wayline.tables.contract import Table

DAYS = [date(2026, 1, 1) + timedelta(number) for number in range(8)]
COLUMNS = ["row", "vehicle_id", "time", "stray", "of_other_date", "days_after"]
SEEN = Table(name="seen", description="", columns={}, working=COLUMNS)
HOUR_US = 3_600_000_000


@pytest.mark.parametrize("file_of", ["day", "vehicle"])
@pytest.mark.parametrize("partition_rows", [10_000, 700, 120])
def test_each_date_gets_its_rows_and_its_neighbours_with_each_key_whole(
    spark, database, tmp_path, file_of, partition_rows
):
    chance, lake = np.random.default_rng(1), Lake(str(tmp_path), "lake")
    rows = pd.DataFrame({"day": chance.integers(8, size=2400), "vehicle": chance.integers(3, size=2400)})
    rows["us"] = (24 * rows.day + chance.integers(27, size=len(rows))) * HOUR_US
    rows["vehicle_id"] = chance.choice([None, *"abcdefgh"], len(rows))
    rows = rows.assign(row=rows.index, date=[DAYS[day] for day in rows.day], stray=rows.index % 50 == 0)
    raw = {day: [] for day in DAYS}
    for name, own in rows.sort_values("day").groupby(file_of):
        table = pa.Table.from_pandas(own).append_column("time", keys.instants(own.us.to_numpy()))
        with lake.creating(f"{name}.parquet") as stream:
            pq.write_table(table.select(["row", "vehicle_id", "time", "stray", "date"]), stream, 100)
        for day, part in own.groupby("date"):
            raw[day].append({"path": f"{name}.parquet", "rows": len(part), "times": [part.us.min(), part.us.max()]})
    days = [day for day in DAYS[1:] if day != DAYS[4]]
    spans = {day: (24 * DAYS.index(day) * HOUR_US, (24 * DAYS.index(day) + 26) * HOUR_US) for day in days}

    run, source = (
        Run(tmp_path.name, "clean", None, None, lake, database, {"seen": SEEN}),
        RawRows(lake, ["vehicle_id"], spans),
    )
    counts = {day: int((rows.date == day).sum()) for day in days}
    reduce_files(run, source, source.pieces(raw, days), counts, lambda _, own: {"seen": own}, partition_rows)

    for day in days:
        wanted = rows[(rows.date == day) | (rows.us.between(*spans[day]) & ~rows.stray)]
        seen = run.table("seen", day).to_pandas().sort_values("row")
        assert seen.row.tolist() == wanted.row.tolist()
        assert seen.days_after.tolist() == (wanted.day - DAYS.index(day)).tolist()
        assert seen.of_other_date.tolist() == (wanted.date != day).tolist()
        vehicles = [set(lake.read(part)["vehicle_id"].to_pylist()) for part in run.parts("seen", [day])]
        assert sum(map(len, vehicles)) == 9
        assert (len(vehicles) > 1) == (partition_rows < counts[day])
