"""Checks a CSV file against a Frictionless table schema, as far as those of TIDES go."""

import csv
import io
import json
from datetime import date, datetime

PARSERS = {
    "string": str,
    "integer": int,
    "number": float,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "boolean": ["false", "true"].index,
}


def tides_faults(text, schema_file):
    schema, reader = json.loads(schema_file.read_text()), csv.DictReader(io.StringIO(text))
    rows, faults = list(reader), []
    if not rows or reader.fieldnames != [field["name"] for field in schema["fields"]]:
        return [f"{len(rows)} rows, with the columns {reader.fieldnames}"]
    for field in schema["fields"]:
        name, rules = field["name"], field.get("constraints", {})
        values = [PARSERS[field["type"]](row[name]) for row in rows if row[name]]
        broken = {
            "required": rules.get("required") and len(values) < len(rows),
            "enum": "enum" in rules and not set(values) <= set(rules["enum"]),
            "minimum": "minimum" in rules and values and min(values) < rules["minimum"],
            "maximum": "maximum" in rules and values and max(values) > rules["maximum"],
        }
        faults += [f"{name}: {rule}" for rule, is_broken in broken.items() if is_broken]
    key = [schema["primaryKey"]] if isinstance(schema["primaryKey"], str) else schema["primaryKey"]
    return faults + ["repeated keys"] * (len({tuple(row[name] for name in key) for row in rows}) < len(rows))
