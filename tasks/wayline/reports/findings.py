"""Measures and their changes as sentences, tables and charts, the same way for every kind."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import NumeralTickFormatter

from wayline.reports import charts
from wayline.reports.comparison import DAYS, MIN_DAYS, MIN_OBSERVATIONS, Change, Measure, compare
from wayline.reports.day import SHARE, Figure, Picture, quantity
from wayline.reports.span import Finding, Span
from wayline.reports.withheld import of_enough, sentence

MAX_CASES = 8
MAX_TICKS = 5
USUAL_ORDER = ["weekday", "saturday", "sunday", "holiday"]
TOO_FEW = f"a comparison needs {MIN_DAYS} days of like type and {MIN_OBSERVATIONS} observations on each side"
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
    value = amount(change.now, change.measure.unit)
    verdict = f", {'perhaps ' * change.is_possible}{change.direction}" * (change.is_change or change.is_possible)
    if bounds := as_figure(change).caveat:
        value += f" ({bounds})"
    return f"{value}\n{shift(change)}{verdict}" if change.is_judged else value


def overall(daily: pd.DataFrame, measures: Sequence[Measure]) -> list[Change]:
    return [change for change in compare(daily.assign(all=""), "all", measures) if not np.isnan(change.now)]


def headline(changes: Iterable[Change]) -> Iterable[Figure]:
    return map(as_figure, changes)


def as_figure(change: Change) -> Figure:
    is_long = change.measure.unit == "s" and abs(change.now) >= 120
    value, low, high = (
        None if np.isnan(own) else round(own / 60, 1) if is_long else own
        for own in (change.now, change.low, change.high)
    )
    return Figure(change.measure.name, value, "min" if is_long else change.measure.unit, low, high)


def overall_finding(span: Span, changes: Sequence[Change], subject: str = "Overall") -> Iterable[Finding]:
    if not (span.before and changes):
        return
    if not any(change.is_judged for change in changes):
        cases = [
            f"{own.measure.name}: {amount(own.now, own.measure.unit)} against {amount(own.before, own.measure.unit)}."
            for own in changes
        ]
        yield Finding(f"{subject}, the two ranges cannot be told apart from chance, since {TOO_FEW}.", cases)
    elif changed := [described(change) for change in changes if change.is_change]:
        yield Finding(f"{subject}, there is a change: {'; '.join(changed)}.{_left_open(changes)}")
    else:
        maybe = "; ".join(described(change) for change in changes if change.is_possible)
        rest = f" This came nearest, but may be chance: {maybe}." * bool(maybe)
        yield Finding(
            f"{subject}, no measure clearly changed by more than it varies from day to day.{rest}{_left_open(changes)}"
        )


def _left_open(changes: Sequence[Change]) -> str:
    names = [change.measure.name.lower() for change in changes if change.is_open and change.has_moved]
    return f" The figures for {', '.join(names)} moved, but only within what the data leaves open." * bool(names)


def changes_finding(changes: Sequence[Change], noun: str, names: Mapping[Any, str]) -> Iterable[Finding]:
    """`changes` are those of several routes, stops or the like, the one to name first at the start."""
    judged, keys = {change.key for change in changes if change.is_judged}, {change.key for change in changes}
    if not judged:
        return
    rest = f" Another {len(keys - judged):,} had too few days or observations to tell." * (judged != keys)
    if moved := {change.key for change in changes if change.is_open and change.has_moved}:
        rest += f" For {len(moved):,}, a figure moved only within what the data leaves open."
    among = f"{len(judged):,} {noun}{'s' * (len(judged) != 1)} compared"
    sure = _by_key(change for change in changes if change.is_change)
    shown = sure or _by_key(change for change in changes if change.is_possible)
    cases = [f"{names[key]}: {'; '.join(map(described, own))}." for key, own in shown.items()]
    if sure:
        worse = sum(any(change.direction == "worse" for change in own) for own in sure.values())
        first = f" The first {MAX_CASES} are:" * (len(cases) > MAX_CASES)
        yield Finding(
            f"Of {among}, {len(sure):,} changed, {worse or 'none'} for the worse.{rest}{first}", cases[:MAX_CASES]
        )
    else:
        maybe = " These came nearest, but among so many comparisons they may be chance:" * bool(cases)
        yield Finding(f"Of {among}, none clearly changed.{rest}{maybe}", cases[:5])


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
        counted = daily.loc[daily["is_now"] & (daily["period"] != "all day"), of_people]
        daily = of_enough(span, daily, ["is_now", "part"], of_people)
        note += sentence(span, of_people, counted.drop(daily.index, errors="ignore").sum(), counted.sum())
    types = sorted(set(span.now.values()), key=lambda name: ([*USUAL_ORDER, name].index(name), name))
    present = set(daily.loc[daily["is_now"] & daily.select_dtypes("number").any(axis=1), "part"])
    labels = {
        f"{day_type}/{period}": [day_type, period]
        for day_type in types
        for period in ("all day", *span.periods)
        if f"{day_type}/{period}" in present
    }
    rows = table(compare(daily, "part", measures), ["Day type", "Period"], labels) if labels else []
    yield Picture(title, note + CHANGES_NOTE * bool(span.before), table=rows, text_columns=2)


def trend(span: Span, daily: pd.DataFrame, measure: Measure, note: str) -> Iterable[Picture]:
    values = measure.of(daily.groupby("date").sum(numeric_only=True).assign(**{DAYS: 1})).dropna()
    if len(values) < 2:
        return
    days = sorted({day.date() for own in (span.before, span.now) if own for day in pd.date_range(min(own), max(own))})
    rows = [
        {"x": x, "value": values[day], "day": f"{day:%a} {day}", "text": amount(values[day], measure.unit)}
        | {"colour": charts.BLUE if day in span.now else charts.GREY}
        for x, day in enumerate(days)
        if day in values
    ]
    plot = charts.chart("Date", measure.name + f", {measure.unit}" * (measure.unit not in {"", SHARE}), height=260)
    bars = plot.vbar("x", top="value", width=0.8, color="colour", source=charts.source(rows))
    ticks = list(range(0, len(days), -(-len(days) // MAX_TICKS)))
    plot.xaxis.update(ticker=ticks, major_label_overrides={x: f"{days[x]:%a\n%d %b}" for x in ticks})
    plot.yaxis.formatter, plot.xgrid.visible = (
        NumeralTickFormatter(format="0%" if measure.unit == SHARE else "0,0"),
        False,
    )
    plot.yaxis.ticker.min_interval = float(measure.unit != SHARE)
    charts.hover(plot, bars, ("Date", "@day"), (measure.name, "@text"))
    legend = [("This range", charts.BLUE), ("Compared with", charts.GREY)] if span.before else []
    yield Picture(f"{measure.name}, by date", note, plot, legend, wide=False)


def _by_key(changes: Iterable[Change]) -> dict[Any, list[Change]]:
    found: dict[Any, list[Change]] = {}
    for change in changes:
        found.setdefault(change.key, []).append(change)
    return found
