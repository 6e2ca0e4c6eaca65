"""The pages of the manual that are made from the code."""

import inspect
from graphlib import TopologicalSorter
from typing import Annotated, Literal, TypeAliasType, get_args, get_origin

import yaml
from pydantic import BaseModel

from tests.shared_data import ROOT
from wayline.datasets.files import parse_dataset
from wayline.datasets.source import Period
from wayline.flows.settings import Range, Tiled
from wayline.kinds import kind_named

KINDS = ("transit", "trajectories", "taxi")
VALUES = (Period, Range)
"""Sections that users write as one value."""
SETTINGS = """# Settings

This page lists every key of a [dataset file](datasets.md). A dot stands for nesting, so `stays.radius_m` is written
`stays: {radius_m: 100}`. `NAME` is a name that you choose, and `[]` an item of a list. A key that is required within a
section is needed only if you write that section. [Set-up](../tasks/setup.md) has the environment variables.
"""
STEPS = """# Steps

This page lists the Airflow tasks of each kind, with the tables that each reads and writes. It is made from `dags/` and
from each kind's `steps.py`. Tables in *italics* stay in the lake, and the [data dictionary](data-dictionary.md)
describes the others.

Some tasks have no tables. `start` records the run, `report` writes each date's report, and `finish` removes old files
and closes the run. Those last two run even after a failure. `take_turn` waits for the dataset's other runs, and
`scenarios` numbers the items of that setting. Only a dataset with a daily schedule has `wait_for_day_end`, which holds
a run back until the last trip is over.

A step writes only those of its tables that the dataset has rows for. Where several write one table, each adds its own
rows. The source's parsed files and the reference layers are kept by their content, and any later step may use them.
"""


def settings_page():
    meanings = yaml.safe_load((ROOT / "docs/reference/settings.yaml").read_text())
    common, parts = dict(_settings(Tiled)), [SETTINGS]
    own = {name.title(): dict(_settings(kind_named(name).settings)) for name in KINDS}
    own = {title: {key: found[key] for key in found if key not in common} for title, found in own.items()}
    for title, found in {"Every kind": common, **own}.items():
        assert found.keys() == meanings[title].keys(), "give each setting its meaning in docs/reference/settings.yaml"
        rows = [(f"`{key}`", default, meanings[title][key] + choices) for key, (default, choices) in found.items()]
        parts += [f"## {title}\n", _table(("Key", "Default", "Meaning"), rows)]
    return "\n".join(parts)


def _settings(model, prefix="", defaults=None):
    """Each key, with its default and the values that it can take."""
    for name, field in model.model_fields.items():
        default = getattr(defaults, name) if isinstance(defaults, BaseModel) else field.default
        types = list(_types_in(field.annotation))
        if sections := [
            own for own in types if inspect.isclass(own) and issubclass(own, BaseModel) and own not in VALUES
        ]:
            step = {dict: ".NAME.", list: "[]."}.get(get_origin(field.annotation), ".")
            yield from _settings(sections[0], f"{prefix}{name}{step}", default)
            continue
        words = [f"`{word}`" for own in types if get_origin(own) is Literal for word in get_args(own)]
        choices = f" It is {', '.join(words[:-1])} or {words[-1]}." if len(words) > 1 else ""
        yield prefix + name, ("required" if field.is_required() else _written(default), choices)


def _types_in(annotation):
    yield annotation
    inner = [annotation.__value__] if isinstance(annotation, TypeAliasType) else get_args(annotation)
    for own in inner[:1] if get_origin(annotation) is Annotated else inner:
        yield from _types_in(own)


def _written(default):
    if default in (None, [], {}):
        return ""
    if isinstance(default, dict):
        return ", ".join(f"`{key}`" for key in default)
    return f"`{default:g}`" if isinstance(default, float) else f"`{str(default).lower()}`"


def steps_page():
    parts, in_lake = [STEPS], {}
    for name in KINDS:
        kind = kind_named(name)
        parts += [f"## {name.title()}\n", _table(("Task", "After", "Does", "Reads", "Writes"), _tasks(kind))]
        written = [kind.contracts[table] for step in kind.steps for table in step.writes]
        in_lake |= {table.name: table.description for table in written if table.stored == "lake"}
    rows = [(f"`{name}`", description) for name, description in sorted(in_lake.items())]
    return "\n".join(
        [
            *parts,
            "## Tables in the lake\n\nA partition is the share of a step that one Spark task performs.\n",
            _table(("Table", "Contents"), rows),
        ]
    )


def _tasks(kind):
    from wayline.orchestration.wiring import load_dag

    def listed(tables):
        return ", ".join(f"*{own}*" if kind.contracts[own].stored == "lake" else own for own in tables)

    settings = {"name": "any", "kind": kind.name, "timezone": "UTC", "source": "any.csv", "schedule": "daily"}
    dag, steps = load_dag(parse_dataset(settings, ROOT / "any.yaml")), {step.name: step for step in kind.steps}
    after = {task.task_id: sorted(task.upstream_task_ids) for task in dag.tasks}
    for name in TopologicalSorter(dict(sorted(after.items()))).static_order():
        row = [f"`{name}`", ", ".join(f"`{own}`" for own in after[name]), "", "", ""]
        if step := steps.get(name):
            reads = "all that are to be published" if step.publishes else listed(step.reads)
            reads += f"; from published dates, {listed(step.joins)}" * bool(step.joins)
            row[2:] = inspect.getdoc(step.work).splitlines()[0], reads, listed(step.writes)
        yield row


def _table(header, rows):
    lines = [f"| {' | '.join(row)} |".replace("  ", " ") for row in [header, *rows]]
    return "".join(f"{line}\n" for line in [lines[0], "|" + "---|" * len(header), *lines[1:]])
