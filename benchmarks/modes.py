"""The mode of each labelled fix of travel, beside trackintel's. A fix in no leg counts as wrong.

The two limits of speed are chosen anew for each person of the diaries and each day of mobilitynet, without them.
"""

from itertools import product
from pathlib import Path

import pandas as pd

import wayline.trajectories as wt
from benchmarks import peers
from benchmarks.harness import Bench

NEEDS_SERVICES = False
TARGETS = {"diaries": 0.75, "mobilitynet": 0.92}
LIMITS = list(product((3, 3.5, 4, 4.5, 5), (6, 7, 8, 9, 10, 11)))
TRACKINTEL_MODES = {"slow_mobility": "slow", "motorized_mobility": "motor", "fast_mobility": "motor"}


def measure(bench: Bench) -> None:
    sets = {name: read_labelled(bench.shared(name)) for name in TARGETS}
    points = {name: wt.Instants.from_points(fixes) for name, fixes in sets.items()}

    def scored(modes: wt.ModeRule) -> pd.DataFrame:
        rows = (in_legs(sets[name], own.legs(modes=modes).to_pandas()).assign(set=name) for name, own in points.items())
        return pd.concat(rows, ignore_index=True)

    found = scored(wt.ModeRule())
    hits = pd.DataFrame({limits: scored(wt.ModeRule(*limits))["found"] == found["mode"] for limits in LIMITS})
    hits = hits.set_index([found["set"], found["group"]])
    sums, sizes, right = hits.groupby(level=[0, 1]).sum(), hits.groupby(level=[0, 1]).size(), dict.fromkeys(sets, 0)
    for name, group in sums.index:
        shares = (
            sums.drop((name, group))
            .groupby(level=0)
            .sum()
            .div(sizes.drop((name, group)).groupby(level=0).sum(), axis=0)
        )
        right[name] += sums.loc[(name, group)].iloc[shares.mean().argmax()]
    for name, fixes in sets.items():
        own, share = found[found["set"] == name], right[name] / sizes[name].sum()
        bench.note(f"{name}: labelled fixes of travel", f"{len(own):,}, in {own['group'].nunique()} groups")
        bench.note(
            f"{name}: right, each group left out",
            f"{share:.1%}",
            f"at least {TARGETS[name]:.0%}",
            share >= TARGETS[name],
        )
        bench.note(f"{name}: right, with the default limits", f"{(own['found'] == own['mode']).mean():.1%}")
        bench.note(f"{name}: in no leg", f"{own['found'].isna().mean():.1%}")
        for seconds, least in ((30, 0.7), (120, 0)):
            share = share_right(fixes, wt.Instants.from_points(thinned(fixes, seconds)).legs().to_pandas())
            bench.note(
                f"{name}: right, from one fix in {seconds} s",
                f"{share:.1%}",
                "at least 70%" * bool(least),
                share >= least,
            )
        legs = peers.run(peers.TRACKINTEL, "trackintel_modes", {"points": fixes[["object_id", "time", "lon", "lat"]]})[
            "legs"
        ]
        theirs = in_legs(fixes, legs.assign(mode=legs["mode"].map(TRACKINTEL_MODES)))
        for what, rows in (("wayline", own), (str(peers.TRACKINTEL), theirs)):
            guess, truth = (rows[column].replace({"walk": "slow", "bike": "slow"}) for column in ("found", "mode"))
            bench.note(f"{name}: right with walk and bike as one, {what}", f"{(guess == truth).mean():.1%}")
        table = pd.crosstab(own["mode"].rename("labelled"), own["found"].fillna("none"))
        bench.listings.append(f"{name}\n{table}")


def thinned(fixes: pd.DataFrame, seconds: int) -> pd.DataFrame:
    return fixes[~pd.DataFrame({"id": fixes["object_id"], "slot": fixes["time"].dt.floor(f"{seconds}s")}).duplicated()]


def share_right(fixes: pd.DataFrame, legs: pd.DataFrame) -> float:
    rows = in_legs(fixes, legs)
    return (rows["found"] == rows["mode"]).mean()


def read_labelled(folder: Path) -> pd.DataFrame:
    """In time order. `mode` is one of ours, and `group` what is left out together: a person, or a day's itinerary."""
    rows = pd.concat(pd.read_csv(path, dtype={"mode": str}) for path in sorted(folder.glob("*.csv.gz")))
    rows = rows.rename(columns={"user_id": "object_id", "longitude": "lon", "latitude": "lat"})
    rows["time"] = pd.to_datetime(rows.pop("timestamp"), utc=True).dt.as_unit("us")
    rows = rows.drop_duplicates(["object_id", "time"]).sort_values(["time", "object_id"], ignore_index=True)
    label = rows["mode"].str.lower()
    rows["mode"] = label.where(label.isin(["walk", "bike"]) | label.isna(), "motor")
    # Utrecht12 walks with Utrecht1, and may be a second phone.
    # mobilitynet's four phones were carried together.
    days = rows["time"].dt.tz_convert("America/Los_Angeles").dt.date.astype(str)
    return rows.assign(group=rows["object_id"].replace("Utrecht12", "Utrecht1") if "stop" in rows else days)


def in_legs(fixes: pd.DataFrame, legs: pd.DataFrame) -> pd.DataFrame:
    """The labelled fixes, with the mode `found` of the leg that each lies in."""
    types = {"object_id": fixes["object_id"].dtype, "start_time": fixes["time"].dtype, "end_time": fixes["time"].dtype}
    spans = legs.astype(types)[[*types, "mode"]].rename(columns={"mode": "found"}).sort_values("start_time")
    rows = pd.merge_asof(fixes.dropna(subset="mode"), spans, left_on="time", right_on="start_time", by="object_id")
    return rows.assign(found=rows["found"].where(rows["time"] <= rows["end_time"]))
