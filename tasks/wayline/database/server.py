"""What wayline needs of a PostgreSQL server that somebody else runs."""

from wayline.database.connection import Connection
from wayline.database.days import SCHEMA
from wayline.errors import SettingsError

OLDEST = {"PostgreSQL": (14,), "PostGIS": (3, 1)}
SEE = "See docs/tasks/hosting.md."


def check_server(connection: Connection) -> None:
    """Names all that an administrator has yet to do, as statements to run."""
    require_version("PostgreSQL", str(connection.info.server_version // 10_000))
    [(user, schema, may_create, is_superuser, postgis, sees_postgis, owns_internal, may_fill)] = connection.execute(
        """SELECT quote_ident(current_user), current_schema(), has_database_privilege(current_database(), 'CREATE'),
                  current_setting('is_superuser')::bool,
                  (SELECT extversion FROM pg_extension WHERE extname = 'postgis'), to_regtype('geometry') IS NOT NULL,
                  (SELECT pg_has_role(nspowner, 'USAGE') FROM pg_namespace WHERE nspname = %s),
                  has_schema_privilege(current_schema(), 'CREATE')""",
        [SCHEMA],
    )
    if postgis:
        require_version("PostGIS", postgis)
    if postgis and not sees_postgis:
        raise SettingsError(f"the schema of PostGIS is not in the search_path of {user}, or is closed to it. {SEE}")
    needed = {
        # Where a managed server lets an owner add PostGIS, that owner may also create schemas.
        "CREATE EXTENSION postgis;": not (postgis or is_superuser or may_create),
        f"CREATE SCHEMA AUTHORIZATION {user};": not (schema and may_fill),
        f"CREATE SCHEMA {SCHEMA} AUTHORIZATION {user};": owns_internal is None and not may_create,
        f"ALTER SCHEMA {SCHEMA} OWNER TO {user};": owns_internal is False,
    }
    if statements := [statement for statement, is_needed in needed.items() if is_needed]:
        lines = [f"{user} may not set up this database. Have its administrator run:", *statements]
        raise SettingsError("\n  ".join(lines) + f"\n{SEE}")


def require_version(program: str, found: str) -> None:
    oldest = OLDEST[program]
    if tuple(map(int, found.split(".")[: len(oldest)])) < oldest:
        raise SettingsError(
            f"the server has {program} {found}, and wayline needs {'.'.join(map(str, oldest))} or newer"
        )


def has_schema(connection: Connection) -> bool:
    return bool(connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [SCHEMA]).rowcount)
