"""A kind of dataset from outside the package: ships' AIS reports, with flows between the tiles that they pass."""

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.cleaning import Reason, row_faults, screen
from wayline.flows.checks import flow_measures
from wayline.flows.over_dates import over_dates
from wayline.flows.report import pictures
from wayline.flows.settings import Tiled
from wayline.flows.steps import FLOW_FIGURES, FLOW_TABLES, OF_STAYS, flows, load_tiles, motifs, tessellate
from wayline.kinds import Kind, step
from wayline.pipeline import clean as cleaning
from wayline.pipeline import ingest as ingesting
from wayline.pipeline.raw import Layout
from wayline.pipeline.rejects import reject_tables
from wayline.pipeline.steps import publish, skip_unchanged
from wayline.quality.gate import gate
from wayline.reading import fields
from wayline.reports.day import OWN, Figure
from wayline.tables.contract import Column, Table

FIELDS = (
    fields.Field("object_id", fields.Kind.ID, ("mmsi",), required=True),
    fields.Field("time", fields.Kind.INSTANT, ("base_date_time",), required=True),
    fields.Field("lon", fields.Kind.NUMBER, required=True),
    fields.Field("lat", fields.Kind.NUMBER, required=True),
    fields.Field("speed_kn", fields.Kind.NUMBER, ("sog",)),
)
POSITIONS = Table(
    name="ship_positions",
    description="Cleaned AIS reports.",
    key=["object_id", "time"],
    columns={
        "object_id": Column(type="text", required=True, description="The ship's MMSI."),
        "time": Column(type="timestamptz", required=True, description="When it reported."),
        "lon": Column(type="double precision", required=True, description="Longitude."),
        "lat": Column(type="double precision", required=True, description="Latitude."),
        "speed_kn": Column(type="real", unit="knots", min=0, max=102.2, description="Speed over ground."),
    },
)


class Settings(Tiled):
    max_speed_mps: float = 30.0


@step(writes=["day_inputs"], is_gate=True)
def ingest(run):
    return ingesting.ingest(run, Layout(FIELDS))


@step(reads=["day_inputs"], writes=["ship_positions", "links", "rejects", "duplicates", "reject_counts", "row_counts"])
def clean(run):
    files, max_speed_mps = cleaning.file_names(run), run.dataset.max_speed_mps

    def kernel(day, rows):
        faults = row_faults(rows, "object_id", Reason.MISSING_OBJECT)
        screened = screen(rows, faults, "object_id", ("lon", "lat", "source_row"), max_speed_mps)
        kept = rows.take(screened.kept)
        tables = {"ship_positions": kept.select(list(POSITIONS.columns)), "links": links(kept)}
        return tables | reject_tables(rows, screened.reason, files)

    cleaning.run_rules(run, ["object_id"], kernel)
    return cleaning.account(run, "ship_positions")


def links(positions):
    """From each report of a ship to its next."""
    goes_on = np.flatnonzero(np.diff(keys.ranks(positions["object_id"])[0]) == 0)
    here, there = positions.take(goes_on), positions.take(goes_on + 1)
    columns = {"date": here["date"], "object_id": here["object_id"]}
    columns |= {"departure_time": here["time"], "arrival_time": there["time"]}
    for end, rows in (("origin", here), ("destination", there)):
        columns |= {f"{end}_lon": rows["lon"], f"{end}_lat": rows["lat"], end: pa.nulls(len(rows), pa.string())}
    return pa.table(columns)


@step(reads=["row_counts", "rejects", "day_inputs"], is_gate=True)
def gate_clean(run):
    return gate(run, cleaning.clean_measures(run))


@step(reads=FLOW_FIGURES, is_gate=True)
def gate_results(run):
    return gate(run, flow_measures(run))


def figures(day):
    [row] = day.rows(f"SELECT count(DISTINCT object_id) AS ships FROM ship_positions WHERE {OWN}")
    return [Figure("Ships", row["ships"])]


SHARED = [load_tiles, skip_unchanged, tessellate.without(*OF_STAYS), flows, motifs, publish]
STEPS = [ingest, clean, gate_clean, gate_results, *SHARED]
REPORT = {"figures": figures, "pictures": pictures, "over_dates": over_dates, "of_people": False}
KIND = Kind("ships", Settings, STEPS, [POSITIONS, *FLOW_TABLES], **REPORT)
