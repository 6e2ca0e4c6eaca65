"""Running time against the timetable, from the view `running_times`."""

from collections.abc import Iterator, Mapping

from wayline.reports.day import Picture, Row, quantity
from wayline.reports.links import named
from wayline.reports.span import DETAIL, FACT, FAULT, Finding, Span
from wayline.wording import counted

MAX_ROWS = 20
MAX_CASES = 3
NOTABLE_S = 120
CHOSEN = """dataset = %(dataset)s AND (%(routes)s::text[] IS NULL OR route_id = ANY(%(routes)s))
    AND to_char(%(date)s::date, 'YYYY-MM-DD/') || route_id <> ALL(%(namesakes)s::text[])
    AND day_type = ANY(%(day_types)s)"""
EVERY = f"""SELECT * FROM running_times WHERE {CHOSEN} AND span = %(span)s
            ORDER BY route_id, direction_id, pattern_id, day_type, period, to_sequence"""
LARGEST = f"""
    SELECT * FROM (
        SELECT *, count(*) OVER own AS total, count(gap) OVER own AS timetabled,
               count(*) FILTER (WHERE gap >= {NOTABLE_S}) OVER own AS short,
               count(*) FILTER (WHERE gap <= -{NOTABLE_S}) OVER own AS long,
               row_number() OVER (own ORDER BY abs(gap) >= {NOTABLE_S} DESC NULLS LAST, abs(gap) * trips DESC, route_id,
                                  direction_id, pattern_id, day_type, period, to_sequence) AS rank
        FROM running_times, LATERAL (
            SELECT (proposed_running_s - scheduled_s) * (scheduled_s NOT BETWEEN p50_low_s AND p50_high_s)::int
                   AS gap) AS g
        WHERE {CHOSEN} AND proposed_running_s IS NOT NULL
        WINDOW own AS (PARTITION BY span)) AS ranked
    WHERE rank <= {MAX_ROWS} ORDER BY rank"""
TIMES = {
    "scheduled_s": "Scheduled",
    "p50_s": "Median",
    "p85_s": "85th percentile",
    "proposed_running_s": "Proposed running",
    "proposed_recovery_s": "Proposed recovery",
}
SPANS = {
    "end_to_end": (
        "from end to end",
        "The proposed running time is the median, rounded up to a minute. The proposed recovery time is the further"
        " minutes within which 95% of trips arrived.",
    ),
    "timepoints": (
        "between timepoints",
        "The proposal is the median plus any stand at the later timepoint that the timetable lacks, with the sum along"
        " the trip rounded to a minute.",
    ),
}


def over_dates(span: Span, names: Mapping[str, str]) -> Iterator[Finding | Picture]:
    largest = span.rows(LARGEST, day_types=(day_types := list(set(span.now.values()))))
    for kind, (where, rule) in SPANS.items():
        if not (rows := [row for row in largest if row["span"] == kind]):
            yield Finding(
                f"No running time {where} is proposed: that needs 10 trips in one period, timed closely enough.",
                weight=DETAIL,
            )
            continue
        if rows[0]["timetabled"]:
            yield _finding(rows, where, names)
        times = {name: title for name, title in TIMES.items() if any(row[name] is not None for row in rows)}
        table = [["Route", "From and to", "When", "Trips", *times.values()]]
        table += [[*_words(row, names), quantity(row["trips"]), *(_minutes(row[own]) for own in times)] for row in rows]
        note = (
            f"In minutes: {len(rows)} of {rows[0]['total']:,}, those that put the most trip time wrong first. {rule}"
            " Each needs 10 timed trips. The view running_times has them all."
        )
        yield Picture(
            f"Running time {where}",
            note,
            table=table,
            text_columns=3,
            rows=span.query(EVERY, day_types=day_types, span=kind),
        )


def _finding(rows: list[Row], where: str, names: Mapping[str, str]) -> Finding:
    total, short, long = (rows[0][name] for name in ("timetabled", "short", "long"))
    if not short + long:
        return Finding(
            f"Each scheduled time {where} that could be judged ({total:,}) is within {NOTABLE_S // 60} minutes of its"
            " proposal, or within the bounds of the times taken.",
            weight=DETAIL,
        )
    cases = []
    for row in rows[: min(MAX_CASES, short + long)]:
        recovery = row["proposed_recovery_s"]
        cases.append(
            f"{', '.join(_words(row, names))}: {_minutes(row['scheduled_s'])} minutes are scheduled. From"
            f" {row['trips']:,} trips, allow {_minutes(row['proposed_running_s'])}"
            + (f", and {_minutes(recovery)} more to recover." if recovery else ".")
        )
    return Finding(
        f"The timetable allows at least {NOTABLE_S // 60} minutes too little {where} in {counted(short, 'case')} and"
        f" too much in {long or 'none'}, of the {total:,} that could be judged.",
        cases,
        FAULT if rows[0]["span"] == "end_to_end" else FACT,
    )


def _words(row: Row, names: Mapping[str, str]) -> list[str]:
    way = " → ".join(named("stop", row[f"{end}_stop_id"], row[f"{end}_stop_name"]) for end in ("from", "to"))
    when = f"{row['day_type']} {row['period']}"
    return [names.get(row["route_id"], named("route", row["route_id"], row["route_name"])), way, when]


def _minutes(seconds: float | None) -> str:
    return "n/a" if seconds is None else f"{round(seconds / 60, 1):g}"
