"""Clean: runs a kind's rules over the raw rows of each date, and accounts for every row."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Any

import pyarrow.compute as pc

from wayline.cleaning import HARMLESS
from wayline.keyed.partitions import DayKernel
from wayline.keyed.passes import reduce_files
from wayline.pipeline.inputs import RAW, SPANS, RawPart
from wayline.pipeline.losses import compare_rows
from wayline.pipeline.mixing import conversion_of
from wayline.pipeline.raw_rows import RawRows
from wayline.runs.run import Run

ADVICE = {
    "malformed_row": "Check source.delimiter, that cells which contain it are quoted, and that no id has a NUL.",
    "missing_time": "Name the right column in source.columns, or give source.time_format.",
    "outside_period": "If those dates are real, give source.period.",
    "missing_vehicle": "Name the right column in source.columns, or set source.id_from_path.",
    "missing_object": "Name the right column in source.columns, or set source.id_from_path.",
    "missing_position": "Name the right columns in source.columns, or set source.decimal.",
    "impossible_position": "Give source.crs if they are not degrees. If swapped, name them in source.columns.",
    "low_accuracy": "Raise cleaning.max_accuracy_m.",
    "jump": "Check that each id is one object, or raise cleaning.max_speed_mps.",
    "incomplete_trip": "Raise cleaning.max_missing_s, or set cleaning.incomplete_trips to flag.",
    "unknown_zone": "Check that the zones' id_column holds the ids that the trips give.",
}
"""What to do when this is the commonest reason for rejects."""
BLANK_ADVICE = (
    "Export the file again with those cells filled. If they are blank on purpose, or because the device had no fix,"
    " raise quality.checks.reject_share.max_value."
)


def run_rules(run: Run[Any], key: Sequence[str], kernel: DayKernel) -> None:
    """`kernel` gets raw rows, and returns its own tables along with those of `wayline.pipeline.rejects`."""
    raw, days = run.load(RAW), run.days()
    rows = {day: sum(part["rows"] for part in raw[day]) for day in days}
    source = RawRows(run.lake, key, run.load(SPANS))
    reduce_files(run, source, source.pieces(raw, days), rows, kernel)


def account(run: Run[Any], kept_table: str) -> str:
    """Write each date's row counts. The three figures come from three places, so the gate's sum is a real check.

    Rows that the kernel lists in `moved_rows` count as read on the date that it gave them. A date that would lose
    published rows goes no further.
    """
    raw, totals, conversion, shortened = run.load(RAW), [0, 0], conversion_of(run), []
    for day in run.days():
        read, kept = sum(part["rows"] for part in raw[day]), run.count(kept_table, [day])
        read += _take_over(run, day, raw)
        rejected: Counter[str] = Counter()
        for row in run.read("reject_counts", day):
            rejected[row["reason"]] += row["rows"]
        run.count_rows(day, "clean", read, kept, dict(sorted(rejected.items())))
        totals = [totals[0] + kept, totals[1] + read]
        if not (conversion and conversion.moves_rows) and compare_rows(run, day, kept_table, kept):
            shortened.append(str(day))
    forced = f"; forced to replace {', '.join(shortened)} by much less" if shortened else ""
    return "kept {:,} of {:,} rows".format(*totals) + forced


def _take_over(run: Run[Any], day: date, raw: dict[date, list[RawPart]]) -> int:
    """Add the files of rows that came from another date to this one's inputs. Returns the rows gained."""
    gained: Counter[int] = Counter()
    for row in run.read("moved_rows", day) if run.may_read("moved_rows") else ():
        gained[row["source_file_id"]] += row["rows"]
    if new := gained.keys() - {part["lineage"]["source_file_id"] for part in raw[day]}:
        files = {part["lineage"]["source_file_id"]: part["lineage"] for parts in raw.values() for part in parts}
        run.write("day_inputs", day, [files[file] | {"rows": gained[file]} for file in sorted(new)])
    return gained.total()


def clean_measures(run: Run[Any]) -> dict[date, dict[str, Any]]:
    """The figures that expectations/common/clean.yaml checks."""
    measures = {}
    for day in run.days():
        counts = [row for row in run.read("row_counts", day) if row["stage"] == "clean"]
        rejected = Counter({row["reason"] or row["outcome"]: row["rows"] for row in counts})
        read, kept = rejected.pop("read"), rejected.pop("kept")
        distinct = read - sum(rejected[reason] for reason in HARMLESS)
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in rejected.most_common())
        commonest = [reason for reason, count in rejected.most_common() if count and reason not in HARMLESS]
        advice = _advice(run, day, commonest[0]) if commonest else ""
        measures[day] = {
            "rows_read": read,
            "rows_kept": kept,
            "rows_unaccounted": read - kept - rejected.total(),
            "duplicate_share": rejected["duplicate"] / read if read else None,
            "reject_share": (distinct - kept) / distinct if distinct else None,
            "details": dict.fromkeys(["reject_share", "rows_kept"], f"Rejected: {reasons or 'none'}.{advice}"),
        }
    return measures


def _advice(run: Run[Any], day: date, reason: str) -> str:
    """A blocked date's rejects are never published, so the message has to point to one."""
    places, blank = [], Counter[str]()
    for part in run.parts("rejects", [day]):
        rows = run.lake.read(part, ["reason", "source_file", "source_row", "lon", "lat"])
        rows = rows.filter(pc.equal(rows["reason"], reason))
        blank.update(
            {name: pc.sum(rows[name[:3]].is_null(nan_is_null=True)).as_py() or 0 for name in ("latitude", "longitude")}
        )
        firsts = rows.group_by("source_file").aggregate([("source_row", "min")]).to_pylist()
        places += [(row["source_file"], row["source_row_min"]) for row in firsts]
    example, advice = "", ADVICE.get(reason, "")
    if places:
        file, row = min(places)
        notes = next((given["notes"] for given in run.read("day_inputs", day) if given["source_file"] == file), None)
        unread = json.loads(notes or "{}").get("unreadable", {})
        unreadable = "; ".join(unread.values())
        example = f" The first {reason} is in {file}, row {row}." + (unreadable and f" Unreadable there: {unreadable}.")
        if reason == "missing_position" and not {"lon", "lat"} & set(unread):
            cells = " and ".join(f"the {name} is blank in {count:,} rows" for name, count in blank.items() if count)
            advice = f"{cells.capitalize()}. {BLANK_ADVICE}" if cells else advice
    return f"{example} {advice}".rstrip()


def file_names(run: Run[Any]) -> dict[int, str]:
    """The name behind each `source_file_id` of the run."""
    rows = (part["lineage"] for parts in run.load(RAW).values() for part in parts)
    return {row["source_file_id"]: row["source_file"] for row in rows if row["source_file_id"] is not None}
