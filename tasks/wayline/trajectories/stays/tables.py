"""What Spark's workers run to turn a scan into the tables of stays, links, trips, legs and passes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.flows.spark_jobs import SILENCES
from wayline.keyed.partitions import Outputs
from wayline.keyed.shuffle import Piece, by_day
from wayline.lake.files import Lake
from wayline.trajectories.cleaning.tracking import midnight_us
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.stays.scan import are_impossible, scan
from wayline.trajectories.stays.timeline import Span
from wayline.trajectories.streets.passes import BY_ROAD, Matching
from wayline.trajectories.streets.reference import StoredRoads
from wayline.trajectories.trips.legs import travel_of
from wayline.trajectories.trips.modes import ModeRule

LINK_COLUMNS = {
    "object_id": "object_id",
    "left_time": "departure_time",
    "start_time": "arrival_time",
    "left_lon": "origin_lon",
    "left_lat": "origin_lat",
    "left_tile": "origin",
    "lon": "destination_lon",
    "lat": "destination_lat",
    "tile_id": "destination",
    "settled": "settled",
}
_PLACED = {"object_id": "string", "time": keys.INSTANT, "lon": "float64", "lat": "float64"}
SCANNED = {
    "points": pa.schema(_PLACED | {"accuracy_m": "float64", "invented": "string"}),
    "given_stays": pa.schema(_PLACED | {"end_time": keys.INSTANT, "tile_id": "string"}),
}


def read_scanned(lake: Lake, schema: pa.Schema, carry_parts: frozenset[str], piece: Piece) -> Iterator[pa.Table]:
    """A carry's row travels whole in the column `carry`. The files of an earlier release lack some columns."""
    is_carry = piece.path in carry_parts
    for rows in lake.row_groups(piece.path, piece.share, None if is_carry else schema.names):
        own = (
            keys.with_fields(rows.select(["object_id"]) if is_carry else rows, schema).select(schema.names).cast(schema)
        )
        yield own.append_column("carry", rows.to_struct_array()) if is_carry else own


@dataclass(frozen=True)
class StaysKernel:
    """Scans some objects through consecutive spans. A row without a time holds its object's carry.

    Rows from before the spans are the fixes of journeys that are under way.
    """

    goes_on: bool
    """From a carry."""
    spans: Sequence[Span]
    known: Sequence[date]
    rule: StayRule
    zone: str
    modes: ModeRule
    roads: StoredRoads | None = None
    fleet: bool | None = None

    def __call__(self, rows: pa.Table) -> Outputs:
        carry = None
        if "carry" in rows.column_names:
            carry = pa.Table.from_struct_array(rows["carry"].filter(rows["time"].is_null()))
            rows = rows.drop_columns("carry").filter(rows["time"].is_valid())
        are_fixes, fresh = "end_time" not in rows.column_names, rows
        if are_fixes and self.goes_on:
            fresh = rows.filter(keys.integers(rows["time"]) >= midnight_us(self.spans[0].first, self.zone))
        scanned = scan(fresh, carry, [span.step(self.zone) for span in self.spans], self.rule, are_fixes)
        firsts = pa.array([span.first for span in self.spans], pa.date32())
        stays = scanned.stays.append_column("settled", firsts.take(scanned.stays["step"]))
        stays = stays.append_column("linked", pc.less_equal(stays["left_time"], stays["start_time"]).fill_null(False))
        links = stays.filter(stays["linked"]).select(list(LINK_COLUMNS)).rename_columns(LINK_COLUMNS)
        if are_fixes:
            linked = pc.and_not(stays["linked"], are_impossible(stays, self.rule))
            stays = stays.drop_columns("linked").append_column("linked", linked)
        stays = stays.drop_columns(["step", *(name for name in LINK_COLUMNS if name.startswith("left"))])
        stays = keys.with_fields(stays, SILENCES)
        tables = {
            "found_stays": stays.append_column("date", self._dates(stays["start_time"])),
            "links": links.append_column("date", self._dates(links["departure_time"])),
            "carry": scanned.carry.append_column("date", firsts.take(scanned.carry["step"])).drop_columns("step"),
        }
        yield from ((name, day, part) for name, table in tables.items() for day, part in by_day(table))
        for name, found, start in self._travel(rows, scanned.journeys) if len(scanned.journeys) else ():
            settled = firsts.take(scanned.journeys["step"].take(found["journey"]))
            filed = keys.with_columns(found.drop_columns("journey"), settled=settled, date=self._dates(found[start]))
            yield from ((name, day, part) for day, part in by_day(filed))

    def _travel(self, rows: pa.Table, journeys: pa.Table) -> Iterator[tuple[str, pa.Table, str]]:
        """Each table with its name, and the time by which its rows are filed."""
        travel = travel_of(rows, journeys, self.rule, self.modes)
        yield "legs", travel.legs, "trip_start_time"
        if self.roads:
            step = keys.integers(journeys["step"].take(travel.trips["journey"]))
            matching = Matching(self.roads.read(), travel, self.fleet, step)
            yield from (("street_passes", block, "enter_time") for block in matching.passes())
        yield "trips", matching.trips() if self.roads else keys.with_fields(travel.trips, BY_ROAD), "start_time"

    def _dates(self, time: keys.Column) -> pa.Array:
        known = pa.array(self.known, pa.date32())
        local = keys.integers(keys.local_dates(time, self.zone))
        return known.take(np.maximum(np.searchsorted(keys.integers(known), local, side="right") - 1, 0))
