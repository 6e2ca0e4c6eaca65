"""What Spark's workers run for a trajectories dataset, up to its stays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import with_row_ids
from wayline.lake import Lake
from wayline.pipeline.parcels import by_day
from wayline.pipeline.partitions import Outputs
from wayline.pipeline.rejects import reject_tables
from wayline.trajectories.layout import FIELDS, PLACES
from wayline.trajectories.rules import clean_points, clean_spans
from wayline.trajectories.scan import StayRule, are_impossible, scan
from wayline.trajectories.settings import Cleaning
from wayline.trajectories.timeline import Span
from wayline.trajectories.tracking import midnight_us, object_days
from wayline.trajectories.trips import ModeRule, travel_of

CLEANED = {"points": "points", "stays": "given_stays", "moves": "links"}
"""The lake table that cleaning leaves for each view."""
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


@dataclass(frozen=True)
class CleanKernel:
    view: str
    settings: Cleaning
    zone: str
    files: Mapping[int, str]

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        columns = ["date", *(field.name for field in FIELDS[self.view])]
        if self.view == "points":
            screened = clean_points(rows, self.settings.max_speed_mps, self.settings.max_accuracy_m)
            points = rows.select([*columns, "source_file_id", "source_row", "extra"]).take(screened.kept)
            tables = {"points": points, "object_days": object_days(points, day, self.zone)} if len(points) else {}
            return tables | reject_tables(rows, screened.reason, self.files)
        if self.view == "moves":
            rows = with_row_ids(rows, "object_id")
        start, end = (field.name for field in FIELDS[self.view][1:3])
        spans = rows.append_column("time", rows[start]).append_column("until", rows[end])
        screened = clean_spans(spans, PLACES[self.view])
        shown = spans.rename_columns({"origin_lon": "lon", "origin_lat": "lat"}) if self.view == "moves" else spans
        kept = rows.select(columns).take(screened.kept)
        kept = kept.rename_columns({start: "time"}) if self.view == "stays" else kept
        return {CLEANED[self.view]: kept} | reject_tables(shown, screened.reason, self.files)


@dataclass(frozen=True)
class StaysKernel:
    """Scans some objects through consecutive spans. A row without a time only says that its object has a carry.

    Rows from before the spans are the fixes of journeys that are under way.
    """

    lake: Lake
    carry_parts: Sequence[str]
    spans: Sequence[Span]
    known: Sequence[date]
    rule: StayRule
    zone: str
    modes: ModeRule

    def __call__(self, rows: pa.Table) -> Outputs:
        is_mark, carry = rows["time"].is_null(), None
        if self.carry_parts:
            carry = pa.concat_tables(map(self.lake.read, self.carry_parts))
            carry = carry.filter(pc.is_in(carry["object_id"], rows["object_id"].filter(is_mark).combine_chunks()))
            rows = rows.filter(pc.invert(is_mark))
        are_fixes, fresh = "end_time" not in rows.column_names, rows
        if are_fixes and self.carry_parts:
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
        tables = {
            "found_stays": stays.append_column("date", self._dates(stays["start_time"])),
            "links": links.append_column("date", self._dates(links["departure_time"])),
            "carry": scanned.carry.append_column("date", firsts.take(scanned.carry["step"])).drop_columns("step"),
        }
        if len(journeys := scanned.journeys):
            filing = {"settled": firsts.take(journeys["step"]), "date": self._dates(journeys["start_time"])}
            for name, found in travel_of(rows, journeys, self.rule, self.modes)._asdict().items():
                own = {column: found[column] for column in found.column_names if column != "journey"}
                tables[name] = pa.table(
                    own | {column: values.take(found["journey"]) for column, values in filing.items()}
                )
        return ((name, day, part) for name, table in tables.items() for day, part in by_day(table))

    def _dates(self, time: keys.Column) -> pa.Array:
        known = pa.array(self.known, pa.date32())
        local = keys.integers(keys.local_dates(time, self.zone))
        return known.take(np.maximum(np.searchsorted(keys.integers(known), local, side="right") - 1, 0))
