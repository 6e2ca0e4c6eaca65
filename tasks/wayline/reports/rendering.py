"""Renders pages that need nothing from the network, and on which users' text stays text."""

import base64
import hashlib
import operator
import re
import textwrap
from collections.abc import Mapping
from datetime import date, datetime
from functools import cache
from importlib.resources import files
from typing import Any
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from markupsafe import Markup, escape

from wayline import wording
from wayline.reports import calendar
from wayline.reports.basemap import basemap
from wayline.reports.causes import listed
from wayline.reports.choices import MOST_PEOPLE
from wayline.reports.day import SHARE, Picture, Row, quantity
from wayline.reports.lead import lead_and_rest
from wayline.reports.links import linked, plain

NOTICED = {
    "repeated_hour": "Local times in the hour that the clocks repeat",
    "skipped_hour": "Local times in the hour that the clocks skip",
    "unreadable": "Unreadable values of",
    "fallback": "Values taken from a second column for",
}
# An error can quote an address with the user's credentials in it.
PASSWORDS = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=password=)\S+", re.IGNORECASE)
QUERIES = re.compile(r"(://[^\s?]+\?)\S+")


def render(template: str, **values: Any) -> str:
    """`here` is the page's `Address` in Airflow's UI, and `links` has those of the dates."""
    pictures = values.get("pictures", {})
    usual = {"attempts": [], "here": None, "links": {}, "refresh_s": None, "live": {}, "pictures": pictures}
    tiles = basemap() if any(picture.is_map for picture in pictures.values()) else None
    return _TEMPLATES.get_template(template).render(usual | _embedded(pictures) | {"basemap": tiles} | values)


def _embedded(pictures: dict[str, Picture]) -> Row:
    if not any(picture.chart for picture in pictures.values()):
        return {"charts": []}
    from bokeh.embed import json_item

    from wayline.reports import charts

    items = [json_item(picture.chart, f"chart-{name}") for name, picture in pictures.items() if picture.chart]
    return {"charts": items, "chart_scripts": [*map(Markup, charts.scripts()), _script("charts.js")]}


@cache
def _script(name: str) -> Markup:
    return Markup((files("wayline.reports") / "templates" / name).read_text())


@pass_context
def _linked(context: Any, text: str | None, links: Mapping[date, str] | None = None) -> Markup:
    return linked(_masked(text or ""), context["here"], links or context["links"])


def _in_words(expected: str) -> str:
    """What a check asks for, from the form in which `quality_results` has it."""
    if limits := re.fullmatch(r"(?:at least (\S+) and )?at most (\S+)", expected):
        least, most = limits.groups()
        if most == "0" and least in {None, "0"}:
            return "none"
        return expected if least is None else f"exactly {most}" if least == most else f"from {least} to {most}"
    if call := re.fullmatch(r"expect_(\w+)\((.*)\)", expected, re.DOTALL):
        return f"{call[1].replace('_', ' ')}: {call[2]}"
    return expected


def _masked(text: str) -> str:
    return QUERIES.sub(r"\1***", PASSWORDS.sub("***", text))


def _as_shown(value: Any) -> Any:
    return _masked(plain(value)) if type(value) is str else value  # Markup is the templates' own.


def _script_hash(script: str) -> Markup:
    return Markup(f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'")


def _local(instant: str | None, zone: str) -> str:
    try:
        return f"{datetime.fromisoformat(instant).astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M:%S}" if instant else ""
    except OverflowError:  # A reject can be dated to the year 1.
        return str(instant)


_TEMPLATES = Environment(
    loader=PackageLoader("wayline.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_as_shown,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # Bokeh needs its keys unsorted.
_TEMPLATES.globals |= {
    "months": calendar.months,
    "latest_of": calendar.latest,
    "TITLES": calendar.TITLES,
    "NOTICED": NOTICED,
    "lead_and_rest": lead_and_rest,
    "listed": listed,
    "MOST_PEOPLE": MOST_PEOPLE,
    "counted": wording.counted,
    "script": _script,
}
_TEMPLATES.filters |= {
    "number": quantity,
    "observed": wording.observed,
    "linked": _linked,
    "merged": operator.or_,
    "verbatim": escape,  # An id has to come back as it is, whatever it looks like.
    "share": lambda value: quantity(value, SHARE),
    "brief": lambda message: textwrap.shorten(message or "", 240, placeholder=" …"),
    "local": _local,
    "in_words": _in_words,
    "script_hash": _script_hash,
}
