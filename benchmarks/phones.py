"""The trips of phones that sleep when still, beside those of their own app."""

import pandas as pd

import wayline.trajectories as wt
from benchmarks.harness import Bench

NEEDS_SERVICES = False


def measure(bench: Bench) -> None:
    folder = bench.shared("sao-paulo")
    points = wt.Instants.from_points(folder / "points.csv.gz", timezone="America/Sao_Paulo").clean()
    trips, legs, theirs = (
        points.trips().to_pandas(),
        points.legs().to_pandas(),
        pd.read_csv(folder / "emission_trips.csv"),
    )
    for rows in (trips, legs):
        rows["seconds"] = (rows["end_time"] - rows["start_time"]).dt.total_seconds()
    found, expected = ((rows["distance_m"] > 500).sum() for rows in (trips, theirs))
    text = f"{found}; the app has {expected}"
    bench.note("trips over 500 m", text, "within 15%", abs(found - expected) <= 0.15 * expected)
    bench.note(
        "kilometres", f"{trips['distance_m'].sum() / 1000:,.0f}; the app has {theirs['distance_m'].sum() / 1000:,.0f}"
    )
    long = (trips["distance_m"] < 100_000) & (trips["seconds"] > 3 * 3600)
    bench.note(
        "trips under 100 km and over 3 hours", f"{long.sum()} of {len(trips)}", "at most 2%", long.mean() <= 0.02
    )
    bench.note("trip time that is silence", f"{trips['gap_s'].sum() / trips['seconds'].sum():.0%}")
    fast = (legs["distance_m"] > legs["mode"].map(wt.ModeRule().limits_mps) * legs["seconds"]).sum()
    bench.note("legs that are too fast for their mode", f"{fast} of {len(legs)}", "none", not fast)
    homes = (points.stays().places().to_pandas()["role"] == "home").sum()
    bench.note("people with a home", f"{homes} of {points.to_pandas()['object_id'].nunique()}")
    top = points.daily_motifs().ranking().to_pandas().head(3)
    bench.note("commonest daily motifs", ", ".join(f"{row.label} {row.share:.0%}" for row in top.itertuples()))
