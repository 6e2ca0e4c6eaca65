"""A trajectories date's headline figures in its report. Its pictures are those of the flows."""

from wayline.flows.report import pictures
from wayline.reports.day import OWN, SHARE, Day, Figure

__all__ = ["figures", "pictures"]


def figures(day: Day) -> list[Figure]:
    """Stays are left out: the first date has more, since none is carried over from the night before."""
    [row] = day.rows(f"""
        SELECT nullif(count(*), 0) AS objects, avg(coverage) AS coverage,
               (SELECT count(*) FROM moves WHERE {OWN}) AS moves
        FROM object_days WHERE {OWN}""")
    return [
        Figure("Objects", row["objects"]),
        Figure("Hours with a fix", row["coverage"], SHARE),
        Figure("Moves", row["moves"]),
    ]
