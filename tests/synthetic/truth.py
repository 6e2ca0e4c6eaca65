"""What really happened in the synthetic city, before its files were spoilt."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline.synthetic.city import City, crossing_positions, to_lon_lat
from wayline.synthetic.operations import operate
from wayline.synthetic.phones import send_fixes
from wayline.synthetic.plan import TransitPlan
from wayline.synthetic.residents import object_ids, points_table
from wayline.synthetic.routines import HOME, NO_JOB, PLACES, ROUTINES, WORK, ResidentsPlan, places, routines, visits


def true_pings(city: City, plan: TransitPlan, day: date) -> pa.Table:
    """The pings sent on a service date, by trip id and time, before any row is spoilt or repeated.

    Positions carry their noise, as in the files, and the day's gap, detour and unscheduled trip are there.
    street_name (null on a detour) and along_m (on the trip's GTFS shape) say where the bus really was.
    """
    return operate(city, plan, day).pings


def true_points(city: City, plan: ResidentsPlan) -> pa.Table:
    """object_id, time, lon and lat of the fixes sent, by object and time: with their noise, and without faults."""
    return points_table(send_fixes(city, plan, visits(city, plan)), plan)


def true_stays(city: City, plan: ResidentsPlan) -> pd.DataFrame:
    """object_id, start, end, lon, lat and place (home, work, shop or park), by object and start.

    These are the stays that the phones saw: each has a fix at its start and at its end, both in UTC, and lasts at
    least 35 minutes. A silence, or either end of the plan, cuts a stay short. Positions are free of noise.
    """
    seen = visits(city, plan)
    lon, lat = _degrees(city, seen.crossing)
    columns = {
        "object_id": object_ids(plan).take(seen.resident),
        "start": _instants(seen.start),
        "end": _instants(seen.end),
        "lon": lon,
        "lat": lat,
        "place": pa.array(PLACES).take(seen.place),
    }
    return pa.table(columns).to_pandas()


def true_residents(city: City, plan: ResidentsPlan) -> pd.DataFrame:
    """Each one's routine (day_shift, night_shift or no_job), home and work. The work position is NaN without a job."""
    lon, lat = _degrees(city, places(city, plan))
    routine = routines(plan)
    columns = {
        "object_id": object_ids(plan),
        "routine": pa.array(ROUTINES).take(routine),
        "home_lon": lon[:, HOME],
        "home_lat": lat[:, HOME],
        "work_lon": np.where(routine == NO_JOB, np.nan, lon[:, WORK]),
        "work_lat": np.where(routine == NO_JOB, np.nan, lat[:, WORK]),
    }
    return pa.table(columns).to_pandas()


def _instants(seconds: np.ndarray) -> pa.Array:
    return pa.array(seconds * 1_000_000, pa.timestamp("us", "UTC"))


def _degrees(city: City, crossing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return to_lon_lat(city, crossing_positions(city)[crossing[..., 0], crossing[..., 1]])
