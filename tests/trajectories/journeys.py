"""Synthetic days of a phone, made of stays and straight rides near Utrecht."""

import numpy as np
import pandas as pd

DEGREE_M = 111_195
COMMUTE = [(3600, 0), (300, 1.4), (900, 12), (240, 1.4), (7200, 0), (1200, 5), (3600, 0)]
"""Seconds, and metres a second."""


def phone(parts=COMMUTE, every_s=5, noise_m=4, seed=1, name="a", start="2026-03-02 06:00"):
    random, ends = np.random.default_rng(seed), np.cumsum([0, *(seconds for seconds, _ in parts)])
    seconds = np.arange(0, ends[-1] + 1, every_s)
    north = np.interp(seconds, ends, np.cumsum([0, *(time * speed for time, speed in parts)]))
    east, error = random.normal(0, noise_m, (2, len(seconds)))
    time = (pd.Timestamp(start, tz="UTC") + pd.to_timedelta(seconds, "s")).as_unit("us")
    lon, lat = 5 + east / DEGREE_M / 0.62, 52 + (north + error) / DEGREE_M
    return pd.DataFrame({"object_id": name, "time": time, "lon": lon, "lat": lat})


def seconds_of(times, start="2026-03-02 06:00"):
    return (times - pd.Timestamp(start, tz="UTC")).dt.total_seconds().to_numpy()
