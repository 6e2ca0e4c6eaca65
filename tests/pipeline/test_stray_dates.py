from datetime import date, timedelta

import pytest

from wayline.pipeline.stray_dates import real_dates


@pytest.mark.parametrize(
    ("rows", "stray"),
    [
        ({}, []),
        ({0: 1}, []),
        ({0: 100_000, 1: 1, 7: 1}, []),
        ({0: 100_000, 7: 99}, [7]),
        ({0: 100_000, 7: 100}, []),
        ({-30: 1_999, 0: 100_000, 30: 2_000}, [-30]),
        ({-20_000: 30, 0: 100}, [-20_000]),
        ({0: 100, 365: 100}, []),
        ({0: 1_000, 400: 1_000, 410: 5}, []),
        ({0: 50_000, 1: 50_000, 10: 60}, [10]),
    ],
)
def test_a_date_is_stray_when_both_small_and_far_from_the_real_ones(rows, stray):
    dates = {offset: date(2026, 3, 2) + timedelta(offset) for offset in rows}
    real = real_dates({dates[offset]: count for offset, count in rows.items()})
    assert [offset for offset in rows if dates[offset] not in real] == stray
