"""`demo`: a small synthetic city, through every kind of pipeline."""

import shlex
from datetime import date
from functools import partial

from rich.table import Table
from rich.text import Text

from wayline.cli.run import run_datasets
from wayline.cli.terminal import console, shown
from wayline.database.connection import Connection, connect
from wayline.datasets.files import load_dataset
from wayline.datasets.settings import Dataset
from wayline.machine import addresses
from wayline.machine.home import checkout
from wayline.services import stack, state

FIRST_DATE = date(2026, 3, 2)
RESULTS = {
    "transit": {
        "Rows of the synthetic bus feed": """
            SELECT outcome, reason, sum(rows)::bigint AS rows FROM row_counts WHERE dataset = %s AND stage = 'clean'
            GROUP BY 1, 2 ORDER BY outcome = 'rejected', 3 DESC, 2""",
        "Pings in context": """
            SELECT motion_class AS class, count(*) AS pings, count(DISTINCT stop_id) AS stops,
                   count(DISTINCT street_id) AS streets, count(DISTINCT intersection_id) AS intersections
            FROM pings WHERE dataset = %s AND motion_class IS NOT NULL GROUP BY 1 ORDER BY 2 DESC""",
        "Times at its stops": """
            SELECT route_id AS route, count(delay_s) AS timed, round(avg(uncertainty_s))::int AS "uncertainty s",
                   round(avg(delay_s))::int AS "mean delay s"
            FROM stop_visits WHERE dataset = %s GROUP BY 1 ORDER BY 1""",
        "Its arrivals, predicted every minute from what was known by then": """
            SELECT horizon, sum(predictions)::bigint AS predictions,
                   round(100 * sum(accurate_share * predictions) / sum(predictions))::int AS "accurate %%",
                   round(sum(mean_error_s * predictions) / sum(predictions))::int AS "error s",
                   round(100 * sum(timetable_accurate_share * predictions) / sum(predictions))::int AS "timetable %%"
            FROM prediction_accuracy WHERE dataset = %s AND predictions > 0 GROUP BY 1, horizon_s ORDER BY horizon_s""",
    },
    "trajectories": {
        "Most frequent daily motifs of the synthetic residents": """
            SELECT label AS motif, slots AS days, objects AS residents, round(100 * share)::int AS percent
            FROM motif_ranks WHERE dataset = %s ORDER BY rank, label LIMIT 5""",
        "Their places": """
            SELECT coalesce(role, 'other') AS role, count(*) AS places, sum(stays)::bigint AS stays,
                   round(sum(duration_s) / 3600)::bigint AS hours
            FROM places WHERE dataset = %s GROUP BY 1 ORDER BY 4 DESC""",
    },
    "taxi": {
        "Two dispatch policies on the same synthetic demand": """
            SELECT policy, taxis, round(100 * served_share)::int AS "served %%", round(wait_mean_s)::int AS "wait s",
                   round(delay_mean_s)::int AS "delay s", round(100 * pooled_share)::int AS "pooled %%",
                   round(saved_km)::int AS "saved km"
            FROM scenario_results WHERE dataset = %s ORDER BY served_share DESC""",
    },
}


def demo() -> None:
    """Generate a small synthetic city, run it, and show the results."""
    from wayline.reports.files import report_file
    from wayline.synthetic.city import City
    from wayline.synthetic.residents import ResidentsPlan, write_residents
    from wayline.synthetic.taxis import DemandPlan, write_demand
    from wayline.synthetic.transit import TransitPlan, write_transit

    folder, city = state.folder("demo"), City()
    console.print(f"Writing a synthetic city to {folder}")
    files = [
        write_transit(city, TransitPlan(FIRST_DATE, days=14), folder).dataset_file,
        write_residents(city, ResidentsPlan(FIRST_DATE), folder).dataset_file,
        write_demand(city, DemandPlan(FIRST_DATE), folder).dataset_file,
    ]
    files[0].write_text(f"{files[0].read_text()}predictions: {{every_s: 60}}\n")
    datasets = [load_dataset(file) for file in files]
    # The buses' later dates are left for the manual's examples.
    asked = [(own, (FIRST_DATE, FIRST_DATE) if own.kind == "transit" else None) for own in datasets]
    with stack.using(stack.Need.PIPELINE, spark_later=True) as env, connect(env[addresses.DATABASE]) as database:
        console.print()
        run_datasets(asked, env, after_each=partial(_show_results, database))
    console.print("Reports, to open in a browser:", style="bold")
    for dataset in datasets:
        console.print(f"  {report_file(dataset.name, FIRST_DATE)}")
    command = "./wayline" if checkout() else "wayline"
    console.print(f"\nNext:\n  {command} export {shlex.quote(str(files[0]))} pings -o pings.geojson")
    console.print(f"  {command} up    # the Airflow UI with these reports, and the address of PostGIS")


def _show_results(database: Connection, dataset: Dataset) -> None:
    for title, query in RESULTS[dataset.kind].items():
        _show(database, title, query, dataset.name)
    console.print()


def _show(database: Connection, title: str, query: str, dataset: str) -> None:
    cursor = database.execute(query, [dataset])
    rows, table = cursor.fetchall(), Table(box=None, padding=(0, 0, 0, 2))
    for i, column in enumerate(cursor.description or ()):
        is_text = any(isinstance(row[i], str) for row in rows)
        table.add_column(column.name, justify="left" if is_text else "right")
    for row in rows:
        table.add_row(*(Text(shown(value or "") if isinstance(value, str | None) else f"{value:,}") for value in row))
    console.print(f"\n{title}", style="bold")
    console.print(table)
