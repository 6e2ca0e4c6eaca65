"""A small synthetic feed whose files a test can replace one by one."""

import zipfile

CALENDAR = "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\n"
TRIPS = "route_id,service_id,trip_id\n"
STOP_TIMES = "trip_id,arrival_time,departure_time,stop_id,stop_sequence\n"
STOPS = "stop_id,stop_name,stop_lat,stop_lon\n"
FREQUENCIES = "trip_id,start_time,end_time,headway_secs,exact_times\n"
ZONE = "America/Los_Angeles"

FILES = {
    "agency": f"agency_name,agency_timezone\nSynthetic,{ZONE}\n",
    "stops": STOPS + "A,First,34.00,-118\nB,Second,34.01,-118\nC,Third,34.04,-118\n",
    "routes": "route_id,route_short_name,route_type\nR,1,3\n",
    "calendar": CALENDAR + "daily,1,1,1,1,1,1,1,20260101,20261231\nfriday,0,0,0,0,1,0,0,20260101,20261231\n",
    "trips": TRIPS + "R,daily,T\n",
    "stop_times": STOP_TIMES + "T,08:00:00,08:00:00,A,1\nT,08:30:00,08:30:00,C,2\n",
}


def write_feed(path, *, prefix="", encoding="utf-8", **files):
    """Write a zip, or a folder when `path` has no .zip suffix. A file given as None is left out."""
    contents = {
        f"{prefix}{name}.txt": text.encode(encoding) for name, text in (FILES | files).items() if text is not None
    }
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in contents.items():
                archive.writestr(name, data)
    else:
        for name, data in contents.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
    return path


def timetable(**trips):
    """Make the files for trips from A to C, each given as (service, first time, last time)."""
    return {
        "trips": TRIPS + "".join(f"R,{service},{trip}\n" for trip, (service, _, _) in trips.items()),
        "stop_times": STOP_TIMES
        + "".join(f"{trip},{start},{start},A,1\n{trip},{end},{end},C,2\n" for trip, (_, start, end) in trips.items()),
    }
