"""Follows routes from one GTFS version to the next, and finds where their path or their timetable changed.

A *line* is a route as its riders know it, whatever id each version gives it. An *edition* is the dates of one of the
two ranges that use the same GTFS files.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date

import pandas as pd

from wayline.reports.causes import listed
from wayline.reports.findings import MAX_CASES
from wayline.reports.span import DETAIL, FAULT, IN_SPAN, Finding, Span
from wayline.transit.report.measures import BOTH
from wayline.transit.report.names import names_of
from wayline.wording import counted

SOME_STOPS, MOST_STOPS = 0.2, 0.8
"""Two routes are one line if they share some stops and their name or id, or else most stops."""
SAME_PATH = 0.9
"""The share of its stops that a line keeps, for its path to count as unchanged."""

EDITIONS = f"""
    SELECT date, string_agg(sha256, ' ' ORDER BY sha256) AS version,
           string_agg(source_file, ' and ' ORDER BY source_file) AS files
    FROM day_inputs WHERE {IN_SPAN} AND role = 'gtfs' GROUP BY 1 ORDER BY 1"""
ROUTES = f"SELECT DISTINCT service_date AS date, route_id FROM scheduled_trips WHERE {BOTH}"
# Stops may get new ids too, so each is also known by its place, to about 10 m.
STOPS = f"""
    SELECT edition, route_id, stop_id, round(lon * 1e4) || ' ' || round(lat * 1e4) AS place,
           route_name(%(dataset)s, day, route_id) AS name
    FROM (SELECT edition, route_id, stop_id, min(lon) AS lon, min(lat) AS lat, max(service_date) AS day
          FROM stop_visits JOIN unnest(%(days)s::date[], %(editions)s::int[]) AS e (service_date, edition)
              USING (service_date)
          WHERE {BOTH} GROUP BY 1, 2, 3) AS served"""
TIMETABLES = f"""
    SELECT service_date AS date, route_id, md5(string_agg(trip, ' ' ORDER BY trip)) AS timetable
    FROM (SELECT service_date, route_id,
                 (schedule_trip_start AT TIME ZONE %(zone)s)::time || ' '
                     || (schedule_trip_end - schedule_trip_start) AS trip
          FROM scheduled_trips WHERE {BOTH}) AS trips GROUP BY 1, 2"""


@dataclass
class Lines:
    of_routes: pd.DataFrame
    """date, route_id, line. A line is called after its latest id."""
    names: dict[str, str]
    route_names: dict[str, str]
    """By route_id, for the ids that mean one line throughout the range."""
    not_common: list[tuple[str, str]] = field(default_factory=list)
    """The routes and stops that a line whose path changed has in only one of the two ranges."""
    findings: list[Finding] = field(default_factory=list)

    def keyed(self, daily: pd.DataFrame) -> pd.DataFrame:
        return daily.merge(self.of_routes)

    def ids(self, line: str) -> dict[date, str]:
        return dict(self.of_routes.loc[self.of_routes["line"] == line, ["date", "route_id"]].to_numpy())


def with_whole_lines(span: Span) -> Span:
    """Routes are chosen by the ids and names that they have in the range. This adds those that they had before."""
    if not span.routes or span.frame(EDITIONS)["version"].nunique() < 2:
        return span
    every = replace(span, routes=(), namesakes=())
    routes = follow_routes(every, every.frame(ROUTES)).of_routes
    key = routes["date"].astype(str) + "/" + routes["route_id"]
    is_chosen = routes["route_id"].isin(span.routes) & ~key.isin(span.namesakes) & routes["date"].isin(span.now)
    is_meant = routes["line"].isin(routes["line"][is_chosen])
    ids = list(routes["route_id"][is_meant].unique())
    return replace(span, routes=ids, namesakes=list(key[routes["route_id"].isin(ids) & ~is_meant])) if ids else span


def follow_routes(span: Span, daily: pd.DataFrame) -> Lines:
    """`daily` has the `date` and `route_id` of all that is to be measured."""
    routes, days = daily[["date", "route_id"]].drop_duplicates().sort_values("date"), span.frame(EDITIONS)
    days["edition"] = days.groupby(["is_now", "version"], sort=False).ngroup()
    if days["edition"].nunique() < 2:
        return Lines(routes.assign(line=routes["route_id"]), names := names_of(span, "route", routes), names)
    found = span.rows(STOPS, days=list(days["date"]), editions=days["edition"].tolist())
    stops = pd.DataFrame(found, columns=["edition", "route_id", "stop_id", "place", "name"])
    routes = routes.merge(days[["date", "edition", "is_now"]])
    line_of = dict(_joined(routes, stops))
    routes["line"] = [line_of[own] for own in zip(routes["edition"], routes["route_id"], strict=True)]
    latest = routes.drop_duplicates("line", keep="last")
    own = names_of(span, "route", latest)
    names = {row.line: own[row.route_id] for row in latest.itertuples()}
    ids = routes[routes["is_now"]].drop_duplicates(["route_id", "line"]).drop_duplicates("route_id", keep=False)
    lines = Lines(
        routes[["date", "route_id", "line"]],
        names,
        dict(ids.assign(line=ids["line"].map(names))[["route_id", "line"]].to_numpy()),
    )
    lines.findings += _versions(days, routes)
    if span.before:
        _compare(span, lines, routes, stops.merge(routes[["edition", "route_id", "line", "is_now"]].drop_duplicates()))
    return lines


def _joined(routes: pd.DataFrame, stops: pd.DataFrame) -> Iterator[tuple[tuple[int, str], str]]:
    """Each edition's routes with their lines. From the latest edition back, the closest pairs are joined first."""
    served, known = dict(iter(stops.groupby(["edition", "route_id"]))), dict[str, pd.DataFrame]()
    for edition, own in list(routes.groupby("edition")["route_id"].unique().items())[::-1]:
        mine = {route: served.get((edition, route), stops[:0]) for route in own}
        joined: dict[str, str] = {}
        for _, route, line in sorted(_likenesses(mine, known), reverse=True):
            if route not in joined and line not in joined.values():
                joined[route] = line
        for route, rows in mine.items():
            is_taken = route in joined.values() or (len(rows) and len(known.get(route, ())))
            line = joined.get(route) or (f"{route}/{edition}" if is_taken else route)
            known[line] = rows if len(rows) else known.get(line, rows)
            yield (edition, route), line


def _likenesses(routes: dict[str, pd.DataFrame], lines: dict[str, pd.DataFrame]) -> Iterator[tuple[float, str, str]]:
    def facts(rows: pd.DataFrame) -> tuple[set[str], set[str], str, str]:
        return set(rows["stop_id"]), set(rows["place"]), rows["name"].iloc[0], rows["route_id"].iloc[0]

    theirs = {line: facts(rows) for line, rows in lines.items() if len(rows)}
    for route, (ids, places, name, _) in ((route, facts(rows)) for route, rows in routes.items() if len(rows)):
        for line, (other_ids, other_places, other_name, other_id) in theirs.items():
            shared = max(len(ids & other_ids), len(places & other_places)) / max(len(ids), len(other_ids))
            agree = (name == other_name) + (route == other_id) / 4
            if shared >= (0 if agree > 1 else SOME_STOPS if agree else MOST_STOPS):
                yield shared + agree, route, line


def _versions(days: pd.DataFrame, routes: pd.DataFrame) -> Iterator[Finding]:
    if len(changes := days[days["version"] != days["version"].shift()]) < 2:
        return
    files = " to ".join(dict.fromkeys(changes["files"].iloc[[0, -1]]))
    text = f"The GTFS changed on {listed(list(changes['date'][1:]))} ({files})."
    if renumbered := (routes.groupby("line")["route_id"].nunique() > 1).sum():
        text += f" The id of {counted(renumbered, 'route')} changed, and names and stops tell which is which."
    yield Finding(text, weight=FAULT if days["is_now"].nunique() > 1 else DETAIL)


def _compare(span: Span, lines: Lines, routes: pd.DataFrame, stops: pd.DataFrame) -> None:
    """Add to `lines` what differs between the two ranges. A path changes only along with the GTFS or the timetable."""
    timetables = lines.keyed(span.frame(TIMETABLES)).groupby(["line", "day_type", "is_now"])["timetable"].agg(set)
    sides = timetables.unstack().reindex(columns=[False, True]).dropna()
    retimed = {line for (line, _), before, now in sides.itertuples() if not before & now}
    has_new_version, cases = bool(lines.findings), []
    for line, own in stops.groupby("line"):
        now, before = own[own["is_now"]], own[~own["is_now"]]
        is_common = own["stop_id"].isin(set(now["stop_id"]) & set(before["stop_id"]))
        is_common |= own["place"].isin(set(now["place"]) & set(before["place"]))
        counts = [rows["stop_id"].nunique() for rows in (before, now, own[is_common & own["is_now"]])]
        if min(counts[:2]) and counts[2] < SAME_PATH * max(counts) and (has_new_version or line in retimed):
            text = "{}: from {} stops to {}, ".format(lines.names[line], *counts)
            if counts[2] < SOME_STOPS * min(counts[:2]):
                known = lines.of_routes
                lines.of_routes = known[(known["line"] != line) | known["date"].isin(span.now)]
                cases.append((0, f"{text}with too few in common to compare."))
                lines.names[line] += " (new path)"
            else:
                lines.not_common += own.loc[~is_common, ["route_id", "stop_id"]].itertuples(index=False, name=None)
                cases.append((counts[2] / max(counts), f"{text}and compared on the {counts[2]} in common."))
                lines.names[line] += " (new path, common stops)"
            retimed.discard(line)
    if cases:
        lines.findings.append(
            Finding(f"{counted(len(cases), 'route')} took another path.", [text for _, text in sorted(cases)])
        )
    is_now = routes.groupby("line")["is_now"].agg(["min", "max"])
    for chosen, what in (
        (retimed, "The timetable changed on"),
        (is_now.index[is_now["min"]], "Not compared, as only this range has them:"),
        (is_now.index[~is_now["max"]], "Not compared, as only the range compared with has them:"),
    ):
        if names := sorted(lines.names[line] for line in chosen):
            more = f" and {len(names) - MAX_CASES:,} more" * (len(names) > MAX_CASES)
            lines.findings.append(Finding(f"{what} {', '.join(names[:MAX_CASES])}{more}.", weight=DETAIL))
    for line in retimed:
        lines.names[line] += " (new timetable)"
