from datetime import date

import pyarrow as pa
import pytest

from wayline.database.catalog import describe
from wayline.database.connection import connect
from wayline.database.days import DayWriter, prepare_partition
from wayline.database.migrations import migrate

DAY = date(2026, 1, 5)
DATASET = "o'clock; --"


@pytest.fixture
def connections(empty_database):
    with connect(empty_database) as writer, connect(empty_database) as reader:
        migrate(writer)
        writer.execute(
            "CREATE TABLE marks (dataset text, date date, run_id text, n int, note text,"
            " PRIMARY KEY (dataset, date, n)) PARTITION BY LIST (dataset); CREATE INDEX ON marks (note)"
        )
        prepare_partition(writer, describe(writer, "marks"), DATASET)
        reader.execute("SET lock_timeout = '5s'")
        yield writer, reader


def write(connection, numbers):
    writer = DayWriter(connection, DATASET, "run")
    writer.replace(
        describe(connection, "marks"), DAY, [pa.record_batch({"n": numbers, "note": ["a\0b"] * len(numbers)})]
    )
    writer.attach()


def numbers(connection):
    return [n for (n,) in connection.execute("SELECT n FROM marks ORDER BY n")]


def test_a_reader_is_never_blocked_and_sees_the_old_day_or_the_new(connections):
    writer, reader = connections
    for old, new in (([], [1, 2]), ([1, 2], [3])):
        with reader.transaction():
            reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            with writer.transaction():
                write(writer, new)
                assert numbers(reader) == old
            assert numbers(reader) == old
        assert numbers(reader) == new
    assert reader.execute("SELECT count(*) FROM pg_indexes WHERE tablename LIKE 'marks%20260105'").fetchone() == (2,)


def test_a_failed_load_leaves_the_day_whole(connections):
    writer, reader = connections
    with writer.transaction():
        write(writer, [1, 2])
    with pytest.raises(Exception, match="duplicate key"), writer.transaction():
        write(writer, [5, 5])
    assert numbers(reader) == [1, 2]
