"""How good the predictions were, beside the timetable, the timetable plus delay, and the agency's."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from bokeh.transform import dodge

from wayline.reports import charts
from wayline.reports.day import SHARE, Picture, Row, quantity
from wayline.reports.span import FACT, FAULT, Finding, Span
from wayline.transit.prediction.scoring import SUMS
from wayline.transit.report.measures import NOW
from wayline.transit.report.names import names_of
from wayline.wording import counted

TOPIC = "Predictions"
HORIZONS = {180: "0 to 3 min", 360: "3 to 6 min", 600: "6 to 10 min", 900: "10 to 15 min"}
FEWEST = 30
"""A share needs so many predictions, at each horizon."""
MOSTLY_JUDGED = 0.8
MAX_ROUTES = 200
SOURCES = {"wayline": "wayline", "agency": "The agency"}
PAIRED = "wayline at its moments"
COLOURS = {
    "wayline": charts.BLUE,
    "The agency": charts.ORANGE,
    PAIRED: charts.SKY,
    "Timetable plus delay": charts.GREEN,
    "Timetable": charts.GREY,
}
SCORES = f"""
    SELECT max(service_date) AS date, source, route_id, horizon_s,
           wayline_internal.period_at(quarter_start, timezone, starts, periods) AS period,
           {", ".join(f"sum({name}) AS {name}" for name in ("arrivals", "arrivals_predicted", *SUMS))}
    FROM prediction_scores JOIN (SELECT dataset, timezone, starts, periods FROM day_divisions) AS d USING (dataset)
    WHERE {NOW} GROUP BY 2, 3, 4, 5"""
RULE = (
    "A prediction is accurate if the vehicle comes at most 30 to 90 s before it and 90 to 270 s after it, by its"
    " horizon. Under each share is the mean error, which for wayline is that of its median."
)


def of_day(span: Span) -> Iterator[Picture]:
    for part in over_dates(span):
        if isinstance(part, Finding):
            title = part.text.partition(" predictions")[0] + " predictions"
            yield Picture(title, " ".join([part.text, *part.cases]), topic=TOPIC)
        else:
            yield part


def over_dates(span: Span) -> Iterator[Finding | Picture]:
    if not len(scores := span.frame(SCORES)):
        return
    for source, whose in (("wayline", "wayline's"), ("agency", "The agency's")):
        if len(own := scores[scores["source"] == source]):
            yield _finding(whose, own)
    rows = [{"horizon": HORIZONS[int(horizon)]} | _compared(own) for horizon, own in scores.groupby("horizon_s")]
    if not (who := [name for name in COLOURS if any(row.get(name) for row in rows)]):
        return
    note = f"{RULE} The timetable is judged at the same moments as {'wayline' if 'wayline' in who else 'the agency'}."
    note += " The agency predicts at moments of its own, so hold it against wayline at those." * (PAIRED in who)
    legend = [(name, COLOURS[name]) for name in who]
    table, every = _listed("Horizon", "horizon", rows, who)
    yield Picture("Predictions by horizon", note, _bars(rows, who), legend, table, topic=TOPIC, rows=every)

    note = (
        "The score is the mean of the four horizons' shares, and below it is the mean error."
        f" A horizon with under {FEWEST} predictions leaves no score."
    )
    names = names_of(span, "route", scores)
    rows = [{"route": names[route], "route_id": route} | _compared(own) for route, own in scores.groupby("route_id")]
    rows = sorted((row for row in rows if any(map(row.get, who))), key=lambda row: row.get(who[0]) or (2, 0))
    if rows[1:]:
        table, every = _listed("Route", "route", rows, who)
        yield Picture(
            "Predictions by route",
            f"{note} The worst come first.",
            table=table[: MAX_ROUTES + 1],
            topic=TOPIC,
            rows=every,
        )
    periods = sorted(set(scores["period"]), key=lambda own: [*span.periods, own].index(own))
    rows = [{"period": own} | _compared(scores[scores["period"] == own]) for own in periods]
    if (rows := [row for row in rows if any(map(row.get, who))])[1:]:
        table, every = _listed("Period", "period", rows, who)
        yield Picture("Predictions by period", note, table=table, topic=TOPIC, rows=every)


def _score(
    sums: pd.DataFrame, count: str, prefix: str = "", horizons: int = len(HORIZONS)
) -> tuple[float, float] | None:
    """The benchmark's score and the mean error."""
    own = sums.groupby("horizon_s")[[count, f"{prefix}accurate", f"{prefix}error_s"]].sum()
    if len(own) < horizons or own[count].min() < FEWEST:
        return None
    return float((own[f"{prefix}accurate"] / own[count]).mean()), float(
        own[f"{prefix}error_s"].sum() / own[count].sum()
    )


def _compared(scores: pd.DataFrame) -> Row:
    horizons = 1 if scores["horizon_s"].nunique() == 1 else len(HORIZONS)
    of = {name: scores[scores["source"] == source] for source, name in SOURCES.items()}
    first = next(own for own in of.values() if len(own))
    found: Row = {name: _score(own, "predictions", "", horizons) for name, own in of.items()}
    found[PAIRED] = _score(of["The agency"], "paired", "wayline_", horizons)
    for name, prefix in (("Timetable plus delay", "delay_"), ("Timetable", "timetable_")):
        found[name] = _score(first, "with_timetable", prefix, horizons)
    return found | {"predictions": int(first["predictions"].sum())}


def _finding(whose: str, scores: pd.DataFrame) -> Finding:
    """Of one source."""
    sums, score = scores.sum(numeric_only=True), _score(scores, "predictions")
    made = round(sums["predictions"] + sums["too_uncertain"])
    is_thin = bool(sums["predictions"] < MOSTLY_JUDGED * made)
    left_out = (
        f"Of {counted(made, 'prediction')}, {quantity(sums['too_uncertain'] / max(made, 1), SHARE)} are left out,"
        " since the pings do not time those arrivals well enough."
    )
    if not score:
        few = f"Under {FEWEST} could be judged at some horizon."
        return Finding(f"{whose} predictions have no score. {few}" + f" {left_out}" * bool(sums["too_uncertain"]))
    text, baseline = f"{whose} predictions scored {_in_words(score)}.", _score(scores, "with_timetable", "delay_")
    text += f" The timetable plus the last known delay scored {_in_words(baseline)}." if baseline else ""
    if (ours := _score(scores, "paired", "wayline_")) and (theirs := _score(scores, "paired", "paired_")):
        text += (
            f" On the {sums['paired']:,.0f} that both made for the same stop and moment, the agency scored"
            f" {_in_words(theirs)}, and wayline {_in_words(ours)}."
        )
        text += " On a feed this thin, that favours wayline: the stop times come from its own pings." * is_thin
    shares = {"of them were so late that a rider might have missed the vehicle": sums["missed"] / sums["predictions"]}
    if sums["with_interval"]:
        last = scores[scores["horizon_s"] == max(HORIZONS)].sum(numeric_only=True)
        shares["of the 80% intervals held the arrival"] = sums["within_interval"] / sums["with_interval"]
        shares["of the arrivals were predicted 10 to 15 minutes ahead"] = last["arrivals_predicted"] / last["arrivals"]
    cases = [f"{quantity(share, SHARE)} {what}." for what, share in shares.items()]
    cases += [left_out] * bool(sums["too_uncertain"] and not is_thin)
    return Finding(text + f" {left_out}" * is_thin, cases, FAULT if baseline and score[0] < baseline[0] else FACT)


def _in_words(score: tuple[float, float]) -> str:
    return f"{quantity(score[0], SHARE)}, with a mean error of {score[1]:,.0f} s"


def _listed(title: str, key: str, rows: Sequence[Row], who: Sequence[str]) -> tuple[list[list[str]], list[Row]]:
    """The table, and its rows for downloads."""
    table, every = [[title, "Predictions", *who]], []
    for row in rows:
        cells = (f"{quantity(row[name][0], SHARE)}\n{row[name][1]:,.0f} s" if row[name] else "n/a" for name in who)
        table.append([row[key], quantity(row["predictions"]), *cells])
        every.append({name: row[name] for name in row if name not in COLOURS})
        for name in who:
            column = name.lower().removeprefix("the ").replace(" ", "_")
            every[-1] |= dict(
                zip((f"{column}_score", f"{column}_mean_error_s"), row[name] or (None, None), strict=True)
            )
    return table, every


def _bars(rows: Sequence[Mapping[str, object]], who: Sequence[str]) -> object:
    horizons, width = [row["horizon"] for row in rows], 0.8 / len(who)
    plot = charts.chart("Time to the arrival", "Accurate", x_range=horizons, y_range=(0, 1))
    for place, name in enumerate(who):
        shares = [own[0] if isinstance(own := row[name], tuple) else np.nan for row in rows]
        data = charts.source([{"horizon": own} for own in horizons], share=shares)
        x = dodge("horizon", (place - (len(who) - 1) / 2) * width, plot.x_range)
        charts.hover(plot, plot.vbar(x, 0.9 * width, "share", source=data, color=COLOURS[name]), (name, "@share{0.0%}"))
    charts.count_up(plot, "0%")
    plot.xgrid.visible = False
    return plot
