"""What became of all the demand, and the fleets that were sized. These serve a date and a range of dates alike."""

import math
from collections.abc import Iterator, Sequence

from wayline.reports.day import ON_DATES, SHARE, Day, Figure, Row, quantity
from wayline.taxi.settings import Sizing

NOTICEABLE = 0.99
"""Where the offered trips have less of the recorded time than this, the fleet for all is given too."""
FEW_DATES = 1.5
"""The chance that a new date needs more is told, if it is this many times that which the share suggests."""
OUTCOMES = f"""
    SELECT scenario, sum(trips + never_offered)::bigint AS demand, sum(trips)::bigint AS offered,
           sum(trips_served)::bigint AS served
    FROM scenario_results WHERE {ON_DATES} GROUP BY 1"""
SIZED = f"""
    SELECT sizes AS name, date, max(sweep) AS sweep, max(serve) AS serve, bool_or(every_hour) AS every_hour,
           max(d.offered_time_share) AS offered_time_share, max(taxis) FILTER (WHERE scenario = sizes) AS taxis,
           bool_or(times_drawn + places_drawn > 0) AS is_drawn,
           max(seeds_low) AS seeds_low, max(seeds_high) AS seeds_high,
           max(taxis_low) AS taxis_low, max(taxis_high) AS taxis_high
    FROM scenario_results LEFT JOIN taxi_demand d USING (dataset, date)
    WHERE {ON_DATES} AND sizes IS NOT NULL GROUP BY 1, 2 HAVING min(requests) >= %(min_objects)s ORDER BY 1, 2"""


def demand_figures(day: Day, scenarios: Sequence[str]) -> Iterator[Figure]:
    """Shares of all trips. Those of the first scenario add up to 1."""
    outcomes = {row["scenario"]: row for row in day.rows(OUTCOMES) if row["demand"]}
    for number, row in enumerate(outcomes[name] for name in scenarios if name in outcomes):
        yield Figure(f"Served ({row['scenario']})", row["served"] / row["demand"], SHARE)
        if not number:
            yield Figure(f"Unserved ({row['scenario']})", (row["offered"] - row["served"]) / row["demand"], SHARE)
            yield Figure("Never offered", 1 - row["offered"] / row["demand"], SHARE)


def sized_fleets(day: Day) -> dict[str, list[Row]]:
    """For each scenario that sizes a fleet, a row for each date. Without an answer, its `taxis` is null."""
    rows = day.rows(SIZED)
    for row in rows:  # Trips that were never offered are taken to need taxis in proportion to their recorded time.
        share = own if 0 < (own := row["offered_time_share"] or 1) < NOTICEABLE else 1
        row |= {f"all_{key}": row[key] and math.ceil(row[key] / share) for key in ("taxis", "taxis_high")}
    return {name: [row for row in rows if row["name"] == name] for name in dict.fromkeys(row["name"] for row in rows)}


def fleet_figures(row: Row) -> Iterator[Figure]:
    name, taxis, low, high = (row[key] for key in ("name", "taxis", "taxis_low", "taxis_high"))
    yield Figure(f"Taxis needed ({name})", taxis, "", low, high, "no fleet was enough" * (taxis is None))
    if row["all_taxis"] != taxis:
        yield Figure(f"Taxis for all trips ({name})", row["all_taxis"], "", low, row["all_taxis_high"])


def goal(row: Row) -> str:
    return f"{quantity(row['serve'], SHARE)} of the offered requests{' in every hour' * row['every_hour']}"


def told_fleet(row: Row) -> str:
    if row["taxis"] is None:
        return f"For {row['name']}, no fleet that was tried serves {goal(row)}."
    text = f"For {row['name']}, the fleet found, of {row['taxis']:,} taxis, serves {goal(row)}."
    if row["taxis_low"] is None:
        return text
    seeds, overall = (_between(row[f"{own}_low"], row[f"{own}_high"]) for own in ("seeds", "taxis"))
    return f"{text} It is {seeds} over three seeds, and {overall} with the error of travel times and unknown parties."


def for_dates(rows: Sequence[Row], share: float) -> Row:
    """The fleet that is enough on that share of the dates, with its bounds. One that was not found is the largest."""
    rank, found = _enough_on(rows, share) - 1, {}
    for key in ("taxis", "taxis_low", "taxis_high", "all_taxis", "all_taxis_high"):
        known = sorted(row[key] for row in rows if row[key] is not None)
        found[key] = known[rank] if rank < len(known) else None
    return rows[0] | found


def told_for_dates(rows: Sequence[Row], share: float) -> str:
    if len(rows) == 1:
        return f"{told_fleet(rows[0])} It was sized on one date alone, and another has an even chance to need more."
    fleet, on_dates = for_dates(rows, share), f"on {share:.0%} of the {len(rows):,} dates that were sized"
    if fleet["taxis"] is None:
        return f"For {fleet['name']}, no fleet that was tried serves {goal(fleet)} {on_dates}."
    text = f"For {fleet['name']}, {fleet['taxis']:,} taxis serve {goal(fleet)} {on_dates}"
    if fleet["taxis_low"]:
        text += f" ({_between(fleet['taxis_low'], fleet['taxis_high'])} with other seeds and travel times)"
    text += "."
    half, every = (for_dates(rows, own)["taxis"] for own in (0.5, 1.0))
    if half and every:
        text += f" Half of those dates need at most {half:,}, and the busiest {every:,}."
    if (risk := 1 - _enough_on(rows, share) / (len(rows) + 1)) > FEW_DATES * (1 - share):
        text += f" With so few dates, another date has a chance of {risk:.0%} to need more."
    if drawn := sum(bool(row["is_drawn"]) for row in rows):
        text += f" On {drawn:,} of them, rounded times or the places within zones were drawn."
    return text


def _enough_on(rows: Sequence[Row], share: float) -> int:
    return max(math.ceil(round(share * len(rows), 9)), 1)


def wanted_dates(day: Day, sweep: str) -> float:
    sizings = (item["taxis"] for item in day.settings["scenarios"] if item["name"] == sweep)
    stated = [own["dates"] for own in sizings if isinstance(own, dict) and "dates" in own]
    return float(stated[0] if stated else Sizing.model_fields["dates"].default)


def _between(low: int, high: int | None) -> str:
    return f"{low:,} or more" if high is None else f"{low:,}" if low == high else f"{low:,} to {high:,}"
