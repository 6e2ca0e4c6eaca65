"""Measures and their changes as sentences, tables and charts, the same way for every kind."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import NumeralTickFormatter

from wayline.reports import charts
from wayline.reports.comparison import DAYS, Change, Measure, compare
from wayline.reports.day import SHARE, Compared, Figure, Picture, Row, quantity
from wayline.reports.links import slug
from wayline.reports.span import CHANGE, DETAIL, LARGE_CHANGE, Finding, Span
from wayline.reports.withheld import of_enough, sentence
from wayline.wording import counted, in_a_row

MAX_CASES = 8
MAX_TICKS = 5
USUAL_ORDER = ["weekday", "saturday", "sunday", "holiday"]
FEW = 10
"""A figure from fewer observations says how many it has."""
CHANGES_NOTE = " Under a figure stands its change, like for like, with the margin of its 95% interval."


def amount(value: float | None, unit: str) -> str:
    if value is None or np.isnan(value):
        return "n/a"
    if unit == "s":
        return f"{value / 60:,.1f} min" if abs(value) >= 120 else f"{round(value)} s"
    return quantity(value, unit)


def shift(change: Change) -> str:
    """Such as `-3.2 ± 2.1 points`."""
    unit, size = change.measure.unit, max(abs(change.difference), change.margin)
    scale, unit = (
        (100.0, "points") if unit == SHARE else (1 / 60, "min") if unit == "s" and size >= 120 else (1.0, unit)
    )
    digits = int(unit != "s" and size * scale < 100)
    return f"{change.difference * scale:+,.{digits}f} ± {change.margin * scale:,.{digits}f} {unit}".rstrip()


def described(change: Change) -> str:
    name, unit = change.measure.name, change.measure.unit
    values = f"{amount(change.now, unit)} against {amount(change.before, unit)}"
    return f"{name[0].lower()}{name[1:]} {values} ({shift(change)}, {change.direction})"


def cell(change: Change) -> str:
    """The value, and in further lines its bounds or a caution, and its change."""
    lines = [amount(change.now, change.measure.unit), as_figure(change).caveat]
    lines += [f"{shift(change)}{_verdict(change)}"] if change.is_judged else []
    return "\n".join(filter(None, lines))


def _verdict(change: Change) -> str:
    return f", {'perhaps ' * change.is_possible}{change.direction}" * (change.is_change or change.is_possible)


def overall(daily: pd.DataFrame, measures: Sequence[Measure]) -> list[Change]:
    return [change for change in compare(daily.assign(all=""), "all", measures) if not np.isnan(change.now)]


def headline(changes: Iterable[Change]) -> Iterable[Figure]:
    return map(as_figure, changes)


def as_figure(change: Change) -> Figure:
    measure = change.measure
    is_long = measure.unit == "s" and abs(change.now) >= 120

    def figure(*numbers: float) -> Figure:
        value, low, high = (None if np.isnan(own) else round(own / 60, 1) if is_long else own for own in numbers)
        if measure.unit == "s" and not is_long:  # As `amount` writes them.
            value, low, high = (own and round(own) for own in (value, low, high))
        return Figure(measure.name, value, "min" if is_long else measure.unit, low, high)

    now, earlier = (
        figure(change.now, change.low, change.high),
        figure(change.before, change.low_before, change.high_before),
    )
    if 0 < change.count < FEW and measure.count != DAYS and now.value is not None:
        now = replace(now, caution=f"from only {counted(round(change.count), measure.observation)}")
    if earlier.value is None or now.value is None:
        return now
    if not change.is_judged:
        return _beside(now, earlier, "too little data to judge")
    text = shift(change) + (_verdict(change) or ", within the bounds" * change.has_moved)
    return Compared(**vars(now), earlier=earlier, change=text, direction=change.direction * change.is_change)


def beside_earlier(span: Span, figures: Callable[[Span], Iterable[Figure]]) -> Iterable[Figure]:
    """For figures that are no sums over days, and so cannot be tested."""
    earlier = {figure.name: figure for figure in figures(span.earlier())} if span.before else {}
    return [_beside(own, earlier[own.name], "not tested") if own.name in earlier else own for own in figures(span)]


def _beside(now: Figure, earlier: Figure, remark: str) -> Figure:
    if now.value is None or earlier.value is None:
        return now
    difference = now.value - earlier.value
    size = f"{abs(100 * difference):.1f} points" if now.unit == SHARE else quantity(round(abs(difference), 2), now.unit)
    return Compared(**vars(now), earlier=earlier, change=f"{'-' if difference < 0 else '+'}{size}, {remark}")


def overall_finding(span: Span, changes: Sequence[Change], subject: str = "Overall") -> Iterable[Finding]:
    if not (span.before and changes):
        return
    where, left_open = f"{subject[0].lower()}{subject[1:]}", _left_open(changes)
    if not any(change.is_judged for change in changes):
        yield Finding("", too_few=where)
    elif changed := [described(change) for change in changes if change.is_change]:
        yield Finding(
            f"{subject}, there is a change: {'; '.join(changed)}.", [left_open] * bool(left_open), LARGE_CHANGE
        )
    else:
        maybe = "; ".join(described(change) for change in changes if change.is_possible)
        text = f"{subject}, this may be chance: {maybe}. " * bool(maybe) + left_open
        yield Finding(text.strip(), weight=DETAIL, unchanged=where)


def _left_open(changes: Sequence[Change]) -> str:
    names = [change.measure.name.lower() for change in changes if change.is_open and change.has_moved]
    return f"The figures for {in_a_row(names)} moved, but only within what the data leaves open." * bool(names)


def changes_finding(
    changes: Sequence[Change], noun: str, names: Mapping[Any, str], weight: int = CHANGE
) -> Iterable[Finding]:
    """`changes` are those of several routes, stops or the like, the one to name first at the start."""
    judged, keys = {change.key for change in changes if change.is_judged}, {change.key for change in changes}
    if not judged:
        return
    rest = [f"{counted(len(keys - judged), noun)} had too few days or observations to compare."] * (judged != keys)
    if moved := {change.key for change in changes if change.is_open and change.has_moved}:
        rest.append(f"For {counted(len(moved), noun)}, a figure moved only within what the data leaves open.")
    sure = _by_key(change for change in changes if change.is_change)
    shown = sure or _by_key(change for change in changes if change.is_possible)
    cases = [f"{names[key]}: {'; '.join(map(described, own))}." for key, own in shown.items()]
    if sure:
        worse = sum(any(change.direction == "worse" for change in own) for own in sure.values())
        text = f"Of {counted(len(judged), noun)} compared, {len(sure):,} changed, {worse or 'none'} for the worse."
        yield Finding(f"{text} {cases[0]}", cases[1:MAX_CASES] + rest, weight)
    else:
        rest += [f"These {noun}s came nearest to a change, but among so many they may be chance:"] * bool(cases)
        yield Finding(" ".join(rest), cases[:5], DETAIL, unchanged=f"in the {counted(len(judged), noun)} compared")


def by_size(changes: Iterable[Change]) -> list[Change]:
    """Changes first, the worse before the better, and then by how far each lies beyond its margin."""

    def rank(change: Change) -> tuple[bool, bool, float]:
        size = abs(change.difference) / max(change.margin, change.measure.least) if change.is_judged else -1
        return not change.is_change, change.is_change and change.direction == "better", -size

    return sorted(changes, key=rank)


def table(changes: Sequence[Change], header: Sequence[str], labels: Mapping[Any, Sequence[str]]) -> list[list[str]]:
    """A row for each key of `labels`, and a column for each measure that any of them has."""
    own = _by_key(changes)
    known = [change for key in labels for change in own[key] if not np.isnan(change.now)]
    of_first = own[next(iter(labels))] if labels else []
    measures = [change.measure for change in of_first if any(k.measure == change.measure for k in known)]
    rows = [[*first, *(cell(c) for c in own[key] if c.measure in measures)] for key, first in labels.items()]
    return [[*header, *(measure.name for measure in measures)], *rows]


def as_rows(changes: Sequence[Change], labels: Mapping[Any, Row]) -> list[Row]:
    """Like `table`, for a download. `labels` has each row's first columns."""
    own, is_compared = _by_key(changes), any(not np.isnan(change.before) for change in changes)
    rows = []
    for key, row in labels.items():
        for change in own[key]:
            values: Row = (
                {"": change.now, "_low": change.low, "_high": change.high}
                if change.measure.bounds
                else {"": change.now}
            )
            if is_compared:
                values |= {"_before": change.before, "_change": change.difference, "_margin": change.margin}
            row = row | {column_of(change.measure, part): value for part, value in values.items()}
            name = slug(change.measure.name)
            row[f"{name}_observations"] = round(change.count)
            if is_compared:
                row[f"{name}_verdict"] = _verdict(change).removeprefix(", ") or None
        rows.append(row)
    return rows


def column_of(measure: Measure, part: str = "") -> str:
    """Its name in a download, which ends in its unit."""
    return slug(f"{measure.name}{part} {measure.unit}")


def by_period(
    span: Span, daily: pd.DataFrame, measures: Sequence[Measure], title: str, note: str, of_people: str = ""
) -> Iterable[Picture]:
    """`daily` has a column `period`. A period that one of its dates lacks counts as a period with nothing in it.

    `of_people` names the column that counts what people did, such as their moves. Rows of too few are then withheld.
    """
    if not daily["is_now"].any():
        return
    every = (
        daily[["date", "day_type", "is_now"]].drop_duplicates().merge(pd.Series(span.periods, name="period"), "cross")
    )
    daily = pd.concat([daily.assign(period="all day"), daily, every], ignore_index=True)
    daily = daily.fillna(dict.fromkeys(daily.select_dtypes("number"), 0))
    daily["part"] = daily["day_type"] + "/" + daily["period"]
    if of_people:
        whole = daily.loc[daily["is_now"] & (daily["period"] != "all day"), of_people]
        daily = of_enough(span, daily, ["is_now", "part"], of_people)
        note += sentence(span, of_people, whole.drop(daily.index, errors="ignore").sum(), whole.sum())
    types = sorted(set(span.now.values()), key=lambda name: ([*USUAL_ORDER, name].index(name), name))
    present = set(daily.loc[daily["is_now"] & daily.select_dtypes("number").any(axis=1), "part"])
    labels = {
        f"{day_type}/{period}": [day_type, period]
        for day_type in types
        for period in ("all day", *span.periods)
        if f"{day_type}/{period}" in present
    }
    changes = compare(daily, "part", measures) if labels else []
    cells = table(changes, ["Day type", "Period"], labels) if labels else []
    rows = as_rows(changes, {key: {"day_type": own[0], "period": own[1]} for key, own in labels.items()})
    yield Picture(title, note + CHANGES_NOTE * bool(span.before), table=cells, text_columns=2, rows=rows)


def trend(span: Span, daily: pd.DataFrame, measure: Measure, note: str) -> Iterable[Picture]:
    values = measure.of(sums := daily.groupby("date").sum(numeric_only=True).assign(**{DAYS: 1})).dropna()
    if len(values) < 2:
        return
    days = sorted({day.date() for own in (span.before, span.now) if own for day in pd.date_range(min(own), max(own))})
    rows: list[Row] = [
        {"x": x, "value": values[day], "day": f"{day:%a} {day}", "text": amount(values[day], measure.unit)}
        | {"colour": charts.BLUE if day in span.now else charts.GREY}
        for x, day in enumerate(days)
        if day in values
    ]
    plot = charts.chart("Date", measure.name + f", {measure.unit}" * (measure.unit not in {"", SHARE}), height=260)
    bars = plot.vbar("x", top="value", width=0.8, color="colour", source=charts.source(rows))
    if measure.unit == SHARE:
        shares = [row["value"] for row in rows]
        above = [share + 0.05 * max(shares) for share in shares]
        charts.write_shares(plot, [row["x"] for row in rows], above, shares, colour=charts.INK)
    ticks = list(range(0, len(days), -(-len(days) // MAX_TICKS)))
    plot.xaxis.update(ticker=ticks, major_label_overrides={x: f"{days[x]:%a\n%d %b}" for x in ticks})
    plot.yaxis.formatter, plot.xgrid.visible = (
        NumeralTickFormatter(format="0%" if measure.unit == SHARE else "0,0"),
        False,
    )
    plot.yaxis.ticker.min_interval = float(measure.unit != SHARE)
    charts.hover(plot, bars, ("Date", "@day"), (measure.name, "@text"))
    legend = [("This range", charts.BLUE), ("Compared with", charts.GREY)] if span.before else []
    types = span.before | span.now
    bounds = dict(zip(("_low", "_high"), measure.between(sums), strict=True)) if measure.bounds else {}
    found = [
        {"date": day, "day_type": types[day]}
        | {column_of(measure, part): own[day] for part, own in ({"": values} | bounds).items()}
        for day in values.index
    ]
    yield Picture(f"{measure.name}, by date", note, plot, legend, wide=False, rows=found)


def _by_key(changes: Iterable[Change]) -> dict[Any, list[Change]]:
    found: dict[Any, list[Change]] = {}
    for change in changes:
        found.setdefault(change.key, []).append(change)
    return found
