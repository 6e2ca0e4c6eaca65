"""Creates the tables of a user's own kind from their contracts. wayline's own come from the migrations."""

from psycopg import sql

from wayline.database.connection import Connection, lock
from wayline.tables.contract import Table


def create_if_absent(connection: Connection, table: Table) -> None:
    exists = "SELECT WHERE to_regclass(quote_ident(%s)) IS NOT NULL"
    if connection.execute(exists, [table.name]).rowcount:
        return
    scope = {"dataset": "text"} | ({"version": "text"} if table.stored == "layer" else {"date": "date"})
    types = {name: f"{kind} NOT NULL" for name, kind in (scope | {"run_id": "text"}).items()}
    for name, column in table.columns.items():
        types[name] = column.type.replace("geometry", "geometry(Geometry, 4326)") + " NOT NULL" * column.required
    parts = [sql.SQL("{} {}").format(sql.Identifier(name), sql.SQL(kind)) for name, kind in types.items()]
    if table.key:
        parts.append(sql.SQL("PRIMARY KEY ({})").format(sql.SQL(", ").join(map(sql.Identifier, [*scope, *table.key]))))
    meanings = [f"{name}: {column.description}" for name, column in table.columns.items()]
    with connection.transaction():
        lock(connection, "migrations")
        create = sql.SQL("CREATE TABLE IF NOT EXISTS {} ({})")
        connection.execute(create.format(sql.Identifier(table.name), sql.SQL(", ").join(parts)))
        describe = "CALL wayline_internal.describe(quote_ident(%s)::regclass, %s, VARIADIC %s::text[])"
        connection.execute(describe, [table.name, table.description, meanings])
