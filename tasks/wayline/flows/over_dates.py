"""Moves in the report on a range of dates: how many, when, between which tiles, and in which motifs."""

from collections.abc import Iterator

from wayline.flows.motif_report import MOTIFS, motif_pictures, top_motifs
from wayline.flows.report import PAIRS, flows, place_names, withheld_moves
from wayline.reports import findings
from wayline.reports.comparison import DAYS, Measure
from wayline.reports.day import SHARE, Picture, quantity
from wayline.reports.span import IN_SPAN, Finding, Span
from wayline.reports.withheld import WITNESSES, of_enough, withheld
from wayline.wording import counted

MOVES = Measure("Moves a day", "", "moves", DAYS, 1)
DURATION = Measure("Mean duration of a move", "s", "seconds", "moves", 30, observation="move")
LENGTH = Measure("Mean straight distance", "km", "kilometres", "placed", 0.1, observation="move")
RATE = Measure("Moves for each object and day", "", "moves", "tracked", 0.1, observation="tracked day")
"""Where objects are tracked, the moves of a day say more of how many were than of how they travelled."""
MEASURES = (MOVES, DURATION, LENGTH)
SUMS = f"""count(*) AS moves, sum(date_part('epoch', arrival_time - departure_time)) AS seconds,
          count(distance_m) AS placed, sum(distance_m) / 1000 AS kilometres, {WITNESSES}"""
PERIOD = "wayline_internal.period_at(departure_time, timezone, starts, periods)"
BY_PERIOD = f"""
    SELECT date, {PERIOD} AS period, {SUMS}
    FROM moves JOIN day_divisions USING (dataset) WHERE {IN_SPAN} GROUP BY 1, 2
    UNION ALL SELECT unnest(%(both)s), %(period)s, 0, 0, 0, 0, NULL"""
BY_DATE = f"""
    SELECT * FROM unnest(%(both)s) AS date
    LEFT JOIN (SELECT date, {SUMS} FROM moves WHERE {IN_SPAN} GROUP BY 1) AS found USING (date)
    LEFT JOIN (SELECT date, count(*) AS tracked FROM object_days WHERE {IN_SPAN} GROUP BY 1) AS own USING (date)"""
BUSIEST = f"SELECT * FROM ({PAIRS} LIMIT 1) AS largest WHERE moves > 1"


def over_dates(span: Span) -> Iterator[Finding | Picture]:
    """The part of any kind that publishes moves."""
    daily = of_enough(span, span.frame(BY_DATE), ["is_now"], "moves")
    if not (total := daily.loc[daily["is_now"], "moves"].sum()):
        if hidden := withheld_moves(span):
            yield Finding(f"There are no moves to show.{hidden}")
        return
    changes = findings.overall(daily, (RATE, DURATION, LENGTH) if daily["tracked"].any() else MEASURES)
    text = f"There {'was' if total == 1 else 'were'} {counted(round(total), 'move')}" + (
        f", {quantity(total / len(span.now))} a day." if span.dates[1:] else "."
    )
    for row in span.rows(BUSIEST):
        origin, destination = place_names(span, [row["origin"], row["destination"]])
        text += f" The largest flow, of {row['moves']:,}, went from the tile at {origin} to that at {destination}."
    yield Finding(text)
    yield from findings.overall_finding(span, changes, "In the moves")
    yield from flows(span)
    note, shown = "By the time of departure.", of_enough(span, daily, ["date"], "moves")
    yield from findings.trend(span, shown, MOVES, note + withheld(span, "moves", f"FROM moves WHERE {IN_SPAN}", "date"))
    by_period = span.frame(BY_PERIOD, period=span.periods[0])
    yield from findings.by_period(span, by_period, MEASURES, "Moves by day type and period", note, "moves")


def motif_ranks(span: Span) -> Iterator[Finding | Picture]:
    if not (motifs := top_motifs(span)):
        yield from motif_pictures(span)
        return
    shares = [quantity(row["slots"] / row["total"], SHARE) for row in motifs]
    yield Finding(
        f"The commonest motif is {motifs[0]['label']}, with {shares[0]} of the {motifs[0]['total']:,} time slots in"
        " which an object moved. A is where the slot's first move began, and each new place takes the next letter."
    )
    yield from motif_pictures(span)
    rows = [
        [str(rank), row["label"], quantity(row["slots"]), share, quantity(row["objects"])]
        for rank, (row, share) in enumerate(zip(motifs, shares, strict=True), 1)
    ]
    table = [["Rank", "Motif", "Time slots", "Share", "Objects"], *rows]
    yield Picture(
        "Motif ranks",
        "The commonest motifs over the whole range.",
        table=table,
        text_columns=2,
        rows=span.query(MOTIFS),
    )
