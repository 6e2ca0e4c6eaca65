"""Tables of results, and motifs with their rankings."""

import os
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.trajectories.library import interchange
from wayline.trajectories.library.files import new_folder
from wayline.trajectories.library.rows import Rows

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Rows in memory, or a plan on Spark that runs when they are asked for."""

    _rows: Rows
    _order: tuple[str, ...]

    @property
    def columns(self) -> list[str]:
        return self._rows.schema.names

    def count(self) -> int:
        return self._rows.count()

    def to_arrow(self) -> pa.Table:
        """All rows, in order. This brings rows on Spark into memory."""
        return self._rows.to_arrow(self._order)

    def to_pandas(self) -> "pd.DataFrame":
        return self.to_arrow().to_pandas()

    def to_geopandas(self) -> Any:
        """A GeoDataFrame in longitude and latitude."""
        return interchange.to_geopandas(self.to_arrow())

    def to_trackintel(self) -> Any:
        """A GeoDataFrame for trackintel: of points for `Positionfixes`, stays for `Staypoints`, legs for `Triplegs`."""
        return interchange.for_trackintel(self.to_arrow())

    def to_spark(self, spark: "SparkSession | None" = None) -> "DataFrame":
        """Only rows in memory need the session."""
        return self._rows.to_spark(spark)

    def write_parquet(self, folder: str | os.PathLike[str]) -> None:
        """Write the rows as files in a new or empty folder, or URI. On Spark, each partition gives one file."""
        self._rows.write_parquet(new_folder(folder))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self.columns)})"


class Motifs(Table):
    """object_id, slot_start, label, moves, first_departure, last_departure."""

    def ranking(self) -> Table:
        """label, count, objects, share and rank, the commonest first. Equal counts share a rank."""
        totals = self._rows.by_object(_label_totals).summed(["label"])
        return Table(totals.together(partial(_ranked, within=())), ("rank", "label"))

    def ranking_by_object(self) -> Table:
        """object_id, label, count, share and rank."""
        counts = self._rows.by_object(_label_counts)
        return Table(counts.by_object(partial(_ranked, within=("object_id",))), ("object_id", "rank", "label"))


def _label_counts(motifs: pa.Table) -> pa.Table:
    counts = motifs.group_by(["object_id", "label"]).aggregate([([], "count_all")])
    return pa.table({"object_id": counts["object_id"], "label": counts["label"], "count": counts["count_all"]})


def _label_totals(motifs: pa.Table) -> pa.Table:
    totals = _label_counts(motifs).group_by("label").aggregate([("count", "sum"), ([], "count_all")])
    return pa.table({"label": totals["label"], "count": totals["count_sum"], "objects": totals["count_all"]})


def _ranked(counts: pa.Table, within: tuple[str, ...]) -> pa.Table:
    counts = counts.sort_by(
        [*((name, "ascending") for name in within), ("count", "descending"), ("label", "ascending")]
    )
    count = keys.integers(counts["count"])
    edges = keys.bounds(np.zeros_like(count), *(keys.ranks(counts[name])[0] for name in within))
    group = keys.run_numbers(edges)
    ties = keys.bounds(group, count)
    counts = counts.append_column("share", pa.array(count / np.bincount(group, count)[group], pa.float64()))
    return counts.append_column("rank", pa.array(ties[keys.run_numbers(ties)] - edges[group] + 1))
