from datetime import date

import pyarrow as pa
import pytest

from wayline.datasets.settings import Dataset
from wayline.lake.files import Lake
from wayline.pipeline.raw import Layout, parse_file
from wayline.taxi.cleaning.rules import CleanKernel
from wayline.taxi.ingest.layout import FIELDS, with_request_time

NO_ZONES = pa.schema({"zone": "string", "lon": "double", "lat": "double"}).empty_table()


@pytest.mark.parametrize(("column", "parties"), [("passenger_count", [1, 1, 2, 6]), ("other", [1, 1, 1, 1])])
def test_a_passenger_count_that_is_absent_null_or_zero_is_one(tmp_path, column, parties):
    lines = "".join(f"2024-10-01 10:00,1,1,2,2,{count}\n" for count in ("", "0", "2.0", "6"))
    (tmp_path / "a.csv").write_text(f"pickup_time,pickup_lat,pickup_lon,dropoff_lat,dropoff_lon,{column}\n{lines}")
    dataset, lake = Dataset(name="d", kind="taxi", timezone="UTC", source="a.csv"), Lake(str(tmp_path), "lake")
    layout = Layout(FIELDS, "request_time", ("pickup_lon", "pickup_lat"), prepare=with_request_time)
    parse_file(lake, "raw.parquet", "a.csv", tmp_path / "a.csv", dataset, layout)
    rows = lake.read("raw.parquet").append_column("of_other_date", pa.repeat(False, 4))
    assert CleanKernel(NO_ZONES, {})(date(2024, 10, 1), rows)["clean_trips"]["passengers"].to_pylist() == parties
