"""Trajectories in reports: headline figures, the modal split, coverage and the flows; on request, one person's day."""

from collections.abc import Iterator

from wayline.flows import report as flows
from wayline.reports import charts
from wayline.reports.day import OBJECTS, OWN, SHARE, Day, Figure, Picture
from wayline.reports.withheld import ENOUGH, in_place_of, withheld
from wayline.trajectories.report import person, streets, travel


def figures(day: Day) -> list[Figure]:
    """Stays are left out: the first date has more, since none is carried over from the night before."""
    [row] = day.rows(f"""
        SELECT coalesce(nullif(count(*), 0), (SELECT nullif(count(DISTINCT object_id), 0) FROM moves WHERE {OWN}))
                   AS objects,
               avg(coverage) AS coverage,
               (SELECT count(*) FROM moves WHERE {OWN}) AS moves,
               (SELECT nullif(count(*), 0) FROM trips WHERE {OWN}) AS trips
        FROM object_days WHERE {OWN}""")
    return [
        Figure(OBJECTS, row["objects"]),
        Figure("Hours with a fix", row["coverage"], SHARE),
        Figure("Trips", row["trips"]),
        Figure("Moves", row["moves"]),
        *streets.mean_speed(day),
    ]


def pictures(day: Day) -> Iterator[Picture]:
    if day.person is not None:
        yield from person.pictures(day)
        return
    yield from streets.pictures(day)
    yield from travel.modal_split(day)
    yield from _coverage(day)
    yield from flows.pictures(day)


def _coverage(day: Day) -> Iterator[Picture]:
    query = f"""SELECT round(24 * coverage)::int AS hours, count(*) AS objects FROM object_days WHERE {OWN}
                GROUP BY 1 {ENOUGH} ORDER BY 1"""
    hidden = withheld(day, "objects", f"FROM object_days WHERE {OWN}", "round(24 * coverage)")
    note = f"Objects by the number of the date's hours in which they have a fix.{hidden}"
    if rows := day.rows(query):
        plot = charts.chart("Hours with a fix", "Objects", x_range=(-0.6, 24.6))
        bars = plot.vbar("hours", top="objects", width=0.8, color=charts.BLUE, source=charts.source(rows))
        charts.hover(plot, bars, ("Hours", "@hours"), ("Objects", "@objects"))
        charts.count_up(plot)
        yield Picture("Coverage", note, plot, wide=False, rows=rows)
    else:
        yield from in_place_of("Coverage", hidden)
