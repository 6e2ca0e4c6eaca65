import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.errors import ServiceError, SettingsError
from wayline.machine.home import shipped


def test_migrations_are_applied_once_when_several_runs_start_together(empty_database):
    def apply(_):
        with connect(empty_database) as connection:
            return migrate(connection)

    with ThreadPoolExecutor(3) as pool:
        applied = sorted(pool.map(apply, range(3)))
    assert applied[:2] == [[], []]
    assert sorted(applied[2]) == sorted(str(path.relative_to(shipped("sql"))) for path in shipped("sql").rglob("*.sql"))


def test_an_older_or_edited_release_refuses_the_database(database, tmp_path):
    folder = shutil.copytree(shipped("sql"), tmp_path / "sql")
    last = max(folder.glob("*.sql"))
    last.write_text(last.read_text() + "\n")
    with pytest.raises(SettingsError, match=f"{last.name} has changed"):
        migrate(database, folder)
    last.unlink()
    with pytest.raises(SettingsError, match="newer than this wayline"):
        migrate(database, folder)


def test_every_view_has_one_file(pipeline):
    views = """SELECT relname FROM pg_class WHERE relkind = 'v' AND relowner = current_user::regrole
               AND relnamespace::regnamespace::text IN ('public', 'wayline_internal') AND obj_description(oid) <> ''"""
    assert {name for (name,) in pipeline.rows(views)} | {"all_tiles"} == {
        own.stem for own in shipped("sql").glob("views/*")
    }


def test_a_changed_view_is_applied_again_under_the_users_views_and_grants(empty_database, tmp_path):
    folder = shutil.copytree(shipped("sql"), tmp_path / "sql")
    file = folder / "views" / "on_time_performance.sql"
    with connect(empty_database) as database:
        migrate(database, folder)
        database.execute(
            "CREATE VIEW mine AS SELECT * FROM on_time_performance; GRANT SELECT ON on_time_performance TO pg_monitor"
        )
        file.write_text(text := file.read_text().replace("on_time_high\nFROM", "on_time_high, 1 AS added\nFROM"))
        assert "views/on_time_performance.sql" in migrate(database, folder)
        assert migrate(database, folder) == []
        query = """SELECT has_table_privilege('pg_monitor', 'on_time_performance', 'SELECT'), count(added)
                   FROM on_time_performance, mine"""
        assert database.execute(query).fetchall() == [(True, 0)]
        file.write_text(text.replace("AS visits", "AS calls"))
        with pytest.raises(SettingsError, match=r"views/on_time_performance\.sql: cannot change name of view column"):
            migrate(database, folder)
        assert database.execute(query).fetchall() == [(True, 0)]


def test_every_table_and_column_is_described(pipeline):
    described = pipeline.rows(
        """SELECT relname || '.' || attname, obj_description(c.oid) || col_description(c.oid, attnum)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
        WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p', 'v')
          AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')"""
    )
    assert len(described) > 100
    assert [name for name, comment in described if not comment] == []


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
