"""The pipeline's own Spark, with Sedona, for users who have none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import SparkSession

from wayline.keyed.spark import session
from wayline.machine import addresses
from wayline.services import spark, stack


@contextmanager
def spark_session() -> Iterator[SparkSession]:
    """Start the services unless they are up, and stop them afterwards unless something else uses them."""
    with stack.using(stack.Need.PIPELINE) as env:
        added = {name: env[name] for name in (addresses.SPARK, spark.TOKEN) if name in env}
        before = {name: os.environ[name] for name in added if name in os.environ}
        os.environ.update(added)
        try:
            yield session()
        finally:
            for name in added:
                del os.environ[name]
            os.environ.update(before)
