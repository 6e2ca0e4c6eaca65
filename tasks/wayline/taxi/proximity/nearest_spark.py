"""Four ways to find the nearest taxis on Spark, after Tschümperlin's "Real-time processing of spatio-temporal data".

All rank by `nearest.squared_chords` and then by row, so they give exactly what `nearest.index` gives.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as sf

from wayline import keys
from wayline.errors import SettingsError
from wayline.geodesy import Floats, Ints
from wayline.taxi.proximity.nearest import ROUNDING_M, Finder, TaxiTree, contenders, in_space, index, squared_chords

type Batches = Iterable[pa.RecordBatch]
type Search = Callable[[SparkSession, Floats, Floats, int], Ints]
"""A finder for points in space, with at least one client and from 1 to all of the taxis wanted."""

_AXES = "xyz"
_PAIRS = "client long, taxi long, squared double"
_SQUARED = " + ".join(f"(taxi_{axis} - client_{axis}) * (taxi_{axis} - client_{axis})" for axis in _AXES)
_TAXIS_IN_A_PARTITION = 50_000


def finder(strategy: str, spark: SparkSession) -> Finder:
    """The finder of a scenario's `strategy`."""
    if strategy == "index":
        return index
    if strategy not in STRATEGIES:
        raise SettingsError(f"strategy is {strategy!r}; give one of index, {', '.join(STRATEGIES)}.")

    def find(taxis: Floats, clients: Floats, k: int) -> Ints:
        k = min(k, len(taxis))
        if k == 0 or len(clients) == 0:
            return np.empty((len(clients), k), np.int64)
        return STRATEGIES[strategy](spark, in_space(taxis), in_space(clients), k)

    return find


def _cartesian(spark: SparkSession, taxis: Floats, clients: Floats, k: int) -> Ints:
    """Join all taxis with all clients."""
    pairs = _frame(spark, "taxi", taxis).hint("shuffle_replicate_nl").crossJoin(_frame(spark, "client", clients))
    return _best(pairs.selectExpr("client", "taxi", f"{_SQUARED} AS squared"), k)


def _base_partition(spark: SparkSession, taxis: Floats, clients: Floats, k: int) -> Ints:
    """Partition the taxis, send all clients to every partition, and merge the partitions' nearest."""

    def search(batches: Batches) -> Iterator[pa.RecordBatch]:
        for rows, tree in _trees(batches, k):
            yield _pairs(rows, tree, clients)

    return _best(_partitioned(spark, taxis).mapInArrow(search, _PAIRS), k)


def _separated(spark: SparkSession, taxis: Floats, clients: Floats, k: int) -> Ints:
    """Build one index of the taxis, held by the cluster, and run a query on it for each client in turn."""

    def build(batches: Batches) -> Iterator[pa.RecordBatch]:
        for part in _trees(batches, k):
            yield pa.record_batch({"part": [pickle.dumps(part)]})

    def query(client: Floats, batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for part in batch["part"].to_pylist():
                rows, tree = pickle.loads(part)
                yield _pairs(rows, tree, client)

    built = _partitioned(spark, taxis).mapInArrow(build, "part binary").persist()
    try:
        queries = (built.mapInArrow(partial(query, client[None]), _PAIRS) for client in clients)
        return np.stack([keys.integers(near.orderBy("squared", "taxi").limit(k).toArrow()["taxi"]) for near in queries])
    finally:
        built.unpersist()


def _multi_knn(spark: SparkSession, taxis: Floats, clients: Floats, k: int) -> Ints:
    """One kNN join by Sedona, and a wider one for any client whose answer it leaves in doubt.

    Sedona partitions on a plane and breaks ties as it likes. So it joins the points' shadows on a plane, which are
    never farther apart than the points. Once it has given a shadow beyond the kth taxi, no nearer taxi is missing.
    """
    both = np.vstack([taxis, clients])
    both -= both.mean(axis=0)
    shadows = both @ np.linalg.eigh(both.T @ both).eigenvectors[:, 1:]
    taxi_shadows, client_shadows = shadows[: len(taxis)], shadows[len(taxis) :]
    rows = contenders(taxis, k)
    fleet = _shadows(spark, "taxi", rows, taxi_shadows)
    found = np.empty((len(clients), k), np.int64)
    unsettled, width = np.arange(len(clients)), 2 * k + 1
    while len(unsettled):
        width = min(width, len(rows))
        asking = _shadows(spark, "client", unsettled, client_shadows)
        joined = asking.join(fleet, sf.expr(f"ST_KNN(client_shadow, taxi_shadow, {width}, false)"))
        pairs = joined.select("client", "taxi").toArrow()
        client, taxi = keys.integers(pairs["client"]), keys.integers(pairs["taxi"])
        squared = squared_chords(taxis[taxi], clients[client])
        order = np.lexsort((taxi, squared, client))
        best = order[np.searchsorted(client[order], unsettled)[:, None] + np.arange(k)]
        found[unsettled] = taxi[best]
        reach_m = np.zeros(len(clients))
        np.maximum.at(reach_m, client, np.linalg.norm(taxi_shadows[taxi] - client_shadows[client], axis=1))
        in_doubt = reach_m[unsettled] <= np.sqrt(squared[best[:, -1]]) + ROUNDING_M
        unsettled = unsettled[in_doubt & (width < len(rows))]
        width *= 4
    return found


def _frame(spark: SparkSession, side: str, points: Floats) -> DataFrame:
    columns = {f"{side}_{axis}": values for axis, values in zip(_AXES, points.T, strict=True)}
    return spark.createDataFrame(pa.table({side: np.arange(len(points)), **columns}))


def _shadows(spark: SparkSession, side: str, rows: Ints, shadows: Floats) -> DataFrame:
    table = pa.table({side: rows, "x": shadows[rows, 0], "y": shadows[rows, 1]})
    return spark.createDataFrame(table).selectExpr(side, f"ST_Point(x, y) AS {side}_shadow")


def _partitioned(spark: SparkSession, taxis: Floats) -> DataFrame:
    return _frame(spark, "taxi", taxis).repartition(2 + len(taxis) // _TAXIS_IN_A_PARTITION)


def _trees(partition: Batches, k: int) -> Iterator[tuple[Ints, TaxiTree]]:
    """The rows and the index of a partition's taxis, if it has any."""
    if batches := [batch for batch in partition if len(batch)]:
        table = pa.Table.from_batches(batches).sort_by("taxi")
        points = np.column_stack([keys.floats(table[f"taxi_{axis}"]) for axis in _AXES])
        yield keys.integers(table["taxi"]), TaxiTree(points, k)


def _pairs(rows: Ints, tree: TaxiTree, clients: Floats) -> pa.RecordBatch:
    near = tree.nearest(clients)
    columns = {
        "client": np.repeat(np.arange(len(clients)), near.shape[1]),
        "taxi": rows[near].ravel(),
        "squared": squared_chords(tree.points[near], clients[:, None]).ravel(),
    }
    return pa.record_batch(columns)


def _best(pairs: DataFrame, k: int) -> Ints:
    place = sf.row_number().over(Window.partitionBy("client").orderBy("squared", "taxi"))
    best = pairs.select("client", "taxi", place.alias("place")).where(sf.col("place") <= k).toArrow()
    return keys.integers(best.sort_by([("client", "ascending"), ("place", "ascending")])["taxi"]).reshape(-1, k)


STRATEGIES: dict[str, Search] = {
    "cartesian": _cartesian,
    "base-partition": _base_partition,
    "separated": _separated,
    "multi-knn": _multi_knn,
}
