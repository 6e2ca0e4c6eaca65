"""The keyed pass on Spark, against the plain reference."""

import numpy as np
import pytest

from tests.transit.generated import DAY, generated_trips
from tests.transit.in_memory import drives_of, run_day
from tests.transit.reference import assert_same_context, in_trips, reference_pings
from wayline.keyed.passes import pieces_of, reduce_files
from wayline.kinds import kind_named
from wayline.lake.files import Lake
from wayline.runs.run import Run
from wayline.transit.cleaning.pings import clean_pings
from wayline.transit.context.step import ContextKernel
from wayline.transit.reference.network import save_network
from wayline.transit.reference.service_date import Reporting, ServiceDate
from wayline.transit.settings import Cleaning, Context, Visits

BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trips")
    rows, network, day = generated_trips(folder, seed=5)
    save_network(network, lake := Lake(str(folder), "lake"), "network")
    whole = run_day(rows, network, day, interval_s=5).tables
    expected = reference_pings(in_trips(whole["pings"]), network, Context())
    return drives_of(clean_pings(rows, network, day, Cleaning()), network, day), day, whole, lake, expected


@pytest.mark.parametrize(("partitions", "batch_rows"), [(1, 65_536), (3, 7), (8, 100)])
def test_row_order_partitions_and_batch_size_change_nothing(spark, database, trips, partitions, batch_rows):
    cleaned, day, whole, lake, expected = trips
    run = Run(f"run{partitions}", "contextualize", None, None, lake, database, kind_named("transit").contracts)
    order = np.random.default_rng(partitions).permutation(size := len(cleaned["clean_pings"]))
    for name in ("clean_pings", "ping_drives"):
        run.write(name, DAY, cleaned[name].take(order))
    run.write("ping_copies", DAY, cleaned["ping_copies"])
    run.write("matches", DAY, whole["matches"])
    files = {DAY: run.parts("matches", [DAY])}, {(DAY, 0): run.parts("ping_drives", [DAY])[0]}
    dates, pieces = {DAY: ServiceDate(day, lake, "network")}, pieces_of(run, ["clean_pings", "ping_copies"], [DAY])
    kernel = ContextKernel(lake, dates, *files, {DAY: Reporting(5.0)}, Context(), 500.0, Visits())
    usual = spark.conf.get(BATCH_ROWS)
    spark.conf.set(BATCH_ROWS, batch_rows)
    try:
        reduce_files(run, kernel, pieces, {DAY: size}, kernel, -(-size // partitions))
    finally:
        spark.conf.set(BATCH_ROWS, usual)
    assert min(partitions, 2) <= len(run.parts("pings", [DAY])) <= partitions
    assert run.count("pings", [DAY]) == size
    assert_same_context(run.table("pings", DAY), expected)
    visits = (
        table.select(["trip_id_performed", "stop_id", "actual_departure_time", "headway_s"]).to_pylist()
        for table in (run.table("stop_visits", DAY), whole["stop_visits"])
    )
    assert sorted(map(str, next(visits))) == sorted(map(str, next(visits)))
