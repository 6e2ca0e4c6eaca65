"""A dataset's scenarios as reports name them, each in the same colour on every page."""

from itertools import cycle

from wayline.reports import charts
from wayline.reports.day import ON_DATES, Day
from wayline.reports.span import IN_SPAN, Span

# A form's run replaces a scenario's rows, so its first appearance is looked up in the runs' settings.
AS_THEY_CAME = """
    WITH asked AS (
        SELECT item ->> 'name' AS sweep, min(ARRAY[run_id, to_char(place, 'FM000')]) AS first
        FROM runs, json_array_elements(settings::json -> 'scenarios') WITH ORDINALITY AS t (item, place)
        WHERE dataset = %(dataset)s GROUP BY 1)
    SELECT scenario, bool_or(sizes <> scenario) AS is_trial
    FROM scenario_results s LEFT JOIN asked ON asked.sweep = coalesce(s.sweep, scenario)
    WHERE dataset = %(dataset)s GROUP BY 1 ORDER BY min(first), length(scenario), scenario"""
SHOWN = f"""
    SELECT scenario FROM scenario_results WHERE {ON_DATES} GROUP BY 1 HAVING sum(requests) >= %(min_objects)s
    ORDER BY bool_or(sizes <> scenario) IS TRUE, array_position(%(names)s::text[], min(sweep)), min(taxis), 1"""
# A fleet that is sized has another number of taxis on each date.
FLEETS = f"""
    SELECT date, scenario,
           concat(serve, settings::jsonb - 'from_form' - CASE WHEN sizes = scenario THEN 'taxis' ELSE '' END) AS fleet
    FROM scenario_results WHERE {IN_SPAN} ORDER BY date"""


def names(day: Day) -> dict[str, str]:
    """Those of the dataset file first, and the trials of a sizing last."""
    return {row["scenario"]: row["scenario"] for row in day.rows(SHOWN, names=of_file(day))}


def of_file(day: Day) -> list[str]:
    return [scenario["name"] for scenario in day.settings["scenarios"] if not scenario.get("from_form")]


def colours(day: Day) -> dict[str, str]:
    """The trials are many, and differ from date to date, so they are all grey."""
    rows = day.rows(AS_THEY_CAME)
    lasting = (row["scenario"] for row in rows if not row["is_trial"])
    return dict.fromkeys((row["scenario"] for row in rows), charts.GREY) | dict(zip(lasting, cycle(charts.COLOURS)))


def on_like_dates(span: Span, scenario: str) -> tuple[Span, list[str], bool]:
    """A name can be used again for another fleet, and the rides of the two must not be summed.

    Gives the dates of each range on which the scenario has its latest settings, the others that vary there, and
    whether its own settings differ between the two ranges.
    """
    fleets = span.frame(FLEETS)
    own = fleets[fleets["scenario"] == scenario]
    like = own[own["fleet"] == own.groupby("is_now")["fleet"].transform("last")]
    span = span.without(set(span.now | span.before) - set(like["date"]))
    fleets = fleets[fleets["date"].isin([*span.now, *span.before])]
    kinds = fleets.groupby(["scenario", "is_now"])["fleet"].nunique()
    mixed = list(kinds[kinds > 1].index.get_level_values("scenario").unique())
    return span, mixed, bool(fleets.loc[fleets["scenario"] == scenario, "fleet"].nunique() > 1)
