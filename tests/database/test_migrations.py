import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.shared_data import ROOT
from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.errors import ServiceError, SettingsError
from wayline.home import shipped


def test_migrations_are_applied_once_when_several_runs_start_together(empty_database):
    def apply(_):
        with connect(empty_database) as connection:
            return migrate(connection)

    with ThreadPoolExecutor(3) as pool:
        applied = sorted(pool.map(apply, range(3)))
    assert applied == [[], [], sorted(path.name for path in shipped("sql").glob("*.sql"))]


def test_an_older_or_edited_release_refuses_the_database(database, tmp_path):
    folder = shutil.copytree(shipped("sql"), tmp_path / "sql")
    last = max(folder.glob("*.sql"))
    last.write_text(last.read_text() + "\n")
    with pytest.raises(SettingsError, match=f"{last.name} has changed"):
        migrate(database, folder)
    last.unlink()
    with pytest.raises(SettingsError, match="newer than this wayline"):
        migrate(database, folder)


def test_every_table_and_column_is_described(pipeline):
    described = pipeline.rows(
        """SELECT relname || '.' || attname, obj_description(c.oid) || col_description(c.oid, attnum)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
        WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p', 'v')
          AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')"""
    )
    assert len(described) > 100
    assert [name for name, comment in described if not comment] == []


def test_the_data_dictionary_is_that_of_the_database(pipeline):
    result = pipeline.command("dictionary")
    assert "| trip_role | text | origin for the trip's first ping" in result.stdout, result.stderr
    page = "docs/data-dictionary.md"
    assert result.stdout == (ROOT / page).read_text(), f"run ./wayline dictionary -o {page}"


def test_every_stored_geometry_is_indexed_and_in_degrees(pipeline):
    layers = pipeline.rows(
        """SELECT f_table_name, srid, table_type = 'VIEW' OR EXISTS (
                   SELECT FROM pg_indexes WHERE tablename = f_table_name AND indexdef LIKE '%gist%')
        FROM geometry_columns JOIN information_schema.tables ON table_name = f_table_name
        WHERE f_table_schema = 'public'"""
    )
    assert "pings" in {name for name, *_ in layers}
    assert [layer for layer in layers if layer[1:] != (4326, True)] == []


def test_a_refused_login_does_not_show_the_password(empty_database):
    url = "postgresql://wayline:not-the-password@" + empty_database.partition("@")[2]
    with pytest.raises(ServiceError, match="cannot reach the database") as error:
        connect(url)
    assert "not-the-password" not in str(error.value)
