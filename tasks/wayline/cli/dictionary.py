"""`dictionary`: what every table and column means."""

from wayline.cli import options
from wayline.cli.export import destination
from wayline.cli.published import open_database
from wayline.database import dictionary as comments
from wayline.kinds import kind_named, kind_names


def dictionary(output: options.Output = None) -> None:
    """Describe every table, view and column of the database, as Markdown."""
    contracts = {name: table for kind in kind_names() for name, table in kind_named(kind).contracts.items()}
    with open_database() as database, destination(output) as stream:
        stream.write(comments.dictionary(database, contracts).encode())
