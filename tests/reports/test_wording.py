"""Small things that a reader trips over."""

from datetime import date, timedelta

import pandas as pd
import pytest

from wayline.kinds import kind_named
from wayline.quality.suites import _read_suite
from wayline.reports import findings
from wayline.reports.checks import sentence
from wayline.reports.comparison import Measure
from wayline.reports.lead import lead_and_rest
from wayline.reports.links import Address, linked, named, plain
from wayline.reports.span import CHANGE, DETAIL, FAULT, Finding
from wayline.wording import observed

DAY = date(2026, 3, 2)
DELAY = Measure("Mean delay", "s", "delay", "visits", 15, "nearer zero", observation="visit")


def days(visits, delay_s, is_now=True, count=1):
    first = DAY + timedelta(7 * is_now)
    rows = [
        {"date": first + timedelta(day), "visits": visits, "delay": visits * (delay_s + day)} for day in range(count)
    ]
    return pd.DataFrame(rows).assign(day_type="weekday", is_now=is_now)


@pytest.mark.parametrize(
    ("visits", "text"), [(1, "90 s\nfrom only 1 visit"), (2, "90 s\nfrom only 2 visits"), (40, "90 s")]
)
def test_a_mean_of_few_visits_says_so(visits, text):
    assert findings.cell(*findings.overall(days(visits, 90), [DELAY])) == text


@pytest.mark.parametrize(("count", "change"), [(1, "+60 s, too little data to judge"), (3, "+60 ± 2 s, worse")])
def test_a_headline_figure_stands_beside_the_earlier_one(count, change):
    daily = pd.concat([days(40, 31 - count // 2, False, count), days(40, 91 - count // 2, True, count)])
    [figure] = findings.headline(findings.overall(daily, [DELAY]))
    assert (str(figure), str(figure.earlier), figure.change) == ("91 s", "31 s", change)


@pytest.mark.parametrize(
    ("value", "expected", "text"),
    [
        (0.666651, "at most 0.5", "0.667"),
        (0.10004, "at most 0.1", "0.10004"),
        (0.1, "at least 0 and at most 0.1", "0.1"),
        (1234567.8, "at most 1,000", "1,234,568"),
        (999.7, "at least 1,000", "999.7"),
    ],
)
def test_a_checks_value_has_three_digits_unless_its_limit_needs_more(value, expected, text):
    assert observed(value, expected) == text


def test_five_findings_lead_and_nothing_changed_is_said_once():
    facts = [Finding(f"Fact {number}.") for number in range(5)]
    unchanged = [Finding("", weight=DETAIL, unchanged=where) for where in ("overall", "on routes", "at stops")]
    lead, rest = lead_and_rest([Finding("Detail.", weight=DETAIL), *facts, *unchanged, Finding("Fault.", weight=FAULT)])
    assert lead == [
        Finding("Nothing changed clearly overall, on routes or at stops.", weight=CHANGE),
        Finding("Fault.", weight=FAULT),
        *facts[:3],
    ]
    assert [finding.text for finding in rest] == ["Detail.", "Fact 3.", "Fact 4."]


@pytest.mark.parametrize("name", ["transit", "trajectories", "taxi"])
def test_each_warning_is_a_sentence_about_the_data(name):
    kind = kind_named(name)
    checks = [item for file in kind.suites for item in _read_suite(file, kind.gates).expectations]
    for check in (own for own in checks if own["severity"] == "warning"):
        row = {"check_name": check["meta"]["name"], "description": "Generic", "observed": 0.25, "expected": "at most 0"}
        assert not any(part in sentence(row, kind) for part in ("Generic", "{", "_")), row


def test_a_name_becomes_a_link_in_the_ui_and_stays_text_everywhere():
    text = f"{named('route', 'a&b=c', '<b>')} on {DAY}, in {DAY}.csv and `x<y`"
    assert plain(text) == f"<b> on {DAY}, in {DAY}.csv and `x<y`"
    assert linked(text, None, {}) == f"&lt;b&gt; on {DAY}, in {DAY}.csv and <code>x&lt;y</code>"
    assert linked(text, Address(str(DAY)), {DAY: "day"}).startswith(
        f'<a href="range?from={DAY}&amp;to={DAY}&amp;route=a%26b%3Dc" class="route">&lt;b&gt;</a>'
        f' on <a href="day" class="date">{DAY}</a>, in {DAY}.csv'
    )
