"""Running time against the timetable, from the view `running_times`."""

from collections.abc import Iterator, Mapping

from wayline.reports.day import Picture, Row, quantity
from wayline.reports.span import Finding, Span

MAX_ROWS = 25
MAX_CASES = 4
NOTABLE_S = 120
END_TO_END = """
    SELECT * FROM running_times
    WHERE dataset = %(dataset)s AND (%(routes)s::text[] IS NULL OR route_id = ANY(%(routes)s)) AND span = 'end_to_end'
      AND day_type = ANY(%(day_types)s) AND proposed_running_s IS NOT NULL
    ORDER BY abs(proposed_running_s - scheduled_s) * trips DESC NULLS LAST, route_id, direction_id, pattern_id,
    day_type, period"""
RULE = (
    "The proposed running time is the median, rounded up to a minute. The proposed recovery time is the further minutes"
    " within which 95% of trips arrived. Each needs 10 trips that were timed at both ends. Export running_times for"
    " every route, and for the times between timepoints."
)


def over_dates(span: Span, names: Mapping[str, str]) -> Iterator[Finding | Picture]:
    if not (rows := span.rows(END_TO_END, day_types=list(set(span.now.values())))):
        yield Finding(
            "No route has the 10 trips in one period, timed at both ends, from which to propose a running time."
        )
        return
    timetabled = [row for row in rows if row["scheduled_s"] is not None]
    if off := [row for row in timetabled if abs(row["proposed_running_s"] - row["scheduled_s"]) >= NOTABLE_S]:
        short = sum(row["proposed_running_s"] > row["scheduled_s"] for row in off)
        yield Finding(
            f"Of {len(timetabled):,} scheduled end-to-end times, {short:,} are at least {NOTABLE_S // 60} minutes"
            f" too short and {len(off) - short:,} too long. These affect the most trip time:",
            [_told(row, names) for row in off[:MAX_CASES]],
        )
    elif timetabled:
        yield Finding(
            f"Every end-to-end time that could be judged is within {NOTABLE_S // 60} minutes of its proposal."
        )
    times = ("scheduled_s", "p50_s", "p85_s", "proposed_running_s", "proposed_recovery_s")
    table = [
        [
            "Route",
            "From and to",
            "When",
            "Trips",
            "Scheduled",
            "Median",
            "85th percentile",
            "Proposed running",
            "Proposed recovery",
        ]
    ]
    for row in rows[:MAX_ROWS]:
        way, when = f"{row['from_stop_name']} → {row['to_stop_name']}", f"{row['day_type']} {row['period']}"
        table.append(
            [names[row["route_id"]], way, when, quantity(row["trips"]), *(_minutes(row[name]) for name in times)]
        )
    note = f"In minutes from end to end: {len(table) - 1} of {len(rows):,}, the largest in trip time first. {RULE}"
    yield Picture("Running time against the timetable", note, table=table, text_columns=3)


def _told(row: Row, names: Mapping[str, str]) -> str:
    return (
        f"{names[row['route_id']]}, {row['from_stop_name']} → {row['to_stop_name']}, {row['day_type']} {row['period']}:"
        f" {_minutes(row['scheduled_s'])} minutes are scheduled. From {row['trips']:,} trips, allow"
        f" {_minutes(row['proposed_running_s'])}, and {_minutes(row['proposed_recovery_s'])} more to recover."
    )


def _minutes(seconds: float | None) -> str:
    return "n/a" if seconds is None else f"{round(seconds / 60, 1):g}"
