"""Small jobs that make a new Spark load its classes and start its Python workers, so that the first run need not.

usage: python -m wayline.keyed.warm_up
"""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from wayline.keyed import spark


def _load(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    import scipy.spatial  # noqa: F401

    from wayline import keys
    from wayline.keyed import partitions

    for batch in batches:
        numbers = keys.integers(batch["id"])
        keys.is_ordered(numbers, numbers, False)  # Numba sets itself up on the first call of any kernel.
        yield batch
    partitions.spare_imports()


if __name__ == "__main__":
    session = spark.session()
    session.range(1000).mapInArrow(_load, "id long").collect()  # A range has a partition for each core.
    session.range(1000).repartition(2).collect()
