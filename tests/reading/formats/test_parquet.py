import gzip
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.reading.files import EXPECTED, chunks, positions, table
from wayline.errors import InputError

LOCAL = pa.array([datetime(2026, 2, 16, 10), datetime(2026, 2, 16, 10, 0, 30)])
UTC = pa.array([1771254000, 1771254030])


def parquet(metadata=None, int96=False, **changes):
    columns = {"vehicle_id": ["Zoë", "007"], "time": UTC, "lat": [38.9001, 38.95], "lon": [-77.03, -77.125], **changes}
    sink = pa.BufferOutputStream()
    rows = pa.table({name: column for name, column in columns.items() if column is not None}, metadata=metadata)
    pq.write_table(rows, sink, use_deprecated_int96_timestamps=int96)
    return sink.getvalue().to_pybytes()


SHAPES = {
    "epochs": parquet(),
    "gzip": gzip.compress(parquet()),
    "naive nanoseconds": parquet(time=LOCAL.cast(pa.timestamp("ns"))),
    "zoned": parquet(time=UTC.cast(pa.timestamp("s", "Asia/Tokyo"))),
    "spark": parquet({"org.apache.spark.version": "3.5.0"}, True, time=UTC.cast(pa.timestamp("s"))),
    "dictionary": parquet(vehicle_id=pa.array(["Zoë", "007"]).dictionary_encode()),
    "binary and large": parquet(vehicle_id=["Zoë".encode(), b"007"], lat=pa.array(["38.9001", "38.95"], "large_utf8")),
    "decimal": parquet(lon=pa.array(["-77.03", "-77.125"]).cast(pa.decimal128(9, 6))),
    "date and time apart": parquet(time=LOCAL.cast(pa.time64("us")), date=LOCAL.cast(pa.date32())),
    "nested": parquet(
        lat=None, vehicle=[{"position": {"latitude": lat}, "cars": [{"n": 1}]} for lat in (38.9001, 38.95)]
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_column_types_do_not_change_the_result(tmp_path, shape):
    assert positions(table(tmp_path / "a.csv", SHAPES[shape])) == EXPECTED


def test_floats_as_ids_and_coordinates(tmp_path):
    rows = table(tmp_path / "a", parquet(vehicle_id=[36.0, 1e12], lat=pa.array([38.5, float("nan")], pa.float32())))
    assert rows["vehicle_id"].to_pylist() == ["36", "1000000000000"]
    assert rows["lat"].to_pylist() == [38.5, None]


def test_empty_records_are_skipped_but_keep_their_number(tmp_path):
    content = parquet(
        vehicle_id=[None, "a", None], time=[None, 1771254000, None], lat=[None] * 3, lon=[None] * 3, x=[None, None, [1]]
    )
    rows = table(tmp_path / "a", content, keep_columns=["x"])
    assert rows["source_row"].to_pylist() == [2, 3]
    assert rows["keep_0"].to_pylist() == [None, "[1]"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (parquet()[:-20], "truncated"),
        (parquet(vehicle_id=[], time=[], lat=[], lon=[]), "no rows"),
        (parquet(vehicle_id=pa.array([b"\xff", b"a"]).view(pa.string())), "damaged"),
    ],
    ids=["truncated", "no rows", "invalid text"],
)
def test_unusable_files_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"day\.parquet.*{message}"):
        chunks(tmp_path / "day.parquet", content)
