"""A dataset's scenarios as reports name them, each in the same colour on every page."""

from itertools import cycle

from wayline.reports import charts
from wayline.reports.day import ON_DATES, Day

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
