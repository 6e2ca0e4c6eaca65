"""The keyed pass on Spark, against the plain reference."""

import numpy as np
import pyarrow as pa
import pytest

from tests.transit.generated import DAY, generated_trips
from tests.transit.reference import assert_same_context, reference_pings
from wayline.lake import Lake
from wayline.pipeline.keyed import reduce_by_key
from wayline.pipeline.run import Run
from wayline.pipeline.spark import read_table
from wayline.transit.kernels import ContextKernel
from wayline.transit.network import save_network
from wayline.transit.settings import Context

BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trips")
    pings, network = generated_trips(folder, seed=5)
    save_network(network, lake := Lake(str(folder), "lake"), "network")
    return pings, lake, reference_pings(pings, network, Context())


@pytest.mark.parametrize(("partitions", "batch_rows"), [(1, 65_536), (3, 7), (8, 100)])
def test_row_order_partitions_and_batch_size_change_nothing(spark, trips, partitions, batch_rows):
    pings, lake, expected = trips
    run = Run(f"run{partitions}", "contextualize", None, None, lake, None)
    run.write("clean_pings", DAY, pings.take(np.random.default_rng(partitions).permutation(len(pings))))
    kernel = ContextKernel(lake, {DAY: "network"}, Context(), {DAY: 5.0}, 500.0)
    usual = spark.conf.get(BATCH_ROWS)
    spark.conf.set(BATCH_ROWS, batch_rows)
    try:
        frame, size = read_table(run, "clean_pings", [DAY]), -(-len(pings) // partitions)
        reduce_by_key(run, frame, ["trip_id_performed"], {DAY: len(pings)}, kernel, kernel.TABLES, size)
    finally:
        spark.conf.set(BATCH_ROWS, usual)
    parts = run.parts("pings", [DAY])
    assert partitions / 2 <= len(parts) <= partitions
    assert_same_context(pa.concat_tables(map(lake.read, parts)), expected)
