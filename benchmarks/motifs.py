"""Daily motifs from stays in tiles, in memory, beside fastmob's."""

import pandas as pd

import wayline.trajectories as wt
from benchmarks import peers, workloads
from benchmarks.harness import Bench, Timing, warm_s
from benchmarks.peers import FASTMOB

NEEDS_SERVICES = False


def measure(bench: Bench) -> None:
    stays = wt.Stays.from_points(pd.read_parquet(workloads.phones() / "stays.parquet")).tessellate(wt.H3(9))
    visits = stays.to_pandas()[["object_id", "start_time", "end_time", "tile_id"]]
    # fastmob needs to be told which stays are at home.
    visits["is_home"] = visits.tile_id == visits.groupby("object_id").tile_id.transform("first")
    visits.assign(purpose=visits.is_home.map({True: "HOME", False: "OTHER"})).to_parquet(
        file := bench.folder / "v.parquet"
    )
    bench.note("stays", f"{len(visits):,}")

    (ours, found), (theirs, expected) = peers.in_turns(FASTMOB, "motifs", file=file, repeats=9)
    bench.record("wayline", Timing.median(ours))
    bench.record(str(FASTMOB), Timing.median(theirs))
    bench.faster("beside fastmob", warm_s(ours), warm_s(theirs), ratio=None)
    bench.note("days of an object with a motif", f"{len(found):,}; fastmob has {len(expected):,}")
    paired = found.assign(date=found.slot_start.dt.date).merge(expected, on=["object_id", "date"])
    bench.same("ours that fastmob has too", len(paired), len(found))
    _compare_graphs(bench, visits, paired)


def _compare_graphs(bench: Bench, visits: pd.DataFrame, paired: pd.DataFrame) -> None:
    """Where a day begins and ends at home, and no move spans its midnights, fastmob's graph follows from our label."""
    visits = visits.assign(date=visits.start_time.dt.date, ends=visits.end_time.dt.date)
    nights = visits[visits.is_home & (visits.ends > visits.date)]
    mornings, evenings = (pd.MultiIndex.from_frame(nights[["object_id", name]]) for name in ("ends", "date"))
    days = pd.MultiIndex.from_frame(paired[["object_id", "date"]])
    tours = paired[days.isin(mornings) & days.isin(evenings)]
    usual = tours.groupby("label").motif_id.transform(lambda graphs: graphs.mode()[0])
    bench.same("days from home to home whose label fixes fastmob's graph", (tours.motif_id == usual).sum(), len(tours))
