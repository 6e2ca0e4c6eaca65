"""Puts stays and trips straight into PostGIS, for tests of what is found from them. It spares them Spark's seconds."""

import pyarrow as pa
import pyarrow.compute as pc

import wayline.trajectories as wt
from wayline import keys
from wayline.database.catalog import describe
from wayline.database.days import DayWriter, make_room
from wayline.database.loading import ARROW_TYPES
from wayline.datasets.files import load_dataset
from wayline.runs import ledger
from wayline.trajectories.places.publishing import refresh_places
from wayline.trajectories.stays.scan import find_stays
from wayline.trajectories.trips.legs import find_trips


def publish_points(database, file, points):
    dataset = load_dataset(file)
    rule = wt.StayRule(**dataset.stays.model_dump())
    points = wt.Instants.from_points(points, timezone=dataset.zone, drop_invalid=True).clean().to_arrow()
    stays = find_stays(points, rule)
    stays = keys.with_columns(stays, tile_id=wt.H3(dataset.tiles.h3).column(stays["lon"], stays["lat"]))
    return publish(database, file, stays=stays, trips=find_trips(points, rule, wt.ModeRule()).trips)


def publish(database, file, **tables):
    """The dates from the first stay's start to the last one's end. Columns that the rows lack are null."""
    dataset = load_dataset(file)
    run_id, zone = ledger.begin(dataset, None, "test"), dataset.zone
    first, last = (keys.integers(keys.local_dates(tables["stays"][name], zone)) for name in ("start_time", "end_time"))
    days = pa.array(range(first.min(), last.max() + 1), pa.int32()).cast(pa.date32()).to_pylist()
    described = {name: describe(database, name) for name in tables}
    make_room(database, list(described.values()), dataset.name, days)
    with database.transaction():
        writer = DayWriter(database, dataset.name, run_id)
        for name, rows in tables.items():
            rows = keys.with_columns(rows, night_s=[0.0] * len(rows), provisional=[False] * len(rows))
            rows = keys.with_fields(
                rows, pa.schema({own: ARROW_TYPES[kind] for own, kind in described[name].types.items()})
            )
            for day in days:
                own = rows.filter(pc.equal(keys.local_dates(rows["start_time"], zone), day))
                writer.replace(described[name], day, own.to_batches())
        writer.attach()
        database.execute("DELETE FROM published_days WHERE dataset = %s", [dataset.name])
        database.execute("INSERT INTO published_days SELECT %s, unnest(%s::date[]), %s", [dataset.name, days, run_id])
        refresh_places(database, dataset, run_id)
    ledger.finish(run_id)
    return dataset
