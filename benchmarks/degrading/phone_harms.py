"""What befalls the fixes of phones. A source has object_id, time, lon, lat and accuracy, by object and time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.degrading.trial import Case, Harm
from wayline.geodesy import to_space

DEGREE_M = 111_195
STILL_M, STILL_S = 100, 300
INTERVALS_MINUTES = (1, 2, 5, 10, 15, 30, 60)


def cases() -> Iterator[Case[pd.DataFrame]]:
    for least_m, most_m in ((100, 200), (100, 500), (400, 500)):
        yield Case(f"sleeps when still, wakes {least_m} to {most_m} m on", [sleeping(least_m, most_m)])
    for minutes in INTERVALS_MINUTES:
        yield Case(f"a fix every {minutes} min", [every(minutes)])
    yield Case("short Wi-Fi jumps", [wifi_jumps(5)])
    yield Case("long Wi-Fi jumps", [wifi_jumps(60)])
    yield Case("a second device", [second_device(is_named=False)])
    yield Case("a second device that is named", [second_device(is_named=True)])
    yield Case("a flat battery", [flat_battery])
    yield Case("sleeps, and has Wi-Fi jumps", [wifi_jumps(10), sleeping(100, 500)])
    yield Case("a fix every 5 min, and a flat battery", [every(5), flat_battery])


def sleeping(least_m: float, most_m: float) -> Harm[pd.DataFrame]:
    """After five minutes within 100 m, the phone records nothing until it has gone some way from there."""

    def harm(fixes: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
        points, seconds, ids = to_space(fixes["lon"], fixes["lat"]), _seconds(fixes), fixes["object_id"].to_numpy()
        kept, anchor, wake_m = np.ones(len(fixes), bool), 0, 0.0
        for row in range(len(fixes)):
            if ids[row] != ids[anchor] or np.linalg.norm(points[row] - points[anchor]) > (wake_m or STILL_M):
                anchor, wake_m = row, 0.0
            elif wake_m:
                kept[row] = False
            elif seconds[row] - seconds[anchor] >= STILL_S:
                anchor, wake_m = row, random.uniform(least_m, most_m)
        return fixes[kept]

    return harm


def every(minutes: int) -> Harm[pd.DataFrame]:
    def harm(fixes: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
        slot = (_seconds(fixes) + random.uniform(0, 60 * minutes)) // (60 * minutes)
        return fixes[~fixes.assign(slot=slot).duplicated(["object_id", "slot"])]

    return harm


def wifi_jumps(most_minutes: float) -> Harm[pd.DataFrame]:
    """In a twentieth of the time, the phone reports one place 2 to 400 km away, with its usual accuracy."""

    def harm(fixes: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
        fixes, seconds = fixes.copy(), _seconds(fixes)
        every_s = 10 * 60 * most_minutes
        for _, own in fixes.assign(seconds=seconds).groupby(["object_id", seconds // every_s]):
            start = own["seconds"].iloc[0] // every_s * every_s + random.uniform(0, every_s)
            burst = own.index[own["seconds"].between(start, start + random.uniform(0, 60 * most_minutes))]
            if len(burst):
                away, bearing = 2000 * 200 ** random.random() / DEGREE_M, random.uniform(0, 2 * np.pi)
                lon, lat = fixes.loc[burst[0], ["lon", "lat"]]
                fixes.loc[burst, ["lon", "lat"]] = lon + away * np.sin(bearing), lat + away * np.cos(bearing)
        return fixes

    return harm


def second_device(is_named: bool) -> Harm[pd.DataFrame]:
    """While the phone records on a date, another device reports every few minutes from where that began."""

    def harm(fixes: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
        parts = [fixes.assign(device="phone")]
        for (name, _), own in fixes.groupby(["object_id", fixes["time"].dt.date]):
            offsets_s = random.uniform(120, 300, 720).cumsum().round(3)
            time = own["time"].iloc[0] + pd.to_timedelta(offsets_s, "s").as_unit("us")
            left = pd.DataFrame({"object_id": name, "time": time[time < own["time"].iloc[-1]], "device": "tablet"})
            for axis in ("lon", "lat"):
                left[axis] = own[axis].iloc[0] + random.normal(0, 10 / DEGREE_M, len(left))
            parts.append(left)
        both = pd.concat(parts).sort_values(["object_id", "time"], ignore_index=True)
        return both if is_named else both.drop(columns="device")

    return harm


def flat_battery(fixes: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """On a third of the dates, the phone is off for 2 to 12 hours from some time while it records."""
    kept, seconds = np.ones(len(fixes), bool), _seconds(fixes)
    for (name, _), own in fixes.assign(seconds=seconds).groupby(["object_id", fixes["time"].dt.date]):
        if random.random() < 1 / 3:
            off = random.uniform(own["seconds"].min(), own["seconds"].max())
            kept &= (fixes["object_id"] != name) | (seconds < off) | (seconds > off + 3600 * random.uniform(2, 12))
    return fixes[kept]


def _seconds(fixes: pd.DataFrame) -> np.ndarray:
    return fixes["time"].astype("int64").to_numpy() / 1e6
