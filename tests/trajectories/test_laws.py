"""The gate stops results that break a law of travel."""

from datetime import date

import numpy as np
import pyarrow.compute as pc

from tests.driving import dataset_file
from tests.trajectories.journeys import phone
from wayline import keys
from wayline.runs import ledger
from wayline.trajectories.laws import broken_laws

DAY = date(2026, 3, 2)


def test_overlaps_and_impossible_legs_are_counted(pipeline, tmp_path):
    def counted(run):
        return broken_laws(run, [DAY])[DAY]

    def spoil(run):
        [legs], [trips] = (run.parts(table, [DAY]) for table in ("legs", "trips"))
        run.lake.write(legs, keys.with_columns(run.lake.read(legs), distance_m=np.array([9000.0, 0, 300, 6000])))
        rows = run.lake.read(trips)
        run.lake.write(trips, keys.with_columns(rows, end_time=pc.add(rows["end_time"], np.timedelta64(60, "s"))))

    phone(every_s=15).to_csv(tmp_path / "points.csv", index=False)
    file = dataset_file(tmp_path, name="lawless", kind="trajectories", timezone="UTC", source="points.csv")
    run_id = pipeline.steps(file, until="tessellate")
    assert set(ledger.ask(run_id, counted).values()) == {0}
    ledger.ask(run_id, spoil)
    assert ledger.ask(run_id, counted) == {"repeated_stays": 0, "overlaps": 2, "fast_legs": 1, "empty_legs": 1}
