"""What the roles of `wayline grant` may read. Any table that is not listed here has to be asked for by name."""

import hashlib
from collections.abc import Sequence

from psycopg import sql

from wayline.database.catalog import dataset_tables
from wayline.database.connection import Connection
from wayline.database.days import SCHEMA
from wayline.datasets.files import suggestion
from wayline.errors import SettingsError

TRANSIT = """
    pings vehicle_locations stop_visits measured_visits trips_performed scheduled_trips schedule_faults stop_radius
    stops route_shapes segments streets intersections on_time_performance headways regularity segment_speeds
    unseen_visits feed_coverage transfers dwell_times service_delivered route_performance running_times
    predictions prediction_scores prediction_accuracy collected_trip_updates
    collected_requests collected_pings collected_rejects collected_counts collected_hours"""
SHARED = """
    runs run_days quality_results reports day_inputs rejects stays moves tiles day_tiles
    od_flow_parts tile_flow_parts motif_parts"""
"""Row security leaves a reader only their rows of transit."""
PROTECTED = """
    od_flows od_matrix tile_flows mode_flows modal_split motif_ranks daily_motif_ranks skipped_moves uniqueness
    shared_trips street_speeds"""
"""These withhold from a reader what fewer than 5 people make."""
TOTALS = """
    published_days day_tables day_versions day_types day_divisions row_counts thresholds tile_polygons street_links
    scenario_results taxi_demand travel_time_factors wayline_migrations"""
OPEN = " ".join([TRANSIT, SHARED, PROTECTED, TOTALS]).split()
READERS = f"{SCHEMA}.readers"


def grant_reading(connection: Connection, role: str, individuals: Sequence[str] = ()) -> None:
    """`individuals` names the tables and views that the role reads whole. It loses those that it had before."""
    query = "SELECT pg_has_role(oid, current_user, 'USAGE') FROM pg_roles WHERE rolname = %s"
    if (is_owner := connection.execute(query, [role]).fetchone()) is None:
        create = sql.SQL("CREATE ROLE {} LOGIN PASSWORD '...';").format(sql.Identifier(role)).as_string(connection)
        raise SettingsError(f"the server has no role {role!r}. Make it first, with: {create}")
    if is_owner[0]:
        raise SettingsError(f"{role} has the owner's rights, and so reads everything. Make another role for readers.")
    known = [*dataset_tables(connection), "run_tasks"]
    for name in individuals:
        if name not in known:
            raise SettingsError(f"there is no table {name!r}. {suggestion(name, known)}")
        if name in [*PROTECTED.split(), "tiles"]:
            whole = "day_tiles" if name == "tiles" else "moves"
            raise SettingsError(f"only the owner sees all of {name}. Name the tables behind it, such as {whole}.")
    [(schema,)] = connection.execute("SELECT current_schema()")
    reader = sql.Identifier(role)
    with connection.transaction():
        connection.execute(sql.SQL("GRANT USAGE ON SCHEMA {} TO {}").format(_listed([schema, SCHEMA]), reader))
        connection.execute(sql.SQL("REVOKE SELECT ON {} FROM {}").format(_listed(_owned(connection, known)), reader))
        tables = _listed([*_owned(connection, OPEN), *individuals])
        connection.execute(sql.SQL("GRANT SELECT ON {}, {} TO {}").format(sql.SQL(READERS), tables, reader))
        _lift_row_security(connection, role, individuals)


def renew_grants(connection: Connection) -> None:
    """Give each reader the open tables that a migration has added."""
    readers = connection.execute(
        """SELECT rolname FROM pg_class c, aclexplode(relacl) JOIN pg_roles r ON r.oid = grantee
           WHERE c.oid = to_regclass(%s) AND grantee <> relowner AND privilege_type = 'SELECT'""",
        [READERS],
    )
    if roles := [role for (role,) in readers]:
        connection.execute(
            sql.SQL("GRANT SELECT ON {} TO {}").format(_listed(_owned(connection, OPEN)), _listed(roles))
        )


def _lift_row_security(connection: Connection, role: str, tables: Sequence[str]) -> None:
    """Changing a policy waits for the table's readers, so one that is right stays."""
    policy = f"whole_{hashlib.md5(role.encode(), usedforsecurity=False).hexdigest()}"
    found = connection.execute(
        """SELECT relname, EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid AND polname = %s) FROM pg_class c
           WHERE relrowsecurity AND relnamespace = quote_ident(current_schema())::regnamespace""",
        [policy],
    )
    for table, is_lifted in found.fetchall():
        if is_lifted != (table in tables):
            statement = "DROP POLICY {} ON {}" if is_lifted else "CREATE POLICY {} ON {} FOR SELECT TO {} USING (true)"
            connection.execute(sql.SQL(statement).format(*map(sql.Identifier, (policy, table, role))))


def _owned(connection: Connection, names: Sequence[str]) -> list[str]:
    """The schema may also hold the tables of others, and a database that is being restored lacks the latest."""
    query = """SELECT relname FROM pg_class WHERE relname = ANY(%s) AND pg_has_role(relowner, 'USAGE')
               AND relnamespace = quote_ident(current_schema())::regnamespace"""
    return [name for (name,) in connection.execute(query, [list(names)])]


def _listed(names: Sequence[str]) -> sql.Composable:
    return sql.SQL(", ").join(map(sql.Identifier, names))
