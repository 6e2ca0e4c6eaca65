"""The tables as they are declared, against the database that the migrations make."""

import pytest

from wayline.database.catalog import describe
from wayline.kinds import kind_named

CONTRACTS = {
    name: table
    for kind in ("transit", "trajectories", "taxi")
    for name, table in kind_named(kind).contracts.items()
    if table.stored != "lake"
}
COLUMNS = """
    SELECT attname, replace(replace(atttypid::regtype::text, 'stamp with time zone', 'stamptz'), 'jsonb', 'json'),
           attnotnull, attgenerated <> '', col_description(attrelid, attnum)
    FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped"""


@pytest.mark.parametrize("name", CONTRACTS)
def test_a_table_is_as_its_contract_says(pipeline, name):
    table, found = CONTRACTS[name], describe(pipeline.database, name)
    added = {"dataset", "run_id", found.date_column or "version"}
    assert {column: tuple(facts) for column, *facts in pipeline.rows(COLUMNS, name) if column not in added} == {
        column: (own.type.replace("jsonb", "json"), own.required, own.computed, own.description)
        for column, own in table.columns.items()
    }
    assert [column for column in found.key if column not in added] == table.key
    assert (found.date_column is None) == (table.stored == "layer")
