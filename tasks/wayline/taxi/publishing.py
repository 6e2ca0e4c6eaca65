"""Publishes a taxi dataset. A date's scenarios accumulate: a run replaces only those that it has simulated."""

from collections import Counter
from dataclasses import replace
from datetime import date

from psycopg import sql

from wayline.database.scenarios import count_scenarios
from wayline.pipeline import publish as publishing
from wayline.runs.run import Run
from wayline.taxi.scenarios.step import OUTCOME_TABLES
from wayline.taxi.settings import Settings

MARK_OUTDATED = """
    UPDATE scenario_results s SET outdated = NOT EXISTS (
        SELECT FROM taxi_demand d WHERE (d.dataset, d.date, d.trips_hash) = (s.dataset, s.date, s.trips_hash)
          AND coalesce(d.roads_hash, s.roads_hash) = s.roads_hash)
    WHERE dataset = %s AND date = %s"""


def publish(run: Run[Settings]) -> str:
    return publishing.publish_each(run, _replace)


def _replace(run: Run[Settings], day: date, contents: publishing.Contents) -> Counter[str]:
    """A fleet that is sized again also loses its earlier trials."""
    key, made = [run.dataset.name, day], run.read("scenario_results", day)
    query = "SELECT scenario FROM scenario_results WHERE dataset = %s AND date = %s AND sizes = ANY(%s)"
    names = sorted({name for row in made for name in (row["scenario"], row["sizes"]) if name})
    names += [name for (name,) in run.database.execute(query, [*key, names])]
    only = dict.fromkeys(OUTCOME_TABLES.values(), sql.SQL("scenario = ANY({}::text[])").format(names))
    rows = publishing.replace_days(run, {day: replace(contents, only=only)})
    run.database.execute(MARK_OUTDATED, key)
    count_scenarios(run.database, run.dataset.name, day, list(only), but_for=run.id)
    return rows
