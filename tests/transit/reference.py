"""The seven steps of contextualization, one ping at a time, sharing no code with the kernel.

Where a route passes one place twice, it takes the cheapest sequence of passes over the whole trip, found by
carrying every partial sequence along. It does not cover a bus that signs on before the end of its previous lap.
"""

import math
from collections import namedtuple
from itertools import groupby, pairwise

import pyarrow.compute as pc

RADIUS_M = 6_371_008.8
COMPARED = (
    *("trip_id_performed", "time", "lon", "lat", "motion", "motion_class", "street_name", "stop_id", "stop_sequence"),
    *("direction", "intersection_id", "arrival_time", "departure_time", "trip_index", "trip_role"),
)
CLASSES = {
    ("stop", True): "stopover",
    ("move", True): "passing",
    ("stop", False): "suspension",
    ("move", False): "running",
}
DIRECTIONS = {0: "outbound", 1: "return"}

Foot = namedtuple("Foot", "offset_m along_m")
Call = namedtuple("Call", "stop_id stop_sequence place along_m")
Route = namedtuple("Route", "line calls streets direction_id from_stops")


def in_trips(table):
    """What matching hands to the seven steps: the positions of each trip."""
    table = table.filter(pc.equal(table["phase"], "in_trip"))
    return table.select(["trip_id_performed", "trip_id", "time", "lon", "lat"])


def reference_pings(pings, network, settings):
    """A dict for each ping, by trip performed and time."""
    rows = sorted(pings.to_pylist(), key=lambda row: (row["trip_id_performed"], row["time"]))
    crossings = {
        row["intersection_id"]: degrees((row["x"], row["y"], row["z"])) for row in network.intersections.to_pylist()
    }
    for _, group in groupby(rows, lambda row: row["trip_id_performed"]):
        trip = list(group)
        places = [(row["lon"], row["lat"]) for row in trip]
        for i, (row, place) in enumerate(zip(trip, places, strict=True)):
            row.update({name: None for name in COMPARED if name not in row})
            row["motion"] = "move" if i and haversine_m(places[i - 1], place) > settings.move_m else "stop"
            distance, name = min(((haversine_m(place, at), n) for n, at in crossings.items()), default=(math.inf, None))
            row["intersection_id"] = name if distance <= settings.intersection_radius_m else None
            row["trip_index"] = i + 1
            row["trip_role"] = "origin" if i == 0 else "destination" if i == len(trip) - 1 else None
        if route := route_of(trip[0]["trip_id"], network):
            follow(trip, places, route, settings)
            time_visits(trip)
    return rows


def assert_same_context(table, reference):
    """`table` may be in any order."""
    table = table.filter(pc.equal(table["phase"], "in_trip"))
    rows = sorted(table.select(COMPARED).to_pylist(), key=lambda row: (row["trip_id_performed"], row["time"]))
    assert len(rows) == len(reference) > 0, f"{len(rows)} pings, and {len(reference)} in the reference"
    differences = [
        f"{expected['trip_id_performed']} ping {expected['trip_index']}: {name} is {row[name]}, not {expected[name]}"
        for row, expected in zip(rows, reference, strict=True)
        for name in COMPARED
        if row[name] != expected[name]
    ]
    assert not differences, "\n".join([f"{len(differences)} differences", *differences[:20]])


def follow(trip, places, route, settings):
    first, last = route.calls[0], route.calls[-1]
    midpoint_m, is_loop = (first.along_m + last.along_m) / 2, haversine_m(first.place, last.place) <= 100
    along_m = 0.0
    for row, place, foot in zip(trip, places, cheapest_passes(trip, places, route.line), strict=True):
        offset_m, along_m = foot or (math.inf, along_m)
        feet = [Foot(offset_m, along_m), *sorted(passes_near(place, route.line))]
        if inside := [foot for foot in feet if foot.offset_m <= settings.route_buffer_m]:
            row["street_name"] = route.streets[int(inside[0].along_m // settings.cell_m)]
        elif not route.from_stops:
            row["street_name"] = "wrong street segment"

        near = [call for call in route.calls if haversine_m(place, call.place) <= settings.stop_radius_m]
        near = [call for call in near if abs(call.along_m - along_m) < 4 * settings.stop_radius_m]
        if near:
            call = min(near, key=lambda call: abs(call.along_m - along_m))
            row["stop_id"], row["stop_sequence"] = call.stop_id, call.stop_sequence
        row["motion_class"] = CLASSES[row["motion"], bool(near)]

        row["direction"] = DIRECTIONS.get(route.direction_id, row["direction"])
        if is_loop or row["direction"] is None:
            row["direction"] = "outbound" if along_m <= midpoint_m - 0.5 else "return"


def time_visits(trip):
    for _, visit in groupby((row for row in trip if row["stop_id"]), lambda row: row["stop_sequence"]):
        standing = [row for row in visit if row["motion_class"] == "stopover"]
        for row in standing:
            row["arrival_time"], row["departure_time"] = standing[0]["time"], standing[-1]["time"]


def cheapest_passes(trip, places, line):
    """For each place its foot on the line, or None out of reach."""
    sequences, previous, then = [(0.0, None, [])], None, trip[0]["time"]
    for row, place in zip(trip, places, strict=True):
        passes = passes_near(place, line)
        if not passes:
            sequences = [(cost, last, [*feet, None]) for cost, last, feet in sequences]
            continue
        straight_m, longer = haversine_m(previous, place) if previous else math.inf, []
        for foot in passes:
            farther_m = foot.offset_m - min(passes).offset_m
            own = (max(0, farther_m - 10) + 0.1 * farther_m) / 10 * (1 if straight_m > 15 else 0.02)
            own += foot.along_m * 1e-6
            step = foot, straight_m, (row["time"] - then).total_seconds()
            options = [(cost + own + step_cost(last, *step), feet) for cost, last, feet in sequences]
            cost, feet = min(options, key=lambda option: option[0])
            longer.append((cost, foot, [*feet, foot]))
        sequences, previous, then = longer, place, row["time"]
    return min(sequences, key=lambda sequence: sequence[0])[2]


def step_cost(last, foot, straight_m, elapsed_s):
    if last is None:
        return 0
    advance_m = foot.along_m - last.along_m
    misfit_m = abs(advance_m - straight_m)
    return min(misfit_m / (20 + elapsed_s), 12) if advance_m >= 0 else min(misfit_m / 20, 30)


def passes_near(place, line):
    """The points at which the line stops approaching the place and starts to leave it."""
    feet, start_m, shares = [], 0.0, [1]
    for number, (a, b) in enumerate(pairwise(line), 2):
        (ax, ay), (bx, by), length_m = flat(a, place), flat(b, place), haversine_m(a, b)
        share = -(ax * (bx - ax) + ay * (by - ay)) / (math.dist((ax, ay), (bx, by)) ** 2 or 1)
        share = min(max(share, 0), 1)
        foot = Foot(math.hypot(ax + share * (bx - ax), ay + share * (by - ay)), start_m + share * length_m)
        turns = 0 < share < 1 or (share == 0 and shares[-1] == 1) or (share == 1 and number == len(line))
        if turns and foot.offset_m <= 150:
            same_pass = feet and foot.along_m - feet[-1].along_m <= 20
            if not same_pass:
                feet.append(foot)
            elif foot.offset_m < feet[-1].offset_m - 0.01:
                feet[-1] = foot
        shares.append(share)
        start_m += length_m
    return [foot for foot in feet if foot.offset_m <= min(feet).offset_m + 60]


def route_of(trip_id, network):
    trip = next((row for row in network.trips.to_pylist() if row["trip_id"] == trip_id), None)
    if trip is None:
        return None
    patterns, paths, cells = network.patterns, network.paths, network.cells
    path, stop_ids = patterns.path[trip["pattern"]], network.stops["stop_id"].to_pylist()
    names = network.streets["street_name"].to_pylist()
    return Route(
        line=[degrees(point) for point in paths.points[paths.start[path] : paths.start[path + 1]]],
        calls=[
            Call(
                stop_ids[patterns.stop[c]], patterns.stop_sequence[c], degrees(patterns.points[c]), patterns.along_m[c]
            )
            for c in range(patterns.start[trip["pattern"]], patterns.start[trip["pattern"] + 1])
        ],
        streets=[names[row] if row >= 0 else None for row in cells.street[cells.start[path] : cells.start[path + 1]]],
        direction_id=trip["direction_id"],
        from_stops=network.shapes["from_stops"][path].as_py(),
    )


def degrees(point):
    x, y, z = point
    return math.degrees(math.atan2(y, x)), math.degrees(math.atan2(z, math.hypot(x, y)))


def flat(place, origin):
    """Metres east and north of `origin`."""
    east = (place[0] - origin[0] + 180) % 360 - 180
    scale = math.radians(RADIUS_M)
    return east * scale * math.cos(math.radians(origin[1])), (place[1] - origin[1]) * scale


def haversine_m(a, b):
    east, north = math.radians(b[0] - a[0]), math.radians(b[1] - a[1])
    h = math.sin(north / 2) ** 2 + math.cos(math.radians(a[1])) * math.cos(math.radians(b[1])) * math.sin(east / 2) ** 2
    return 2 * RADIUS_M * math.asin(math.sqrt(h))
