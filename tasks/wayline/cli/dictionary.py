"""`dictionary`: what every table and column means."""

from wayline.cli import options
from wayline.cli.export import destination
from wayline.database import dictionary as comments
from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.kinds import kind_named, kind_names
from wayline.machine import addresses
from wayline.services import stack


def dictionary(output: options.Output = None) -> None:
    """Describe every table, view and column of the database, as Markdown."""
    contracts = {name: table for kind in kind_names() for name, table in kind_named(kind).contracts.items()}
    with stack.using(stack.Need.DATABASE) as env, connect(env[addresses.DATABASE]) as database:
        migrate(database)
        with destination(output) as stream:
            stream.write(comments.dictionary(database, contracts).encode())
