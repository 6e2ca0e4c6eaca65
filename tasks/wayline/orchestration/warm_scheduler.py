"""Airflow's scheduler, with the libraries that the steps use already imported.

Each task is forked from the scheduler, and would otherwise spend longer on imports than on a small day's work.
wayline's own steps are left out, so that a task always runs the code that is on disk.

usage: python -m wayline.orchestration.warm_scheduler scheduler [OPTIONS]
"""

import importlib
import logging
import os

LIBRARIES = """
    bokeh.embed bokeh.plotting great_expectations h3ronpy numba osmium pandas pgpq psycopg pyarrow.compute pyarrow.csv
    pyarrow.parquet pyogrio pyproj pyspark.sql.connect.functions pyspark.sql.connect.session scipy.optimize
    scipy.spatial shapely
"""


def import_libraries() -> None:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    logging.getLogger("great_expectations").setLevel(logging.WARNING)
    for name in LIBRARIES.split():
        importlib.import_module(name)


if __name__ == "__main__":
    from airflow.__main__ import main

    import_libraries()
    main()
