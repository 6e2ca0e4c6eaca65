"""Porto's taxis thinned and on a map with roads missing, and synthetic traffic with planted speeds and a jam."""

from datetime import date
from pathlib import Path

import numpy as np
import osmium
import pandas as pd

import wayline.trajectories as wt
from benchmarks.harness import Bench
from benchmarks.routes import MAPS
from tests.driving import Pipeline, dataset_file
from wayline.reports.day import published_day
from wayline.synthetic.drives import Driver
from wayline.trajectories.report.congestion import Congestion

DAY, MIDDAY_S = date(2026, 3, 2), 1_772_442_000
"""Drives start in the five hours from then, which are all in one period."""
DRIVES, FEWEST_PASSES, CLOSE = 900, 20, 0.1
RECORDINGS = [(5, 5), (15, 10), (30, 15)]
"""Seconds between fixes, and metres of error."""
JAM_SHARE, RANK_S = 0.25, (160, 400)
LEAST_KEPT, LEAST_CLOSE = 0.9, 0.9
LENGTHS = "SELECT object_id, link_id, sum(distance_m) FROM street_passes WHERE dataset = %s GROUP BY 1, 2"


def measure(bench: Bench, pipeline: Pipeline, seed: int) -> None:
    _real_taxis(bench, pipeline)
    for name in ("porto", "manhattan"):
        _planted(bench, pipeline, name, np.random.default_rng(seed))


def _publish(bench: Bench, pipeline: Pipeline, name: str, points: pd.DataFrame, osm: Path) -> str:
    """With no setting but the roads."""
    points.to_parquet(source := bench.folder / f"{name}.parquet", index=False)
    settings = {"kind": "trajectories", "timezone": "UTC", "source": str(source), "roads": str(osm)}
    pipeline.steps(dataset_file(bench.folder, name=name, publish_points=False, **settings))
    assert not pipeline.latest(name).problems, pipeline.latest(name).problems
    return name


def _real_taxis(bench: Bench, pipeline: Pipeline) -> None:
    points, osm = pd.read_csv(bench.shared("porto/points.csv.gz")), bench.shared(MAPS["porto"])

    def lengths(name: str, points: pd.DataFrame, osm: Path) -> pd.Series:
        rows = pipeline.rows(LENGTHS, _publish(bench, pipeline, name, points, osm))
        return (
            pd.DataFrame(rows, columns=["object_id", "link_id", "metres"])
            .groupby(["object_id", "link_id"])["metres"]
            .sum()
        )

    dense = lengths("porto-15", points, osm)
    thin = lengths("porto-60", points[points.groupby("trip_id").cumcount() % 4 == 0], osm)
    kept = np.minimum(dense, thin.reindex(dense.index, fill_value=0)).sum() / dense.sum()
    text = f"{thin.sum() / dense.sum():.1%} as long; {kept:.1%} of {dense.sum() / 1000:,.0f} km on the same links"
    bench.note("porto, thinned from 15 s to 60 s", text, "at least 90% as long", thin.sum() >= LEAST_KEPT * dense.sum())

    with osmium.SimpleWriter(holed := bench.folder / "holed.osm.pbf") as writer:
        for item in osmium.FileProcessor(osm):
            if not (item.is_way() and item.tags.get("highway") in ("motorway", "motorway_link")):
                writer.add(item)
    rest, before = (
        own.groupby(lambda key: (key[0], key[1].partition(":")[0])).sum()
        for own in (lengths("porto-holed", points, holed), dense)
    )
    query = "SELECT way_id FROM street_links WHERE dataset = 'porto-15' AND road_class IN ('motorway', 'motorway_link')"
    gone = {way for (way,) in pipeline.rows(query)}
    gone_m = before[[way in gone for _, way in before.index]].sum()
    forced = (rest - before.reindex(rest.index, fill_value=0)).clip(lower=0).sum() / gone_m
    bench.note(f"porto, without the motorways: of their {gone_m / 1000:,.0f} km, put on other roads", f"{forced:.1%}")


def _planted(bench: Bench, pipeline: Pipeline, name: str, random: np.random.Generator) -> None:
    """Each street has its own speed. The tenth busiest is jammed for an hour, and on the fifth some vehicles stand."""
    roads = wt.Roads.read(osm := bench.shared(MAPS[name]))
    driver, links = Driver(roads, random), roads.links.select(["link_id", "street_name", "length_m"]).to_pandas()
    links["planted"] = roads.usual_mps * random.uniform(0.6, 1, roads.streets.max() + 1)[roads.streets]
    routes = [driver.errands() for _ in range(DRIVES)]
    busiest = links.loc[np.concatenate(routes)].groupby("street_name")["length_m"].sum().nlargest(10).index
    speeds, is_jammed, is_rank = (
        links["planted"].to_numpy(),
        *(links["street_name"].eq(busiest[k]).to_numpy() for k in (9, 4)),
    )

    def speed_mps(link: int, time_s: float) -> float:
        return speeds[link] * (JAM_SHARE if is_jammed[link] and 1 <= (time_s - MIDDAY_S) / 3600 < 2 else 1)

    drives = [driver.at_speeds(route, MIDDAY_S + random.uniform(0, 5 * 3600), speed_mps) for route in routes]
    for number, drive in enumerate(drives):
        if len(places := np.flatnonzero(is_rank[drive.links])) and random.random() < 0.5:
            drives[number] = driver.stood(drive, random.choice(places), random.uniform(*RANK_S))
    for every_s, error_m in RECORDINGS:
        fixes = [driver.fixes(drive, every_s, error_m).assign(object_id=f"v{k}") for k, drive in enumerate(drives)]
        dataset = _publish(bench, pipeline, f"planted-{name}-{every_s}", pd.concat(fixes), osm)
        found = pipeline.table("street_speeds", dataset).merge(links[~is_jammed], on="link_id")
        found = found[found["passes"] >= FEWEST_PASSES]
        errors, what = (found["speed_mps"] / found["planted"] - 1).abs(), f"{name}'s roads, {every_s} s and {error_m} m"
        text = f"{(errors <= CLOSE).mean():.1%} of {len(found):,} links within 10%; median error {errors.median():.1%}"
        bench.note(f"{what}: planted speeds", text, "at least 90%", (errors <= CLOSE).mean() >= LEAST_CLOSE)
        ranking = Congestion(published_day(pipeline.database, dataset, DAY), []).corridors.reset_index()
        jam, rank = (ranking[ranking["name"] == busiest[k]].iloc[0] for k in (9, 4))
        text = (
            f"number {jam.name + 1}, with {jam['hours_lost']:.1f} hours from {jam['hour']:02.0f}:00; the next has"
            f" {ranking['hours_lost'].drop(jam.name).max():.1f}, and the street with stands {rank['hours_lost']:.1f}"
        )
        bench.note(f"{what}: planted jam", text, "first", jam.name == 0)
